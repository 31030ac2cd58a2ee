"""Running a kernel: to its end, or as far as the tokens given so far allow."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from dfc.ir import VOID, Graph
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.golden.buffers import ENDLESS, BufferReader, RunExtent, TokenBuffer
from dfc.sim.golden.plan import ExecutionPlan, FeedbackLoop, Need, PlanPart, PureRegion, StreamId
from dfc.sim.golden.ports import InputTask, OutputTask, StatusTask, TokenCountTask
from dfc.sim.golden.program import BATCH
from dfc.sim.golden.tasks import (
    BlockTask,
    ConstantTask,
    CounterTask,
    OffsetByTask,
    ReadTask,
    RoundRobin,
    Task,
)
from dfc.util.errors import KernelError

_FIRST_BATCH = 64


def run(graph: Graph, inputs: KernelInputs) -> KernelOutputs:
    """Runs a kernel once."""
    process = GoldenProcess(graph, inputs)
    for label in graph.labelled("input"):
        process.close(label)
    process.advance()
    return process.take_outputs()


class GoldenProcess:
    """A run that can wait for tokens. Its inputs start with those given, and stay open."""

    def __init__(self, graph: Graph, inputs: KernelInputs) -> None:
        self._graph, self._kernel_inputs, self._plan = graph, inputs, _plan(graph, inputs)
        self._extent = RunExtent(ENDLESS if inputs.ticks is None else inputs.ticks)
        self._buffers: dict[StreamId, TokenBuffer] = {}
        self._inputs: dict[str, InputTask] = {}
        self._outputs: dict[str, OutputTask] = {}
        self._statuses: dict[str, StatusTask] = {}
        enables = {label: self._plan.needs[i][0] for label, i in graph.labelled("input").items()}
        self._token_count = TokenCountTask(
            graph.name, list(enables), inputs.idle_timeout_ticks if inputs.ticks is None else None
        )
        self._attach(self._token_count, list(enables.values()), [])
        self._tasks = RoundRobin([*map(self._task, self._plan.parts), self._token_count])
        for label in self._inputs.keys() & inputs.streams.keys():
            self.give(label, inputs.streams[label])

    def give(self, label: str, fields: Sequence[Patterns]) -> None:
        """Queues more tokens for an input, as an array for each field."""
        self._inputs[label].give(fields)

    def close(self, label: str) -> None:
        """Says that an input will get no more tokens, so that running out of them ends the run."""
        self._inputs[label].closed = True

    @property
    def ended(self) -> bool:
        return self._extent.alive == self._extent.limit

    @property
    def waiting(self) -> list[str]:
        """The inputs that held up the last `advance`."""
        alive = self._extent.alive
        return [x for x, port in self._inputs.items() if port.starved and port.done.tick == alive]

    def advance(self, ticks: int = ENDLESS) -> None:
        """Goes on for so many ticks, or until the run ends or waits for a token."""
        extent = self._extent
        stop = extent.alive + ticks
        while True:
            with np.errstate(all="ignore"):
                self._tasks.advance()
            if self.ended or self.waiting or extent.alive >= stop:
                return
            if extent.alive < extent.horizon:
                raise KernelError(
                    f"In kernel {self._graph.name}, an input's enable depends on a later tick, "
                    "which may not exist. Compute it from this tick and earlier ones."
                )
            # Short runs do little work past their end, and long ones get whole batches.
            queued = max((port.queued + 1 for port in self._inputs.values()), default=0)
            extent.horizon += min(
                max(extent.horizon, queued, _FIRST_BATCH), BATCH, stop - extent.alive
            )

    def take_outputs(self) -> KernelOutputs:
        """The output tokens since the last call, and the state of the run so far."""
        return KernelOutputs(
            {label: self._outputs[label].take() for label in self._graph.labelled("output")},
            {label: self._statuses[label].value for label in self._graph.labelled("status")},
            self._extent.alive,
            dict(self._token_count.taken),
        )

    def _task(self, part: PlanPart) -> Task | RoundRobin:
        if isinstance(part, FeedbackLoop):
            return RoundRobin([self._task(inner) for inner in part.parts])
        if isinstance(part, PureRegion):
            return self._attach(BlockTask(part.block), [Need(arg) for arg in part.args], part.rets)
        node = self._graph[part]
        fields = len(node["formats"]) if node.op == "input" else int(node.format != VOID)
        streams = [StreamId(part, field) for field in range(fields)]
        return self._attach(self._operation(part), self._plan.needs[part], streams)

    def _operation(self, index: int) -> Task:
        node = self._graph[index]
        operands = self._graph.operand_formats(node)
        match node.op:
            case "const":
                return ConstantTask(node["value"], node.format)
            case "scalar":
                return ConstantTask(int(self._kernel_inputs.scalars[node["label"]]), node.format)
            case "length":
                return ConstantTask(node["of"].at(self._plan.lengths), node.format)
            case "offset":
                return Task()
            case "offset_by":
                return OffsetByTask(operands[1])
            case "counter":
                return CounterTask(node["step"], node.format)
            case "read":
                name = node["memory"]
                return ReadTask(self._graph.memories[name], self._kernel_inputs.memories.get(name))
            case "input":
                return self._inputs.setdefault(node["label"], InputTask(node["formats"]))
            case "output":
                return self._outputs.setdefault(node["label"], OutputTask(operands[1:]))
            case "status":
                return self._statuses.setdefault(node["label"], StatusTask(node["sticky"]))
        raise ValueError(f"The golden model cannot run {node.op!r} in a kernel.")

    def _attach(self, task: Task, needs: Sequence[Need], results: Sequence[StreamId]) -> Task:
        readers = [
            BufferReader(self._buffer(stream), low, high, self._extent)
            for stream, low, high in needs
        ]
        task.attach(self._extent, readers, [self._buffer(stream) for stream in results])
        return task

    def _buffer(self, stream: StreamId) -> TokenBuffer:
        if stream not in self._buffers:
            self._buffers[stream] = TokenBuffer(pattern_dtype(self._plan.formats[stream]))
        return self._buffers[stream]


_plans: WeakKeyDictionary[Graph, ExecutionPlan] = WeakKeyDictionary()


def _plan(graph: Graph, inputs: KernelInputs) -> ExecutionPlan:
    lengths = {
        name: length.low if length.low == length.high else int(inputs.scalars[name])
        for name, length in graph.lengths.items()
    }
    if graph not in _plans or _plans[graph].lengths != lengths:
        _plans[graph] = ExecutionPlan(graph, lengths)
    return _plans[graph]
