"""`dfc.simulate`: runs a model or a tissue on the float64 reference."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from dfc.cardiac.bench.runner import RunOptions
from dfc.cardiac.bidomain.engine import WEIGHTS, Bidomain
from dfc.cardiac.model.integrators.methods import known_method, make_step
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.engines.devices import on_device
from dfc.cardiac.sim.engines.divided.block_engines import ReferenceBlocks
from dfc.cardiac.sim.engines.divided.engine import DividedTissue
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.results.elsewhere import ResultElsewhere
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running.activation_timers import timed
from dfc.cardiac.sim.running.per_cell_conditions import with_stimulus_scale
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.running.run import REFERENCE, run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.timestep.choose import choose_stepping, parameter_ranges
from dfc.cardiac.timestep.refinement import SECOND_ORDER
from dfc.cardiac.timestep.resumed_runs import at_step, is_covered, left_to_dfc
from dfc.cardiac.timestep.shock_trials import under_shocks
from dfc.cardiac.timestep.trial_runs import Stepping
from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.sim.gpu.choosing import CPU, checked_device, find_gpu
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.mpi.communicator import Communicator
from dfc.util.mpi.team import Team, on_rank_zero
from dfc.util.names import by_full_name


@suggests_keywords
def simulate(
    source: Model | Tissue,
    *,
    duration: float,
    dt: float | None = None,
    method: str | None = None,
    sample: float | str | None = "auto",
    probes: Sequence[Any] | None = None,
    record_from: float = 0.0,
    record: Iterable[Any] | None = None,
    initial: Mapping[Any, Any] | None = None,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    stimuli: Iterable[Stimulus] | Stimulus | None = None,
    resume: Result | None = None,
    on_overflow: str = "raise",
    device: str = CPU,
    comm: "Communicator | None" = None,
) -> Result:
    """Runs a tissue, or one cell of a model, in float64 for `duration` ms.

    The voltage, and the variables in `record`, are kept every `sample` ms from `record_from` on, at
    the cells in `probes`. `resume` goes on from an earlier result, with its `parameters`, `stimuli`
    and constant `inputs` unless new ones are given. docs/guides/running.md has the details.

    With `comm`, every rank calls it. Rank 0's arguments define the run, and it gets the result.
    """
    arguments = {name: value for name, value in locals().items() if name != "comm"}
    if comm is None:
        return _simulate(None, **arguments)
    return on_rank_zero(comm, partial(_simulate, **arguments), ResultElsewhere.of)


def _simulate(
    team: Team | None,
    source: Model | Tissue,
    dt: float | None,
    method: str | None,
    device: str,
    **options: Any,
) -> Result:
    tissue = as_tissue(source)
    if team:
        tissue.require_monodomain("A run with comm= cannot solve for the extracellular potential")
    _check_device(tissue, device)
    # The choice of dt would use up an iterator.
    options |= {name: [*x] for name, x in options.items() if isinstance(x, Iterator)}
    options = continued(tissue, options)
    stepping = stepping_for(tissue, dt=dt, method=method, **options)
    chosen = left_to_dfc(dt, method, options["resume"])
    if dt is None:
        options = at_step(options, stepping.dt)
    parameters = options.pop("parameters")
    origin = {**REFERENCE, "chosen": chosen, "device": device, "ranks": team and team.size}
    return _runner(tissue, stepping, parameters, device=device, team=team)(**options, origin=origin)


def simulator(
    source: Model | Tissue,
    *,
    dt: float | None = None,
    method: str | None = None,
    parameters: Mapping[Any, Any] | None = None,
    runs: Sequence[RunOptions] = (),
    device: str = CPU,
) -> Callable[..., Result]:
    """A function that takes the other options of `simulate`. Its runs share their compiled code.

    The step suits `parameters`, and the options of each of `runs` too unless those fail.
    """
    tissue, own = as_tissue(source), {"parameters": parameters}
    _check_device(tissue, device)
    try:
        stepping = choose_stepping(tissue, dt, method, runs=[own, *runs])
    except DfcError:
        if not runs:
            raise
        stepping, runs = choose_stepping(tissue, dt, method, runs=[own]), ()  # each says why
    others = [run.get("parameters") for run in runs]
    if dt is None:
        trials = partial(_runner, tissue, parameters=parameters, others=others)
        stepping = under_shocks(tissue, [own, *runs], stepping, trials)
    go = _runner(tissue, stepping, parameters, others, device)
    return go if dt else lambda **options: go(**at_step(options, stepping.dt))


def stepping_for(
    source: Model | Tissue, *, dt: float | None = None, method: str | None = None, **options: Any
) -> Stepping:
    """The dt and the method that `simulate` takes for a run with those options."""
    tissue = as_tissue(source)
    options, resume, earlier = continued(tissue, options), options.get("resume"), None
    method = None if method is None else known_method(method)
    if isinstance(resume, Result) and dt is None and method in (None, resume.method):
        chosen = left_to_dfc(None, method, resume)
        if "dt" not in chosen or is_covered(tissue, options, resume):
            dt, method = resume.dt, resume.method
        else:
            earlier = Stepping(resume.dt, resume.method)
            method = None if "method" in chosen else resume.method
    elif isinstance(resume, Result) and (dt, resume.method) == (resume.dt, SECOND_ORDER):
        method = method or SECOND_ORDER  # a dt alone would bring in the first-order one
    stepping = choose_stepping(tissue, dt, method, runs=[options], earlier=earlier)
    if dt is not None:
        return stepping
    trials = partial(_runner, tissue, parameters=options.get("parameters"))
    return under_shocks(tissue, [options], stepping, trials)


def _check_device(tissue: Tissue, device: str) -> None:
    """Refuses a device before the trials for dt, which can take a while."""
    if checked_device(device) != CPU:
        tissue.require_monodomain("A GPU cannot solve for the extracellular potential")
        find_gpu(device)


def _runner(
    tissue: Tissue,
    stepping: Stepping,
    parameters: Any,
    others: Iterable[Any] = (),
    device: str = CPU,
    team: Team | None = None,
) -> Callable[..., Result]:
    """A function that runs the tissue. Its calls may also set the parameters to `others`."""
    dt, method = stepping
    tissue, _ = with_settable_diffusion(tissue, parameters)
    given = by_full_name(parameters, tissue.model.parameters, "parameter", "parameters")
    setup = Setup.of(tissue, dt, method, dict.fromkeys(given))
    weights = WEIGHTS if tissue.extracellular else tissue.grid.weights
    runtime = parameter_ranges(setup, [given, *others])
    step = make_step(tissue.model, dt=dt, method=method, weights=weights, runtime=runtime)
    setup, graph = with_stimulus_scale(*timed(setup, step.graph, tissue))
    if tissue.extracellular:
        assert step.voltage
        bidomain = Bidomain(graph, tissue.extracellular, step.voltage, dt)
        return partial(run, setup, bidomain, parameters=given)
    if team:
        divided = DividedTissue(team, ReferenceBlocks(graph, step.voltage), tissue.grid, device)
        return partial(run, setup, divided, parameters=given)
    engine = on_device(Reference(graph, tissue.grid, step.voltage), device)
    return partial(run, setup, engine, parameters=given, origin={**REFERENCE, "device": device})
