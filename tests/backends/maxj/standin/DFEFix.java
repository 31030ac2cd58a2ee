package com.maxeler.maxcompiler.v2.kernelcompiler.types.base;

public final class DFEFix extends DFEType {
    public enum SignMode { TWOSCOMPLEMENT, UNSIGNED }

    private final int fraction;
    private final SignMode mode;

    DFEFix(int bits, int fraction, SignMode mode) {
        super(bits, "dfeFix(" + (bits - fraction) + ", " + fraction + ", " + mode + ")");
        this.fraction = fraction;
        this.mode = mode;
    }

    public int getFractionBits() { return fraction; }
    public SignMode getSignMode() { return mode; }
    public boolean signed() { return mode == SignMode.TWOSCOMPLEMENT; }
}
