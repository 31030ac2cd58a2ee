package com.maxeler.maxcompiler.v2.managers.custom;

import standin.Circuit;
import standin.Rejected;

/** One end of a link: a kernel's port, or, where that is null, the host's stream of that name. */
public final class DFELink {
    public final String name;
    public final Circuit.Port port;
    public final boolean isSink;
    public DFELink other;

    public DFELink(String name, Circuit.Port port, boolean isSink) {
        this.name = name;
        this.port = port;
        this.isSink = isSink;
    }

    public void connect(DFELink source) {
        Rejected.unless(isSink && !source.isSink, "%s is connected backwards", name);
        Rejected.unless(other == null && source.other == null, "%s is connected twice", name);
        Rejected.unless(port == null || source.port == null || port.bits == source.port.bits, "the ends of %s differ in width", name);
        other = source;
        source.other = this;
    }
}
