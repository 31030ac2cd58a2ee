package com.maxeler.maxcompiler.v2.build;

public record EngineParameters(String[] arguments) {}
