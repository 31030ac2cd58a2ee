"""A kernel's flow control: valid bits, stalls, bubbles, and draining at the end of a run.

A tick is *alive* if it belongs to the run. The dead ticks that follow only flush the pipeline.
"""

from dataclasses import dataclass

from amaranth.hdl import Const, Signal, Value

from dfc.backends.verilog.axi_stream import StreamInput
from dfc.backends.verilog.builder import any_of
from dfc.backends.verilog.control import RunControl
from dfc.backends.verilog.datapath import Datapath
from dfc.backends.verilog.submodules import SubmoduleFactory
from dfc.schedule.pipeline import RAM_DELAY_STAGES, Pipeline

FIRST_STAGE = 1 - RAM_DELAY_STAGES  # where a delay in RAM that is ready at stage 0 is addressed


@dataclass(frozen=True)
class _Liveness:
    """Whether the tick at one stage is alive, and whether it is the run's last."""

    stage: int
    alive: Value
    final: Value


class FlowControl:
    """Builds the input stages and the end of a run, round the kernel's `datapath`."""

    def __init__(
        self,
        control: RunControl,
        factory: SubmoduleFactory,
        pipeline: Pipeline,
        stream_inputs: dict[str, StreamInput],
    ) -> None:
        self.control, self.pipeline, self._stream_inputs = control, pipeline, stream_inputs
        self.rtl = rtl = control.rtl
        self.clear = control.clear
        moving = [rtl.signal(f"moves_s{stage}") for stage in pipeline.input_stages]
        moving.append(control.go)
        self.datapath = Datapath(rtl, factory, pipeline, moving, self.clear, control.will_go)
        self._valid: dict[int, Value] = {FIRST_STAGE: Const(1)}
        self._fires: dict[int, Signal] = {}
        # Each says that no tick at that input stage will be alive any more.
        self._over = [rtl.signal(f"over_s{stage}") for stage in pipeline.input_stages]

        self._alive_after = rtl.signal("alive_after_intakes")

        self.starved: dict[str, Value] = {}  # for each input, whether a live tick waits for it
        liveness = None
        for number in range(len(pipeline.input_stages)):
            liveness = self._input_stage(number, liveness)
        assert liveness is not None
        for index, node in pipeline.graph.find("alive", "final"):
            self.datapath.define(index, getattr(liveness, node.op), liveness.stage)
        self._drain(liveness)

    def valid(self, stage: int) -> Value:
        """A stage's valid bit: whether it holds a tick, rather than a bubble."""
        for earlier in range(max(self._valid), stage):
            arriving = self._valid[earlier]
            if earlier in self.pipeline.stall_boundaries:
                arriving = arriving & self.datapath.moves(earlier)
            name = f"valid_s{earlier + 1}".replace("-", "minus")
            self._valid[earlier + 1] = self.rtl.register(
                name, arriving, self.datapath.moves(earlier + 1), clear=self.clear
            )
        return self._valid[stage]

    def fires(self, stage: int) -> Value:
        """Whether a tick leaves a stage on this clock."""
        if stage not in self._fires:
            name = f"fires_s{stage}".replace("-", "minus")
            self._fires[stage] = self.rtl.wire(name, self.valid(stage) & self.datapath.moves(stage))
        return self._fires[stage]

    def _input_stage(self, number: int, before: _Liveness | None) -> _Liveness:
        """Builds one input stage, which stalls while an enabled input has no token."""
        rtl, datapath, graph = self.rtl, self.datapath, self.pipeline.graph
        stage, over = self.pipeline.input_stages[number], self._over[number]
        inputs = [i for i, _ in graph.find("input") if self.pipeline.start[i] == stage]
        wanted = [(datapath.operands(i)[0], self._stream_inputs[graph[i]["label"]]) for i in inputs]

        exhausted = any_of(enable & port_in.ended for enable, port_in in wanted)
        alive = ~over & ~exhausted
        if before:
            alive &= datapath.carry("alive_line", before.alive, before.stage, stage)
        alive = rtl.wire(f"alive_s{stage}", alive)
        missing = any_of(enable & ~port_in.held for enable, port_in in wanted)
        waits = self.valid(stage) & alive & missing
        spaced = self.pipeline.interval > 1 and stage == self.pipeline.input_stages[-1]
        room = (
            datapath.slot_enables[stage % self.pipeline.interval]
            if spaced
            else datapath.moves(stage + 1)
        )
        rtl.drive(datapath.moves(stage), room & ~waits)
        passes = rtl.wire(f"passes_s{stage}", self.fires(stage) & alive)

        for index, (enable, port_in) in zip(inputs, wanted, strict=True):
            rtl.drive(port_in.take, passes & enable)
            self.starved[graph[index]["label"]] = waits & enable & ~port_in.held
            self._hold(index, port_in)
        if before:
            final = datapath.carry("final_line", before.final, before.stage, stage)
            if stage == self.pipeline.input_stages[-1]:
                self._count_ticks(passes)
        else:
            final = self._limit(passes)
        # An input that is always enabled will be needed on the next tick too.
        final |= any_of(port_in.last for enable, port_in in wanted if _always(enable))

        ends = self.valid(stage) & exhausted | passes & final | any_of(self._over[number + 1 :])
        at_once = Const(0) if before else self.control.limited & (self.control.limit == 0)
        rtl.load(over, over | ends, clear=self.clear, to=at_once)
        onward = datapath.moves(stage + 1)
        return _Liveness(
            stage + 1,
            rtl.register(f"alive_s{stage + 1}", alive, onward),
            rtl.register(f"final_s{stage + 1}", alive & final, onward),
        )

    def _hold(self, index: int, port_in: StreamInput) -> None:
        """Builds the registers that keep an input's last token, and its count of unused tokens."""
        label, stage = self.pipeline.graph[index]["label"], self.pipeline.start[index] + 1
        name, fields = self.datapath.name(index, stage), port_in.fields
        if not port_in.lean:
            fields = [self.rtl.register(name, x, port_in.take, clear=self.clear) for x in fields]
        self.datapath.define_picks(index, fields, self.pipeline.ready[index])
        if label not in self.control.ports.unused:
            return
        unused = Const(0) if port_in.lean else port_in.held
        last = self.pipeline.input_stages[-1]
        if stage <= last:
            # Ticks that took a token here may yet die at a later input stage.
            took = self.rtl.register(f"{name}_took", port_in.take, self.datapath.moves(stage))
            took = self.datapath.carry(f"{name}_took", took, stage, last + 1)
            wasted = self.fires(last + 1) & took & ~self._alive_after
            count = range(last - stage + 4)
            unused += self.rtl.count(f"{name}_wasted", count, wasted, clear=self.clear)
        self.control.bus.expose(self.control.ports.unused[label], unused)

    def _limit(self, passes: Value) -> Value:
        """Whether the tick at the first input stage is the last that the host asked for."""
        control, rtl = self.control, self.rtl
        ordinal = rtl.count("run_tick", len(control.limit), passes, clear=self.clear, first=1)
        if len(self.pipeline.input_stages) == 1:
            self._show_ticks(rtl.register("run_ticks", ordinal, passes, clear=self.clear))
        return control.limited & (ordinal == control.limit)

    def _count_ticks(self, passes: Value) -> None:
        ticks = self.rtl.count("run_ticks", len(self.control.limit), passes, clear=self.clear)
        self._show_ticks(ticks)

    def _show_ticks(self, ticks: Signal) -> None:
        self.ticks = ticks
        self.control.bus.expose(self.control.ports.system["ticks"], ticks)

    def _drain(self, liveness: _Liveness) -> None:
        """Counts the dead ticks, which never stall, until they have flushed the pipeline."""
        self.rtl.drive(self._alive_after, liveness.alive)
        stages = max(self.pipeline.latency - liveness.stage + 1, 1)
        needed = self.pipeline.flush + -(-stages // self.pipeline.interval)
        first, *later = self.pipeline.input_stages
        if later:  # ticks that took a token too soon must all reach where `wasted` counts them
            needed += later[-1] - first + 1
        most = needed.bounds(self.pipeline.graph.lengths)[1]
        self.dies = dies = self.fires(liveness.stage) & ~liveness.alive
        dead = self.rtl.count("run_dead_ticks", range(most + 1), dies, clear=self.clear)
        self.rtl.drive(
            self.control.drained, self.control.running & (dead == self.control.length(needed))
        )


def _always(enable: Value) -> bool:
    return isinstance(enable, Const) and enable.value == 1
