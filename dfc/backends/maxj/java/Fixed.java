package dfe;

import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeFixOffset;
import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeInt;
import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeUInt;

import com.maxeler.maxcompiler.v2.kernelcompiler.RoundingMode;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFix;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFix.SignMode;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;

/** Fixed-point arithmetic on operands of any types: the exact result, fitted to a stated type. */
final class Fixed {
    private Fixed() {}

    static DFEVar add(DFEVar a, DFEVar b, DFEType type, Fit fit) {
        DFEType exact = common(a.getType(), b.getType(), 1, false);
        return cast(widen(a, exact).add(widen(b, exact)), type, fit);
    }

    static DFEVar sub(DFEVar a, DFEVar b, DFEType type, Fit fit) {
        DFEType exact = common(a.getType(), b.getType(), 1, true);
        return cast(widen(a, exact).sub(widen(b, exact)), type, fit);
    }

    static DFEVar mul(DFEVar a, DFEVar b, DFEType type, Fit fit) {
        if (isSigned(a) != isSigned(b))
            return mul(grown(a, 0), grown(b, 0), type, fit);
        a.getKernel().optimization.pushEnableBitGrowth(true);
        DFEVar product = a.mul(b);
        a.getKernel().optimization.popEnableBitGrowth();
        return cast(product, type, fit);
    }

    /** x / 0 is the greatest value, or the least for a negative x. */
    static DFEVar div(DFEVar a, DFEVar b, DFEType type, Fit fit) {
        int fraction = fraction(type) + (fit.nearest ? 1 : 0);
        int shift = fraction + fraction(b.getType()) - fraction(a.getType());
        int up = Math.max(shift, 0), down = Math.max(-shift, 0);
        int bits = Math.max(Bitwise.width(a) + up, Bitwise.width(b) + down);
        DFEVar top = Bitwise.slice(size(a), -up, dfeUInt(bits));
        DFEVar bottom = Bitwise.slice(size(b), -down, dfeUInt(bits));
        // Below zero, floor(-n / d) is the complement of floor((n - 1) / d).
        DFEVar below = isNegative(a).xor(isNegative(b)).and(isZero(a).complement());
        a.getKernel().optimization.pushRoundingMode(RoundingMode.TRUNCATE);
        DFEVar whole = top.sub(below.cast(dfeUInt(bits))).div(bottom).cast(dfeInt(bits + 1));
        a.getKernel().optimization.popRoundingMode();
        DFEVar signed = below.ternaryIf(whole.complement(), whole);
        DFEVar quotient = Bitwise.as(signed, type(bits + 1 - fraction, fraction, true));
        return isZero(b).ternaryIf(limit(isNegative(a), type), cast(quotient, type, fit));
    }

    /** Digit by digit, which is exact. The root of a negative number is 0. */
    static DFEVar sqrt(DFEVar x, DFEType type, Fit fit) {
        int fraction = fraction(type) + (fit.nearest ? 1 : 0);
        int digits = Math.max((integer(x.getType()) + 2 * fraction + 1) / 2, 1);
        DFEType wide = dfeUInt(2 * digits);
        DFEVar rest = Bitwise.slice(x, fraction(x.getType()) - 2 * fraction, wide);
        DFEVar root = Bitwise.zero(x.getKernel(), wide);
        for (int digit = digits - 1; digit >= 0; digit--) {
            DFEVar one = Bitwise.pattern(x.getKernel(), wide, BigInteger.ONE.shiftLeft(2 * digit));
            DFEVar trial = root.or(one), half = Bitwise.slice(root, 1, wide);
            DFEVar fits = trial.lte(rest);
            rest = fits.ternaryIf(rest.sub(trial), rest);
            root = fits.ternaryIf(half.or(one), half);
        }
        DFEVar fitted = cast(Bitwise.slice(root, 0, type(digits - fraction, fraction, false)), type, fit);
        return isNegative(x).ternaryIf(Bitwise.zero(x.getKernel(), type), fitted);
    }

    static DFEVar neg(DFEVar x, DFEType type, Fit fit) {
        return cast(grown(x, 1).neg(), type, fit);
    }

    static DFEVar abs(DFEVar x, DFEType type, Fit fit) {
        return cast(size(x), type, fit);
    }

    static DFEVar floor(DFEVar x, DFEType type, Fit fit) {
        return cast(rounded(x, 0, false), type, fit);
    }

    static DFEVar eq(DFEVar a, DFEVar b) {
        DFEType both = common(a.getType(), b.getType(), 0, false);
        return widen(a, both).eq(widen(b, both));
    }

    static DFEVar lt(DFEVar a, DFEVar b) {
        DFEType both = common(a.getType(), b.getType(), 0, false);
        return widen(a, both).lt(widen(b, both));
    }

    static DFEVar lte(DFEVar a, DFEVar b) {
        DFEType both = common(a.getType(), b.getType(), 0, false);
        return widen(a, both).lte(widen(b, both));
    }

    static DFEVar cast(DFEVar x, DFEType type, Fit fit) {
        DFEVar near = rounded(x, fraction(type), fit.nearest);
        DFEVar wrapped = truncated(near, type);
        if (!fit.saturate || common(near.getType(), type, 0, false).equals(type))
            return wrapped;
        return eq(near, wrapped).ternaryIf(wrapped, limit(isNegative(near), type));
    }

    /** Whether the cast would leave the type's range. */
    static DFEVar overflows(DFEVar x, DFEType type, Fit fit) {
        DFEVar near = rounded(x, fraction(type), fit.nearest);
        return eq(near, truncated(near, type)).complement();
    }

    /** The type's least value where the flag is set, and elsewhere its greatest. */
    static DFEVar limit(DFEVar negative, DFEType type) {
        BigInteger least = BigInteger.valueOf(Bitwise.isSigned(type) ? -1 : 0)
            .shiftLeft(type.getTotalBits() - 1);
        return negative.ternaryIf(
            Bitwise.pattern(negative.getKernel(), type, least),
            Bitwise.pattern(negative.getKernel(), type, least.not()));
    }

    static DFEType type(int integer, int fraction, boolean signed) {
        return dfeFixOffset(
            integer + fraction, -fraction, signed ? SignMode.TWOSCOMPLEMENT : SignMode.UNSIGNED);
    }

    static int fraction(DFEType type) {
        return ((DFEFix) type).getFractionBits();
    }

    static int integer(DFEType type) {
        return type.getTotalBits() - fraction(type);
    }

    /** With at most this many fraction bits, in a type wide enough for the result. */
    private static DFEVar rounded(DFEVar x, int fraction, boolean nearest) {
        if (fraction(x.getType()) <= fraction)
            return x;
        int integer = Math.max(integer(x.getType()), 1 - fraction) + (nearest ? 1 : 0);
        DFEType type = type(integer, fraction, isSigned(x));
        if (!nearest)
            return truncated(x, type);
        DFEVar half = Bitwise.bit(x, fraction(x.getType()) - fraction - 1);
        return truncated(x, type).add(Bitwise.slice(half, 0, type));
    }

    private static DFEVar truncated(DFEVar x, DFEType type) {
        return Bitwise.slice(x, fraction(x.getType()) - fraction(type), type);
    }

    /** The narrowest type that holds both, with spare bits on top. */
    private static DFEType common(DFEType a, DFEType b, int spare, boolean forceSign) {
        boolean signed = forceSign || Bitwise.isSigned(a) || Bitwise.isSigned(b);
        int integer = Math.max(
            integer(a) + (signed && !Bitwise.isSigned(a) ? 1 : 0),
            integer(b) + (signed && !Bitwise.isSigned(b) ? 1 : 0));
        return type(integer + spare, Math.max(fraction(a), fraction(b)), signed);
    }

    private static DFEVar widen(DFEVar x, DFEType type) {
        return x.getType().equals(type) ? x : x.cast(type);
    }

    private static DFEVar grown(DFEVar x, int spare) {
        return widen(x, common(x.getType(), x.getType(), spare, true));
    }

    private static DFEVar size(DFEVar x) {
        if (!isSigned(x))
            return x;
        DFEType unsigned = type(integer(x.getType()), fraction(x.getType()), false);
        return Bitwise.as(isNegative(x).ternaryIf(x.neg(), x), unsigned);
    }

    private static boolean isSigned(DFEVar x) {
        return Bitwise.isSigned(x.getType());
    }

    private static DFEVar isNegative(DFEVar x) {
        return isSigned(x) ? Bitwise.bit(x, Bitwise.width(x) - 1) : x.getKernel().constant.var(false);
    }

    private static DFEVar isZero(DFEVar x) {
        return x.eq(Bitwise.zero(x.getKernel(), x.getType()));
    }
}
