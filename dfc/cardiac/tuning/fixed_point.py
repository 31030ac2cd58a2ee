"""Tunes a cell to fixed point, by stating its step and its trials as a word-length problem."""

from collections.abc import Mapping, Sequence
from functools import cache

from dfc.cardiac.kernel.layout import DEFAULT_BOXES
from dfc.cardiac.kernel.stimulus_table import PACING_ROWS
from dfc.cardiac.model.signature import Field, Port, Signature
from dfc.cardiac.tuning import constants, goals
from dfc.cardiac.tuning.accuracy.measures import LOST
from dfc.cardiac.tuning.accuracy.tolerance import APD, TIMING, VELOCITY, Errors, Row, state_of
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.exact_time import ExactTime
from dfc.cardiac.tuning.paths import CellPath, record_paths
from dfc.ir import Graph
from dfc.ir.device import Device
from dfc.util.errors import ModelError
from dfc.util.progress import progress
from dfc.wordlength import constants as general
from dfc.wordlength.adjoint import Adjoint
from dfc.wordlength.measure import (
    Constraint,
    ErrorMeasure,
    Findings,
    Goals,
    LocalConstraint,
    Measurement,
)
from dfc.wordlength.optimise import optimise
from dfc.wordlength.problem import (
    BlockPorts,
    FeedbackPort,
    FormatOf,
    InputPort,
    NoFixedPoint,
    Problem,
    Samples,
    Storage,
    Trajectory,
    UnboundedValue,
    Update,
)
from dfc.wordlength.spans import Array, Span, exponent

_COUPLING_BITS = 2  # a second difference is up to four times as large as its field


def tune(trials: Trials, target: Device) -> Graph:
    """The cheapest cell block found that passes the calibration and the validation."""
    for name, ends in {**trials.setup.inputs, **trials.setup.ranges}.items():
        if ends is None:
            raise ModelError(
                f"Tuning needs the range of {name}. Give (low, high) as its range= if it is an "
                "input, or in runtime= if it is a parameter."
            )
    measure = CellMeasure(trials, record_paths(trials))
    try:
        with progress("Tuning"):
            return measure.cell_block(optimise(measure.problem(), measure, target))
    except UnboundedValue as failure:
        raise NoFixedPoint(f"{failure} A smaller dt can cure that.") from None


class CellMeasure(ErrorMeasure):
    """A cell's tolerance as an error measure: goals on its paths, and its trials bit for bit.

    The optimiser sees the step without its functions of time, which stay exact.
    """

    def __init__(self, trials: Trials, paths: Sequence[CellPath]) -> None:
        self._trials, self._paths, self._time = trials, paths, ExactTime(trials.step.graph)
        self._scales = goals.error_scales(trials, paths)
        self.tolerance, self.budgets = trials.tolerance.default, goals.first_budgets()
        # The trials remember their runs by the identity of a block.
        self.cell_block = cache(self._time.joined)

    def problem(self) -> Problem:
        """The step and its ports, with the samples that the trials have visited so far."""
        trials, time = self._trials, self._time
        samples = Samples(time.extended(trials.visited.points), trials.visited.scored)
        trajectories = [
            Trajectory(time.extended(path.points), path.lengths / trials.step.dt)
            for path in self._paths
        ]
        return Problem(time.rest, _ports(trials, time, samples), samples, trajectories, "cell")

    def goals(self, trajectory: int, jacobians: Array) -> Goals:
        return goals.on_path(self._trials, self._paths[trajectory], jacobians, self._scales)

    def adjust(self, trajectory: int, adjoint: Adjoint) -> None:
        path = self._paths[trajectory]
        if path is goals.slowest_paced(self._trials, self._paths):
            goals.add_drift(self._trials, path, adjoint)
        goals.discount_chaos(self._trials, path, adjoint)

    def importances(self, weights: Sequence[Mapping[str, Array]]) -> Sequence[float]:
        return goals.stress_discounts(self._trials, self._paths, weights)

    def calibrate(self, block: Graph) -> Findings:
        return findings_of(self._trials.calibrate(self.cell_block(block)))

    def validate(self, block: Graph) -> Findings:
        return findings_of(self._trials.validate(self.cell_block(block)))

    def learn_from(self, block: Graph) -> Problem | None:
        return self.problem() if self._trials.learn_from(self.cell_block(block)) else None


def findings_of(errors: Errors) -> Findings:
    """The errors of some trials, each with the budgets that it steers."""
    summary = str(errors) if errors.rows or errors.overflows else ""
    return Findings([_measurement(row) for row in errors.rows], errors.overflows, summary)


def _measurement(row: Row) -> Measurement:
    state, ratio = state_of(row.measure), row.error / row.bound
    constraints: tuple[Constraint, ...]
    if row.stress:
        constraints = (goals.STRESS,)
    elif state:
        constraints = (goals.STATES, LocalConstraint(goals.STATES, Port.next(state)))
    else:
        constraints = (goals.SPEED if row.measure in (VELOCITY, TIMING) else goals.SHAPE,)
    if row.measure == APD and row.error >= LOST:
        return Measurement(constraints, ratio, constants.LOST_BEAT * general.AIM)
    return Measurement(constraints, ratio, ratio * constants.STATE_DISCOUNT if state else None)


def _ports(trials: Trials, time: ExactTime, samples: Samples) -> BlockPorts:
    """Describes the step's arguments: states are registers, and gates are relaxations."""
    step, setup = trials.step, trials.setup
    signature = Signature.of(time.rest, step.voltage)
    stated = {Port.input(name): ends for name, ends in setup.inputs.items()}
    stated |= {Port.parameter(name): ends for name, ends in setup.ranges.items()}
    stated |= time.ranges(samples.points)
    arguments: dict[str, InputPort | FeedbackPort] = {}
    for name, state in signature.states.items():
        if owner := state.history_owner:
            arguments[state.port] = FeedbackPort(
                owner,
                state.next_port,
                Update.REPLACEMENT,
                corrects=Port.state(owner),
                storage=Storage(constants.STATE_BIT_AREA),
            )
        else:
            update = Update.RELAXATION if name in step.gates else Update.INCREMENT
            arguments[state.port] = FeedbackPort(name, state.next_port, update, storage=_storage())
    for port, ends in stated.items():
        if ends and port in signature:
            arguments[port] = InputPort(port.name, Span(*ends).rounded())
    for field in signature.fields:
        arguments |= _field_ports(trials, field, samples)
    chains = [[Port.state(name) for name in chain] for chain in step.chains]
    return BlockPorts(arguments, chains, lambda variable: Port.overflow(variable).label)


def _field_ports(
    trials: Trials, field: Field, samples: Samples
) -> dict[str, InputPort | FeedbackPort]:
    """The ports of a state that diffuses: the state itself, its couplings and its stimulus."""
    state, x = field.state, samples.points[field.state.port]
    beat = Span.of(x[samples.usual])
    span = _voltage_span(Span.of(x), beat)
    update = Update.RELAXATION if state.name in trials.step.gates else Update.INCREMENT
    storage = _storage(_COUPLING_BITS if field.couplings else 0)
    ports: dict[str, InputPort | FeedbackPort] = {
        state.port: FeedbackPort(state.name, state.next_port, update, span, storage=storage)
    }
    for coupling in field.couplings.values():
        reach = Span(-2 * span.length, 2 * span.length)
        ports[coupling.port] = InputPort(state.name, reach, FormatOf(state.port, _COUPLING_BITS))
    if field.stimulus:
        port = field.stimulus.port
        strongest = max(Span.of(samples.points[port]).magnitude, beat.padded(0, 0).length)
        top = 2.0 ** exponent(constants.STIMULUS_HEADROOM * strongest)
        ports[port] = InputPort(
            port.label,
            Span(-top, top),
            coarsest_ulp=trials.stimulus_step,
            storage=Storage(memories=DEFAULT_BOXES, memory_depth=PACING_ROWS),
        )
    return ports


def _storage(more_bits: int = 0) -> Storage:
    """What a state costs, if the native engine computes with that many more bits than it has."""
    limits = [word - more_bits for word in constants.PROCESSOR_WORDS]
    return Storage(constants.STATE_BIT_AREA, dict.fromkeys(limits, constants.PROCESSOR_WORD_AREA))


def _voltage_span(seen: Span, beat: Span) -> Span:
    """The voltage's range. Tables come in powers of two, so its margin gives way to fit in one."""
    least = seen.padded(*constants.LEAST_VOLTAGE_MARGIN)
    least = least.joined(beat.padded(*constants.LEAST_BEAT_MARGIN))
    most = seen.padded(*constants.MOST_VOLTAGE_MARGIN)
    most = most.joined(beat.padded(*constants.MOST_BEAT_MARGIN))
    room = 2.0 ** exponent(least.length / constants.VOLTAGE_FILL) * constants.VOLTAGE_FILL
    share = min(1.0, (room - least.length) / (most.length - least.length))
    return Span(*(a + share * (b - a) for a, b in zip(least, most, strict=True))).rounded()
