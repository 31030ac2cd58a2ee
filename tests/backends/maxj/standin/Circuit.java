package standin;

import com.maxeler.maxcompiler.v2.kernelcompiler.RoundingMode;
import com.maxeler.maxcompiler.v2.kernelcompiler.types.base.DFEVar;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** A kernel's graph and what the host can reach of it. */
public final class Circuit {
    /** Scales every latency. At 0 a loop is as short as its bounds allow, and runs are quick. */
    public static double slowness = 1;

    public static final class Length {
        public int least, most, value;
        public boolean auto;
    }

    public static final class Port {
        public int bits;
        public Deque<BigInteger> queue;
        public long capacity;
    }

    public static final class Cells {
        public int bits;
        public BigInteger[] values;

        public Cells(int bits, int count) {
            this.bits = bits;
            values = new BigInteger[count];
        }
    }

    public final String name;
    public final List<Node> nodes = new ArrayList<>();
    public final Map<String, Length> lengths = new TreeMap<>();
    public final Map<String, Port> inputs = new TreeMap<>(), outputs = new TreeMap<>();
    public final Map<String, Cells> scalars = new TreeMap<>(), results = new TreeMap<>();
    public final Map<String, Cells> memories = new TreeMap<>();
    public final Deque<Double> pipelining = new ArrayDeque<>(List.of(1.0));
    public final Deque<Boolean> growth = new ArrayDeque<>(List.of(false));
    public final Deque<RoundingMode> rounding = new ArrayDeque<>();
    public final StringBuilder printed = new StringBuilder();
    public boolean stalled;
    private final Set<String> names = new HashSet<>();
    private Node[] order;
    private long step, steps;
    private int cursor;

    public Circuit(String name) { this.name = name; }

    /** Names become VHDL, which ignores case, and C. */
    public String claim(String port) {
        Rejected.unless(port.matches("[A-Za-z](_?[A-Za-z0-9])*"), "%s is not an identifier", port);
        Rejected.unless(names.add(port.toLowerCase()), "the name %s is used twice", port);
        return port;
    }

    public Node add(int latency, boolean pure, Node.Rule rule, DFEVar... operands) {
        Node node = new Node(nodes.size(), (int) (latency * pipelining.peek() * slowness), pure, rule);
        for (DFEVar operand : operands) {
            Rejected.unless(operand.getKernel().circuit == this, "a stream of another kernel");
            node.edges.add(new Node.Edge(operand.node, () -> 0, false));
        }
        nodes.add(node);
        return node;
    }

    /** Checks that the graph is whole, and gives each autoloop its shortest legal length. */
    public void settle() {
        for (Node node : nodes) Rejected.unless(node.rule != null, "a stream is never connected");
        Rejected.unless(pipelining.size() + growth.size() + rounding.size() == 2, "a push has no pop");
        for (Length length : lengths.values()) length.value = length.auto ? length.most : length.least;
        Rejected.unless(times(true) != null, "a loop is shorter than its latency");
        for (Length length : lengths.values()) {
            for (int low = length.least; length.auto && low < length.value; ) {
                int legal = length.value;
                length.value = (low + legal) / 2;
                if (times(true) == null) {
                    low = length.value + 1;
                    length.value = legal;
                }
            }
        }
    }

    /** When each node can first compute tick 0, or null if some loop would need it before itself. */
    private double[] times(boolean pipelined) {
        double[] times = new double[nodes.size()];
        long passes = 2 + nodes.stream()
            .filter(node -> node.edges.stream().anyMatch(edge -> edge.from().index >= node.index))
            .count();
        for (; passes > 0; passes--) {
            boolean moved = false;
            for (Node node : nodes) {
                for (Node.Edge edge : node.edges) {
                    double latency = pipelined && !edge.together() ? edge.from().latency : 0;
                    // Even with no latency, a loop needs an offset.
                    if (pipelined && slowness == 0 && node.pure && edge.from().index >= node.index) latency = 0x1p-16;
                    double ready = times[edge.from().index] + latency + edge.offset().getAsInt();
                    moved |= ready > times[node.index];
                    times[node.index] = Math.max(ready, times[node.index]);
                }
            }
            if (!moved) return times;
        }
        return null;
    }

    /** On each step a node computes the tick that is its lag behind, so that others can look ahead. */
    public void start(long ticks) {
        int[] lags = Arrays.stream(times(false)).mapToInt(time -> (int) time).toArray();
        int[] depths = new int[nodes.size()], waits = new int[nodes.size()];
        List<List<Node>> readers = new ArrayList<>();
        for (Node node : nodes) readers.add(new ArrayList<>());
        for (Node node : nodes) {
            List<Node.Edge> edges = node.edges.stream().filter(edge -> !edge.together()).toList();
            node.sources = edges.stream().map(Node.Edge::from).toArray(Node[]::new);
            node.offsets = edges.stream().mapToInt(edge -> edge.offset().getAsInt()).toArray();
            node.operands = new BigInteger[edges.size()];
            node.lag = lags[node.index];
            node.end = ticks;
            for (int i = 0; i < edges.size(); i++) {
                int from = node.sources[i].index, age = node.lag - lags[from] - node.offsets[i];
                depths[from] = Math.max(depths[from], age);
                if (age == 0) {
                    waits[node.index]++;
                    readers.get(from).add(node);
                }
            }
        }
        List<Node> ready = new ArrayList<>(nodes.stream().filter(n -> waits[n.index] == 0).toList());
        for (int i = 0; i < ready.size(); i++)
            for (Node reader : readers.get(ready.get(i).index))
                if (--waits[reader.index] == 0) ready.add(reader);
        Rejected.unless(ready.size() == nodes.size(), "a loop has no offset");
        for (Node node : nodes)
            node.history = new BigInteger[Integer.highestOneBit(2 * depths[node.index] + 1)];
        order = ready.toArray(Node[]::new);
        step = cursor = 0;
        steps = ticks + Arrays.stream(lags).max().orElse(0);
        printed.setLength(0);
    }

    /** Goes on until it is done or a port stalls it. Gives whether it got any further. */
    public boolean advance() {
        boolean moved = false;
        for (stalled = false; step < steps; step++, cursor = 0) {
            for (; cursor < order.length; cursor++, moved = true) {
                Node node = order[cursor];
                long tick = step - node.lag;
                if (tick >= 0 && tick < node.end) node.compute(tick);
                if (stalled) return moved;
            }
        }
        return moved;
    }
}
