"""SDC scheduling: pipelining as a system of difference constraints on each node's stage.

The formulation follows Cong and Zhang (2006). Data dependences, the rules of `pipeline.py` and the
clock period each give constraints of the form `later - earlier >= gap`. Operator chaining falls out
of them: nodes share a stage until a combinational path would exceed the period. The objective is
register minimisation, as in min-area retiming with shared fanout (Leiserson and Saxe, 1991).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from dfc.ir import Graph, Node
from dfc.ir.analysis.dependence import cone, enable_cone, written_memories
from dfc.schedule.known_bits import KnownBits
from dfc.schedule.pipeline import RAM_DELAY_STAGES
from dfc.schedule.resource_sharing import modulo_schedule
from dfc.schedule.timing import NodeTiming
from dfc.util.difference_constraints import ZERO, DifferenceSystem, Moment

# The combinational paths to a value: the stage at which each begins, and its delay in picoseconds.
Paths = dict[Moment, int]

_MOST_PATHS = 16  # beyond this, paths of like delay are merged, which keeps the problem linear
# In flip-flops a bit, for each stage retimed out of a delay. It is high so that only loops do that.
_FIFO_AREA = 16


@dataclass(frozen=True)
class InputOrder:
    """Which inputs are read together, and which nodes must come before each input stage."""

    count: int  # of input stages
    of_input: dict[int, int]  # each input's input stage, counted from 0
    early: set[int]  # the nodes on which input enables depend
    before: dict[int, int]  # the input stage before which an early call must end, if any


def order_inputs(graph: Graph) -> InputOrder:
    """Levels the inputs, so that each is read after those on which its enable depends."""

    def is_instant(node: Node) -> bool:
        remembers = node.op == "delay" and node["by"].bounds(graph.lengths)[0] > 0
        return not remembers and node.op not in ("counter", "input")

    enables = {index: node.args[0] for index, node in graph.find("input")}
    ever = {index: cone(graph, [enable]) for index, enable in enables.items()}
    now = {index: cone(graph, [enable], is_instant) for index, enable in enables.items()}
    # An input follows those that it depends on. Where two depend on each other's earlier tokens,
    # neither can be first.
    follows = {
        index: [a for a in ever[index] & enables.keys() if a in now[index] or index not in ever[a]]
        for index in enables
    }
    levels = dict.fromkeys(enables, 0)
    for _ in range(sum(map(bool, follows.values()))):
        levels = {i: max((levels[a] + 1 for a in follows[i]), default=0) for i in enables}

    early = enable_cone(graph)
    before = dict.fromkeys(early - _fed_by_inputs(graph, early), 0)
    for index in sorted(enables, key=lambda index: -levels[index]):
        before.update(dict.fromkeys(now[index], levels[index]))
    return InputOrder(max(levels.values(), default=0) + 1, levels, early, before)


def _fed_by_inputs(graph: Graph, nodes: set[int]) -> set[int]:
    """Those of `nodes` that depend on a token or on the end of the run."""
    users: dict[int, list[int]] = {}
    for index in nodes:
        for arg in graph[index].args:
            users.setdefault(arg, []).append(index)
    pending = [index for index in nodes if graph[index].op in ("input", "alive", "final")]
    fed = set(pending)
    while pending:
        fresh = set(users.get(pending.pop(), ())) - fed
        fed |= fresh
        pending += fresh
    return fed


class SdcProblem:
    """The difference constraints on one graph's stages. Static nodes take no part.

    Every timing must be within `budget`, the picoseconds of logic that a stage may hold. `in_ram`
    has the delays in block RAM, each with the most stages from its start to its ready.
    `broadcasts` has the delay that some values take to reach each reader.
    """

    def __init__(
        self,
        graph: Graph,
        timings: Sequence[NodeTiming],
        budget: int,
        static: Collection[int],
        in_ram: Mapping[int, int],
        interval: int,
        broadcasts: Mapping[int, int],
    ) -> None:
        self.graph, self.timings, self.budget, self.in_ram = graph, timings, budget, in_ram
        self.interval, self._broadcasts = interval, broadcasts
        self.system = DifferenceSystem()
        self.dynamic = [index for index in range(len(graph.nodes)) if index not in static]
        self.input_order = order_inputs(graph)
        is_block = any(graph.find("arg", "ret"))
        self.input_stages = [
            self.system.variable() for _ in range(0 if is_block else self.input_order.count)
        ]
        self.latency = self.system.variable(cost=1)
        self.start: dict[int, Moment] = {}
        self.ready: dict[int, Moment] = {}
        self.owners: dict[int, int] = {}  # the node whose stage each variable is
        self._written = written_memories(graph)
        self._memories: dict[str, Moment] = {}
        self._paths: dict[int, Paths] = {}
        self._constrain()

    def _constrain(self) -> None:
        for earlier, later in zip(
            self.input_stages, [*self.input_stages[1:], self.latency], strict=False
        ):
            self.system.order(earlier, later, 1)
        looping = []
        for index in self.dynamic:
            self._place(index)
            if self.input_stages:
                self._order_with_inputs(index)
            node = self.graph[index]
            if node.op == "wire" or any(self.graph[arg].op == "wire" for arg in node.args):
                looping.append(index)
                self._paths[index] = self._tail(index)
            else:
                self._chain_operands(index)
        # Wires feed only nodes that begin new paths, so those can be timed last.
        for index in sorted(looping, key=lambda index: self.graph[index].op != "wire"):
            self._chain_operands(index)
        for index in self.dynamic:
            if not self.graph[index].format.width or self.graph[index].op == "delay":
                self.system.order(self.start[index], self.latency)
                self.system.order(self.ready[index], self.latency)

    def _place(self, index: int) -> None:
        """Creates the variables for a node's start and ready stages."""
        node = self.graph[index]
        start = self.start[index] = self._start(index, node)
        self.ready[index] = start.after(self.timings[index].span)
        if node.op == "delay" and not self.timings[index].through:
            self.ready[index] = self._delay_ready(index, start)
        for moment in (start, self.ready[index]):
            self.owners.setdefault(moment.variable, index)

    def _start(self, index: int, node: Node) -> Moment:
        match node.op:
            case "arg":
                return ZERO
            case "ret":
                return self.latency
            case "pick":
                return self.ready[node.args[0]]
            case "input":
                return self.input_stages[self.input_order.of_input[index]]
            case "alive" | "final":
                return self.input_stages[-1].after(1)
            case "read" | "write" if node["memory"] in self._written:
                if node["memory"] not in self._memories:
                    self._memories[node["memory"]] = self.system.variable()
                return self._memories[node["memory"]]
        return self.system.variable()

    def stages_per_tick(self, index: int) -> int:
        """The fewest stages between two ticks at a node: its local initiation interval."""
        return 1 if index in self.input_order.early else self.interval

    def _delay_ready(self, index: int, start: Moment) -> Moment:
        """The stage at which a delay is ready. Its distance bounds how far it can be retimed."""
        node, ready = self.graph[index], self.system.variable()
        least = node["by"].bounds(self.graph.lengths)[0]
        in_ram = index in self.in_ram
        stages_per_tick = self.stages_per_tick(index)
        spare = least - RAM_DELAY_STAGES
        retimed = max(spare, spare * stages_per_tick) if in_ram else least * stages_per_tick - 1
        self.system.order(start, ready, -retimed)
        # Only block RAM can be ready later than it starts, and then not across an input stage.
        most = 0 if index in self.input_order.early else self.in_ram.get(index, 0)
        self.system.order(ready, start, -most)
        if not in_ram:
            self.system.charge(ready, [start], _FIFO_AREA * node.format.width / stages_per_tick)
        return ready

    def _order_with_inputs(self, index: int) -> None:
        """Keeps blocks, outputs and RAMs on the right side of the input stages.

        Plain logic is free to come first, so that tokens need not wait for it in registers.
        """
        order, start, ready = self.system.order, self.start[index], self.ready[index]
        op = self.graph[index].op
        if op == "call" and self.timings[index].span and index in self.input_order.before:
            level = self.input_order.before[index]
            order(ready, self.input_stages[level])
            if level:
                order(self.input_stages[level - 1], start, 1)
        elif op in ("send", "status", "write") or self._must_follow_inputs(index, op):
            order(self.input_stages[-1], start, 1)
            # A RAM that is read wholly before the stall boundary can use its own output register.
            order(self.input_stages[-1], ready, 0 if op == "delay" and self.interval == 1 else 1)

    def _must_follow_inputs(self, index: int, op: str) -> bool:
        """Whether a node must come after the last input stage.

        A block has only one enable, and only after that stage are ticks an interval apart.
        """
        if op == "call" and self.timings[index].span:
            return True
        spaced = self.interval > 1 and op not in ("input", "pick")
        return (spaced or index in self.in_ram) and index not in self.input_order.early

    def _chain_operands(self, index: int) -> None:
        """Adds a node's dependence and clock period constraints.

        It starts no earlier than its operands, and a stage after the beginning of each path that it
        would make too long.
        """
        start, timing = self.start[index], self.timings[index]
        paths: Paths = {}
        from_register = timing.head
        for arg in self.graph[index].args:
            head = min(timing.head + self._broadcasts.get(arg, 0), self.budget)
            from_register = max(from_register, head)
            if arg in self.ready:
                self.system.order(self.ready[arg], start)
                for begin, length in self._paths[arg].items():
                    paths[begin] = max(length + head, paths.get(begin, 0))
        for begin in [begin for begin, length in paths.items() if length > self.budget]:
            self.system.order(begin, start, 1)
            del paths[begin]
        if timing.through and from_register:
            paths[start] = max(from_register, paths.get(start, 0))
        self._paths[index] = self._joined(paths) if timing.through else self._tail(index)

    def _tail(self, index: int) -> Paths:
        tail = self.timings[index].tail
        return {self.ready[index]: tail} if tail else {}

    def _joined(self, paths: Paths) -> Paths:
        """Merges paths of about one delay into a path from the latest of their beginnings."""
        if len(paths) <= _MOST_PATHS:
            return paths
        alike: dict[int, list[Moment]] = {}
        for begin, length in paths.items():
            alike.setdefault(length * (_MOST_PATHS - 1) // self.budget, []).append(begin)
        joined = {}
        for begins in alike.values():
            latest = self.system.latest(begins)
            joined[latest] = max(paths[begin] for begin in begins)
        return joined

    def solve(self, known: KnownBits, pools: Sequence[Sequence[int]]) -> list[int]:
        """Returns the solution with the fewest register bits. A block also gets its least latency.

        With resource sharing, the nodes of `pools` are then fixed in free modulo slots, and the
        others are placed again round them.
        """
        taps: dict[int, list[Moment]] = {}
        for index in self.dynamic:
            for arg in self.graph[index].args:
                if arg in self.ready:
                    taps.setdefault(arg, []).append(self.start[index])
        for index, lasts in taps.items():
            self.system.charge(self.ready[index], lasts, len(known.stored(index)) / self.interval)
        if not self.input_stages:
            self.system.order(self.latency, ZERO, -self.latency.at(self.system.earliest()))
        if pools:
            variables = [[self.start[index].variable for index in pool] for pool in pools]
            values = modulo_schedule(self.system, self.system.cheapest(), variables, self.interval)
            for variable in chain(*variables):
                self.system.fix(Moment(variable), values[variable])
        return self.system.cheapest()
