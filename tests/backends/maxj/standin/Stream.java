package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.util.function.IntSupplier;
import standin.Circuit;
import standin.Exact;
import standin.Node;
import standin.Rejected;

/** Offsets. Before the first tick and after the last they are undefined. */
public final class Stream {
    private static final int LONGEST_AUTOLOOP = 1024;
    private final KernelLib owner;

    public Stream(KernelLib owner) { this.owner = owner; }

    public record OffsetExpr(IntSupplier ticks) {
        public OffsetExpr neg() { return mul(-1); }
        public OffsetExpr mul(int factor) { return new OffsetExpr(() -> ticks.getAsInt() * factor); }
        public OffsetExpr add(int more) { return new OffsetExpr(() -> ticks.getAsInt() + more); }
        public OffsetExpr add(OffsetExpr more) { return new OffsetExpr(() -> ticks.getAsInt() + more.ticks.getAsInt()); }

        public DFEVar getDFEVar(KernelLib owner, DFEType type) {
            return new DFEVar(owner, type, owner.circuit.add(0, true, (tick, x) -> type.encode(ticks.getAsInt())));
        }
    }

    public OffsetExpr makeOffsetParam(String name, int least, int most) { return length(name, least, most, false); }
    public OffsetExpr makeOffsetAutoLoop(String name, int least, int most) { return length(name, least, most, true); }
    public OffsetExpr makeOffsetAutoLoop(String name) { return length(name, 1, LONGEST_AUTOLOOP, true); }

    private OffsetExpr length(String name, int least, int most, boolean auto) {
        Rejected.unless(0 <= least && least <= most, "the bounds of %s are out of order", name);
        Circuit.Length length = new Circuit.Length();
        length.least = least;
        length.most = most;
        length.auto = auto;
        owner.circuit.lengths.put(owner.circuit.claim(name), length);
        return new OffsetExpr(() -> length.value);
    }

    public DFEVar offset(DFEVar x, int by) { return offset(x, new OffsetExpr(() -> by)); }

    public DFEVar offset(DFEVar x, OffsetExpr by) {
        Node node = owner.circuit.add(0, true, (tick, operands) -> operands[0]);
        node.edges.add(new Node.Edge(x.node, by.ticks(), false));
        return new DFEVar(owner, x.getType(), node);
    }

    public DFEVar offset(DFEVar x, DFEVar by, int least, int most) {
        by.expect(DFETypeFactory.dfeInt(by.getType().bits), "a changing offset");
        Node node = owner.circuit.add(2, false, (tick, operands) -> {
            long ticks = Exact.of(operands[0], by.getType()).units().longValueExact();
            return least <= ticks && ticks <= most ? x.node.at(tick + ticks) : null;
        }, by);
        node.edges.add(new Node.Edge(x.node, () -> least, false));
        node.edges.add(new Node.Edge(x.node, () -> most, false));
        return new DFEVar(owner, x.getType(), node);
    }
}
