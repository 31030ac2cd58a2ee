"""How ticks move through a kernel: which stages hold one, when they wait, and which are alive."""

from dataclasses import dataclass

from amaranth.hdl import Const, Signal, Value

from dfc.backends.verilog.circuit import any_of
from dfc.backends.verilog.control import Control
from dfc.backends.verilog.datapath import Datapath
from dfc.backends.verilog.parts import Parts
from dfc.backends.verilog.streams import Inlet
from dfc.schedule.pipeline import RAM_DELAY_STAGES, Pipeline

FIRST_STAGE = 1 - RAM_DELAY_STAGES  # where a delay in RAM that is ready at stage 0 is addressed


@dataclass(frozen=True)
class _Life:
    """What is known of the tick at one stage."""

    stage: int
    alive: Value
    final: Value


class Flow:
    """The intakes and the end of a run. It makes the kernel's `path`."""

    def __init__(
        self, control: Control, parts: Parts, pipeline: Pipeline, inlets: dict[str, Inlet]
    ) -> None:
        self.control, self.pipeline, self._inlets = control, pipeline, inlets
        self.circuit = circuit = control.circuit
        self.clear = control.clear
        moving = [circuit.signal(f"moves_s{stage}") for stage in pipeline.input_stages]
        moving.append(control.go)
        self.path = Datapath(circuit, parts, pipeline, moving, self.clear, control.will_go)
        self._valid: dict[int, Value] = {FIRST_STAGE: Const(1)}
        self._fires: dict[int, Signal] = {}
        # Each says that no tick at that intake will be alive any more.
        self._over = [circuit.signal(f"over_s{stage}") for stage in pipeline.input_stages]

        self._alive_after = circuit.signal("alive_after_intakes")

        self.starved: dict[str, Value] = {}  # for each input, whether a live tick waits for it
        life = None
        for number in range(len(pipeline.input_stages)):
            life = self._intake(number, life)
        assert life is not None
        for index, node in pipeline.graph.find("alive", "final"):
            self.path.define(index, getattr(life, node.op), life.stage)
        self._drain(life)

    def valid(self, stage: int) -> Value:
        """Whether a stage holds a tick, rather than a bubble."""
        for earlier in range(max(self._valid), stage):
            arriving = self._valid[earlier]
            if earlier in self.pipeline.stall_boundaries:
                arriving = arriving & self.path.moves(earlier)
            name = f"valid_s{earlier + 1}".replace("-", "minus")
            self._valid[earlier + 1] = self.circuit.register(
                name, arriving, self.path.moves(earlier + 1), clear=self.clear
            )
        return self._valid[stage]

    def fires(self, stage: int) -> Value:
        """Whether a tick leaves a stage on this clock."""
        if stage not in self._fires:
            name = f"fires_s{stage}".replace("-", "minus")
            self._fires[stage] = self.circuit.wire(name, self.valid(stage) & self.path.moves(stage))
        return self._fires[stage]

    def _intake(self, number: int, before: _Life | None) -> _Life:
        circuit, path, graph = self.circuit, self.path, self.pipeline.graph
        stage, over = self.pipeline.input_stages[number], self._over[number]
        inputs = [i for i, _ in graph.find("input") if self.pipeline.start[i] == stage]
        wanted = [(path.operands(i)[0], self._inlets[graph[i]["label"]]) for i in inputs]

        dry = any_of(enable & inlet.ended for enable, inlet in wanted)
        alive = ~over & ~dry
        if before:
            alive &= path.carry("alive_line", before.alive, before.stage, stage)
        alive = circuit.wire(f"alive_s{stage}", alive)
        missing = any_of(enable & ~inlet.held for enable, inlet in wanted)
        waits = self.valid(stage) & alive & missing
        spaced = self.pipeline.interval > 1 and stage == self.pipeline.input_stages[-1]
        room = path.beats[stage % self.pipeline.interval] if spaced else path.moves(stage + 1)
        circuit.drive(path.moves(stage), room & ~waits)
        passes = circuit.wire(f"passes_s{stage}", self.fires(stage) & alive)

        for index, (enable, inlet) in zip(inputs, wanted, strict=True):
            circuit.drive(inlet.take, passes & enable)
            self.starved[graph[index]["label"]] = waits & enable & ~inlet.held
            self._hold(index, inlet)
        if before:
            final = path.carry("final_line", before.final, before.stage, stage)
            if stage == self.pipeline.input_stages[-1]:
                self._count_ticks(passes)
        else:
            final = self._limit(passes)
        # An input that is always enabled will be needed on the next tick too.
        final |= any_of(inlet.last for enable, inlet in wanted if _always(enable))

        ends = self.valid(stage) & dry | passes & final | any_of(self._over[number + 1 :])
        at_once = Const(0) if before else self.control.limited & (self.control.limit == 0)
        circuit.load(over, over | ends, clear=self.clear, to=at_once)
        onward = path.moves(stage + 1)
        return _Life(
            stage + 1,
            circuit.register(f"alive_s{stage + 1}", alive, onward),
            circuit.register(f"final_s{stage + 1}", alive & final, onward),
        )

    def _hold(self, index: int, inlet: Inlet) -> None:
        """The registers that keep an input's last token, and the count of tokens not used."""
        label, stage = self.pipeline.graph[index]["label"], self.pipeline.start[index] + 1
        name = self.path.name(index, stage)
        enable, clear = (self.path.moves(stage), None) if inlet.lean else (inlet.take, self.clear)
        held = [self.circuit.register(name, x, enable, clear=clear) for x in inlet.fields]
        self.path.define_picks(index, held, stage)
        if label not in self.control.ports.unused:
            return
        unused = Const(0) if inlet.lean else inlet.held
        last = self.pipeline.input_stages[-1]
        if stage <= last:
            # Ticks that took a token here may yet die at a later intake.
            took = self.circuit.register(f"{name}_took", inlet.take, self.path.moves(stage))
            took = self.path.carry(f"{name}_took", took, stage, last + 1)
            wasted = self.fires(last + 1) & took & ~self._alive_after
            count = range(last - stage + 4)
            unused += self.circuit.count(f"{name}_wasted", count, wasted, clear=self.clear)
        self.control.bus.show(self.control.ports.unused[label], unused)

    def _limit(self, passes: Value) -> Value:
        """Whether the tick at the first intake is the last that the host asked for."""
        control, circuit = self.control, self.circuit
        ordinal = circuit.count("run_tick", len(control.limit), passes, clear=self.clear, first=1)
        if len(self.pipeline.input_stages) == 1:
            self._show_ticks(circuit.register("run_ticks", ordinal, passes, clear=self.clear))
        return control.limited & (ordinal == control.limit)

    def _count_ticks(self, passes: Value) -> None:
        ticks = self.circuit.count("run_ticks", len(self.control.limit), passes, clear=self.clear)
        self._show_ticks(ticks)

    def _show_ticks(self, ticks: Signal) -> None:
        self.ticks = ticks
        self.control.bus.show(self.control.ports.system["ticks"], ticks)

    def _drain(self, life: _Life) -> None:
        """Dead ticks never wait, so more of them push the last that matters out of the pipeline."""
        self.circuit.drive(self._alive_after, life.alive)
        stages = max(self.pipeline.latency - life.stage + 1, 1)
        needed = self.pipeline.flush + -(-stages // self.pipeline.interval)
        first, *later = self.pipeline.input_stages
        if later:  # ticks that took a token too soon must all reach where `wasted` counts them
            needed += later[-1] - first + 1
        most = needed.bounds(self.pipeline.graph.lengths)[1]
        self.dies = dies = self.fires(life.stage) & ~life.alive
        dead = self.circuit.count("run_dead_ticks", range(most + 1), dies, clear=self.clear)
        self.circuit.drive(
            self.control.drained, self.control.running & (dead == self.control.length(needed))
        )


def _always(enable: Value) -> bool:
    return isinstance(enable, Const) and enable.value == 1
