package standin;

import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFix;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFloat;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import java.math.BigInteger;

/** A number as units * 2^exponent, and the rounding of one to a type. */
public record Exact(BigInteger units, int exponent) {
    public static Exact of(BigInteger bits, DFEType type) {
        if (type instanceof DFEFix fix) {
            boolean negative = fix.signed() && bits.testBit(fix.bits - 1);
            return new Exact(negative ? bits.subtract(bit(fix.bits)) : bits, -fix.getFractionBits());
        }
        DFEFloat format = (DFEFloat) type;
        int biased = format.biased(bits), places = format.getMantissaBits() - 1;
        if (biased == 0) return new Exact(BigInteger.ZERO, 0);
        BigInteger size = wrap(bits, places).setBit(places);
        return new Exact(format.negative(bits) ? size.negate() : size, biased - format.bias() - places);
    }

    public static Exact of(double value) {
        Rejected.unless(Double.isFinite(value), "the constant %s is not finite", value);
        int exponent = Math.getExponent(value) - 52;
        return new Exact(BigInteger.valueOf((long) Math.scalb(value, -exponent)), exponent);
    }

    public static BigInteger bit(int place) { return BigInteger.ONE.shiftLeft(place); }

    public static BigInteger wrap(BigInteger value, int bits) {
        if (value.signum() >= 0 && value.bitLength() <= bits) return value;
        return value.and(bit(bits).subtract(BigInteger.ONE));
    }

    public int sign() { return units.signum(); }

    public Exact negated() { return new Exact(units.negate(), exponent); }

    public Exact plus(Exact other) {
        int low = Math.min(exponent, other.exponent);
        return new Exact(floor(low).add(other.floor(low)), low);
    }

    public Exact times(Exact other) {
        return new Exact(units.multiply(other.units), exponent + other.exponent);
    }

    /** With many more bits than any float has, and the last set if it is inexact. */
    public Exact over(Exact other) {
        BigInteger[] parts = units.abs().shiftLeft(160).divideAndRemainder(other.units.abs());
        BigInteger size = parts[1].signum() == 0 ? parts[0] : parts[0].setBit(0);
        return new Exact(sign() == other.sign() ? size : size.negate(), exponent - other.exponent - 160);
    }

    public Exact root() {
        int shift = 160 + (exponent & 1);
        BigInteger[] parts = units.shiftLeft(shift).sqrtAndRemainder();
        return new Exact(parts[1].signum() == 0 ? parts[0] : parts[0].setBit(0), (exponent - shift) / 2);
    }

    public double toDouble() { return Math.scalb(units.doubleValue(), exponent); }

    /** In units of 2^place. */
    public BigInteger floor(int place) { return units.shiftRight(place - exponent); }

    public BigInteger nearestEven(int place) {
        BigInteger below = floor(place);
        int half = place - exponent - 1;
        if (half < 0 || !units.testBit(half)) return below;
        return units.getLowestSetBit() < half || below.testBit(0) ? below.add(BigInteger.ONE) : below;
    }

    /** Null if it does not fit. */
    public BigInteger toFix(DFEFix type) {
        BigInteger near = nearestEven(-type.getFractionBits());
        boolean fits = type.signed() ? near.bitLength() < type.bits
            : near.signum() >= 0 && near.bitLength() <= type.bits;
        return fits ? wrap(near, type.bits) : null;
    }

    public BigInteger toFloat(DFEFloat type, boolean zeroIsNegative) {
        if (sign() == 0) return type.signed(BigInteger.ZERO, zeroIsNegative);
        int mantissa = type.getMantissaBits(), place = units.abs().bitLength() + exponent - mantissa;
        BigInteger size = nearestEven(place).abs();
        if (size.bitLength() > mantissa) {
            size = size.shiftRight(1);
            place++;
        }
        int biased = place + mantissa - 1 + type.bias();
        if (biased < 1) return type.signed(BigInteger.ZERO, sign() < 0);
        if (biased > 2 * type.bias()) return type.signed(type.infinity(), sign() < 0);
        BigInteger field = BigInteger.valueOf(biased).shiftLeft(mantissa - 1);
        return type.signed(field.or(size.clearBit(mantissa - 1)), sign() < 0);
    }
}
