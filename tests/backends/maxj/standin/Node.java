package standin;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/** One operator. Its value on a tick is a bit pattern, or null where MaxJ leaves it undefined. */
public final class Node {
    public interface Rule { BigInteger at(long tick, BigInteger[] operands); }

    /** An edge with `together` carries no value: it only ties two ports of a RAM to one tick. */
    public record Edge(Node from, IntSupplier offset, boolean together) {}

    public final List<Edge> edges = new ArrayList<>();
    public Rule rule;
    final int index, latency;
    final boolean pure;
    int lag;
    Node[] sources;
    int[] offsets;
    BigInteger[] history, operands;
    BigInteger last;
    long end;

    Node(int index, int latency, boolean pure, Rule rule) {
        this.index = index;
        this.latency = latency;
        this.pure = pure;
        this.rule = rule;
    }

    public BigInteger at(long tick) {
        return tick < 0 || tick >= end ? null : history[(int) tick & history.length - 1];
    }

    /** A pure node whose operands are as they were keeps its value, which makes idle ticks cheap. */
    void compute(long tick) {
        boolean changed = !pure || tick == 0;
        for (int i = 0; i < sources.length; i++) {
            BigInteger operand = sources[i].at(tick + offsets[i]);
            changed |= operand != operands[i];
            operands[i] = operand;
        }
        if (changed) {
            BigInteger value = rule.at(tick, operands);
            if (value == null || !value.equals(last)) last = value;
        }
        history[(int) tick & history.length - 1] = last;
    }
}
