"""A compiled kernel."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from dfc.driver.base import Design
from dfc.driver.cosim import STALLS, compare_outputs
from dfc.driver.engines.registry import find_engine
from dfc.driver.exercise import random_inputs
from dfc.driver.feeding import check_ending, make_inputs
from dfc.driver.results import KernelResult
from dfc.driver.wraps import with_wrap_flags, wraps_in
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelEngine, KernelInputs, KernelOutputs
from dfc.sim import golden
from dfc.sim.network.deadlock import DeadlockError
from dfc.util.checks import count
from dfc.util.errors import KernelError, warn
from dfc.util.keywords import suggests_keywords

MAX_COSIM_TICKS = 1 << 26


@suggests_keywords
class KernelDesign(Design):
    def __repr__(self) -> str:
        return f"<Design {self.name}: latency {self.hardware.figures['latency']} clocks>"

    def run(
        self,
        streams: Mapping[str, Any] | None = None,
        *,
        scalars: Mapping[str, Any] | None = None,
        memories: Mapping[str, Any] | None = None,
        ticks: int | None = None,
        engine: str = "native",
        waveform: str | os.PathLike[str] | None = None,
        port: str | os.PathLike[str] | None = None,
        on_overflow: str = "wrap",
    ) -> KernelResult:
        """Runs for `ticks`, or until an enabled input has no token left.

        With `on_overflow="flag"`, the result's `wraps` has the lines whose fixed-point arithmetic
        wrapped. With "raise", the first is an error.
        """
        inputs = self._kernel_inputs(streams, scalars, memories, ticks)
        engine, wraps = find_engine(engine, waveform, port), None
        if _finds_wraps(on_overflow, engine):
            kernels = [with_wrap_flags(kernel) for kernel in self._kernels]
            outputs = self._software(engine, kernels)(inputs)
            wraps = wraps_in(kernels, outputs)
        else:
            outputs = self._engine(engine, waveform, port)(inputs)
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

    def cosim(self, *, ticks: int = 1000, seed: int = 0) -> int:
        """Checks the Verilog against golden on random tokens, under random stalls.

        Gives the number of values compared, or raises at the first that differs.
        """
        inputs, expected = self._random_trial(ticks, seed)
        return compare_outputs(expected, self.hardware.simulator(stalls=STALLS, seed=seed)(inputs))

    def _kernel_inputs(self, streams: Any, scalars: Any, memories: Any, ticks: Any) -> KernelInputs:
        return make_inputs(self.hardware.graph, streams, scalars, memories, ticks)

    def _random_inputs(self, ticks: int, seed: int) -> KernelInputs:
        return random_inputs(self.hardware.graph, count(ticks, "ticks", MAX_COSIM_TICKS), seed)

    def _random_trial(self, ticks: int, seed: int) -> tuple[KernelInputs, KernelOutputs]:
        """Random work that golden finishes. Random scalars can deadlock even a sound manager."""
        while True:
            inputs = self._random_inputs(ticks, seed)
            try:
                return inputs, self._golden(inputs)
            except DeadlockError as error:
                if ticks == 1:
                    raise
                message = f"Random work deadlocks, so a shorter run is checked instead. {error}"
                warn(message)
                ticks, seed = ticks // 2, seed + 1

    def _engine(self, engine: str, waveform: Any = None, port: Any = None) -> KernelEngine:
        if engine == "board":
            return self.hardware.board_engine(port)
        if engine == "verilator":
            return self.hardware.simulator(waveform=waveform)
        return self._golden if engine == "golden" else self._native

    def _golden(self, inputs: KernelInputs) -> KernelOutputs:
        return self._software("golden", self._kernels)(inputs)

    @cached_property
    def _native(self) -> KernelEngine:
        return self._software("native", self._kernels)

    @property
    def _kernels(self) -> Sequence[Graph]:
        return [self.hardware.graph]

    def _software(self, engine: str, kernels: Sequence[Graph]) -> KernelEngine:
        if engine == "golden":
            return partial(golden.run, kernels[0])
        from dfc.sim.native import NativeKernel

        return NativeKernel(kernels[0]).run

    def _figures(self) -> dict[str, Any]:
        interval = self.hardware.interval
        return {"kind": "kernel", "pipes": 1, "interval": interval, "cycles_per_step": interval}


def _finds_wraps(on_overflow: str, engine: str) -> bool:
    if on_overflow not in ("wrap", "flag", "raise"):
        raise KernelError(f'on_overflow is "wrap", "flag" or "raise", not {on_overflow!r}.')
    if on_overflow != "wrap" and engine not in ("golden", "native"):
        raise KernelError(
            f"The hardware does not record where it wraps, so the engine {engine!r} cannot say. "
            'Use engine="native", which gives the same bits.'
        )
    return on_overflow != "wrap"
