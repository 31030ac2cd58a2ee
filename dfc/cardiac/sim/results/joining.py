"""Joins a run and the run that resumed it into one recording."""

import math
from dataclasses import replace

import numpy as np

from dfc.cardiac.sim.results import disk_arrays
from dfc.cardiac.sim.results.compressed import CompressedTraces
from dfc.cardiac.sim.results.result import Result
from dfc.util.errors import DfcError


def joined(earlier: Result, later: Result) -> Result:
    """`later`, with the samples of `earlier` in front. Where both have one, it keeps its own."""
    saturated = tuple(sorted({*earlier.saturated, *later.saturated}))
    count = int(np.searchsorted(earlier.t, later.t[0])) if len(later.t) else len(earlier.t)
    later = replace(later, saturated=saturated)
    if count or earlier.compressed:
        parts = [earlier.compressed, later.compressed if earlier.dt == later.dt else None]
        later = replace(later, compressed=CompressedTraces.joined(parts))
    if not count:
        return later
    if {*earlier.traces} != {*later.traces} or not np.array_equal(
        np.asarray(earlier.probes), np.asarray(later.probes)
    ):
        raise DfcError("The two runs did not record the same variables at the same cells.")
    t = np.concatenate([earlier.t[:count], later.t])
    shape = later.snapshot.shape if later.probes is None else later.probes.shape
    tables = disk_arrays.make_rows(
        len(later.traces), len(t), math.prod(shape), "Joining the runs", ""
    )
    traces = {}
    for (name, trace), table in zip(later.traces.items(), tables, strict=True):
        for part in (earlier.traces[name][:count], trace):
            for _, rows in disk_arrays.blocks(part):
                table.append(rows.reshape(len(rows), -1))
        traces[name] = table.first(len(t)).reshape(len(t), *shape)
    return replace(later, t=t, traces=traces)
