package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.util.Map;
import standin.Circuit;
import standin.Rejected;

public final class IO {
    private final KernelLib owner;

    public IO(KernelLib owner) { this.owner = owner; }

    /** Undefined while it is disabled. */
    public DFEVar input(String name, DFEType type, DFEVar enable) {
        Circuit.Port port = port(owner.circuit.inputs, name, type, enable);
        return new DFEVar(owner, type, owner.circuit.add(5, false, (tick, x) -> {
            Rejected.unless(x[0] != null, "the enable of %s is undefined on tick %d", name, tick);
            if (x[0].signum() == 0) return null;
            owner.circuit.stalled = port.queue.isEmpty();
            return port.queue.poll();
        }, enable));
    }

    public void output(String name, DFEVar value, DFEType type, DFEVar enable) {
        Circuit.Port port = port(owner.circuit.outputs, name, type, enable);
        owner.circuit.add(0, false, (tick, x) -> {
            Rejected.unless(x[0] != null && (x[0].signum() == 0 || x[1] != null), "%s is undefined on tick %d", name, tick);
            if (x[0].signum() == 0) return null;
            owner.circuit.stalled = port.queue.size() >= port.capacity;
            if (!owner.circuit.stalled) port.queue.add(x[1]);
            return null;
        }, enable, value.expect(type, "an output"));
    }

    public DFEVar scalarInput(String name, DFEType type) {
        Circuit.Cells cell = cell(owner.circuit.scalars, name, type);
        return new DFEVar(owner, type, owner.circuit.add(0, true, (tick, x) -> cell.values[0]));
    }

    /** The host reads its value on the last tick. */
    public DFEVar scalarOutput(String name, DFEType type) {
        Circuit.Cells cell = cell(owner.circuit.results, name, type);
        DFEVar value = type.newInstance(owner);
        owner.circuit.add(0, true, (tick, x) -> cell.values[0] = x[0], value);
        return value;
    }

    private Circuit.Port port(Map<String, Circuit.Port> ports, String name, DFEType type, DFEVar enable) {
        enable.expect(DFETypeFactory.dfeBool(), "an enable");
        Circuit.Port port = new Circuit.Port();
        port.bits = type.bits;
        ports.put(owner.circuit.claim(name), port);
        return port;
    }

    /** Others than unsigned integers would have other C types in SLiC. */
    private Circuit.Cells cell(Map<String, Circuit.Cells> cells, String name, DFEType type) {
        Rejected.unless(type.bits <= 64 && type.equals(DFETypeFactory.dfeUInt(type.bits)), "%s is not a host word", type);
        cells.put(owner.circuit.claim(name), new Circuit.Cells(type.bits, 1));
        return cells.get(name);
    }
}
