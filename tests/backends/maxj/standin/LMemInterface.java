package com.maxeler.maxcompiler.v2.managers.custom.stdlib;

import com.maxeler.maxcompiler.v2.managers.custom.DFELink;
import com.maxeler.maxcompiler.v2.managers.custom.stdlib.LMemCommandGroup.MemoryAccessPattern;
import standin.Card;

public record LMemInterface(Card card) {
    public DFELink addStreamFromLMem(String name, MemoryAccessPattern pattern) { return card.lmemEnd(name, false); }
    public DFELink addStreamToLMem(String name, MemoryAccessPattern pattern) { return card.lmemEnd(name, true); }
}
