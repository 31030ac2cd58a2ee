"""A compiled kernel."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from dfc.driver.designs.design import Design
from dfc.driver.engines.board import predicted_transport, seconds_on_board
from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts
from dfc.driver.engines.registry import engine_for, find_engine
from dfc.driver.hardware import Hardware
from dfc.driver.running.cosim import compare_outputs, without_speed_warnings
from dfc.driver.running.kernel_inputs import check_ending, make_inputs
from dfc.driver.running.kernel_result import KernelResult
from dfc.driver.running.random_data import random_inputs
from dfc.driver.running.wrap_detection import with_wrap_flags, wraps_in
from dfc.ir import Graph
from dfc.ir.kernel_io import Forecast, KernelEngine, KernelInputs, KernelOutputs
from dfc.sim.network.deadlock import DeadlockError
from dfc.util.checks import count
from dfc.util.errors import KernelError, warn
from dfc.util.keywords import suggests_keywords
from dfc.util.serial import Data, from_data, to_data

MAX_COSIM_TICKS = 1 << 26


@suggests_keywords
class KernelDesign(Design):
    """A kernel that is compiled: it can be run, checked, built and saved."""

    kind = "kernel"
    _needs = Capability.KERNELS  # of an engine

    @property
    def parts(self) -> KernelParts:
        """What an engine is given."""
        return KernelParts(self.hardware, [self.hardware.graph])

    def __repr__(self) -> str:
        return f"<Design {self.name}: latency {self.hardware.figures['latency']} clocks>"

    def run(
        self,
        streams: Mapping[str, Any] | None = None,
        *,
        scalars: Mapping[str, Any] | None = None,
        memories: Mapping[str, Any] | None = None,
        ticks: int | None = None,
        engine: str | Engine = "native",
        waveform: str | os.PathLike[str] | None = None,
        port: str | os.PathLike[str] | None = None,
        on_overflow: str = "wrap",
    ) -> KernelResult:
        """Runs for `ticks`, or until an enabled input has no token left.

        With `on_overflow="flag"`, the result's `wraps` has the lines whose fixed-point arithmetic
        wrapped. With "raise", the first is an error.
        """
        inputs = self._kernel_inputs(streams, scalars, memories, ticks)
        if on_overflow not in ("wrap", "flag", "raise"):
            raise KernelError(f'on_overflow is "wrap", "flag" or "raise", not {on_overflow!r}.')
        if on_overflow == "wrap":
            outputs, wraps = self._engine(engine, waveform, port)(inputs), None
        else:
            options = EngineOptions(waveform, port)
            chosen = engine_for(engine, options, self._needs, Capability.WRAPS)
            flagged = replace(self.parts, graphs=[*map(with_wrap_flags, self.parts.graphs)])
            outputs = chosen.kernel(flagged, options)(inputs)
            wraps = wraps_in(flagged.graphs, outputs)
        check_ending(inputs, outputs)
        result = KernelResult.of(self.hardware.graph, outputs, wraps)
        for line in result.prints:
            print(line)
        if wraps and on_overflow == "raise":
            raise KernelError(
                f"{wraps[0]}\nCast its operands to a wider format, or put it under "
                '`with k.fixed_point(overflow="saturate"):`.'
            )
        return result

    def run_time(
        self,
        streams: Mapping[str, Any] | None = None,
        *,
        scalars: Mapping[str, Any] | None = None,
        memories: Mapping[str, Any] | None = None,
        ticks: int | None = None,
        engine: str = "board",
        port: str | os.PathLike[str] | None = None,
    ) -> float:
        """The predicted seconds of that run on the board, with the link. It needs no board.

        How many tokens come out depends on the data, so the run is done in software to count them.
        """
        transport = predicted_transport(self.hardware, engine, port)
        inputs = self._kernel_inputs(streams, scalars, memories, ticks)
        outputs = self._engine("native")(inputs)
        given = {label: len(outputs.streams[label][0]) for label in self.hardware.ports.outputs}
        return seconds_on_board(self.hardware, transport, Forecast(inputs, outputs.ticks, given))

    def cosim(
        self,
        *,
        ticks: int = 1000,
        seed: int = 0,
        engine: str | Engine = "verilator",
        port: str | os.PathLike[str] | None = None,
    ) -> int:
        """Checks the Verilog against golden on random tokens, in Verilator or on another `engine`.

        Verilator adds random stalls. Gives the number of values compared, or raises at the first
        that differs.
        """
        chosen = find_engine(engine)
        stall_seed = seed if Capability.STALLS in chosen.capabilities else None
        actual = self._engine(chosen, port=port, stall_seed=stall_seed)
        inputs, expected = self.random_trial(ticks, seed)
        with without_speed_warnings():
            return compare_outputs(expected, actual(inputs), chosen.subject)

    def to_json(self) -> Data:
        return {"kind": self.kind, **self.hardware.saved(), "graphs": to_data(self.hardware.graph)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any], verilog: str) -> Self:
        return cls(Hardware.loaded(data, from_data(data["graphs"], Graph, "graphs"), verilog))

    def _kernel_inputs(self, streams: Any, scalars: Any, memories: Any, ticks: Any) -> KernelInputs:
        return make_inputs(self.hardware.graph, streams, scalars, memories, ticks)

    def _random_inputs(self, ticks: int, seed: int) -> KernelInputs:
        return random_inputs(self.hardware.graph, count(ticks, "ticks", MAX_COSIM_TICKS), seed)

    def random_trial(self, ticks: int, seed: int) -> tuple[KernelInputs, KernelOutputs]:
        """Random inputs that golden finishes, and its outputs for them.

        Random scalars can deadlock even a sound manager. Then a shorter run is tried.
        """
        while True:
            inputs = self._random_inputs(ticks, seed)
            try:
                return inputs, self._golden(inputs)
            except DeadlockError as error:
                if ticks == 1:
                    raise
                warn(f"Random work deadlocks, so a shorter run is checked instead. {error}")
                ticks, seed = ticks // 2, seed + 1

    def _engine(
        self,
        engine: str | Engine,
        waveform: str | os.PathLike[str] | None = None,
        port: str | os.PathLike[str] | None = None,
        stall_seed: int | None = None,
    ) -> KernelEngine:
        options = EngineOptions(waveform, port, stall_seed)
        chosen = engine_for(engine, options, self._needs)
        if not chosen.reusable:
            return chosen.kernel(self.parts, options)
        if (chosen, options) not in self._ready:
            self._ready[chosen, options] = chosen.kernel(self.parts, options)
        return self._ready[chosen, options]

    def _golden(self, inputs: KernelInputs) -> KernelOutputs:
        return self._engine("golden")(inputs)

    @cached_property
    def _ready(self) -> dict[tuple[Engine, EngineOptions], KernelEngine]:
        """What reusable engines have made of the design."""
        return {}

    def _figures(self) -> dict[str, Any]:
        interval = self.hardware.interval
        return {"kind": self.kind, "pipes": 1, "interval": interval, "cycles_per_step": interval}
