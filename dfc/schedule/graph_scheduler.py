"""Schedules one graph, the kernel or a block: it closes the loops, and then solves the SDC."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

from dfc.ir import Affine, Graph, Length
from dfc.ir.analysis.dependence import cone, static_nodes
from dfc.ir.analysis.loops import describe, lengthened, shortest
from dfc.schedule.delay_lines import plan_ram_shift_registers
from dfc.schedule.known_bits import KnownBits
from dfc.schedule.loop_errors import loop_delays, short_loop_error
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.resource_sharing import PRODUCT_STAGES, bind_units, sharing_classes
from dfc.schedule.sdc import SdcProblem
from dfc.schedule.storage import delays_in_ram, tables_in_ram
from dfc.schedule.timing import NodeTiming, TimingModel, broadcast_delays, node_timing
from dfc.util.difference_constraints import Conflict


class GraphScheduler:
    """The scheduling of one mapped, causal graph. `blocks` has the solved blocks that it calls."""

    problem: SdcProblem  # set by `close_loops`
    pipeline: Pipeline  # these two are set by `solve`
    timing: NodeTiming  # of a call to this block

    def __init__(
        self,
        graph: Graph,
        clock: TimingModel,
        blocks: Mapping[Graph, "GraphScheduler"],
        interval: int = 1,
    ) -> None:
        self.graph, self.clock, self.interval = graph, clock, interval
        self.callees = {index: blocks[node["block"]] for index, node in graph.find("call")}
        self.known = KnownBits(graph)
        self.static = static_nodes(graph)
        self.tables_in_ram = tables_in_ram(graph, clock.device) - self.static
        self.pools = sharing_classes(graph, self.static, clock.device, interval)
        self.slowest = (0, "")  # the longest logic that cannot be cut, and where it is

    def close_loops(self, lengths: Mapping[str, Length]) -> Mapping[str, Length]:
        """Makes every recurrence feasible, and returns the lengths that this needs.

        Each autoloop's minimum is raised by just what its loops lack. Long delays go in block RAM,
        unless their loop has no clocks to spare for it. A loop that stays too short is an error.
        """
        not_in_ram: set[Affine] = set()
        while True:
            graph = replace(self.graph, lengths=shortest(lengths))
            suited = delays_in_ram(graph, self.clock.device)
            in_ram = {i: most for i, most in suited.items() if graph[i]["by"] not in not_in_ram}
            # A node on a shared unit may have to wait for a free slot.
            self.problem = problem = self._problem(graph, in_ram, wait=self.interval - 1)
            if (conflict := problem.system.conflict()) is None:
                return lengths
            delays = loop_delays(problem, conflict)
            distance = sum((graph[index]["by"] for index in delays), Affine())
            # A delay that can be zero is plain logic, so its first tick may give more than one.
            through = any(problem.timings[index].through for index in delays)
            shortfall = 1 if through else -(-conflict.excess // self.interval)
            if longer := lengthened(lengths, distance, shortfall):
                lengths = longer
                # If a tap has overtaken the next on its buffer, the causal graph must be rebuilt.
                links = (node["by"] for _, node in graph.find("delay"))
                if any(by.bounds(shortest(lengths))[0] < 0 for by in links):
                    return lengths
            elif tight := in_ram.keys() & delays:
                not_in_ram |= {graph[index]["by"] for index in tight}
            else:
                raise short_loop_error(
                    graph, *self._tightest_conflict(problem, conflict), self.clock
                )

    def _tightest_conflict(
        self, problem: SdcProblem, conflict: Conflict
    ) -> tuple[SdcProblem, Conflict]:
        """The conflict that asks most of a delay, so that the advised offset works at once."""
        for index in loop_delays(problem, conflict)[:1]:
            while True:
                graph, stages_per_tick = problem.graph, problem.stages_per_tick(index)
                by = graph[index]["by"] + -(-conflict.excess // stages_per_tick)
                nodes = list(graph.nodes)
                nodes[index] = replace(nodes[index], attrs={"by": by})
                longer = self._problem(replace(graph, nodes=tuple(nodes)), {}, self.interval - 1)
                worse = longer.system.conflict()
                if worse is None or index not in loop_delays(longer, worse):
                    break
                problem, conflict = longer, worse
        return problem, conflict

    def solve(self) -> Pipeline:
        """Returns the pipeline. Call it once `close_loops` has left the lengths unchanged."""
        problem = (
            self._problem(self.graph, self.problem.in_ram, wait=0) if self.pools else self.problem
        )
        pipeline = self._pipeline(problem, problem.solve(self.known, self.pools))
        pipeline = replace(pipeline, last_stall_stage=_last_stall_stage(pipeline))
        rams = plan_ram_shift_registers(pipeline, self.known, self.clock.device)
        self.pipeline = replace(pipeline, ram_shift_registers=rams)
        self.timing = self._call_timing(problem)
        return self.pipeline

    def _problem(self, graph: Graph, delays: Mapping[int, int], wait: int) -> SdcProblem:
        """The SDC problem with `delays` in block RAM, and `wait` spare stages in shared nodes."""
        self.slowest = (0, "")
        in_ram = self.tables_in_ram | delays.keys()
        timings = [self._timing(graph, index, index in in_ram) for index in range(len(graph.nodes))]
        multiplexer = min(self.clock.luts((self.interval - 1).bit_length()), self.clock.budget)
        for index in chain(*self.pools):
            product = NodeTiming(0, timings[index].tail, PRODUCT_STAGES - 1)
            alone = timings[index] if index in self.callees else product
            tail = alone.head if alone.through else alone.tail
            timings[index] = NodeTiming(multiplexer, tail, span=1 + alone.span + wait)
        budget, broadcasts = self.clock.budget, broadcast_delays(graph, self.clock)
        return SdcProblem(graph, timings, budget, self.static, delays, self.interval, broadcasts)

    def _timing(self, graph: Graph, index: int, in_ram: bool) -> NodeTiming:
        """A node's timing, scaled by its pipelining factor and capped at one clock."""
        node, budget = graph[index], self.clock.budget
        if node.op in ("call", "pick"):
            return self.callees[index].timing if node.op == "call" else NodeTiming(0, through=True)
        timing = node_timing(graph, index, self.known, self.clock, in_ram)
        time = max(timing.head, timing.tail, timing.inner)
        if time > self.slowest[0] and node.origin.pipelining >= 1:
            self.slowest = (time, f"the {node.op} at {describe(node)}")
        head, tail = (round(time * node.origin.pipelining) for time in timing[:2])
        if node.op == "mul" and 2 * head > budget:
            head = budget  # a stage of its own: DSPs are in fixed places, far from the logic
        if (
            node.op == "input"
            and node.origin.pipelining >= 1
            and self._needs_no_token(node.args[0])
        ):
            head = budget  # a registered enable: it fans out to the stall logic and a whole token
        return timing._replace(head=min(head, budget), tail=min(tail, budget))

    def _needs_no_token(self, enable: int) -> bool:
        """Whether an enable depends on no token, so that it can be computed as early as needed."""
        sources = (self.graph[index].op for index in cone(self.graph, [enable]))
        return {"input", "alive", "final"}.isdisjoint(sources)

    def _pipeline(self, problem: SdcProblem, values: list[int]) -> Pipeline:
        """Reads the stages out of a solution, and binds the shared units."""
        start, ready = self._static_stages(problem)
        settle_clocks = max(ready, default=0)
        for index in problem.dynamic:
            start[index] = problem.start[index].at(values)
            ready[index] = problem.ready[index].at(values)
        units = (bind_units(self.graph, pool, start, self.interval) for pool in self.pools)
        return Pipeline(
            self.graph,
            tuple(start),
            tuple(ready),
            problem.latency.at(values),
            static=self.static,
            in_ram=frozenset(problem.in_ram),
            blocks={index: callee.pipeline for index, callee in self.callees.items()},
            input_stages=tuple(stage.at(values) for stage in problem.input_stages),
            settle_clocks=settle_clocks,
            interval=self.interval,
            units=tuple(chain(*units)),
        )

    def _static_stages(self, problem: SdcProblem) -> tuple[list[int], list[int]]:
        """The start and ready stages of the static nodes.

        Logic on scalars has a register after each operator. Synthesis folds logic on constants.
        """
        start, ready = [0] * len(self.graph.nodes), [0] * len(self.graph.nodes)
        from_host: set[int] = set()
        for index in sorted(self.static):
            node = self.graph[index]
            if node.op in ("scalar", "length") or not from_host.isdisjoint(node.args):
                from_host.add(index)
            start[index] = max((ready[arg] for arg in node.args), default=0)
            ready[index] = start[index] + (index in from_host and problem.timings[index].head > 0)
        return start, ready

    def _call_timing(self, problem: SdcProblem) -> NodeTiming:
        """The timing of a call: the block's logic before its first registers and after its last."""
        pipeline, head, tail = self.pipeline, 0, 0
        arrivals: dict[int, int] = {}
        for index in problem.dynamic:
            start, timing, node = pipeline.start[index], problem.timings[index], self.graph[index]
            chained = (arg for arg in node.args if pipeline.ready[arg] == start)
            time = max((arrivals.get(arg, 0) for arg in chained), default=0) + timing.head
            arrivals[index] = time if timing.through else timing.tail
            head = max(head, time if start == 0 else 0)
            tail = max(tail, time if node.op == "ret" else 0)
        return NodeTiming(head, tail, pipeline.latency, through=pipeline.latency == 0)


def _last_stall_stage(pipeline: Pipeline) -> int | None:
    """The last stage that backpressure must stall, or None if it must stall them all."""
    if not pipeline.input_stages or pipeline.interval > 1:
        return None
    graph, start, ready = pipeline.graph, pipeline.start, pipeline.ready
    stage = max([pipeline.input_stages[-1] + 1, *(start[index] for index, _ in graph.find("send"))])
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
