package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib;

import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import standin.Node;

public final class Reductions {
    /** The input where `store` is set, else the last one stored, which at first is zero. */
    public static DFEVar streamHold(DFEVar input, DFEVar store) {
        BigInteger[] held = new BigInteger[1];
        Node node = input.getKernel().circuit.add(1, false, (tick, x) -> {
            if (tick == 0) held[0] = BigInteger.ZERO;
            return held[0] = x[1] == null ? null : x[1].signum() == 0 ? held[0] : x[0];
        }, input, store.expect(DFETypeFactory.dfeBool(), "a store"));
        return new DFEVar(input.getKernel(), input.getType(), node);
    }
}
