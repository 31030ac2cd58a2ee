package com.maxeler.maxcompiler.v2.utils;

public final class MathUtils {
    public static int bitsToAddress(long depth) { return 64 - Long.numberOfLeadingZeros(depth - 1); }
}
