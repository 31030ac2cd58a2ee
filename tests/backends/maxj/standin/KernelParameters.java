package com.maxeler.maxcompiler.v2.kernelcompiler;

public record KernelParameters(String name) {}
