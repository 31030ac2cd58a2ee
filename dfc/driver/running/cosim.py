"""Cosimulation: the Verilog, in Verilator or on a board, against the golden model, bit for bit."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.golden import GoldenTissue
from dfc.cardiac.sim.engines.stateless import StatelessEngine
from dfc.cardiac.sim.running.checkpoints import some_steps
from dfc.driver.engines.engine import (
    Capability,
    Engine,
    EngineOptions,
    KernelParts,
    Subject,
    TissueParts,
)
from dfc.driver.engines.software import GoldenEngine
from dfc.driver.engines.verilator import VERILATOR
from dfc.driver.running.random_data import random_bits
from dfc.ir.kernel_io import KernelEngine, KernelInputs, KernelOutputs
from dfc.ir.values import Patterns, decode
from dfc.util.errors import DfcWarning, MismatchError
from dfc.util.progress import progress

CELL_STEPS_AT_ONCE = 1 << 17
STEPS_AT_ONCE = 500
RANDOM_CELLS = 1 << 14  # several for each entry of the largest tables
RANDOM_ROUNDS = (2, 256)  # the fewest and the most


@contextmanager
def without_speed_warnings() -> Iterator[None]:
    """Hides a board's advice to record less, since a cosimulation must see every value."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* cannot keep up with", DfcWarning)
        yield


def compare_outputs(
    expected: KernelOutputs, actual: KernelOutputs, subject: Subject = VERILATOR
) -> int:
    """Raises at the first value of a kernel's outputs that differs, or gives their number."""
    for label, fields in expected.streams.items():
        for wanted, got in zip(fields, actual.streams[label], strict=True):
            if len(wanted) != len(got):
                raise subject.mismatch(f"the number of tokens on {label!r}", len(wanted), len(got))
            for token in np.flatnonzero(wanted != got)[:1]:
                raise subject.mismatch(
                    f"token {token} of {label!r}", hex(wanted[token]), hex(got[token])
                )
    for label, pattern in expected.status.items():
        if actual.status[label] != pattern:
            raise subject.mismatch(
                f"the scalar output {label!r}", hex(pattern), hex(actual.status[label])
            )
    if expected.ticks != actual.ticks:
        raise subject.mismatch("the number of ticks", expected.ticks, actual.ticks)
    tokens = (len(field) for fields in expected.streams.values() for field in fields)
    return sum(tokens) + len(expected.status)


class Lockstep(StatelessEngine):
    """Runs each job on golden and on `actual`, and compares every state after every step."""

    def __init__(
        self, parts: TissueParts, actual: TissueEngine, subject: Subject = VERILATOR
    ) -> None:
        self._subject = subject
        self._grid, self._layout, self.actual = parts.setup.grid, parts.layout, actual
        self._golden = GoldenTissue(parts.sweep, self._grid)
        self.formats = self._golden.formats
        self.compared = 0  # values
        self._ports = tuple(x for x in self.formats if x.kind in (Kind.STATE, Kind.OUTPUT))
        self._steps_done = 0
        self._latest: tuple[States, Job] | None = None

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        length = min(max(CELL_STEPS_AT_ONCE // self._grid.cells, 1), STEPS_AT_ONCE)
        overflows = tuple[str, ...]()
        with progress("Comparing with golden", job.steps) as advance:
            for begin in range(0, max(job.steps, 1), length):
                part = some_steps(job, begin, min(begin + length, job.steps))
                self._latest = states, part
                states, outcome = self._compare(states, part, "step {}", self._steps_done)
                overflows += outcome.overflows
                self._steps_done += part.steps
                advance(part.steps)
        return states, Outcome({}, tuple(dict.fromkeys(overflows)))

    def compare_random_steps(self, seed: int, rounds: int | None = None) -> None:
        """Compares single steps from random states, which reach table entries that no run does."""
        assert self._latest is not None
        random, cells = np.random.default_rng(seed), self._grid.cells
        names, job = self._latest
        job = replace(job, steps=1, inputs={name: x[[0, 0]] for name, x in job.inputs.items()})
        job = replace(job, pacing=replace(job.pacing, ends=job.pacing.ends + 1))
        rounds = rounds or int(np.clip(RANDOM_CELLS // cells, *RANDOM_ROUNDS))
        with progress("Comparing from random states", rounds) as advance:
            for _ in range(rounds):
                states = {x: random_bits(random, self.formats[Port.state(x)], cells) for x in names}
                self._compare(states, job, "step {} from a random state", 0)
                advance(1)

    def _compare(self, states: States, job: Job, when: str, first: int) -> tuple[States, Outcome]:
        job = replace(job, samples=range(job.steps + 1), record=self._ports)
        _, actual = self.actual.run(states, job)
        arranged = self._layout.arranged(job, self.formats)
        after, expected = self._golden.follow(states, arranged, actual)
        differing = np.stack([expected.samples[x] != actual.samples[x] for x in self._ports], -1)
        if differing.any():
            step, cell, which = np.unravel_index(differing.argmax(), differing.shape)
            port = self._ports[which]
            index = ", ".join(map(str, np.unravel_index(cell, self._grid.shape) or [0]))
            place = f"{when.format(first + step)}, cell {index}, variable {port.name}"
            shown = (self._shown(o.samples[port][step, [cell]], port) for o in (expected, actual))
            raise self._subject.mismatch(place, *shown)
        if expected.overflows != actual.overflows:
            where = f"the overflow flags by {when.format(first + job.steps)}"
            raise self._subject.mismatch(where, list(expected.overflows), list(actual.overflows))
        self.compared += differing[1:].size
        return after, expected

    def _shown(self, pattern: Patterns, port: Port) -> str:
        return f"{int(pattern[0]):#x} ({decode(pattern, self.formats[port])[0]:.9g})"


class CheckedCore(Engine):
    """An engine that runs on a simulated core and on golden, and raises where the two differ."""

    name = "verilator"  # as a result's provenance has it
    capabilities = Engine.capabilities | {Capability.MANAGERS}
    runs_verilog = True

    def __init__(self, core: KernelEngine) -> None:
        self._core = core

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        golden = GoldenEngine().kernel(parts, options)

        def run(inputs: KernelInputs) -> KernelOutputs:
            expected, actual = golden(inputs), self._core(inputs)
            compare_outputs(expected, actual)
            return actual

        return run

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        return _CheckedTissue(GoldenEngine().tissue(parts, options), parts.hosted(self._core))


class _CheckedTissue(StatelessEngine):
    """Compares only what each job gives, which is quicker than `Lockstep`."""

    sees_every_step = True

    def __init__(self, golden: TissueEngine, actual: TissueEngine) -> None:
        self._golden, self._actual, self.formats = golden, actual, golden.formats

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        wanted, expected = self._golden.run(states, job)
        after, actual = self._actual.run(states, job)
        for port, values in expected.samples.items():
            if not np.array_equal(values, actual.samples[port]):
                raise _job_mismatch(f"the samples of {port.name}")
        for name, values in wanted.items():
            if not np.array_equal(values, after[name]):
                raise _job_mismatch(f"the last value of {name}")
        if expected.overflows != actual.overflows:
            raise _job_mismatch("its overflow flags")
        return after, actual


def _job_mismatch(where: str) -> MismatchError:
    return MismatchError(
        f"The Verilog differs from the golden model in {where}. "
        "`dfc cosim` finds the first step and cell at which it does."
    )
