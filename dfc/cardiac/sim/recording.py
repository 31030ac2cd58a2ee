"""Collects a run's samples. Engines give states and outputs; the host computes the currents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Job, Outcome, Values
from dfc.cardiac.model.step import COUPLING, INPUT, OUTPUT, PARAMETER, STATE, STIMULUS
from dfc.cardiac.sim.coding import from_engine
from dfc.cardiac.sim.compressed import CompressedTraces, TraceKeeper
from dfc.cardiac.sim.diffusion_term import diffusion_term
from dfc.cardiac.sim.pacing import felt
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.storage import make_rows
from dfc.cardiac.sim.timing import Timeline, times
from dfc.ir import Format
from dfc.ir.evaluate import ancestors, evaluate
from dfc.util.checks import require_memory
from dfc.util.errors import warn
from dfc.util.names import full_name

Traces = dict[str, NDArray[np.float64]]

TIME_BYTES = 24  # of memory for each sample, wherever its values go


@dataclass(frozen=True)
class Selection:
    """Which variables are recorded, and at which cells."""

    names: tuple[str, ...]
    sampled: Mapping[str, str]  # the engine's label for those that it has
    needs: tuple[str, ...]  # the observer's arguments, for the others
    probes: NDArray[np.int64] | None
    cells: int

    @staticmethod
    def of(setup: Setup, record: Any, probes: NDArray[np.int64] | None) -> "Selection":
        labels = {name: OUTPUT + name for name in setup.outputs}
        labels |= {name: STATE + name for name in setup.initial}
        observed = setup.observer.labelled("ret", OUTPUT)
        if record is None:
            record = setup.initial if setup.voltage is None else ()
        asked = record if np.iterable(record) and not isinstance(record, str) else [record]
        wanted = [full_name(name, labels | observed, "variable") for name in asked]
        voltage = [] if setup.voltage is None else [setup.voltage]
        names = tuple(dict.fromkeys([*voltage, *wanted, *setup.outputs]))
        nodes = setup.observer.nodes
        used = ancestors(nodes, [observed[name] for name in names if name not in labels])
        return Selection(
            names,
            {name: labels[name] for name in names if name in labels},
            tuple(nodes[index]["label"] for index in used if nodes[index].op == "arg"),
            probes,
            setup.grid.cells if probes is None else len(probes),
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """What the engine must sample."""
        states = (label for label in self.needs if label.startswith(STATE))
        return tuple(dict.fromkeys([*self.sampled.values(), *states]))


class Recorder:
    def __init__(
        self,
        setup: Setup,
        formats: Mapping[str, Format],
        selection: Selection,
        line: Timeline,
        compress: bool = False,
    ) -> None:
        what = f"Recording {line.count:,} samples of {selection.cells:,} cells"
        remedy = "Use a longer sample, a later record_from, or probes."
        require_memory(TIME_BYTES * line.count, what, remedy)
        tables = make_rows(len(selection.names), line.count, selection.cells, what, remedy)
        self.selection = selection
        self._keeper = TraceKeeper(setup, line, selection.probes, compress)
        self.compressor = self._keeper.compressor  # for every job of the run
        self._setup = setup
        self._formats = formats
        self._steps = line.sampled()
        self._traces = dict(zip(selection.names, tables, strict=True))
        self._filled = 0
        self._gaps: dict[str, int] = {}  # the first step at which a variable is not finite

    def add(self, job: Job, outcome: Outcome) -> None:
        if not job.samples:
            return
        for name, values in self._values(job, outcome).items():
            rows = np.broadcast_to(values, (len(job.samples), self.selection.cells))
            self._traces[name].append(rows)
            if name not in self._setup.initial and not (sound := np.isfinite(rows)).all():
                self._gaps.setdefault(name, self._steps[self._filled + sound.all(axis=1).argmin()])
        self._filled += len(job.samples)

    def until(self, step: int) -> tuple[NDArray[np.float64], Traces]:
        """The times and the traces so far, up to and including a step."""
        count = min(int(np.searchsorted(self._steps, step, side="right")), self._filled)
        shape = self._setup.grid.shape if self.selection.probes is None else (self.selection.cells,)
        traces = {name: x.first(count).reshape(count, *shape) for name, x in self._traces.items()}
        return times(self._steps[:count], self._setup.dt), traces

    def compressed(self, step: int, state: Mapping[str, Values]) -> CompressedTraces | None:
        """The same of the compressed traces, given the state at that step."""
        if not self.compressor:
            return None
        label = self.compressor.label
        voltage = from_engine(state[label.removeprefix(STATE)], self._formats[label])
        return self._keeper.until(step, voltage)

    def warn_of_gaps(self) -> None:
        """A current or an output may be NaN while every state is sound."""
        for name, step in self._gaps.items():
            when = times(step, self._setup.dt)
            message = f"The recorded {name} is not finite at t = {when:.12g} ms."
            warn(message)

    def _values(self, job: Job, outcome: Outcome) -> Traces:
        values = {
            label: from_engine(outcome.samples[label], self._formats[label]) for label in job.record
        }
        traces = {name: values[label] for name, label in self.selection.sampled.items()}
        if others := [name for name in self._traces if name not in traces]:
            if COUPLING in self.selection.needs:
                voltages = values[f"{STATE}{self._setup.voltage}"]
                values[COUPLING] = diffusion_term(self._setup, self._formats, job, voltages)
            given = {
                label: values[label] if label in values else self._argument(job, label)
                for label in self.selection.needs
            }
            found = evaluate(self._setup.observer, given, [OUTPUT + name for name in others])
            traces |= zip(others, found, strict=True)
        return traces

    def _argument(self, job: Job, label: str) -> NDArray[np.float64]:
        """What the engine was given for an argument, at the job's samples and probes."""
        format = self._formats[label]
        if label == STIMULUS:
            return felt(job.pacing, format, self._setup.grid, job.samples, job.probes)
        if label.startswith(INPUT):
            return from_engine(job.inputs[label.removeprefix(INPUT)][job.samples], format)[:, None]
        values = job.parameters[label.removeprefix(PARAMETER)]
        whole = job.probes is None or len(values) == 1
        return from_engine(values if whole else values[job.probes], format)
