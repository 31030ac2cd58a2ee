package com.maxeler.maxcompiler.v2.managers.custom.stdlib;

public final class LMemCommandGroup {
    public enum MemoryAccessPattern { LINEAR_1D }
}
