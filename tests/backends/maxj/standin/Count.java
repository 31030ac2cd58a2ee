package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import standin.Exact;
import standin.Node;
import standin.Rejected;

public final class Count {
    public enum WrapMode { COUNT_LT_MAX_THEN_WRAP }

    public record Counter(DFEVar getCount) {}

    private final KernelLib owner;

    public Count(KernelLib owner) { this.owner = owner; }

    public record Params(DFEType type, DFEVar max, int inc, DFEVar enable) {
        public Params withWrapMode(WrapMode mode) { return this; }
        public Params withInc(int step) { return new Params(type, max, step, enable); }
        public Params withMax(long limit) { return withMax(enable.getKernel().constant.var(type, limit)); }
        public Params withMax(DFEVar limit) { return new Params(type, limit.expect(type, "a counter's maximum"), inc, enable); }
        public Params withEnable(DFEVar on) { return new Params(type, max, inc, on.expect(DFETypeFactory.dfeBool(), "an enable")); }
    }

    public Params makeParams(int bits) { return new Params(DFETypeFactory.dfeUInt(bits), null, 1, owner.constant.var(true)); }
    public DFEVar simpleCounter(int bits) { return makeCounter(makeParams(bits)).getCount(); }
    public DFEVar simpleCounter(int bits, int wrap) { return makeCounter(makeParams(bits).withMax(wrap)).getCount(); }

    public Counter makeCounter(Params params) {
        BigInteger[] next = new BigInteger[1];
        BigInteger full = Exact.bit(params.type.bits), step = BigInteger.valueOf(params.inc);
        Node node = owner.circuit.add(1, false, (tick, x) -> {
            BigInteger count = next[0] = tick == 0 ? BigInteger.ZERO : next[0];
            BigInteger max = params.max == null ? full : x[1];
            Rejected.unless(x[0] != null && max != null && max.signum() > 0, "a counter is undefined on tick %d", tick);
            if (x[0].signum() != 0) next[0] = count.add(step).compareTo(max) < 0 ? count.add(step) : BigInteger.ZERO;
            return count;
        }, params.enable, params.max == null ? params.enable : params.max);
        return new Counter(new DFEVar(owner, params.type, node));
    }
}
