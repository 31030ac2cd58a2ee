"""Checks a Pipeline against the text of `pipeline.py`, and times its paths with the stages fixed.

It shares the delay of each operator with the scheduler, and nothing else.
"""

from dfc.ir import Level, verify
from dfc.ir.operator_table import PRIMITIVES
from dfc.schedule.known_bits import KnownBits
from dfc.schedule.pipeline import RAM_DELAY_STAGES
from dfc.schedule.timing import TimingModel, node_timing

UNCHANGING = {*PRIMITIVES, "scalar", "length"}


def check(pipeline, target, mhz=None, *, timed=True):
    verify(pipeline.graph, Level.CAUSAL)
    assert all(n.low == n.high for n in pipeline.graph.lengths.values() if n.auto)
    parts = [pipeline]
    for part in parts:
        parts += [p for p in dict.fromkeys(part.blocks.values()) if p not in parts]
        check_stages(part)
    assert len({part.graph.name for part in parts}) == len(parts), "two blocks share a name"
    if timed:
        clock = TimingModel(target, mhz or target.clock_mhz)
        assert longest_path(pipeline, clock) <= clock.budget
    return pipeline


def check_stages(p):
    assert list(p.input_stages) == sorted(set(p.input_stages))
    assert bool(p.input_stages) != any(p.graph.find("arg", "ret"))
    for unit in p.units:
        assert len({p.start[index] % p.interval for index in unit}) == len(unit), "two at once"
        assert len({(p.graph[index].op, p.blocks.get(index)) for index in unit}) == 1
        assert all(p.start[index] > p.input_stages[-1] for index in unit)
    memories, written = {}, {node["memory"] for _, node in p.graph.find("write")}
    for index, node in enumerate(p.graph.nodes):
        start, ready = p.start[index], p.ready[index]
        if index in p.static:
            assert node.op in UNCHANGING and p.static.issuperset(node.args)
            assert (
                all(p.ready[arg] <= start for arg in node.args)
                and start <= ready <= p.settle_clocks
            )
            continue
        assert 0 <= start <= p.latency and 0 <= ready <= p.latency, (index, node)
        assert all(arg in p.static or p.ready[arg] <= start for arg in node.args), (index, node)
        if node.op in ("call", "delay"):
            assert not any(start <= boundary < ready for boundary in p.input_stages), (index, node)
        if node.op in ("read", "write") and node["memory"] in written:
            assert memories.setdefault(node["memory"], start) == start
        assert obeys_its_rule(p, index, node, start, ready), (index, node, start, ready)


def obeys_its_rule(p, index, node, start, ready):
    match node.op:
        case "arg":
            return start == ready == 0
        case "ret":
            return start == ready == p.latency
        case "call":
            block, shared = p.blocks[index], any(index in unit for unit in p.units)
            return block.graph is node["block"] and ready == start + shared + block.latency
        case "pick":
            return ready == p.ready[node.args[0]]
        case "input":
            return start in p.input_stages and ready == start + ("lean" not in node.attrs)
        case "alive" | "final":
            return ready == p.input_stages[-1] + 1
        case "send" | "status" | "write":
            return start > p.input_stages[-1]
        case "counter" | "delay_by" | "wire":
            return ready == start
        case "delay":
            least = node["by"].bounds(p.graph.lengths)[0]
            worth = p.interval if ready > p.input_stages[-1] else 1
            if index in p.in_ram:
                return start - ready <= max(n * (least - RAM_DELAY_STAGES) for n in (1, worth))
            return least >= 0 and 0 <= start - ready <= max(least * worth - 1, 0)
    return ready >= start


def longest_path(pipeline, clock):
    """The most logic between two registers, through every instance of every block."""
    ends = []
    _time(pipeline, clock, [], ends, {})
    return max(ends, default=0)


def _time(p, clock, arguments, ends, seen):
    """Gives the arrival times of a block's results, and adds the end of every path to `ends`."""
    key = (p, tuple(arguments))
    if key in seen:
        return seen[key]
    graph, known, given, arrival = p.graph, KnownBits(p.graph), iter(arguments), {}
    timed = [i for i in range(len(graph.nodes)) if i not in p.static]
    shared = {index: len(unit) for unit in p.units for index in unit}
    rounds = 2 if any(graph.find("wire")) else 1  # the second sees what comes through the wires
    for index in timed * rounds + (timed if rounds == 2 else []):
        node = graph[index]
        times = [arrival.get(a, 0) if p.ready[a] == p.start[index] else 0 for a in node.args]
        if node.op == "arg":
            arrival[index] = next(given, 0)
        elif index in shared:
            ends.append(
                max(times) + min(clock.luts((shared[index] - 1).bit_length()), clock.budget)
            )
            arrival[index] = (
                _time(p.blocks[index], clock, [], ends, seen) if index in p.blocks else 0
            )
        elif node.op == "call":
            arrival[index] = _time(p.blocks[index], clock, times, ends, seen)
        elif node.op == "pick":
            arrival[index] = times[0][node["index"]] if isinstance(times[0], list) else 0
        else:
            clocked = node.op in ("rom", "read") and p.ready[index] > p.start[index]
            timing = node_timing(graph, index, known, clock, clocked or index in p.in_ram)
            head, tail = (min(round(t * node.origin.pipelining), clock.budget) for t in timing[:2])
            ends.append(max(times, default=0) + head)
            arrival[index] = ends[-1] if timing.through else tail
    seen[key] = [arrival[index] for index, _ in graph.find("ret")]
    return seen[key]
