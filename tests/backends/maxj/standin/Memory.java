package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.memory;

import com.maxeler.maxcompiler.v2.kernelcompiler.Kernel;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import com.maxeler.maxcompiler.v2.utils.MathUtils;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import standin.Circuit;
import standin.Node;
import standin.Rejected;

/** Undefined where it was never set, past its end, and at an address written on the same tick. */
public final class Memory<T> {
    private final Kernel kernel;
    private final DFEType type;
    private final Circuit.Cells cells;
    private final List<Node> reads = new ArrayList<>();
    private Node write;
    private BigInteger written;

    public Memory(Kernel kernel, DFEType type, int depth) {
        Rejected.unless(depth >= 2, "a memory needs at least two entries");
        this.kernel = kernel;
        this.type = type;
        cells = new Circuit.Cells(type.bits, depth);
    }

    public void setContents(double[] contents) {
        Rejected.unless(contents.length == cells.values.length, "the contents do not fill the memory");
        Arrays.setAll(cells.values, i -> type.encode(contents[i]));
    }

    public void mapToCPU(String name) {
        Rejected.unless(type.bits <= 64 && type.equals(DFETypeFactory.dfeUInt(type.bits)), "%s is not a host word", type);
        kernel.circuit.memories.put(kernel.circuit.claim(name), cells);
    }

    public DFEVar read(DFEVar address) {
        Node read = kernel.circuit.add(2, false, (tick, x) ->
            x[0] == null || x[0].equals(written) || x[0].intValue() >= cells.values.length
                ? null : cells.values[x[0].intValue()], checked(address));
        reads.add(read);
        if (write != null) tie(read);
        return new DFEVar(kernel, type, read);
    }

    public void write(DFEVar address, DFEVar value, DFEVar enable) {
        Rejected.unless(write == null, "a memory has one write port");
        write = kernel.circuit.add(0, false, (tick, x) -> {
            written = x[2].signum() == 0 ? null : x[0];
            if (written != null) cells.values[written.intValue()] = x[1];
            return null;
        }, checked(address), value.expect(type, "what is written"), enable.expect(DFETypeFactory.dfeBool(), "an enable"));
        reads.forEach(this::tie);
    }

    private void tie(Node read) {
        read.edges.add(new Node.Edge(write, () -> 0, false));
        write.edges.add(new Node.Edge(read, () -> 0, true));
    }

    private DFEVar checked(DFEVar address) {
        return address.expect(DFETypeFactory.dfeUInt(MathUtils.bitsToAddress(cells.values.length)), "an address");
    }
}
