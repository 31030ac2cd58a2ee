package dfe;

import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeUInt;

import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFloat;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;

/** Casts from floating to fixed point that saturate, and that turn NaN into 0. */
final class Floats {
    private Floats() {}

    static DFEVar toFixed(DFEVar x, DFEType type) {
        DFEVar negative = Bitwise.bit(x, Bitwise.width(x) - 1);
        DFEVar beyond = x.eq(x).ternaryIf(
            Fixed.limit(negative, type), Bitwise.zero(x.getKernel(), type));
        DFEVar fitted = Fixed.cast(nearest(x, type), type, Fit.FLOOR_SATURATE);
        return isModest(x, type).ternaryIf(fitted, beyond);
    }

    /** Whether x is NaN, or rounds to a value outside the type's range. */
    static DFEVar overflows(DFEVar x, DFEType type) {
        return isModest(x, type).ternaryIf(
            Fixed.overflows(nearest(x, type), type, Fit.FLOOR), x.getKernel().constant.var(true));
    }

    private static DFEVar nearest(DFEVar x, DFEType type) {
        return x.cast(Fixed.type(Fixed.integer(type) + 2, Fixed.fraction(type), true));
    }

    /** Whether |x| is below 2 to the power of the type's integer bits. */
    private static DFEVar isModest(DFEVar x, DFEType type) {
        int mantissa = ((DFEFloat) x.getType()).getMantissaBits();
        int bits = Bitwise.width(x) - mantissa, bias = (1 << (bits - 1)) - 1;
        int bound = Math.min(Math.max(Fixed.integer(type) + bias, 1), 2 * bias + 1);
        DFEVar exponent = Bitwise.slice(x, mantissa - 1, dfeUInt(bits));
        return exponent.lt(x.getKernel().constant.var(dfeUInt(bits), bound));
    }
}
