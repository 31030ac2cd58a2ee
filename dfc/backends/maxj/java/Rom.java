package dfe;

import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeUInt;

import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.memory.Memory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import com.maxeler.maxcompiler.v2.utils.MathUtils;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;

/** Tables with fixed contents. Past the end they read zero. */
final class Rom {
    private Rom() {}

    /** The text holds numbers, or, where a double cannot hold them, patterns that start with 0x. */
    static DFEVar read(DFEVar address, DFEType type, String... text) {
        List<String> entries = new ArrayList<String>();
        for (String part : text)
            entries.addAll(java.util.Arrays.asList(part.trim().split(" ")));
        int depth = depth(entries.size());
        DFEVar entry = entries.get(0).startsWith("0x")
            ? readPatterns(address(address, depth), type, entries)
            : readNumbers(address(address, depth), type, entries);
        return zeroPastEnd(entry, address, depth);
    }

    private static DFEVar readNumbers(DFEVar address, DFEType type, List<String> entries) {
        double[] contents = new double[depth(entries.size())];
        for (int i = 0; i < entries.size(); i++)
            contents[i] = Double.parseDouble(entries.get(i));
        return lookUp(address, type, contents);
    }

    private static DFEVar readPatterns(DFEVar address, DFEType type, List<String> entries) {
        List<DFEVar> pieces = new ArrayList<DFEVar>();
        for (int low = 0; low < type.getTotalBits(); low += Bitwise.PIECE) {
            int size = Math.min(Bitwise.PIECE, type.getTotalBits() - low);
            double[] contents = new double[depth(entries.size())];
            for (int i = 0; i < entries.size(); i++)
                contents[i] = Bitwise.piece(new BigInteger(entries.get(i).substring(2), 16), low, size);
            pieces.add(lookUp(address, dfeUInt(size), contents));
        }
        return Bitwise.concat(type, pieces);
    }

    private static DFEVar lookUp(DFEVar address, DFEType type, double[] contents) {
        Memory<DFEVar> memory = address.getKernel().mem.alloc(type, contents.length);
        memory.setContents(contents);
        return memory.read(address);
    }

    /** An address has at least one bit. */
    static int depth(int entries) {
        return Math.max(entries, 2);
    }

    static DFEType addressType(int depth) {
        return dfeUInt(MathUtils.bitsToAddress(depth));
    }

    static DFEVar address(DFEVar address, int depth) {
        return Bitwise.slice(address, 0, addressType(depth));
    }

    static DFEVar zeroPastEnd(DFEVar value, DFEVar address, int depth) {
        int bits = Bitwise.width(address);
        if (bits < Integer.SIZE - 1 && 1 << bits <= depth)
            return value;
        DFEVar end = address.getKernel().constant.var(dfeUInt(bits), depth);
        return Bitwise.as(address, dfeUInt(bits)).lt(end)
            .ternaryIf(value, Bitwise.zero(address.getKernel(), value.getType()));
    }
}
