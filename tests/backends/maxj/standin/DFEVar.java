package com.maxeler.maxcompiler.v2.kernelcompiler.types.base;

import com.maxeler.maxcompiler.v2.kernelcompiler.Kernel;
import com.maxeler.maxcompiler.v2.kernelcompiler.KernelLib;
import com.maxeler.maxcompiler.v2.kernelcompiler.RoundingMode;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.function.BinaryOperator;
import java.util.function.DoublePredicate;
import java.util.function.Function;
import standin.Exact;
import standin.Node;
import standin.Rejected;

/** A stream. Where MaxCompiler's behaviour is not documented, this refuses or is undefined. */
public final class DFEVar {
    public final Node node;
    private final Kernel kernel;
    private final DFEType type;

    public DFEVar(KernelLib owner, DFEType type, Node node) {
        this.kernel = owner.getKernel();
        this.type = type;
        this.node = node;
    }

    public Kernel getKernel() { return kernel; }
    public DFEType getType() { return type; }

    public DFEVar expect(DFEType wanted, String what) {
        Rejected.unless(type.equals(wanted), "%s must be %s, not %s", what, wanted, type);
        return this;
    }

    /** A function of this stream and others, which is undefined where any of them is. */
    public DFEVar derive(DFEType result, int latency, Function<BigInteger[], BigInteger> rule, DFEVar... others) {
        DFEVar[] operands = java.util.stream.Stream.concat(java.util.stream.Stream.of(this), Arrays.stream(others))
            .toArray(DFEVar[]::new);
        Node.Rule strict = (tick, x) -> x[0] == null || x[x.length - 1] == null ? null : rule.apply(x);
        return new DFEVar(kernel, result, kernel.circuit.add(latency, true, strict, operands));
    }

    public DFEVar connect(DFEVar source) {
        Rejected.unless(node.rule == null, "only an unconnected newInstance can be connected");
        node.edges.add(new Node.Edge(source.expect(type, "what is connected").node, () -> 0, false));
        node.rule = (tick, x) -> x[0];
        return this;
    }

    private DFEType number(DFEVar other) {
        other.expect(type, "the second operand");
        Rejected.unless(type instanceof DFEFix || type instanceof DFEFloat, "%s is not a number", type);
        return type;
    }

    private DFEVar integers(DFEVar other, int latency, BinaryOperator<BigInteger> rule) {
        Rejected.unless(!kernel.circuit.growth.peek(), "bit growth is modelled only for mul");
        return derive(type, latency, x -> Exact.wrap(rule.apply(x[0], x[1]), type.bits), other);
    }

    public DFEVar add(DFEVar other) {
        if (number(other) instanceof DFEFloat f) return derive(f, 12, x -> f.add(x[0], x[1]), other);
        return integers(other, 1, BigInteger::add);
    }

    public DFEVar sub(DFEVar other) {
        return number(other) instanceof DFEFloat ? add(other.neg()) : integers(other, 1, BigInteger::subtract);
    }

    public DFEVar neg() {
        if (number(this) instanceof DFEFloat) return derive(type, 0, x -> x[0].flipBit(type.bits - 1));
        Rejected.unless(((DFEFix) type).signed(), "%s cannot be negated", type);
        return integers(this, 1, (a, b) -> a.negate());
    }

    public DFEVar mul(DFEVar other) {
        if (kernel.circuit.growth.peek() && type instanceof DFEFix a && other.type instanceof DFEFix b) {
            Rejected.unless(a.signed() == b.signed(), "a product of %s and %s mixes signs", a, b);
            DFEFix all = new DFEFix(a.bits + b.bits, a.getFractionBits() + b.getFractionBits(), a.getSignMode());
            return derive(all, 4, x -> Exact.of(x[0], a).times(Exact.of(x[1], b)).toFix(all), other);
        }
        if (number(other) instanceof DFEFloat f) return derive(f, 8, x -> f.mul(x[0], x[1]), other);
        Rejected.unless(((DFEFix) type).getFractionBits() == 0, "this product's rounding is not stated");
        return integers(other, 4, BigInteger::multiply);
    }

    public DFEVar div(DFEVar other) {
        if (number(other) instanceof DFEFloat f) return derive(f, 28, x -> f.div(x[0], x[1]), other);
        Rejected.unless(kernel.circuit.rounding.peek() == RoundingMode.TRUNCATE, "this quotient's rounding is not stated");
        expect(DFETypeFactory.dfeUInt(type.bits), "a fixed-point dividend");
        return derive(type, type.bits + 4, x -> x[1].signum() == 0 ? null : x[0].divide(x[1]), other);
    }

    private DFEVar compare(DFEVar other, DoublePredicate holds) {
        number(other);
        return derive(DFETypeFactory.dfeBool(), type instanceof DFEFloat ? 2 : 1, x -> {
            double order = type instanceof DFEFloat f && !(f.isFinite(x[0]) && f.isFinite(x[1]))
                ? f.kind(x[0]) == f.kind(x[1]) ? 0 : f.kind(x[0]) - f.kind(x[1])
                : Exact.of(x[0], type).plus(Exact.of(x[1], type).negated()).sign();
            return holds.test(order) ? BigInteger.ONE : BigInteger.ZERO;
        }, other);
    }

    public DFEVar eq(DFEVar other) { return compare(other, order -> order == 0); }
    public DFEVar neq(DFEVar other) { return compare(other, order -> order != 0); }
    public DFEVar lt(DFEVar other) { return compare(other, order -> order < 0); }
    public DFEVar lte(DFEVar other) { return compare(other, order -> order <= 0); }
    public DFEVar gt(DFEVar other) { return compare(other, order -> order > 0); }
    public DFEVar gte(DFEVar other) { return compare(other, order -> order >= 0); }

    private DFEVar bitwise(DFEVar other, int latency, BinaryOperator<BigInteger> rule) {
        Rejected.unless(!(type instanceof DFEFloat), "%s has no bit operations", type);
        return integers(other.expect(type, "the second operand"), latency, rule);
    }

    public DFEVar and(DFEVar other) { return bitwise(other, 1, BigInteger::and); }
    public DFEVar or(DFEVar other) { return bitwise(other, 1, BigInteger::or); }
    public DFEVar xor(DFEVar other) { return bitwise(other, 1, BigInteger::xor); }
    public DFEVar complement() { return bitwise(this, 0, (a, b) -> a.not()); }

    public DFEVar ternaryIf(DFEVar yes, DFEVar no) {
        expect(DFETypeFactory.dfeBool(), "a condition");
        no.expect(yes.type, "the second choice");
        Node.Rule choose = (tick, x) -> x[0] == null ? null : x[2 - x[0].signum()];
        return new DFEVar(kernel, yes.type, kernel.circuit.add(1, true, choose, this, yes, no));
    }

    public DFEVar pack() { return derive(DFETypeFactory.dfeRawBits(type.bits), 0, x -> x[0]); }

    public DFEVar slice(int low, int bits) {
        Rejected.unless(low >= 0 && low + bits <= type.bits, "a slice reaches outside %s", type);
        return derive(DFETypeFactory.dfeRawBits(bits), 0, x -> Exact.wrap(x[0].shiftRight(low), bits));
    }

    public DFEVar cat(DFEVar lower) {
        int places = lower.type.bits;
        return derive(DFETypeFactory.dfeRawBits(type.bits + places), 0, x -> x[0].shiftLeft(places).or(x[1]), lower);
    }

    /** A value that a fixed-point type cannot hold is undefined. */
    public DFEVar cast(DFEType to) {
        if (number(this) instanceof DFEFloat from && to instanceof DFEFloat f)
            return derive(to, 3, x -> from.isOrdinary(x[0])
                ? Exact.of(x[0], from).toFloat(f, false) : f.fromDouble(from.kind(x[0])));
        if (to instanceof DFEFloat f) return derive(to, 6, x -> Exact.of(x[0], type).toFloat(f, false));
        Rejected.unless(to instanceof DFEFix, "%s is not a number", to);
        DFEFix fix = (DFEFix) to;
        if (type instanceof DFEFloat from)
            return derive(to, 6, x -> from.isFinite(x[0]) ? Exact.of(x[0], from).toFix(fix) : null);
        Rejected.unless(fix.getFractionBits() >= ((DFEFix) type).getFractionBits(), "this cast's rounding is not stated");
        return derive(to, 0, x -> Exact.of(x[0], type).toFix(fix));
    }
}
