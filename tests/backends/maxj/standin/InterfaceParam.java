package com.maxeler.maxcompiler.v2.managers.engine_interfaces;

import java.util.Map;
import java.util.function.ToLongFunction;

/** An expression of the interface's parameters: as C text, and as a function of their values. */
public record InterfaceParam(String text, ToLongFunction<Map<String, Long>> value) {
    public InterfaceParam add(InterfaceParam other) {
        return new InterfaceParam("(" + text + " + " + other.text + ")", given -> at(given) + other.at(given));
    }

    public InterfaceParam mul(int factor) { return new InterfaceParam(text + " * " + factor, given -> at(given) * factor); }

    public long at(Map<String, Long> given) { return value.applyAsLong(given); }
}
