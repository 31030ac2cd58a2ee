"""The host's side of the external-memory kernel: a job's steps become orders for memory passes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, States
from dfc.cardiac.kernel.external_memory import LEVEL, ORDERS, QUEUE, order_formats
from dfc.cardiac.kernel.host import TissueHost
from dfc.cardiac.model.signature import Port
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import Patterns


class ExternalMemoryHost(TissueHost):
    """Runs a tissue's jobs on any engine that runs its external-memory kernel."""

    @property
    def _pass_ticks(self) -> int:
        """The ticks in a memory pass, from the kernel: a resized cable's layout has fewer."""
        return int(self._kernel[self._kernel.labelled("input")[QUEUE]]["queued"])

    def feed(self, states: States, job: Job) -> KernelInputs:
        """The kernel's inputs for a whole job."""
        layout = self._layout
        starts = _pass_starts(job, layout.cascade)
        rows = np.searchsorted(job.pacing.ends, starts, side="right")
        orders: dict[str, Patterns] = {
            "steps": np.diff(starts, append=job.steps).astype(np.uint64),
            "loading": (starts == 0).astype(np.uint64),
            "sampling": np.isin(starts, job.samples).astype(np.uint64),
            "finishing": (starts == job.steps).astype(np.uint64),
            **{f"{LEVEL}{n}": levels[rows] for n, levels in enumerate(job.pacing.levels.T)},
            **{Port.input(name).label: values[starts] for name, values in job.inputs.items()},
        }
        probed = np.zeros(layout.slots, np.uint64)
        probed[self._sampled_slots(job)] = 1
        streams = {
            ORDERS: [orders[label] for label in order_formats(self._cell, layout)],
            "load": [*self._loaded(states, job), probed],
        }
        scalars = self._geometry(job)
        return KernelInputs(
            streams,
            {label: scalars[label] for label in self._kernel.labelled("scalar")},
            ticks=len(starts) * self._pass_ticks,
        )

    def each_pass(self, states: States, job: Job) -> Iterator[tuple[KernelInputs, dict[str, int]]]:
        """The job as one kernel run for each memory pass, each with its counts of output tokens.

        Runs after the first leave out the inputs that stay as they are.
        """
        whole, probed = self.feed(states, job), len(self._sampled_slots(job))
        for number, step in enumerate(_pass_starts(job, self._layout.cascade).tolist()):
            orders = {ORDERS: [field[number : number + 1] for field in whole.streams[ORDERS]]}
            inputs = (
                KernelInputs(orders)
                if number
                else replace(whole, streams={**whole.streams, **orders})
            )
            given = dict.fromkeys(self._kernel.labelled("output"), probed * (step in job.samples))
            del given[QUEUE]
            if step == job.steps:
                given["states"] = self._layout.slots
            ticks = None if number else self._pass_ticks
            yield replace(inputs, ticks=ticks), {label: n for label, n in given.items() if n}


def _pass_starts(job: Job, depth: int) -> NDArray[np.int64]:
    """The first step of each memory pass. The last pass takes no step, and returns the states.

    A pass is sampled only as it begins, and its steps share their stimulus and inputs.
    """
    cuts = {0, job.steps, *job.samples, *job.pacing.ends[job.pacing.ends < job.steps].tolist()}
    for values in job.inputs.values():
        cuts.update((np.flatnonzero(values[1:] != values[:-1]) + 1).tolist())
    starts = (step for begin, end in pairwise(sorted(cuts)) for step in range(begin, end, depth))
    return np.array([*starts, job.steps], np.int64)
