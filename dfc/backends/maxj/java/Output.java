package dfe;

import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.util.ArrayList;
import java.util.List;

/**
 * A stream out of a kernel. It always moves as many tokens as the host made room for: padding
 * follows the run's own. The host reads how many those were from dfc_count_NAME.
 */
final class Output extends KernelLib {
    private final Run run;
    private final String name;
    private final int bits;
    private final List<DFEVar> parts = new ArrayList<DFEVar>();
    private int filled;

    Output(Run run, String name, int bits) {
        super(run);
        this.run = run;
        this.name = name;
        this.bits = bits;
    }

    /** Adds the next field of the token, which starts at this bit. */
    Output field(int low, DFEVar x) {
        if (low > filled)
            parts.add(Bitwise.zero(this, dfeUInt(low - filled)));
        parts.add(x);
        filled = low + Bitwise.width(x);
        return this;
    }

    void toHost(DFEVar enable) {
        give(Bitwise.concat(dfeRawBits(bits), parts), enable);
    }

    void toLMem() {
        toHost(constant.var(true));
    }

    /** One more bit marks the real tokens. */
    void toKernel(DFEVar enable) {
        field(bits, run.alive);
        give(Bitwise.concat(dfeRawBits(bits + 1), parts), enable);
    }

    private void give(DFEVar token, DFEVar enable) {
        DFEVar giving = enable.or(run.alive.complement());
        DFEVar left = run.count(giving).lt(io.scalarInput("dfc_room_" + name, Run.TICK));
        io.output(name, token, token.getType(), giving.and(left));
        io.scalarOutput("dfc_count_" + name, Run.TICK).connect(run.count(enable.and(run.alive)));
    }
}
