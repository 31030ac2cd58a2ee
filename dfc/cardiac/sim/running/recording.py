"""Records a run's samples. Engines give states and outputs; other variables are computed here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, Outcome, Values
from dfc.cardiac.model.signature import DIFFUSION_TERM, Kind, Port, Signature
from dfc.cardiac.model.step import DIFFUSION, POTENTIAL
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.results.compressed import CompressedTraces, TraceKeeper
from dfc.cardiac.sim.results.disk_arrays import make_rows
from dfc.cardiac.sim.running.pacing import stimulus_at
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import Timeline, times
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.ir import Format
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.util.checks import require_memory
from dfc.util.errors import DfcError, warn
from dfc.util.names import full_name

Traces = dict[str, NDArray[np.float64]]

TIME_BYTES = 24  # of memory for each sample, wherever its values go

_matrix = lru_cache(maxsize=1)(diffusion_matrix)  # each job of a run needs it


@dataclass(frozen=True)
class Selection:
    """Which variables are recorded, and at which cells."""

    names: tuple[str, ...]
    sampled: Mapping[str, Port]  # the engine's port for those that it has
    needs: tuple[Port, ...]  # the observer's arguments, for the others
    probes: NDArray[np.int64] | None
    cells: int
    bidomain: bool = False  # then the engine gives `DIFFUSION_TERM`

    @staticmethod
    def of(setup: Setup, record: Any, probes: NDArray[np.int64] | None) -> "Selection":
        """The selection for the option `record`. The voltage and the outputs are always in it."""
        ports = {name: Port.output(name) for name in setup.outputs}
        ports |= {name: Port.state(name) for name in setup.initial}
        ports |= {POTENTIAL: Port.output(POTENTIAL)} if setup.bidomain else {}
        observed = {name: x.node for name, x in Signature.of(setup.observer).outputs.items()}
        if record is None:
            record = setup.initial if setup.voltage is None else ()
        asked = record if np.iterable(record) and not isinstance(record, str) else [record]
        wanted = [full_name(name, ports | observed, "variable") for name in asked]
        voltage = [] if setup.voltage is None else [setup.voltage]
        names = tuple(dict.fromkeys([*voltage, *wanted, *setup.outputs]))
        nodes = setup.observer.nodes
        used = ancestors(nodes, [observed[name] for name in names if name not in ports])
        return Selection(
            names,
            {name: ports[name] for name in names if name in ports},
            tuple(Port(nodes[index]["label"]) for index in used if nodes[index].op == "arg"),
            probes,
            setup.grid.cells if probes is None else len(probes),
            setup.bidomain,
        )

    @property
    def ports(self) -> tuple[Port, ...]:
        """What the engine must sample."""
        states = (port for port in self.needs if port.kind is Kind.STATE)
        term = [DIFFUSION_TERM] if self.bidomain and DIFFUSION_TERM in self.needs else []
        return tuple(dict.fromkeys([*self.sampled.values(), *states, *term]))


class Recorder:
    """Collects the samples of one job after another, in memory or on disk."""

    def __init__(
        self,
        setup: Setup,
        formats: Mapping[Port, Format],
        selection: Selection,
        line: Timeline,
        compress: bool = False,
        divided: bool = False,
    ) -> None:
        what = f"Recording {line.count:,} samples of {selection.cells:,} cells"
        remedy = "Use a longer sample, a later record_from, or probes."
        require_memory(TIME_BYTES * line.count, what, remedy)
        tables = make_rows(len(selection.names), line.count, selection.cells, what, remedy, divided)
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
        """Appends a job's samples."""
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
        """The compressed traces up to a step, given the states at that step."""
        if not self.compressor:
            return None
        port = self.compressor.port
        voltage = from_engine(state[port.name], self._formats[port])
        return self._keeper.until(step, voltage)

    def warn_of_gaps(self) -> None:
        """Warns of a recorded variable that was not finite although every state was."""
        for name, step in self._gaps.items():
            when = times(step, self._setup.dt)
            message = f"The recorded {name} is not finite at t = {when:.12g} ms."
            warn(message)

    def _values(self, job: Job, outcome: Outcome) -> Traces:
        values = {
            port: from_engine(outcome.samples[port], self._formats[port]) for port in job.record
        }
        traces = {name: values[port] for name, port in self.selection.sampled.items()}
        if others := [name for name in self._traces if name not in traces]:
            if DIFFUSION_TERM in self.selection.needs and DIFFUSION_TERM not in values:
                assert self._setup.voltage
                voltages = values[Port.state(self._setup.voltage)]
                values[DIFFUSION_TERM] = self._diffusion_term(job, voltages)
            given: dict[str, NDArray[np.float64]] = {
                port: values[port] if port in values else self._argument(job, port)
                for port in self.selection.needs
            }
            found = evaluate(self._setup.observer, given, [Port.output(name) for name in others])
            traces |= zip(others, found, strict=True)
        return traces

    def _argument(self, job: Job, port: Port) -> NDArray[np.float64]:
        """What the engine was given for an argument, at the job's samples and probes."""
        format = self._formats[port]
        if port.kind is Kind.STIMULUS:
            return stimulus_at(job.pacing, format, self._setup.grid, job.samples, job.probes)
        if port.kind is Kind.INPUT:
            return from_engine(job.inputs[port.name][job.samples], format)[:, None]
        values = job.parameters[port.name]
        whole = job.probes is None or len(values) == 1
        return from_engine(values if whole else values[job.probes], format)

    def _diffusion_term(self, job: Job, voltages: NDArray[np.float64]) -> NDArray[np.float64]:
        """What diffusion adds to dV/dt, for a recorded variable that reads that derivative."""
        setup = self._setup
        if job.probes is not None:
            raise DfcError(
                f"A recorded variable reads the derivative of {setup.voltage}, which depends on "
                "the neighbours' voltages. Leave out probes= to record it."
            )
        term = np.asarray(_matrix(setup.grid) @ voltages.T).T
        if DIFFUSION not in job.parameters:
            return term
        value = from_engine(job.parameters[DIFFUSION], self._formats[Port.parameter(DIFFUSION)])
        return term * (value / setup.parameters[DIFFUSION])
