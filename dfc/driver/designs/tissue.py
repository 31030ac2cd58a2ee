"""A compiled tissue."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dfc.cardiac.checking.reference_steps import ReferenceSteps
from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.kernel import external_memory
from dfc.cardiac.kernel.electrodes import realtime_plan
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import PASS, field_names
from dfc.cardiac.kernel.sweep import cell_of
from dfc.cardiac.model.signature import Signature
from dfc.cardiac.model.stimulus import as_stimuli
from dfc.cardiac.protocols.runnable import RunnableDesign
from dfc.cardiac.sim.engines.hosted import WithinLayout
from dfc.cardiac.sim.results.elsewhere import ResultElsewhere
from dfc.cardiac.sim.results.result import Result, attach_result
from dfc.cardiac.sim.running import run as driver
from dfc.cardiac.sim.running.live import LiveRun
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Mask
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tuning.accuracy.coverage import is_like_the_trials, was_judged
from dfc.cardiac.tuning.evidence import Evidence
from dfc.driver.accuracy_record import AccuracyRecord
from dfc.driver.designs.design import Design
from dfc.driver.designs.maxj_project import tissue_project
from dfc.driver.engines.board import predicted_transport, tissue_seconds
from dfc.driver.engines.engine import Capability, Engine, EngineOptions, TissueParts
from dfc.driver.engines.registry import engine_for, find_engine
from dfc.driver.hardware import Hardware
from dfc.driver.running.cosim import Lockstep, without_speed_warnings
from dfc.driver.running.realtime import (
    RealtimeResult,
    check_keeps_up,
    pin_figures,
    run_in_real_time,
)
from dfc.driver.sizing import Maker, at_memory, fill_device
from dfc.ir.kernel_io import KernelEngine
from dfc.ir.serial import Graphs
from dfc.sim.gpu.choosing import CPU, checked_device
from dfc.util.checks import is_whole
from dfc.util.errors import BuildError, DfcError, DfcWarning, warn
from dfc.util.keywords import suggests_keywords
from dfc.util.mpi.communicator import Communicator
from dfc.util.mpi.team import Team, on_rank_zero
from dfc.util.serial import Data, from_data, to_data

if TYPE_CHECKING:
    from dfc.cardiac.checking.precision_error import Comparison

DEFAULT_RUN_MS = 1000  # of the run whose time the report gives
MOST_DEFAULT_STEPS = 10**6  # in it, beyond which its time would be slow to predict


@suggests_keywords
class TissueDesign(Design, RunnableDesign):
    """A tissue that is compiled: it can be run, steered, checked, built and saved."""

    kind = "tissue"

    def __init__(
        self, parts: TissueParts, checking: AccuracyRecord, unresized: "TissueDesign | None" = None
    ) -> None:
        super().__init__(hardware := parts.hardware)
        self._setup, self._layout, self._sweep = parts.setup, parts.layout, parts.sweep
        if pins := parts.layout.electrodes:
            hardware.realtime_plan = realtime_plan(pins, parts.cell, hardware.ports, self.dt)
        self._checking, self._unresized = checking, unresized
        self._ready: dict[tuple[Engine, EngineOptions], TissueEngine] = {}  # if reusable

    @property
    def setup(self) -> Setup:
        """The tissue as a run needs it."""
        return self._setup

    @property
    def layout(self) -> Layout:
        """How its cells are laid out in hardware."""
        return self._layout

    @property
    def parts(self) -> TissueParts:
        """What an engine is given."""
        return TissueParts(self.hardware, self._sweep, self._setup, self._layout)

    @property
    def dt(self) -> float:
        """The time step, in ms."""
        return self._setup.dt

    @property
    def method(self) -> str:
        """The name of the integration method."""
        return self._setup.method

    @property
    def pipes(self) -> int:
        """Cell updates in a tick: the parallel pipes, times a cascade's steps if it has one."""
        return _pipes(self._layout)

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the states, in the order of their fields on the core's ports."""
        return tuple(Signature.of(cell_of(self._sweep)).states)

    def __repr__(self) -> str:
        return (
            f"<Design {self.name}: shape {self._setup.grid.shape}, {self.pipes} pipes, "
            f"dt = {self.dt:g} ms, {self.method}>"
        )

    def resized(self, cells: int) -> "TissueDesign":
        """A design that runs a shorter cable on this hardware. A step takes as many clocks."""
        if not self._layout.resizable or self._layout.electrodes:
            raise DfcError(
                "Only a tissue with one axis, even diffusion, two ends and no mask or pins can be "
                "resized. Compile again."
            )
        whole = self._unresized or self
        compiled = whole.setup.grid.cells
        if not is_whole(cells) or not 2 <= cells <= compiled:
            raise DfcError(
                f"This design runs from 2 to {compiled} cells, not {cells!r}. "
                "For more, compile it again."
            )
        setup, layout = _shortened(whole.setup, whole.layout, int(cells))
        design = TissueDesign(
            replace(whole.parts, setup=setup, layout=layout), self._checking, whole
        )
        design.products, design.as_generated = whole.products, whole.as_generated
        design.built_from = whole.built_from
        return design

    def run(
        self,
        *,
        duration: float,
        sample: float | str | None = "auto",
        probes: Sequence[Any] | None = None,
        record_from: float = 0.0,
        record: Iterable[Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        inputs: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
        resume: Result | None = None,
        engine: str | Engine = "native",
        on_overflow: str = "raise",
        waveform: str | os.PathLike[str] | None = None,
        port: str | os.PathLike[str] | None = None,
        check: bool = True,
        device: str = CPU,
        comm: "Communicator | None" = None,
    ) -> Result:
        """Runs the design bit-exactly. The options are those of `dfc.simulate`.

        With `check`, a run that lies outside what was validated compares a small copy of itself
        with float64, and warns if that misses the tolerance.
        """
        stimuli = stimuli if stimuli is None else as_stimuli(stimuli)  # it may be an iterator
        given: dict[str, Any] = {"duration": duration, "initial": initial, "parameters": parameters}
        given |= {"inputs": inputs, "stimuli": stimuli, "resume": resume, "probes": probes}

        def checked_run(team: Team | None) -> Result:
            result = driver.run(
                self._setup,
                self._engine(engine, waveform, port, device=device, team=team),
                **given,
                sample=sample,
                record_from=record_from,
                record=record,
                on_overflow=on_overflow,
                origin={**self._origin(engine, device), "ranks": team and team.size},
            )
            try:
                if check and self._checking.tuned and self._checking.steps and not result.saturated:
                    self._check_itself(given)
            except KeyboardInterrupt as stop:
                note = "The run had finished, and is this exception's .result."
                attach_result(stop, result, note)
                raise
            return result

        if comm is None:
            return checked_run(None)
        return on_rank_zero(comm, checked_run, ResultElsewhere.of)

    def run_time(
        self,
        *,
        duration: float,
        sample: float | str | None = "auto",
        probes: Sequence[Any] | None = None,
        record_from: float = 0.0,
        record: Iterable[Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        inputs: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
        resume: Result | None = None,
        engine: str = "board",
        on_overflow: str = "raise",
        port: str | os.PathLike[str] | None = None,
        check: bool = True,
    ) -> float:
        """The predicted seconds of that run on the board, with the link. It needs no board.

        The options are those of `run`. The host's own computing, such as a `check`, is left out.
        """
        transport = predicted_transport(self.hardware, engine, port)
        run: dict[str, Any] = {"duration": duration, "sample": sample, "probes": probes}
        run |= {"record_from": record_from, "initial": initial, "parameters": parameters}
        run |= {"inputs": inputs, "stimuli": stimuli, "resume": resume, "record": record}
        return tissue_seconds(self.parts, transport, run)

    @cached_property
    def _default_run(self) -> dict[str, Any]:
        """The report's entry for `run(duration=DEFAULT_RUN_MS)`, if a board can do that run."""
        ranges = self._setup.inputs.items()
        steady = {name: float(np.clip(0.0, *(ends or (0, 0)))) for name, ends in ranges}
        run = {"duration": DEFAULT_RUN_MS, "inputs": steady}
        if self._layout.cascade or DEFAULT_RUN_MS / self.dt > MOST_DEFAULT_STEPS:
            return {}
        with suppress(DfcError), warnings.catch_warnings(action="ignore", category=DfcWarning):
            link = self.hardware.board.link
            seconds = tissue_seconds(self.parts, link, run)
            return {"default_run": {"ms": DEFAULT_RUN_MS, "seconds": seconds, "link": link.name}}
        return {}

    @property
    def board_figures(self) -> dict[str, Any]:
        return super().board_figures | self._default_run

    def with_build(self, figures: Mapping[str, object], products: Mapping[str, bytes]) -> Self:
        design = super().with_build(figures, products)
        vars(design).pop("_default_run", None)  # the clock may be another
        return design

    def _check_itself(self, given: Mapping[str, Any]) -> None:
        """Warns if a run that lies outside what was validated misses the tolerance."""
        setup, run = self._setup, continued(self._setup, given)
        cell = self.evidence.physiology
        # A run that is shorter than a beat has nothing to measure.
        if cell is None or run["duration"] <= cell.apd:
            return
        if is_like_the_trials(setup, run, cell) or was_judged(setup, run, self.evidence.judged):
            return
        from dfc.cardiac.checking.self_check import self_check_warning

        if message := self_check_warning(self.comparison, given, run):
            warn(message)

    @cached_property
    def comparison(self) -> "Comparison":
        """The object that compares a small copy of a run with float64."""
        from dfc.cardiac.checking.precision_error import Comparison

        if (steps := self._checking.steps) is None:
            raise DfcError(
                f"An earlier dfc saved the design {self.name}, without the equations that a check "
                "needs. It still runs. To check it, compile it again."
            )
        return Comparison(self._setup, cell_of(self._sweep), steps, self.evidence)

    def open(
        self,
        engine: str | Engine = "native",
        *,
        port: str | os.PathLike[str] | None = None,
        device: str = CPU,
        **options: Any,
    ) -> LiveRun:
        """A run to steer as it goes. The options are those of `run` that say what to simulate."""
        ready = self._engine(engine, port=port, device=device)
        return LiveRun(self._setup, ready, origin=self._origin(engine, device), **options)

    def run_realtime(
        self,
        *,
        duration: float,
        sample: float | None = 1.0,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
        port: str | os.PathLike[str] | None = None,
    ) -> RealtimeResult:
        """Runs on the board by the wall clock, with its pins live. It records the sensed cells."""
        self.hardware.required_realtime_plan()  # before any port is looked for
        core = self.hardware.board_engine(port, partial_memories=True)
        options = {"initial": initial, "parameters": parameters, "stimuli": stimuli}
        return self.run_realtime_on(core, duration=duration, sample=sample, **options)

    def run_realtime_on(
        self,
        core: KernelEngine,
        *,
        duration: float,
        sample: float | None = 1.0,
        initial: Mapping[Any, Any] | None = None,
        parameters: Mapping[Any, Any] | None = None,
        stimuli: Any = None,
    ) -> RealtimeResult:
        """Runs in real time on any core that has the design's pins, such as a simulated one."""
        return run_in_real_time(
            self._setup,
            self._layout,
            self.parts.host(core),
            self.hardware.required_realtime_plan(),
            core,
            duration=duration,
            sample=sample,
            initial=initial,
            parameters=parameters,
            stimuli=stimuli,
        )

    def cosim(
        self,
        *,
        duration: float,
        seed: int = 0,
        engine: str | Engine = "verilator",
        port: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> int:
        """Checks the Verilog against golden: every state of every cell after every step.

        The run takes `run`'s options for what to simulate. Single steps from random states follow,
        under random stalls if the `engine` is Verilator. Gives the number of values compared, or
        raises at the first to differ.
        """
        chosen = find_engine(engine)
        both = Lockstep(self.parts, self._engine(chosen, port=port), chosen.subject)
        with without_speed_warnings():
            driver.run(
                self._setup, both, duration=duration, sample=None, on_overflow="flag", **options
            )
            if Capability.STALLS in chosen.capabilities:
                both.actual = self._engine(chosen, port=port, stall_seed=seed)
            both.compare_random_steps(seed)
        return both.compared

    def maxj_project(self) -> dict[str, str]:
        return tissue_project(self.hardware, self._setup, self._layout, cell_of(self._sweep))

    def _field_names(self) -> Mapping[str, list[str]]:
        cell, layout = cell_of(self._sweep), self._layout
        return (
            external_memory.field_names(cell, layout)
            if layout.cascade
            else field_names(cell, self.pipes)
        )

    def to_json(self) -> Data:
        steps = self._checking.steps
        return {
            "kind": self.kind,
            **to_data({"setup": self._setup, "layout": self._layout, "evidence": self.evidence}),
            **self.hardware.saved(),
            "graphs": to_data([self._sweep, self.hardware.graph], Graphs),  # they share a block
            **({"steps": to_data(steps)} if steps else {}),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], verilog: str) -> Self:
        *_, sweep, kernel = from_data(data["graphs"], Graphs, "graphs")
        setup = from_data(data["setup"], Setup, "setup")
        layout = replace(from_data(data["layout"], Layout, "layout"), grid=setup.grid)
        evidence = from_data(data["evidence"], Evidence, "evidence")
        steps = from_data(data["steps"], ReferenceSteps, "steps") if "steps" in data else None
        parts = TissueParts(Hardware.loaded(data, kernel, verilog), sweep, setup, layout)
        return cls(parts, AccuracyRecord(lambda: evidence, steps, evidence.enforced))

    def _origin(self, engine: str | Engine, device: str) -> dict[str, Any]:
        """Which design and engine a result came from. The identity is that of its register."""
        identity = f"{self.hardware.ports.identity:08x}"
        design = {"name": self.name, "identity": identity, "target": self.hardware.target_name}
        return {"design": design, "engine": find_engine(engine).name, "device": device}

    def _engine(
        self,
        engine: str | Engine,
        waveform: str | os.PathLike[str] | None = None,
        port: str | os.PathLike[str] | None = None,
        stall_seed: int | None = None,
        device: str = CPU,
        team: Team | None = None,
    ) -> TissueEngine:
        gpu = None if checked_device(device) == CPU else device
        options = EngineOptions(waveform, port, stall_seed, gpu, team)
        chosen = engine_for(engine, options, Capability.TISSUES)
        ready = self._ready.get((chosen, options)) or chosen.tissue(self.parts, options)
        if chosen.reusable and not team:
            self._ready[chosen, options] = ready
        return WithinLayout(ready, self._layout)

    def _recompiler(self, depth: float = 1) -> Maker:
        """The function that compiles its sweep again, for some pipes and initiation interval."""
        from dfc.driver.compiler import compile_sweep  # a saved design runs without sympy

        options = replace(self.hardware.options, depth=depth)
        make = partial(compile_sweep, self._sweep, self._setup, self._layout, options)
        return at_memory(make, "external" if self._layout.cascade else "chip")

    def deepened(self, factor: float) -> "TissueDesign | None":
        if self._unresized:
            return None
        make = self._recompiler(self.hardware.depth * factor)
        return TissueDesign(make(self.pipes, self.hardware.interval), self._checking)

    def _what_would_fit(self) -> str:
        try:
            fitting = fill_device(self._recompiler(), self.hardware.target)
        except BuildError as error:
            return str(error)
        interval, pipes = fitting.hardware.interval, _pipes(fitting.layout)
        sharing = f" at interval {interval}" if interval > 1 else ""
        return f'pipes={pipes}{sharing} would fit, which pipes="auto" chooses.'

    def check_clock(self, mhz: float) -> None:
        if self._layout.electrodes:
            check_keeps_up(self.autoloops[PASS] * self.hardware.interval, self.dt, mhz)

    @cached_property
    def evidence(self) -> Evidence:
        """How the cell compares with float64, for the report."""
        return self._checking.gather_evidence()

    def _evidence_for_page(self) -> Evidence:
        return self.evidence

    def _figures(self) -> dict[str, Any]:
        hardware, cells = self.hardware, self._setup.grid.cells
        queue, cascade = hardware.ports.queue, self._layout.cascade
        cycles = (queue.tokens / cascade if queue else self.autoloops[PASS]) * hardware.interval
        steps_a_second = hardware.running_mhz * 1e6 / cycles
        return {
            "kind": self.kind,
            "shape": list(self._setup.grid.shape),
            "dt": self.dt,
            "method": self.method,
            "precision": self.evidence.precision,
            "pipes": self.pipes,
            "memory": "external" if queue else "chip",
            **({"steps_per_pass": cascade, "ticks_per_pass": queue.tokens} if queue else {}),
            **({"external_bytes": queue.size} if queue else {}),
            "cycles_per_step": cycles,
            "updates_per_second": cells * steps_a_second,
            "times_real_time": steps_a_second * self.dt / 1000,
            **pin_figures(self._layout, hardware),
        }


def _pipes(layout: Layout) -> int:
    return layout.pipes * max(layout.cascade, 1)


def _shortened(setup: Setup, layout: Layout, cells: int) -> tuple[Setup, Layout]:
    """The setup and layout of a cable's first cells. Stimuli keep the cells that are left."""
    grid, stimuli = replace(setup.grid, shape=(cells,)), []
    for stimulus in setup.stimuli:
        left = place(stimulus.region, setup.grid).cells(setup.grid)[:cells]
        if left.any():
            stimuli.append(replace(stimulus, region=left))
    masks = tuple(Mask(np.packbits(mask.cells(grid)).tobytes()) for mask in layout.masks)
    regional = {name: values[:cells] for name, values in setup.regional.items()}
    setup = replace(setup, grid=grid, stimuli=tuple(stimuli), regional=regional)
    return setup, replace(layout, grid=grid, masks=masks)
