package dfe;

import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeBool;
import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeInt;
import static com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory.dfeUInt;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFix;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;

/** Operations on bits. An operand counts as an integer, signed if it is signed fixed point. */
final class Bitwise {
    /** The host sets and reads scalars and memories in words of this many bits. */
    static final int WORD = 64;
    /** Few enough bits for a double to hold exactly. */
    static final int PIECE = 32;

    private Bitwise() {}

    static int width(DFEVar x) {
        return x.getType().getTotalBits();
    }

    static boolean isSigned(DFEType type) {
        return type instanceof DFEFix
            && ((DFEFix) type).getSignMode() == DFEFix.SignMode.TWOSCOMPLEMENT;
    }

    static DFEType integer(int bits, boolean signed) {
        return signed ? dfeInt(bits) : dfeUInt(bits);
    }

    /** The same bits under another type of the same width. */
    static DFEVar as(DFEVar x, DFEType type) {
        return x.getType().equals(type) ? x : type.unpack(x.pack());
    }

    static DFEVar zero(KernelLib owner, DFEType type) {
        return as(owner.constant.var(dfeUInt(type.getTotalBits()), 0), type);
    }

    /** The constant whose bits are these hexadecimal digits. */
    static DFEVar pattern(KernelLib owner, DFEType type, String digits) {
        return pattern(owner, type, new BigInteger(digits, 16));
    }

    static DFEVar pattern(KernelLib owner, DFEType type, BigInteger bits) {
        List<DFEVar> pieces = new ArrayList<DFEVar>();
        for (int low = 0; low < type.getTotalBits(); low += PIECE) {
            int size = Math.min(PIECE, type.getTotalBits() - low);
            pieces.add(owner.constant.var(dfeUInt(size), piece(bits, low, size)));
        }
        return concat(type, pieces);
    }

    static double piece(BigInteger bits, int low, int size) {
        return bits.shiftRight(low).mod(BigInteger.ONE.shiftLeft(size)).doubleValue();
    }

    static DFEVar bit(DFEVar x, int index) {
        return slice(x, index, dfeBool());
    }

    /** The low bits of floor(x / 2^low), where low may be negative. */
    static DFEVar slice(DFEVar x, int low, DFEType type) {
        int bits = type.getTotalBits();
        if (low == 0 && bits == width(x))
            return as(x, type);
        if (low <= -bits)
            return zero(x.getKernel(), type);
        DFEVar raw = x.pack();
        if (low < 0)
            raw = raw.cat(zero(x.getKernel(), dfeUInt(-low)).pack());
        int start = Math.max(Math.min(low, width(raw)), 0);
        if (start + bits > width(raw)) {
            boolean signed = isSigned(x.getType());
            raw = as(raw, integer(width(raw), signed)).cast(integer(start + bits, signed)).pack();
        }
        return type.unpack(raw.slice(start, bits));
    }

    /** The parts side by side, the first lowest. */
    static DFEVar concat(DFEType type, DFEVar... parts) {
        return concat(type, java.util.Arrays.asList(parts));
    }

    static DFEVar concat(DFEType type, List<DFEVar> parts) {
        return parts.size() == 1 && width(parts.get(0)) == type.getTotalBits()
            ? as(parts.get(0), type)
            : slice(joined(parts), 0, type);
    }

    private static DFEVar joined(List<DFEVar> parts) {
        int half = parts.size() / 2;
        if (half == 0)
            return parts.get(0).pack();
        return joined(parts.subList(half, parts.size())).cat(joined(parts.subList(0, half)));
    }

    static DFEVar shiftLeft(DFEVar x, DFEVar places, DFEType type) {
        return shift(x, places, -1, type);
    }

    static DFEVar shiftRight(DFEVar x, DFEVar places, DFEType type) {
        return shift(x, places, 1, type);
    }

    /** One stage for each bit of the distance, so that no distance is too far. */
    private static DFEVar shift(DFEVar x, DFEVar places, int direction, DFEType type) {
        int bits = Math.max(width(x), type.getTotalBits());
        DFEType wide = integer(bits, isSigned(x.getType()));
        DFEVar value = slice(x, 0, wide);
        for (int stage = 0, by = 1; stage < width(places); stage++, by = Math.min(2 * by, bits))
            value = bit(places, stage).ternaryIf(slice(value, direction * by, wide), value);
        return slice(value, 0, type);
    }
}
