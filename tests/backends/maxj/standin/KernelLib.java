package com.maxeler.maxcompiler.v2.kernelcompiler;

import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.Count;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.IO;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.core.Stream;
import com.maxeler.maxcompiler.v2.kernelcompiler.stdlib.memory.Memory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFETypeFactory;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import standin.Circuit;
import standin.Exact;
import standin.Rejected;

/** The fields that a kernel inherits. */
public class KernelLib extends DFETypeFactory {
    public final Circuit circuit;
    public final IO io = new IO(this);
    public final Stream stream = new Stream(this);
    public final Control control = new Control(new Count(this));
    public final Constant constant = new Constant();
    public final Mem mem = new Mem();
    public final Optimization optimization = new Optimization();
    public final Debug debug = new Debug();
    private final Kernel kernel;

    KernelLib(Circuit circuit, Kernel kernel) {
        this.circuit = circuit;
        this.kernel = kernel == null ? (Kernel) this : kernel;
    }

    protected KernelLib(KernelLib owner) { this(owner.circuit, owner.kernel); }

    public Kernel getKernel() { return kernel; }

    public static final class Control {
        public final Count count;

        Control(Count count) { this.count = count; }
    }

    public final class Constant {
        public DFEVar var(boolean value) { return var(dfeBool(), value ? 1 : 0); }

        public DFEVar var(DFEType type, double value) {
            BigInteger pattern = type.encode(value);
            return new DFEVar(kernel, type, circuit.add(0, true, (tick, x) -> pattern));
        }
    }

    public final class Mem {
        public Memory<DFEVar> alloc(DFEType type, int depth) { return new Memory<>(kernel, type, depth); }
    }

    public final class Optimization {
        public void pushPipeliningFactor(double factor) {
            Rejected.unless(factor >= 0 && factor <= 1, "a pipelining factor is from 0 to 1");
            circuit.pipelining.push(factor);
        }

        public void popPipeliningFactor() { circuit.pipelining.pop(); }
        public void pushEnableBitGrowth(boolean on) { circuit.growth.push(on); }
        public void popEnableBitGrowth() { circuit.growth.pop(); }
        public void pushRoundingMode(RoundingMode mode) { circuit.rounding.push(mode); }
        public void popRoundingMode() { circuit.rounding.pop(); }
    }

    public final class Debug {
        /** Every value is shown as a double. */
        public void simPrintf(DFEVar condition, String format, DFEVar... values) {
            List<DFEVar> operands = new ArrayList<>(List.of(values));
            operands.add(condition.expect(dfeBool(), "a condition"));
            String text = format.replaceAll("(%%)|%(KObj%|d)", "$1\0").replace("%%\0", "%%").replace("\0", "%s");
            circuit.add(0, false, (tick, x) -> {
                if (x[values.length].signum() == 0) return null;
                Object[] shown = new Object[values.length];
                Arrays.setAll(shown, i -> Exact.of(x[i], values[i].getType()).toDouble());
                circuit.printed.append(String.format(text, shown));
                return null;
            }, operands.toArray(DFEVar[]::new));
        }
    }
}
