"""Whether backward Euler's fixed number of Newton iterations is enough at a dt of the user's."""

import numpy as np

from dfc.cardiac.model.integrators.methods import SETTLED, make_newton_correction
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.timestep import constants
from dfc.cardiac.timestep.representative_cells import CellGroup
from dfc.cardiac.timestep.trial_runs import GroupRunner, Stepping
from dfc.ir.reals.evaluate import evaluate
from dfc.util.errors import DfcError, DivergenceError


def require_settled(runner: GroupRunner, group: CellGroup, dt: float) -> None:
    """Refuses a dt at which one more Newton iteration would change some state noticeably."""
    model = runner.model
    count = max(round((group.duration or group.horizon) / dt), 1)
    duration = dt * min(count, constants.MOST_NEWTON_STEPS)
    options = {"duration": duration, "sample": dt, "record": model.initial}
    try:
        result = runner.run(group, Stepping(dt, "backward-euler"), **options)
    except DivergenceError:
        return  # the real run reports it
    states = np.array([result.traces[name] for name in model.initial])
    sizes = np.abs(states).max(axis=(1, 2)) + 1e-300
    moves = (np.abs(np.diff(states, axis=1)) / sizes[:, None, None]).max(axis=0)
    hardest = np.argsort(moves, axis=None)[-constants.HARDEST_NEWTON_STEPS :]
    steps, cells = np.unravel_index(hardest, moves.shape)
    known = Kind.STATE.by_port(dict(zip(model.initial, states[:, steps, cells], strict=True)))
    for name, x in group.inputs_on_steps(duration, dt).items():
        known[Port.input(name)] = x[steps] if np.ndim(x) else x
    for name, _ in runner.ranges:
        values = np.array([dict(cell.parameters)[name] for cell in group.cells])
        known[Port.parameter(name)] = values[cells]
    graph = make_newton_correction(model, dt, runner.ranges)
    given = {port: known.get(port, 0.0) for port in Signature.of(graph).arguments}
    changes = evaluate(graph, given, [Port.output(name) for name in model.initial])
    shares = [np.abs(np.nan_to_num(change)).max() for change in changes] / sizes
    if shares.max() > SETTLED:
        raise DfcError(
            f"At dt = {dt:g} ms, the Newton iterations of backward-euler do not settle "
            f"{list(model.initial)[int(shares.argmax())]}. Use a shorter dt, or leave it out."
        )
