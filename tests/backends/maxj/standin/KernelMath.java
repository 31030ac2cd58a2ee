package com.maxeler.maxcompiler.v2.kernelcompiler.stdlib;

import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEFloat;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEType;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.util.function.DoubleUnaryOperator;
import standin.Exact;
import standin.Rejected;

/** For floats. exp and log are Java's, rounded to the type; MaxCompiler's accuracy is not published. */
public final class KernelMath {
    public static DFEVar exp(DFEVar x) { return function(x, StrictMath::exp); }
    public static DFEVar log(DFEVar x, DFEType type) { return function(x.expect(type, "an argument"), StrictMath::log); }

    public static DFEVar abs(DFEVar x) {
        DFEFloat type = floating(x);
        return x.derive(type, 0, v -> v[0].clearBit(type.bits - 1));
    }

    public static DFEVar sqrt(DFEVar x) {
        DFEFloat type = floating(x);
        return x.derive(type, 28, v -> type.kind(v[0]) == 1
            ? Exact.of(v[0], type).root().toFloat(type, false) : type.fromDouble(Math.sqrt(type.kind(v[0]))));
    }

    public static DFEVar floor(DFEVar x) {
        DFEFloat type = floating(x);
        return x.derive(type, 12, v -> type.isOrdinary(v[0])
            ? new Exact(Exact.of(v[0], type).floor(0), 0).toFloat(type, false) : type.fromDouble(type.kind(v[0])));
    }

    private static DFEVar function(DFEVar x, DoubleUnaryOperator function) {
        DFEFloat type = floating(x);
        Rejected.unless(type.bias() >= 127 && type.getMantissaBits() >= 12, "%s is too narrow for KernelMath", type);
        return x.derive(type, 40, v -> type.fromDouble(function.applyAsDouble(type.toDouble(v[0]))));
    }

    private static DFEFloat floating(DFEVar x) {
        Rejected.unless(x.getType() instanceof DFEFloat, "%s needs a range", x.getType());
        return (DFEFloat) x.getType();
    }
}
