"""Whether backward Euler's fixed sweeps are enough at a dt that the user chose."""

import numpy as np

from dfc.cardiac.bench.trial_cells import Series, Trial
from dfc.cardiac.bench.trial_runs import Bench, Stepping
from dfc.cardiac.model.integrators.integrate import SETTLED, make_next_sweep
from dfc.cardiac.model.step import INPUT, OUTPUT, PARAMETER, STATE
from dfc.ir.evaluate import evaluate
from dfc.util.errors import DfcError, DivergenceError

MOST_STEPS = 20_000
HARDEST = 500  # steps, those in which some state moves furthest


def require_settled(bench: Bench, trial: Trial, dt: float) -> None:
    """Refuses a dt at which one more sweep would change some state noticeably."""
    model = bench.model
    duration = dt * min(max(round((trial.duration or trial.horizon) / dt), 1), MOST_STEPS)
    options = {"duration": duration, "sample": dt, "record": model.initial}
    try:
        result = bench.cells(trial, Stepping(dt, "backward-euler"), **options)
    except DivergenceError:
        return  # the real run reports it
    states = np.array([result.traces[name] for name in model.initial])
    sizes = np.abs(states).max(axis=(1, 2)) + 1e-300
    moves = (np.abs(np.diff(states, axis=1)) / sizes[:, None, None]).max(axis=0)
    steps, cells = np.unravel_index(np.argsort(moves, axis=None)[-HARDEST:], moves.shape)
    known = {STATE + name: x[steps, cells] for name, x in zip(model.initial, states, strict=True)}
    for name, value in trial.inputs:
        known[INPUT + name] = (
            value.on_steps(trial.start, duration, dt)[steps] if isinstance(value, Series) else value
        )
    for name, _ in bench.ranges:
        known[PARAMETER + name] = np.array([dict(x.parameters)[name] for x in trial.cells])[cells]
    graph = make_next_sweep(model, dt, bench.ranges)
    given = {label: known.get(label, 0.0) for label in graph.labelled("arg")}
    changes = evaluate(graph, given, [OUTPUT + name for name in model.initial])
    shares = [np.abs(np.nan_to_num(change)).max() for change in changes] / sizes
    if shares.max() > SETTLED:
        raise DfcError(
            f"At dt = {dt:g} ms, the Newton sweeps of backward-euler do not settle "
            f"{list(model.initial)[int(shares.argmax())]}. Use a shorter dt, or leave it out."
        )
