package com.maxeler.maxcompiler.v2.kernelcompiler.types.base;

import java.math.BigInteger;
import standin.Exact;
import standin.Rejected;

/** IEEE 754 with no subnormals, rounding to nearest even, on bit patterns. */
public final class DFEFloat extends DFEType {
    private final int mantissa;

    DFEFloat(int exponent, int mantissa) {
        super(exponent + mantissa, "dfeFloat(" + exponent + ", " + mantissa + ")");
        Rejected.unless(exponent >= 4 && exponent <= 16 && mantissa >= 4 && mantissa <= 64,
            "%s is out of range", this);
        this.mantissa = mantissa;
    }

    public int getMantissaBits() { return mantissa; }
    public int bias() { return (1 << bits - mantissa - 1) - 1; }
    public int biased(BigInteger x) { return x.shiftRight(mantissa - 1).intValue() & 2 * bias() + 1; }
    public boolean negative(BigInteger x) { return x.testBit(bits - 1); }
    public BigInteger signed(BigInteger size, boolean negative) { return negative ? size.setBit(bits - 1) : size; }
    public BigInteger infinity() { return BigInteger.valueOf(2 * bias() + 1).shiftLeft(mantissa - 1); }
    public BigInteger nan() { return infinity().setBit(mantissa - 2); }
    public boolean isFinite(BigInteger x) { return biased(x) <= 2 * bias(); }
    public boolean isNan(BigInteger x) { return !isFinite(x) && x.getLowestSetBit() < mantissa - 1; }

    /** Keeps what matters of a value when the result is zero, infinite or NaN. */
    public double kind(BigInteger x) {
        double size = isNan(x) ? Double.NaN : !isFinite(x) ? Double.POSITIVE_INFINITY : biased(x) == 0 ? 0 : 1;
        return negative(x) ? -size : size;
    }

    public double toDouble(BigInteger x) { return isOrdinary(x) ? Exact.of(x, this).toDouble() : kind(x); }

    public BigInteger fromDouble(double value) {
        if (Double.isNaN(value)) return nan();
        if (Double.isInfinite(value)) return signed(infinity(), value < 0);
        return Exact.of(value).toFloat(this, 1 / value < 0);
    }

    public boolean isOrdinary(BigInteger x) { return isFinite(x) && biased(x) != 0; }

    BigInteger add(BigInteger a, BigInteger b) {
        if (!isFinite(a) || !isFinite(b)) return fromDouble(kind(a) + kind(b));
        return Exact.of(a, this).plus(Exact.of(b, this)).toFloat(this, negative(a) && negative(b));
    }

    BigInteger mul(BigInteger a, BigInteger b) {
        if (!isOrdinary(a) || !isOrdinary(b)) return fromDouble(kind(a) * kind(b));
        return Exact.of(a, this).times(Exact.of(b, this)).toFloat(this, false);
    }

    BigInteger div(BigInteger a, BigInteger b) {
        if (!isOrdinary(a) || !isOrdinary(b)) return fromDouble(kind(a) / kind(b));
        return Exact.of(a, this).over(Exact.of(b, this)).toFloat(this, false);
    }
}
