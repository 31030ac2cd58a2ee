"""The host's side of a tissue in external memory: a job's steps become orders for passes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Job
from dfc.cardiac.kernel.hosting import Host
from dfc.cardiac.kernel.passes import LEVEL, ORDERS, QUEUE, order_formats
from dfc.cardiac.model.step import INPUT
from dfc.ir.kernel_io import KernelInputs


class PassHost(Host):
    @property
    def _pass_ticks(self) -> int:
        """From the kernel, since a resized cable's layout is shorter than its passes."""
        return int(self._kernel[self._kernel.labelled("input")[QUEUE]]["queued"])

    def feed(self, job: Job) -> KernelInputs:
        layout = self._layout
        starts = _pass_starts(job, layout.chain)
        rows = np.searchsorted(job.pacing.ends, starts, side="right")
        orders = {
            "steps": np.diff(starts, append=job.steps).astype(np.uint64),
            "loading": (starts == 0).astype(np.uint64),
            "sampling": np.isin(starts, job.samples).astype(np.uint64),
            "finishing": (starts == job.steps).astype(np.uint64),
            **{f"{LEVEL}{n}": levels[rows] for n, levels in enumerate(job.pacing.levels.T)},
            **{INPUT + name: values[starts] for name, values in job.inputs.items()},
        }
        probed = np.zeros(layout.slots, np.uint64)
        probed[self._sampled_slots(job)] = 1
        streams = {
            ORDERS: [orders[label] for label in order_formats(self._cell, layout)],
            "load": [*self._loaded(job), probed],
        }
        scalars = self._geometry(job)
        return KernelInputs(
            streams,
            {label: scalars[label] for label in self._kernel.labelled("scalar")},
            ticks=len(starts) * self._pass_ticks,
        )

    def each_pass(self, job: Job) -> Iterator[tuple[KernelInputs, dict[str, int]]]:
        """Each pass as a run, with how many tokens it gives. Later ones omit what stays."""
        whole, probed = self.feed(job), len(self._sampled_slots(job))
        for number, step in enumerate(_pass_starts(job, self._layout.chain).tolist()):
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


def _pass_starts(job: Job, chain: int) -> NDArray[np.int64]:
    """The first step of each pass. The last takes no step, and hands the states back.

    A pass is sampled only as it begins, and its steps share their stimulus and inputs.
    """
    cuts = {0, job.steps, *job.samples, *job.pacing.ends[job.pacing.ends < job.steps].tolist()}
    for values in job.inputs.values():
        cuts.update((np.flatnonzero(values[1:] != values[:-1]) + 1).tolist())
    starts = (step for begin, end in pairwise(sorted(cuts)) for step in range(begin, end, chain))
    return np.array([*starts, job.steps], np.int64)
