package dfe;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.memory.Memory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.util.ArrayList;
import java.util.List;

/**
 * A memory that the host loads before every run. A read sees the writes of earlier ticks.
 *
 * FMem has few ports, so each writer has a bank of its own. With several, an entry also holds the
 * tick of its writing, and a read takes the newest.
 */
final class Ram extends KernelLib {
    private final Run run;
    private final String name;
    private final DFEType type;
    private final int depth;
    private final DFEType entryType;
    private final List<Bank> banks = new ArrayList<Bank>();
    private int partCount;
    private int connected;

    Ram(Run run, String name, DFEType type, int depth, int writers) {
        super(run);
        this.run = run;
        this.name = name;
        this.type = type;
        this.depth = depth;
        entryType = dfeRawBits(type.getTotalBits() + (writers > 1 ? Run.TICK_BITS : 0));
        for (int i = 0; i < Math.max(writers, 1); i++)
            banks.add(new Bank(writers > 0));
    }

    DFEVar read(DFEVar address) {
        DFEVar place = Rom.address(address, Rom.depth(depth));
        DFEVar newest = banks.get(0).read(place);
        for (Bank bank : banks.subList(1, banks.size())) {
            DFEVar entry = bank.read(place);
            DFEVar written = stamp(entry).neq(constant.var(Run.TICK, 0));
            newest = written.and(stamp(entry).gte(stamp(newest))).ternaryIf(entry, newest);
        }
        return Rom.zeroPastEnd(Bitwise.slice(newest, 0, type), address, depth);
    }

    /** The write lands a tick late, and a read of the same address on that tick goes round it. */
    void write(DFEVar address, DFEVar value, DFEVar enable) {
        Bank bank = banks.get(connected++);
        bank.address.connect(run.offset(Rom.address(address, Rom.depth(depth)), -1));
        bank.entry.connect(Bitwise.concat(entryType, run.offset(value, -1), run.tick));
        bank.enable.connect(run.offset(Rom.zeroPastEnd(enable, address, depth), -1));
    }

    private DFEVar stamp(DFEVar entry) {
        return Bitwise.slice(entry, type.getTotalBits(), Run.TICK);
    }

    private final class Bank {
        private final List<Memory<DFEVar>> parts = new ArrayList<Memory<DFEVar>>();
        private final DFEVar address;
        private final DFEVar entry;
        private final DFEVar enable;

        Bank(boolean written) {
            address = written ? Rom.addressType(Rom.depth(depth)).newInstance(run) : null;
            entry = written ? entryType.newInstance(run) : null;
            enable = written ? dfeBool().newInstance(run) : null;
            for (int low = 0; low < entryType.getTotalBits(); low += Bitwise.WORD) {
                DFEType word = dfeUInt(Math.min(Bitwise.WORD, entryType.getTotalBits() - low));
                Memory<DFEVar> part = mem.alloc(word, Rom.depth(depth));
                part.mapToCPU(Run.partName(name, partCount++));
                if (written)
                    part.write(address, Bitwise.slice(entry, low, word), enable);
                parts.add(part);
            }
        }

        DFEVar read(DFEVar place) {
            List<DFEVar> words = new ArrayList<DFEVar>();
            for (Memory<DFEVar> part : parts)
                words.add(part.read(place));
            DFEVar stored = Bitwise.concat(entryType, words);
            return enable == null ? stored : enable.and(place.eq(address)).ternaryIf(entry, stored);
        }
    }
}
