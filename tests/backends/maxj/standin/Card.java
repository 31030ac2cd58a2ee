package standin;

import com.maxeler.maxcompiler.v2.managers.custom.DFELink;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.EngineInterface;
import com.maxeler.maxcompiler.v2.managers.engine_interfaces.InterfaceParam;
import java.io.ByteArrayOutputStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** A built design: the SLiC header that its manager implies, and a run of its kernels. */
public final class Card {
    private static final int FIFO_DEPTH = 512, BURST = 384;
    static Card latest;

    /** A member of the actions struct. `read` or `write` moves its bytes from or to the host. */
    private record Member(String type, String name, String address, String bytes,
        Consumer<ByteBuffer> read, Consumer<ByteArrayOutputStream> write) {}

    public final List<Circuit> kernels = new ArrayList<>();
    private final List<DFELink> ends = new ArrayList<>();
    private final List<Member> members = new ArrayList<>();
    private final Map<String, Integer> autoloops = new TreeMap<>();
    private final Map<String, Long> given = new HashMap<>();
    private final List<Runnable> starts = new ArrayList<>(), finishes = new ArrayList<>();
    private final List<DFELink> lmemEnds = new ArrayList<>();
    /** Tokens by their address. A run's writes are seen only by later runs. */
    private final Map<Long, BigInteger> lmem = new HashMap<>();

    public DFELink end(String name, Circuit.Port port, boolean isSink) {
        ends.add(new DFELink(name, port, isSink));
        return ends.get(ends.size() - 1);
    }

    public DFELink lmemEnd(String name, boolean isSink) {
        lmemEnds.add(end(name, null, isSink));
        return lmemEnds.get(lmemEnds.size() - 1);
    }

    public void build(EngineInterface slic) {
        Map<String, InterfaceParam> unused = new TreeMap<>(slic.settings);
        for (String param : slic.params) word("int64_t", param, value -> given.put(param, value));
        for (Circuit kernel : kernels) addKernel(kernel, unused);
        for (DFELink end : ends) {
            Rejected.unless(end.other != null, "%s is not connected", end.name);
            if (lmemEnds.contains(end)) {
                addLMemStream(end, needed(unused, "lmem_address_" + end.name), needed(unused, "lmem_size_" + end.name));
            } else if (end.port == null) {
                addStream(end, needed(unused, "size_" + end.name));
            } else if (end.isSink && end.other.port != null) {
                end.port.queue = end.other.port.queue = new ArrayDeque<>();
                end.other.port.capacity = FIFO_DEPTH;
            }
        }
        Rejected.unless(unused.isEmpty(), "the interface sets %s, which the design lacks", unused.keySet());
        autoloops.keySet().retainAll(slic.autoloops);
        latest = this;
    }

    private static InterfaceParam needed(Map<String, InterfaceParam> unused, String name) {
        Rejected.unless(unused.containsKey(name), "the interface does not set %s", name);
        return unused.remove(name);
    }

    private void word(String type, String name, LongConsumer take) {
        members.add(new Member(type + " ", name, "&(int64_t){actions->" + name + "}", "8", in -> take.accept(in.getLong()), null));
    }

    private static BigInteger fitted(long word, int bits, String name) {
        Rejected.unless(bits == 64 || word >>> bits == 0, "%s is given too large a value", name);
        return Exact.wrap(BigInteger.valueOf(word), bits);
    }

    private void addKernel(Circuit kernel, Map<String, InterfaceParam> unused) {
        kernel.settle();
        String stem = "_" + kernel.name + "_";
        kernel.scalars.forEach((name, cell) -> {
            LongConsumer set = value -> cell.values[0] = fitted(value, cell.bits, name);
            InterfaceParam setting = unused.remove("inscalar" + stem + name);
            if (setting == null) word("uint64_t", "inscalar" + stem + name, set);
            else starts.add(() -> set.accept(setting.at(given)));
        });
        kernel.lengths.forEach((name, length) -> {
            if (length.auto) {
                needed(unused, "offset" + stem + name);
                autoloops.put(kernel.name + "_" + name, length.value);
            } else {
                word("int", "offset" + stem + name, value -> {
                    Rejected.unless(length.least <= value && value <= length.most, "%s is out of bounds", name);
                    length.value = (int) value;
                });
            }
        });
        kernel.memories.forEach((name, cells) -> pointer("const uint64_t", "inmem" + stem + name, "8 * " + cells.values.length,
            in -> Arrays.setAll(cells.values, i -> fitted(in.getLong(), cells.bits, name)), null));
        kernel.results.forEach((name, cell) -> pointer("uint64_t", "outscalar" + stem + name, "8", null, out -> {
            Rejected.unless(cell.values[0] != null, "%s is undefined", name);
            put(out, cell.values[0], 8);
        }));
        InterfaceParam ticks = needed(unused, "ticks_" + kernel.name);
        starts.add(() -> kernel.start(ticks.at(given)));
    }

    private void pointer(String type, String name, String bytes, Consumer<ByteBuffer> read, Consumer<ByteArrayOutputStream> write) {
        members.add(new Member(type + " *", name, "actions->" + name, bytes, read, write));
    }

    private void addStream(DFELink host, InterfaceParam size) {
        Circuit.Port port = host.other.port;
        int bytes = port.bits / 8;
        Rejected.unless(port.bits % 8 == 0, "%s is not whole bytes", host.name);
        port.queue = new ArrayDeque<>();
        starts.add(() -> {
            Rejected.unless(size.at(given) % 16 == 0, "%s is not a multiple of 16 bytes", host.name);
            port.capacity = size.at(given) / bytes;
        });
        if (host.isSink) {
            pointer("uint8_t", "outstream_" + host.name, size.text(), null, out -> {
                Rejected.unless(port.queue.size() == port.capacity, "the host waits for ever for %s", host.name);
                while (!port.queue.isEmpty()) put(out, port.queue.poll(), bytes);
            });
        } else {
            pointer("const uint8_t", "instream_" + host.name, size.text(), in -> {
                for (long left = size.at(given); left > 0; left -= bytes) {
                    byte[] token = new byte[bytes];
                    for (int i = bytes - 1; i >= 0; i--) token[i] = in.get();
                    port.queue.add(new BigInteger(1, token));
                }
            }, null);
        }
    }

    private void addLMemStream(DFELink end, InterfaceParam address, InterfaceParam size) {
        Circuit.Port port = end.other.port;
        int bytes = port.bits / 8;
        BigInteger unwritten = BigInteger.ONE.shiftLeft(port.bits).divide(BigInteger.valueOf(3));
        port.queue = new ArrayDeque<>();
        starts.add(() -> {
            Rejected.unless(address.at(given) % BURST == 0 && size.at(given) % BURST == 0, "%s is not whole bursts", end.name);
            port.capacity = size.at(given) / bytes;
            for (long i = 0; i < port.capacity && !end.isSink; i++)
                port.queue.add(lmem.getOrDefault(address.at(given) + i * bytes, unwritten));
        });
        if (end.isSink) finishes.add(() -> {
            Rejected.unless(port.queue.size() == port.capacity, "LMem waits for ever for %s", end.name);
            for (long at = address.at(given); !port.queue.isEmpty(); at += bytes) lmem.put(at, port.queue.poll());
        });
    }

    private static void put(ByteArrayOutputStream out, BigInteger value, int bytes) {
        for (int i = 0; i < bytes; i++) out.write(value.shiftRight(8 * i).intValue());
    }

    byte[] run(byte[] request) {
        for (DFELink end : ends) if (end.port != null) end.port.queue.clear();
        ByteBuffer in = ByteBuffer.wrap(request).order(ByteOrder.LITTLE_ENDIAN);
        for (Member member : members) if (member.read != null) member.read.accept(in);
        starts.forEach(Runnable::run);
        for (boolean moved = true; moved; ) {
            moved = false;
            for (Circuit kernel : kernels) moved |= kernel.advance();
        }
        for (Circuit kernel : kernels) Rejected.unless(!kernel.stalled, "%s stalls for ever", kernel.name);
        for (DFELink end : ends)
            Rejected.unless(end.port == null || !end.isSink || end.port.queue.isEmpty(), "%s is not read to its end", end.name);
        finishes.forEach(Runnable::run);
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        for (Member member : members) if (member.write != null) member.write.accept(out);
        return out.toByteArray();
    }

    /** Its functions hand the actions to the server, through those of MaxSLiCInterface.h. */
    String header(String maxfile) {
        StringBuilder text = new StringBuilder("typedef struct {\n");
        for (Member member : members) text.append("    " + member.type + member.name + ";\n");
        text.append("} @_actions_t;\nstatic max_file_t *@_init(void) { return NULL; }\n");
        autoloops.forEach((name, length) -> text.append("static int @_get_" + name + "(void) { return " + length + "; }\n"));
        text.append("static void @_run(max_engine_t *engine, @_actions_t *actions) {\n");
        for (Member member : members)
            if (member.read != null) text.append("    to_card(engine, " + member.address + ", " + member.bytes + ");\n");
        text.append("    wait_for_card(engine);\n");
        for (Member member : members)
            if (member.write != null) text.append("    from_card(engine, " + member.address + ", " + member.bytes + ");\n");
        return text.append("}\n").toString().replace("@", maxfile);
    }
}
