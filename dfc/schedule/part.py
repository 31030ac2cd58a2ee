"""The schedule of one graph: the kernel, or a block."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

from dfc.ir import Affine, Graph, Length
from dfc.ir.dependence import cone, static_nodes
from dfc.ir.loops import describe, lengthened, shortest
from dfc.schedule.lines import plan_banks
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.sharing import PRODUCT_STAGES, bind, find_pools
from dfc.schedule.short_loops import loop_delays, short_loop
from dfc.schedule.signals import Signals
from dfc.schedule.stages import Stages
from dfc.schedule.storage import delays_in_ram, tables_in_ram
from dfc.schedule.timing import Clock, Timing, node_timing
from dfc.util.difference_constraints import Conflict


class Part:
    """The graph is fitted and causal, and the blocks that it calls are `solved`."""

    stages: Stages  # set by `close_loops`
    pipeline: Pipeline  # these two are set by `solve`
    timing: Timing  # of a call to this block

    def __init__(
        self, graph: Graph, clock: Clock, solved: Mapping[Graph, "Part"], interval: int = 1
    ) -> None:
        self.graph, self.clock, self.interval = graph, clock, interval
        self.callees = {index: solved[node["block"]] for index, node in graph.find("call")}
        self.signals = Signals(graph)
        self.static = static_nodes(graph)
        self.tables_in_ram = tables_in_ram(graph, clock.target) - self.static
        self.pools = find_pools(graph, self.static, clock.target, interval)
        self.slowest = (0, "")  # the longest logic that cannot be cut, and where it is

    def close_loops(self, lengths: Mapping[str, Length]) -> Mapping[str, Length]:
        """The lengths, with each autoloop's minimum raised by just what its loops lack.

        Long delays go in block RAM, unless their loop has no clocks to spare for it.
        """
        hurried: set[Affine] = set()
        while True:
            graph = replace(self.graph, lengths=shortest(lengths))
            suited = delays_in_ram(graph, self.clock.target)
            in_ram = {i: most for i, most in suited.items() if graph[i]["by"] not in hurried}
            # A node that shares an operator may have to wait for its turn.
            self.stages = stages = self._stages(graph, in_ram, wait=self.interval - 1)
            if (conflict := stages.system.conflict()) is None:
                return lengths
            delays = loop_delays(stages, conflict)
            distance = sum((graph[index]["by"] for index in delays), Affine())
            # A delay that can be zero is plain logic, so its first tick may give more than one.
            through = any(stages.timings[index].through for index in delays)
            lacks = 1 if through else -(-conflict.excess // self.interval)
            if longer := lengthened(lengths, distance, lacks):
                lengths = longer
                # A tap that has passed the next on its line needs the causal graph made again.
                links = (node["by"] for _, node in graph.find("delay"))
                if any(by.bounds(shortest(lengths))[0] < 0 for by in links):
                    return lengths
            elif tight := in_ram.keys() & delays:
                hurried |= {graph[index]["by"] for index in tight}
            else:
                raise short_loop(graph, *self._worst(stages, conflict), self.clock)

    def _worst(self, stages: Stages, conflict: Conflict) -> tuple[Stages, Conflict]:
        """Lengthens a delay until it is in no conflict, so that the advice works the first time."""
        for index in loop_delays(stages, conflict)[:1]:
            while True:
                graph, worth = stages.graph, stages.tick_worth(index)
                by = graph[index]["by"] + -(-conflict.excess // worth)
                nodes = list(graph.nodes)
                nodes[index] = replace(nodes[index], attrs={"by": by})
                longer = self._stages(replace(graph, nodes=tuple(nodes)), {}, self.interval - 1)
                worse = longer.system.conflict()
                if worse is None or index not in loop_delays(longer, worse):
                    break
                stages, conflict = longer, worse
        return stages, conflict

    def solve(self) -> Pipeline:
        """Call it once `close_loops` has left the lengths as they were."""
        stages = self._stages(self.graph, self.stages.in_ram, wait=0) if self.pools else self.stages
        pipeline = self._pipeline(stages, stages.solve(self.signals, self.pools))
        pipeline = replace(pipeline, release=_release(pipeline))
        banks = plan_banks(pipeline, self.signals, self.clock.target)
        self.pipeline = replace(pipeline, banks=banks)
        self.timing = self._as_one_node(stages)
        return self.pipeline

    def _stages(self, graph: Graph, delays: Mapping[int, int], wait: int) -> Stages:
        self.slowest = (0, "")
        in_ram = self.tables_in_ram | delays.keys()
        timings = [self._timing(graph, index, index in in_ram) for index in range(len(graph.nodes))]
        choice = min(self.clock.luts((self.interval - 1).bit_length()), self.clock.budget)
        for index in chain(*self.pools):
            product = Timing(0, timings[index].tail, PRODUCT_STAGES - 1)
            alone = timings[index] if index in self.callees else product
            tail = alone.head if alone.through else alone.tail
            timings[index] = Timing(choice, tail, span=1 + alone.span + wait)
        return Stages(graph, timings, self.clock.budget, self.static, delays, self.interval)

    def _timing(self, graph: Graph, index: int, in_ram: bool) -> Timing:
        node, budget = graph[index], self.clock.budget
        if node.op in ("call", "pick"):
            return self.callees[index].timing if node.op == "call" else Timing(0, through=True)
        timing = node_timing(graph, index, self.signals, self.clock, in_ram)
        time = max(timing.head, timing.tail, timing.inner)
        if time > self.slowest[0] and node.origin.pipelining >= 1:
            self.slowest = (time, f"the {node.op} at {describe(node)}")
        head, tail = (round(time * node.origin.pipelining) for time in timing[:2])
        if node.op == "mul" and 2 * head > budget:
            head = budget  # between registers: DSPs stand in fixed places, far from the logic
        if node.op == "input" and node.origin.pipelining >= 1 and self._is_foreseen(node.args[0]):
            head = budget  # from a register: it stops the pipeline, and reaches a whole token
        return timing._replace(head=min(head, budget), tail=min(tail, budget))

    def _is_foreseen(self, enable: int) -> bool:
        """Whether an enable depends on no token, so that it can be computed as early as needed."""
        sources = (self.graph[index].op for index in cone(self.graph, [enable]))
        return {"input", "alive", "final"}.isdisjoint(sources)

    def _pipeline(self, stages: Stages, values: list[int]) -> Pipeline:
        start, ready = self._static_stages(stages)
        settle = max(ready, default=0)
        for index in stages.moving:
            start[index] = stages.start[index].at(values)
            ready[index] = stages.ready[index].at(values)
        units = (bind(self.graph, pool, start, self.interval) for pool in self.pools)
        return Pipeline(
            self.graph,
            tuple(start),
            tuple(ready),
            stages.latency.at(values),
            static=self.static,
            in_ram=frozenset(stages.in_ram),
            blocks={index: callee.pipeline for index, callee in self.callees.items()},
            intakes=tuple(intake.at(values) for intake in stages.intakes),
            settle=settle,
            interval=self.interval,
            units=tuple(chain(*units)),
        )

    def _static_stages(self, stages: Stages) -> tuple[list[int], list[int]]:
        """Logic on scalars has a register after each step. Synthesis folds logic on constants."""
        start, ready = [0] * len(self.graph.nodes), [0] * len(self.graph.nodes)
        from_host: set[int] = set()
        for index in sorted(self.static):
            node = self.graph[index]
            if node.op in ("scalar", "length") or not from_host.isdisjoint(node.args):
                from_host.add(index)
            start[index] = max((ready[arg] for arg in node.args), default=0)
            ready[index] = start[index] + (index in from_host and stages.timings[index].head > 0)
        return start, ready

    def _as_one_node(self, stages: Stages) -> Timing:
        """A block's logic before its first registers and after its last, for its callers."""
        pipeline, head, tail = self.pipeline, 0, 0
        arrivals: dict[int, int] = {}
        for index in stages.moving:
            start, timing, node = pipeline.start[index], stages.timings[index], self.graph[index]
            chained = (arg for arg in node.args if pipeline.ready[arg] == start)
            time = max((arrivals.get(arg, 0) for arg in chained), default=0) + timing.head
            arrivals[index] = time if timing.through else timing.tail
            head = max(head, time if start == 0 else 0)
            tail = max(tail, time if node.op == "ret" else 0)
        return Timing(head, tail, pipeline.latency, through=pipeline.latency == 0)


def _release(pipeline: Pipeline) -> int | None:
    """The first stage after which nothing has to wait for an output."""
    if not pipeline.intakes or pipeline.interval > 1:
        return None
    graph, start, ready = pipeline.graph, pipeline.start, pipeline.ready
    stage = max([pipeline.intakes[-1] + 1, *(start[index] for index, _ in graph.find("send"))])
    # A call's first register is a stage after its start, but a RAM is written at its start.
    spans = sorted(
        (start[index] + (node.op == "call"), ready[index])
        for index, node in graph.find("call", "delay")
        if index not in pipeline.static
    )
    for first, end in spans:
        if first <= stage < end:
            stage = end
    return stage if stage < pipeline.latency else None
