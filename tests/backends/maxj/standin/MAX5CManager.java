package com.maxeler.platform.max5.manager;

import com.maxeler.maxcompiler.v2.build.EngineParameters;
import com.maxeler.maxcompiler.v2.kernelcompiler.Kernel;
import com.maxeler.maxcompiler.v2.kernelcompiler.KernelParameters;
import com.maxeler.maxcompiler.v2.managers.custom.DFELink;
import com.maxeler.maxcompiler.v2.managers.custom.blocks.KernelBlock;
import com.maxeler.maxcompiler.v2.managers.custom.stdlib.LMemInterface;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.EngineInterface;
import java.util.HashMap;
import java.util.Map;
import standin.Card;

public class MAX5CManager {
    private final Card card = new Card();
    private EngineInterface slic;

    protected MAX5CManager(EngineParameters parameters) {}

    public void setDefaultStreamClockFrequency(int megahertz) {}
    public void setAllowNonMultipleTransitions(boolean allowed) {}
    public KernelParameters makeKernelParameters(String name) { return new KernelParameters(name); }
    public DFELink addStreamFromCPU(String name) { return card.end(name, null, false); }
    public DFELink addStreamToCPU(String name) { return card.end(name, null, true); }
    public LMemInterface addLMemInterface() { return new LMemInterface(card); }
    public void createSlicInterface(EngineInterface given) { slic = given; }
    public void build() { card.build(slic); }

    public KernelBlock addKernel(Kernel kernel) {
        Map<String, DFELink> ends = new HashMap<>();
        for (String name : kernel.circuit.inputs.keySet())
            ends.put(name, card.end(name, kernel.circuit.inputs.get(name), true));
        for (String name : kernel.circuit.outputs.keySet())
            ends.put(name, card.end(name, kernel.circuit.outputs.get(name), false));
        card.kernels.add(kernel.circuit);
        return new KernelBlock(ends);
    }
}
