"""The rules of `pipeline.py`, and the clock, as difference constraints on one graph's stages."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from dfc.ir import Graph, Node
from dfc.ir.dependence import written_memories
from dfc.schedule.intakes import plan_intakes
from dfc.schedule.pipeline import RAM_DELAY_STAGES
from dfc.schedule.sharing import take_turns
from dfc.schedule.signals import Signals
from dfc.schedule.timing import Timing
from dfc.util.difference_constraints import ZERO, Moment, System

# Where the paths to a value may begin, and how long each is if no register cuts it.
Paths = dict[Moment, int]

_MOST_PATHS = 16  # beyond this, paths of like length are joined, which keeps the system linear
_FIFO_PRICE = 16  # registers' worth for each stage that a FIFO gives back: only a loop pays that


class Stages:
    """Static nodes take no part. Every timing must be within the budget.

    `in_ram` has the delays in block RAM, each with the most stages from its start to its ready.
    """

    def __init__(
        self,
        graph: Graph,
        timings: Sequence[Timing],
        budget: int,
        static: Collection[int],
        in_ram: Mapping[int, int],
        interval: int = 1,
    ) -> None:
        self.graph, self.timings, self.budget, self.in_ram = graph, timings, budget, in_ram
        self.interval = interval
        self.system = System()
        self.moving = [index for index in range(len(graph.nodes)) if index not in static]
        self.plan = plan_intakes(graph)
        is_block = any(graph.find("arg", "ret"))
        self.intakes = [self.system.variable() for _ in range(0 if is_block else self.plan.count)]
        self.latency = self.system.variable(cost=1)
        self.start: dict[int, Moment] = {}
        self.ready: dict[int, Moment] = {}
        self.owners: dict[int, int] = {}  # the node that each variable places
        self._written = written_memories(graph)
        self._memories: dict[str, Moment] = {}
        self._paths: dict[int, Paths] = {}
        self._constrain()

    def _constrain(self) -> None:
        for earlier, later in zip(self.intakes, [*self.intakes[1:], self.latency], strict=False):
            self.system.order(earlier, later, 1)
        looping = []
        for index in self.moving:
            self._place(index)
            if self.intakes:
                self._order_with_intakes(index)
            node = self.graph[index]
            if node.op == "wire" or any(self.graph[arg].op == "wire" for arg in node.args):
                looping.append(index)
                self._paths[index] = self._tail(index)
            else:
                self._follow_operands(index)
        # Wires feed only nodes that begin new paths, so those can be timed last.
        for index in sorted(looping, key=lambda index: self.graph[index].op != "wire"):
            self._follow_operands(index)
        for index in self.moving:
            if not self.graph[index].format.width or self.graph[index].op == "delay":
                self.system.order(self.start[index], self.latency)
                self.system.order(self.ready[index], self.latency)

    def _place(self, index: int) -> None:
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
                return self.intakes[self.plan.of_input[index]]
            case "alive" | "final":
                return self.intakes[-1].after(1)
            case "read" | "write" if node["memory"] in self._written:
                if node["memory"] not in self._memories:
                    self._memories[node["memory"]] = self.system.variable()
                return self._memories[node["memory"]]
        return self.system.variable()

    def tick_worth(self, index: int) -> int:
        """The fewest stages between two ticks at a node."""
        return 1 if index in self.plan.early else self.interval

    def _delay_ready(self, index: int, start: Moment) -> Moment:
        node, ready = self.graph[index], self.system.variable()
        least = node["by"].bounds(self.graph.lengths)[0]
        in_ram = index in self.in_ram
        worth = self.tick_worth(index)
        spare = least - RAM_DELAY_STAGES
        given_back = max(spare, spare * worth) if in_ram else least * worth - 1
        self.system.order(start, ready, -given_back)
        # Only block RAM can be ready later than it starts, and then not across an intake.
        most = 0 if index in self.plan.early else self.in_ram.get(index, 0)
        self.system.order(ready, start, -most)
        if not in_ram:
            self.system.charge(ready, [start], _FIFO_PRICE * node.format.width / worth)
        return ready

    def _order_with_intakes(self, index: int) -> None:
        """Plain logic is free to come first, so that tokens need not wait for it in registers."""
        order, start, ready = self.system.order, self.start[index], self.ready[index]
        op = self.graph[index].op
        if op == "call" and self.timings[index].span and index in self.plan.before:
            level = self.plan.before[index]
            order(ready, self.intakes[level])
            if level:
                order(self.intakes[level - 1], start, 1)
        elif op in ("send", "status", "write") or self._must_follow(index, op):
            order(self.intakes[-1], start, 1)
            order(self.intakes[-1], ready, 1)

    def _must_follow(self, index: int, op: str) -> bool:
        """A block has one enable, and only after the last intake are ticks spaced out."""
        if op == "call" and self.timings[index].span:
            return True
        spaced = self.interval > 1 and op not in ("input", "pick")
        return (spaced or index in self.in_ram) and index not in self.plan.early

    def _follow_operands(self, index: int) -> None:
        """Starts a node after its operands, and a stage after each path that it would overrun."""
        start, timing = self.start[index], self.timings[index]
        paths: Paths = {}
        for arg in self.graph[index].args:
            if arg in self.ready:
                self.system.order(self.ready[arg], start)
                for begin, length in self._paths[arg].items():
                    paths[begin] = max(length + timing.head, paths.get(begin, 0))
        for begin in [begin for begin, length in paths.items() if length > self.budget]:
            self.system.order(begin, start, 1)
            del paths[begin]
        if timing.through and timing.head:
            paths[start] = max(timing.head, paths.get(start, 0))
        self._paths[index] = self._joined(paths) if timing.through else self._tail(index)

    def _tail(self, index: int) -> Paths:
        tail = self.timings[index].tail
        return {self.ready[index]: tail} if tail else {}

    def _joined(self, paths: Paths) -> Paths:
        """Stands one variable, the latest of their beginnings, for paths of about one length."""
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

    def solve(self, signals: Signals, pools: Sequence[Sequence[int]]) -> list[int]:
        """The values with the fewest register bits. A block also gets its shortest latency.

        The nodes of `pools` are then moved to free turns, and the others placed round them.
        """
        taps: dict[int, list[Moment]] = {}
        for index in self.moving:
            for arg in self.graph[index].args:
                if arg in self.ready:
                    taps.setdefault(arg, []).append(self.start[index])
        for index, lasts in taps.items():
            self.system.charge(self.ready[index], lasts, len(signals.stored(index)) / self.interval)
        if not self.intakes:
            self.system.order(self.latency, ZERO, -self.latency.at(self.system.earliest()))
        if pools:
            variables = [[self.start[index].variable for index in pool] for pool in pools]
            values = take_turns(self.system, self.system.cheapest(), variables, self.interval)
            for variable in chain(*variables):
                self.system.fix(Moment(variable), values[variable])
        return self.system.cheapest()
