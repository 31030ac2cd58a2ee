"""The bidomain engine. A step has three phases: a solve for φ, a stencil, and a map over the cells.

The map is the float64 reference on uncoupled cells, which takes the stencil's result as a
parameter. So every method, cell type and timer works as it does in a monodomain tissue.
"""

from dataclasses import replace

import numpy as np

from dfc.cardiac.bidomain.potential import Potential
from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine, TissueSession, Values
from dfc.cardiac.model.signature import DIFFUSION_TERM, History, Kind, Port
from dfc.cardiac.model.step import POTENTIAL
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.running.checkpoints import some_steps
from dfc.cardiac.tissue.extracellular import Extracellular
from dfc.cardiac.tissue.laplacian import Array
from dfc.cardiac.tissue.volume_conductor import WarmStart
from dfc.ir import REAL, Builder, Graph, Node, rewrite, verify
from dfc.ir.block_editor import BlockEditor

WEIGHTS = ((0, 1.0),)  # a step that is made with these has one coupling port, for all diffusion
PAST_POTENTIALS = 6  # that a solve starts from; more save no time
JOB_UPDATES, FEWEST_STEPS, MOST_STEPS = 1 << 22, 8, 1024  # a job takes about a second

_DIFFUSION = Port.parameter("tissue.diffusion_term")
_SHOCK = Port.parameter("tissue.shock_increment")  # dt times the part of that which shocks cause
_NEXT_VOLTAGE = Port.output("tissue.next_voltage")
_POTENTIAL = Port.output(POTENTIAL)
_NO_SHOCK = np.zeros(1)


class Bidomain(TissueEngine):
    """The engine for a step on real numbers that was made with `WEIGHTS`.

    The past potentials are history states, so a replayed or resumed run gives the same bits.
    """

    sees_every_step = True

    def __init__(self, step_graph: Graph, space: Extracellular, voltage: str, dt: float) -> None:
        uncoupled = replace(space.tissue, weights=(), medium=None)
        self.cells = Reference(_uncoupled(step_graph, voltage), uncoupled, voltage)
        self.potential, self.voltage, self.dt = Potential(space), voltage, dt
        kept = 0 if self.potential.conductor.is_direct else PAST_POTENTIALS
        self.history = [History.PAST_POTENTIAL.of(voltage, n) for n in range(1, kept + 1)]
        own = [_POTENTIAL, DIFFUSION_TERM, *map(Port.state, self.history)]
        self.formats = {**self.cells.formats, **dict.fromkeys(own, REAL)}
        self.longest_job = min(max(JOB_UPDATES // uncoupled.cells, FEWEST_STEPS), MOST_STEPS)

    def open(self) -> TissueSession:
        return _BidomainSession(self)


def _uncoupled(step_graph: Graph, voltage: str) -> Graph:
    """The step with diffusion's term as a parameter, and with the next voltage as an output too.

    A second-order method extrapolates that term from the last step's. A shock jumps, so its part is
    kept out of the history.
    """
    history = History.LAST_DIFFUSION.of(voltage)

    def rule(b: Builder, node: Node, args: list[int]) -> int | None:
        if node.op == "arg" and node["label"] == Port.coupling(0):
            return b.add("arg", [], REAL, label=_DIFFUSION.label)
        if node.op == "arg" and node["label"] == Port.state(history):
            shock = b.add("arg", [], REAL, label=_SHOCK.label)
            return b.add("add", [b.copy(node, args), shock], REAL)
        return None

    cell = BlockEditor(rewrite(step_graph, rule))
    cell.results[_NEXT_VOLTAGE.label] = cell.results[Port.next(voltage)]
    if (kept := Port.next(history).label) in cell.results:
        operands = [cell.results[kept], cell.arguments[_SHOCK]]
        cell.results[kept] = cell.builder.add("sub", operands, REAL)
    return verify(cell.finish(), after="uncoupled")


class _BidomainSession:
    """A session of the cells, with a copy of their voltage and the solver's past potentials."""

    def __init__(self, engine: Bidomain) -> None:
        self._engine, self._cells = engine, engine.cells.open()
        self._inside = engine.cells.grid.inside.ravel()
        self._voltage: Array = np.zeros(0)
        self._start: WarmStart | None = None

    def load(self, states: States) -> None:
        engine = self._engine
        self._cells.load({name: states[name] for name in states if name not in engine.history})
        if engine.voltage in states:
            self._voltage = np.array(states[engine.voltage], np.float64)
        if any(name in states for name in engine.history):
            held = self._history()
            basis = [np.asarray(states[x] if x in states else held[x]) for x in engine.history]
            self._start = WarmStart(engine.potential.conductor, basis)

    def advance(self, job: Job) -> Outcome:
        fields = np.array([self._engine.potential.of_shock(x) for x in job.pacing.shocks])
        own = (_POTENTIAL, DIFFUSION_TERM)
        ports = (*(port for port in job.record if port not in own), _NEXT_VOLTAGE)
        # Other outputs would need other code, so these are asked for on every step.
        outputs = tuple(port for port in ports if port.kind is Kind.OUTPUT)
        probes = slice(None) if job.probes is None else job.probes
        shape = len(job.samples), len(self._inside[probes])
        samples: dict[Port, Values] = {
            port: np.zeros(shape, np.float64 if self._engine.formats[port] == REAL else np.uint64)
            for port in job.record
        }
        for step in range(job.steps + (job.steps in job.samples)):
            one = some_steps(job, step, min(step + 1, job.steps))
            record = ports if step in job.samples else outputs
            values = self._step(replace(one, samples=range(1), record=record), fields)
            if step in job.samples:
                for port, rows in samples.items():
                    rows[job.samples.index(step)] = values[port][probes]
            if one.steps:
                self._follow(job, values[_NEXT_VOLTAGE])
        return Outcome(samples)

    def diverged(self) -> tuple[str, ...]:
        return self._cells.diverged()

    def read(self) -> States:
        return {**self._cells.read(), **self._history()}

    def close(self) -> None:
        self._cells.close()
        self._start = None

    def _step(self, job: Job, fields: Array) -> dict[Port, Values]:
        """Does a job of one step or of none, and gives the values at its start in every cell."""
        potential, start = self._engine.potential, self._start
        # Taking a sample must leave the history as it is.
        phi = potential.of_voltage(self._voltage, start if job.steps or not start else start.copy())
        parameters = dict(job.parameters)
        if _SHOCK in self._engine.formats:
            parameters[_SHOCK.name] = _NO_SHOCK
        if (levels := job.pacing.currents[:1].ravel()).any():
            phi += (field := levels @ fields)
            if _SHOCK in self._engine.formats:
                parameters[_SHOCK.name] = self._engine.dt * potential.diffusion(field)
        with np.errstate(over="ignore", invalid="ignore"):  # the run reports a divergence itself
            term = potential.diffusion(self._voltage + phi)
        parameters[_DIFFUSION.name] = term
        sampled = self._cells.advance(replace(job, parameters=parameters)).samples
        return {_POTENTIAL: phi, DIFFUSION_TERM: term} | {x: y[0] for x, y in sampled.items()}

    def _follow(self, job: Job, voltage: Values) -> None:
        """Takes in the voltage after a step. An output is zero outside the mask."""
        compressor = job.compressor if job.compressor and not job.compressor.skip(1) else None
        if compressor and not compressor.started:
            compressor.start(self._voltage)
        np.copyto(self._voltage, voltage, where=self._inside)
        if compressor:
            compressor.step(self._voltage)

    def _history(self) -> dict[str, Array]:
        basis = self._start.basis() if self._start else []
        return dict(zip(self._engine.history, basis, strict=False))
