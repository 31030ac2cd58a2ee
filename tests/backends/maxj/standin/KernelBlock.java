package com.maxeler.maxcompiler.v2.managers.custom.blocks;

import com.maxeler.maxcompiler.v2.managers.custom.DFELink;
import java.util.Map;
import standin.Rejected;

public record KernelBlock(Map<String, DFELink> ends) {
    public DFELink getInput(String name) { return end(name, true); }
    public DFELink getOutput(String name) { return end(name, false); }

    private DFELink end(String name, boolean isSink) {
        Rejected.unless(ends.containsKey(name) && ends.get(name).isSink == isSink, "there is no such port as %s", name);
        return ends.get(name);
    }
}
