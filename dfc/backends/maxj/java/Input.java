package dfe;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.Reductions;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.Stream.OffsetExpr;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;

/**
 * A stream into a kernel. It always moves as many tokens as the host made room for: what the run
 * leaves, padding included, is drained afterwards. While disabled it holds its last token.
 */
final class Input extends KernelLib {
    private final Run run;
    private final String name;
    private final int bits;
    private DFEVar token;

    Input(Run run, String name, int bits) {
        super(run);
        this.run = run;
        this.name = name;
        this.bits = bits;
    }

    /** The host says how many of its tokens are real. */
    Input fromHost(DFEVar enable) {
        DFEVar taking = enable.or(run.overtime), taken = run.count(taking);
        take(bits, taking.and(taken.lt(room())));
        run.endWhen(enable.and(taken.gte(io.scalarInput("dfc_given_" + name, Run.TICK))));
        return this;
    }

    /** What the run before this one wrote. */
    Input fromLMem() {
        take(bits, run.tick.lt(room()));
        return this;
    }

    /** One more bit marks the real tokens. Draining starts early, so as not to block the sender. */
    Input fromKernel(DFEVar enable) {
        OffsetExpr delay = stream.makeOffsetAutoLoop("dfc_delay_" + name);
        DFEVar draining = run.overtime.or(run.earlier(run.alive.complement(), delay.neg()));
        DFEVar taking = enable.or(draining), left = run.count(taking).lt(room());
        take(bits + 1, taking.and(left));
        run.endWhen(enable.and(left.and(Bitwise.bit(token, bits)).complement()));
        return this;
    }

    /** The field of the token that starts at this bit. */
    DFEVar field(int low, DFEType type) {
        return Bitwise.slice(token, low, type);
    }

    private DFEVar room() {
        return io.scalarInput("dfc_room_" + name, Run.TICK);
    }

    private void take(int width, DFEVar enable) {
        token = Reductions.streamHold(io.input(name, dfeRawBits(width), enable), enable);
    }
}
