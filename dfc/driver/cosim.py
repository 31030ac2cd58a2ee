"""Cosimulation: the Verilog against the golden model, bit for bit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dfc.cardiac.jobs.job import Job, Outcome, TissueEngine
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.model.step import OUTPUT, STATE
from dfc.cardiac.sim.engines.golden import GoldenTissue
from dfc.cardiac.sim.jobs import stretch
from dfc.cardiac.sim.setup import Setup
from dfc.driver.exercise import random_bits
from dfc.ir import Format
from dfc.ir.kernel_io import KernelOutputs
from dfc.ir.values import Patterns, decode
from dfc.util.errors import MismatchError
from dfc.util.progress import progress

CELL_STEPS_AT_ONCE = 1 << 17
STEPS_AT_ONCE = 500
STALLS = 0.3  # the chance that a port pauses on a clock
RANDOM_CELLS = 1 << 14  # several for each entry of the largest tables
RANDOM_ROUNDS = (2, 256)  # the fewest and the most


def compare_outputs(expected: KernelOutputs, actual: KernelOutputs) -> int:
    """How many values were compared."""
    for label, fields in expected.streams.items():
        for wanted, got in zip(fields, actual.streams[label], strict=True):
            if len(wanted) != len(got):
                raise _mismatch(f"the number of tokens on {label!r}", len(wanted), len(got))
            for token in np.flatnonzero(wanted != got)[:1]:
                raise _mismatch(f"token {token} of {label!r}", hex(wanted[token]), hex(got[token]))
    for label, pattern in expected.status.items():
        if actual.status[label] != pattern:
            raise _mismatch(f"the scalar output {label!r}", hex(pattern), hex(actual.status[label]))
    if expected.ticks != actual.ticks:
        raise _mismatch("the number of ticks", expected.ticks, actual.ticks)
    tokens = (len(field) for fields in expected.streams.values() for field in fields)
    return sum(tokens) + len(expected.status)


def _mismatch(where: str, expected: object, actual: object) -> MismatchError:
    return MismatchError(
        f"The Verilog differs from the golden model in {where}: golden has {expected}, "
        f"Verilator {actual}. If the design's files were edited, compile it again."
    )


class Lockstep:
    """An engine that runs each job on two others, and compares every state after every step."""

    def __init__(
        self, setup: Setup, layout: Layout, expected: GoldenTissue, actual: TissueEngine
    ) -> None:
        self._setup, self._layout, self._expected, self.actual = setup, layout, expected, actual
        self.formats: Mapping[str, Format] = expected.formats
        self.compared = 0
        self._labels = tuple(x for x in self.formats if x.startswith((STATE, OUTPUT)))
        self._steps_done = 0
        self._latest: Job | None = None

    def run(self, job: Job) -> Outcome:
        length = min(max(CELL_STEPS_AT_ONCE // self._setup.grid.cells, 1), STEPS_AT_ONCE)
        state, overflows = job.state, tuple[str, ...]()
        with progress("Comparing with golden", job.steps) as advance:
            for begin in range(0, max(job.steps, 1), length):
                self._latest = stretch(job, state, begin, min(begin + length, job.steps))
                outcome = self._compare(self._latest, "step {}", self._steps_done)
                state, overflows = outcome.state, (*overflows, *outcome.overflows)
                self._steps_done += self._latest.steps
                advance(self._latest.steps)
        return Outcome(state, {}, tuple(dict.fromkeys(overflows)))

    def shake(self, seed: int, rounds: int | None = None) -> None:
        """Single steps from random states, which reach the table entries that a run does not."""
        assert self._latest is not None
        random, cells = np.random.default_rng(seed), self._setup.grid.cells
        job = replace(self._latest, steps=1)
        job = replace(job, inputs={name: x[[0, 0]] for name, x in job.inputs.items()})
        job = replace(job, pacing=replace(job.pacing, ends=job.pacing.ends + 1))
        rounds = rounds or int(np.clip(RANDOM_CELLS // cells, *RANDOM_ROUNDS))
        with progress("Comparing from random states", rounds) as advance:
            for _ in range(rounds):
                state = {
                    name: random_bits(random, self.formats[STATE + name], cells)
                    for name in job.state
                }
                self._compare(replace(job, state=state), "step {} from a random state", 0)
                advance(1)

    def _compare(self, job: Job, when: str, first: int) -> Outcome:
        job = replace(job, samples=range(job.steps + 1), record=self._labels)
        actual = self.actual.run(job)
        expected = self._expected.follow(self._layout.arranged(job, self.formats), actual)
        differing = np.stack([expected.samples[x] != actual.samples[x] for x in self._labels], -1)
        if differing.any():
            step, cell, which = np.unravel_index(differing.argmax(), differing.shape)
            label = self._labels[which]
            index = ", ".join(map(str, np.unravel_index(cell, self._setup.grid.shape) or [0]))
            place = f"{when.format(first + step)}, cell {index}, variable {label.partition(':')[2]}"
            shown = (self._shown(o.samples[label][step, [cell]], label) for o in (expected, actual))
            raise _mismatch(place, *shown)
        if expected.overflows != actual.overflows:
            where = f"the overflow flags by {when.format(first + job.steps)}"
            raise _mismatch(where, list(expected.overflows), list(actual.overflows))
        self.compared += differing[1:].size
        return expected

    def _shown(self, pattern: Patterns, label: str) -> str:
        return f"{int(pattern[0]):#x} ({decode(pattern, self.formats[label])[0]:.9g})"
