package dfe;

import com.maxeler.maxcompiler.v2.kernelcompiler.Kernel;
import com.maxeler.maxcompiler.v2.kernelcompiler.KernelParameters;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;

/** Passes a link's tokens on. MaxCompiler puts a queue before each kernel, so this deepens the link. */
final class Relay extends Kernel {
    Relay(KernelParameters parameters, int bits) {
        super(parameters);
        DFEType type = dfeRawBits(bits + 1); // one more bit marks the real tokens
        DFEVar always = constant.var(true);
        io.output("given", io.input("taken", type, always), type, always);
    }
}
