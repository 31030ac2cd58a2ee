package com.maxeler.maxcompiler.v2.managers.engine_interfaces;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import standin.Rejected;

/** Its settings are kept by the name that SLiC would give each if the host had to set it. */
public final class EngineInterface {
    public final Set<String> params = new TreeSet<>(), autoloops = new TreeSet<>();
    public final Map<String, InterfaceParam> settings = new TreeMap<>();

    public InterfaceParam addParam(String name, CPUTypes type) {
        Rejected.unless(type == CPUTypes.INT64 && params.add("param_" + name), "a bad parameter, %s", name);
        return new InterfaceParam("actions->param_" + name, given -> given.get("param_" + name));
    }

    public void setTicks(String kernel, InterfaceParam ticks) { settings.put("ticks_" + kernel, ticks); }
    public void setStream(String name, CPUTypes type, InterfaceParam bytes) { settings.put("size_" + name, bytes); }
    public void setLMemLinear(String name, InterfaceParam address, InterfaceParam bytes) {
        settings.put("lmem_address_" + name, address);
        settings.put("lmem_size_" + name, bytes);
    }
    public void setScalar(String kernel, String name, InterfaceParam value) { settings.put("inscalar_" + kernel + "_" + name, value); }
    public void getAutoLoopOffset(String kernel, String name) { autoloops.add(kernel + "_" + name); }
    public void ignoreAutoLoopOffset(String kernel, String name) { settings.put("offset_" + kernel + "_" + name, null); }
}
