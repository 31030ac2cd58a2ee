package dfe;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.Reductions;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.Count;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.Stream.OffsetExpr;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Where a kernel's run begins and ends.
 *
 * The run is alive for dfc_ticks, or until an enabled input has no token left. The card ticks on
 * for a while, so that each Input and Output can pad its stream.
 * Offsets are zero outside the run.
 */
final class Run extends KernelLib {
    static final int TICK_BITS = 48;
    static final DFEType TICK = DFETypeFactory.dfeUInt(TICK_BITS);
    private static final DFEType DISTANCE = DFETypeFactory.dfeInt(TICK_BITS + 2);

    final DFEVar tick;
    final DFEVar alive;
    final DFEVar overtime;
    private final DFEVar limit;
    private final Map<Object, DFEVar> masks = new HashMap<Object, DFEVar>();
    private DFEVar starved;

    Run(KernelLib owner) {
        super(owner);
        tick = control.count.simpleCounter(TICK_BITS);
        limit = io.scalarInput("dfc_ticks", TICK);
        overtime = tick.gte(limit);
        alive = dfeBool().newInstance(this);
        starved = constant.var(false);
    }

    void endWhen(DFEVar noTokenLeft) {
        starved = starved.or(noTokenLeft);
    }

    /** To be called last, when every input has said what ends the run. */
    void finish() {
        alive.connect(overtime.or(ever(starved)).complement());
        io.scalarOutput("dfc_ran", TICK).connect(count(alive));
    }

    /** On how many earlier ticks the flag was set. */
    DFEVar count(DFEVar flag) {
        return control.count.makeCounter(control.count.makeParams(TICK_BITS).withEnable(flag)).getCount();
    }

    /** Whether the flag is set on this tick, or was on an earlier one. */
    DFEVar ever(DFEVar flag) {
        return Reductions.streamHold(constant.var(true), flag);
    }

    /** The host sees a wide scalar or memory as several, of one word each. */
    static String partName(String name, int part) {
        return part == 0 ? name : "dfc_part" + part + "_" + name;
    }

    /** 0 at first. After an enabled tick, count + step, or 0 if that reaches the limit or overflows. */
    DFEVar counter(int bits, int step, DFEVar limit, DFEVar enable) {
        DFEType wide = dfeUInt(Math.max(bits + 2, Bitwise.width(limit)));
        DFEVar asked = Bitwise.slice(limit, 0, wide);
        DFEVar one = constant.var(wide, 1);
        DFEVar full = Bitwise.pattern(this, wide, BigInteger.ONE.shiftLeft(bits));
        DFEVar max = asked.lt(one).ternaryIf(one, asked.lt(full).ternaryIf(asked, full));
        Count.Params params = control.count.makeParams(wide.getTotalBits())
            .withMax(max).withInc(step).withEnable(enable)
            .withWrapMode(Count.WrapMode.COUNT_LT_MAX_THEN_WRAP);
        return Bitwise.slice(control.count.makeCounter(params).getCount(), 0, dfeUInt(bits));
    }

    /** The value of an offset expression as a stream, wrapped to the type. */
    DFEVar value(OffsetExpr ticks, DFEType type) {
        return Bitwise.slice(ticks.getDFEVar(getKernel(), DISTANCE), 0, type);
    }

    /** The token so many ticks ahead, or back if negative. */
    DFEVar offset(DFEVar x, int by) {
        if (!masks.containsKey(by))
            masks.put(by, inside(constant.var(DISTANCE, by), by > 0 ? stream.offset(alive, by) : null));
        return zeroUnless(masks.get(by), stream.offset(x, by));
    }

    DFEVar offset(DFEVar x, OffsetExpr by) {
        if (!masks.containsKey(by))
            masks.put(by, inside(value(by, DISTANCE), stream.offset(alive, by)));
        return zeroUnless(masks.get(by), stream.offset(x, by));
    }

    /** The same for an offset that is never positive, which need not wait for the run's end. */
    DFEVar earlier(DFEVar x, OffsetExpr by) {
        if (!masks.containsKey(by))
            masks.put(by, inside(value(by, DISTANCE), null));
        return zeroUnless(masks.get(by), stream.offset(x, by));
    }

    /** An offset that changes from tick to tick, and is clamped to its bounds. */
    DFEVar offset(DFEVar x, DFEVar by, int low, int high) {
        DFEType wide = dfeInt(Math.max(Bitwise.width(by) + 1, Integer.SIZE));
        DFEVar asked = Bitwise.slice(by, 0, wide);
        DFEVar least = constant.var(wide, low), most = constant.var(wide, high);
        DFEVar clamped = asked.lt(least).ternaryIf(least, asked.gt(most).ternaryIf(most, asked));
        DFEVar ticks = Bitwise.slice(clamped, 0, dfeInt(Integer.SIZE));
        DFEVar aliveThen = high > 0 ? stream.offset(alive, ticks, low, high) : null;
        return zeroUnless(inside(ticks.cast(DISTANCE), aliveThen), stream.offset(x, ticks, low, high));
    }

    private DFEVar inside(DFEVar by, DFEVar aliveThen) {
        DFEVar then = tick.cast(DISTANCE).add(by);
        DFEVar begun = then.gte(constant.var(DISTANCE, 0));
        return aliveThen == null ? begun : zeroUnless(begun.and(then.lt(limit.cast(DISTANCE))), aliveThen);
    }

    /** It has no register, so that it does not lengthen a loop. */
    DFEVar zeroUnless(DFEVar flag, DFEVar x) {
        optimization.pushPipeliningFactor(0);
        DFEVar masked = flag.ternaryIf(x, Bitwise.zero(this, x.getType()));
        optimization.popPipeliningFactor();
        return masked;
    }

    DFEVar scalarInput(String name, DFEType type) {
        List<DFEVar> words = new ArrayList<DFEVar>();
        for (int low = 0; low < type.getTotalBits(); low += Bitwise.WORD)
            words.add(io.scalarInput(partName(name, low / Bitwise.WORD), word(type, low)));
        return Bitwise.concat(type, words);
    }

    /** x on the last enabled tick, or zero if there was none. */
    void scalarOutput(String name, DFEVar x, DFEVar enable) {
        report(name, Reductions.streamHold(x.pack(), alive.and(enable)));
    }

    /** Every bit of x that was set on some enabled tick. */
    void stickyOutput(String name, DFEVar x, DFEVar enable) {
        DFEVar counts = alive.and(enable);
        List<DFEVar> bits = new ArrayList<DFEVar>();
        for (int i = 0; i < Bitwise.width(x); i++)
            bits.add(ever(counts.and(Bitwise.bit(x, i))));
        report(name, Bitwise.concat(x.getType(), bits));
    }

    private void report(String name, DFEVar x) {
        for (int low = 0; low < Bitwise.width(x); low += Bitwise.WORD) {
            DFEType word = word(x.getType(), low);
            io.scalarOutput(partName(name, low / Bitwise.WORD), word).connect(Bitwise.slice(x, low, word));
        }
    }

    private static DFEType word(DFEType type, int low) {
        return dfeUInt(Math.min(Bitwise.WORD, type.getTotalBits() - low));
    }
}
