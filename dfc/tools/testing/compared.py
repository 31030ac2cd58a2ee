"""Engines that run their work on a core and on golden, and raise where the two differ."""

from typing import Any

import numpy as np

from dfc.cardiac.jobs.job import Job, Outcome
from dfc.cardiac.sim import run as driver
from dfc.driver.cosim import compare_outputs
from dfc.driver.tissues import TissueDesign
from dfc.ir.kernel_io import KernelEngine, KernelInputs, KernelOutputs
from dfc.util.errors import MismatchError


class ComparedKernel:
    def __init__(self, design: Any, core: KernelEngine) -> None:
        self._design, self._core = design, core

    def engine(self, inputs: KernelInputs) -> KernelOutputs:
        expected, actual = self._design._engine("golden", None)(inputs), self._core(inputs)
        compare_outputs(expected, actual)
        return actual

    def check(self, ticks: int, seed: int) -> int:
        inputs, expected = self._design._random_trial(ticks, seed)
        return compare_outputs(expected, self._core(inputs))


class ComparedTissue:
    def __init__(self, design: TissueDesign, core: KernelEngine) -> None:
        self._design = design
        self._golden, self._core = design._engine("golden"), design._hosted(core)
        self.engine, self.formats = self, self._golden.formats

    def run(self, job: Job) -> Outcome:
        expected, actual = self._golden.run(job), self._core.run(job)
        for what, wanted, got in (
            ("the samples of", expected.samples, actual.samples),
            ("the last value of", expected.state, actual.state),
        ):
            for name, values in wanted.items():
                if not np.array_equal(values, got[name]):
                    raise _mismatch(f"{what} {name}")
        if expected.overflows != actual.overflows:
            raise _mismatch("its overflow flags")
        return actual

    def check(self, ticks: int, seed: int) -> int:
        """Half the ticks go on steps from the initial state, and half on random states."""
        design, setup = self._design, self._design._setup
        passes = int(ticks / 2 / design.report["cycles_per_step"])
        both = design._lockstep(self._core)
        driver.run(
            setup,
            both,
            duration=max(passes, 2) * design.dt,
            inputs={name: np.mean(bounds or 0.0) for name, bounds in setup.inputs.items()},
            sample=None,
            on_overflow="flag",
        )
        both.shake(seed, rounds=max(passes // 2, 1))
        return both.compared


def _mismatch(where: str) -> MismatchError:
    return MismatchError(
        f"The Verilog differs from the golden model in {where}. "
        "`dfc cosim` finds the first step and cell at which it does."
    )
