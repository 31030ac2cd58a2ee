package com.maxeler.maxcompiler.v2.kernelcompiler;

public enum RoundingMode { TRUNCATE }
