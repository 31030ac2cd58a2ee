package com.maxeler.maxcompiler.v2.kernelcompiler.types.base;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import java.math.BigInteger;
import standin.Exact;
import standin.Rejected;

public class DFEType {
    public final int bits;
    private final String name;

    DFEType(int bits, String name) {
        Rejected.unless(bits > 0, "%s has no bits", name);
        this.bits = bits;
        this.name = name;
    }

    public int getTotalBits() { return bits; }

    public DFEVar newInstance(KernelLib owner) {
        return new DFEVar(owner, this, owner.circuit.add(0, true, null));
    }

    public DFEVar unpack(DFEVar raw) {
        raw.expect(DFETypeFactory.dfeRawBits(bits), "what is unpacked");
        return raw.derive(this, 0, x -> x[0]);
    }

    /** A constant. One that a fixed-point type cannot hold is refused. */
    public BigInteger encode(double value) {
        Exact exact = Exact.of(value);
        if (this instanceof DFEFloat format) return exact.toFloat(format, false);
        BigInteger pattern = this instanceof DFEFix fix ? exact.toFix(fix) : null;
        Rejected.unless(pattern != null, "%s does not hold the constant %s", this, value);
        return pattern;
    }

    @Override public String toString() { return name; }
    @Override public boolean equals(Object other) { return name.equals(other.toString()); }
    @Override public int hashCode() { return name.hashCode(); }
}
