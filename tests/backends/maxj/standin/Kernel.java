package com.maxeler.maxcompiler.v2.kernelcompiler;

import standin.Circuit;

public class Kernel extends KernelLib {
    protected Kernel(KernelParameters parameters) { super(new Circuit(parameters.name()), null); }
}
