package com.maxeler.maxcompiler.v2.kernelcompiler.types.base;

import standin.Rejected;

public class DFETypeFactory {
    public static DFEFloat dfeFloat(int exponent, int mantissa) { return new DFEFloat(exponent, mantissa); }
    public static DFEFix dfeInt(int bits) { return new DFEFix(bits, 0, DFEFix.SignMode.TWOSCOMPLEMENT); }
    public static DFEFix dfeUInt(int bits) { return new DFEFix(bits, 0, DFEFix.SignMode.UNSIGNED); }
    public static DFEFix dfeBool() { return dfeUInt(1); }
    public static DFEType dfeRawBits(int bits) { return new DFEType(bits, "dfeRawBits(" + bits + ")"); }

    public static DFEFix dfeFix(int integer, int fraction, DFEFix.SignMode mode) {
        Rejected.unless(integer >= 0 && fraction >= 0, "a negative count of bits needs dfeFixOffset");
        return new DFEFix(integer + fraction, fraction, mode);
    }

    public static DFEFix dfeFixOffset(int bits, double offset, DFEFix.SignMode mode) {
        return new DFEFix(bits, (int) -offset, mode);
    }
}
