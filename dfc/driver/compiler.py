"""The compiler's stages in order, and then `dfc.compile`, which starts them."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Unpack, overload

from dfc.arith.functions import expand_functions
from dfc.automaton.automaton import MeshAutomaton
from dfc.cardiac.checking.reference_steps import ReferenceSteps
from dfc.cardiac.kernel.sweep import make_sweep
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.model import Model
from dfc.cardiac.sim.running.activation_timers import timed
from dfc.cardiac.sim.running.own_conditions import with_stimulus_scale
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.cardiac.tuning.accuracy.tolerance import Tolerance
from dfc.cardiac.tuning.remember import remembered_precision
from dfc.driver.design import Design
from dfc.driver.hardware import Hardware
from dfc.driver.kernels import KernelDesign
from dfc.driver.managers import ManagerDesign, NetworkHardware
from dfc.driver.port_formats import chosen_formats, type_format, with_port_formats
from dfc.driver.realtime_option import Realtime
from dfc.driver.request import ForAny, ForKernel, ForTissue, Request, TissueOptions, check_options
from dfc.driver.tissues import TissueDesign
from dfc.fpga.target import Target, find_target
from dfc.ir import Float, Format
from dfc.lang.manager.manager import Manager
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import positive
from dfc.util.keywords import suggests_keywords


def _compile_tissue(asked: Request, name: str, target: Target, clock_mhz: float) -> TissueDesign:
    tissue = asked.tissue

    # 1. Equations to a step on real numbers.
    dt, method = asked.stepping()
    setup = Setup.of(tissue, dt, method, asked.runtime)
    weights, settable = tissue.grid.weights, setup.ranges
    at = partial(make_step, tissue.model.copy(), method=method, weights=weights, runtime=settable)
    step = at(dt=dt)
    steps = ReferenceSteps(step.graph, lambda: at(dt=dt / 2).graph, step.gates, step.chains)
    at_ports = chosen_formats(step.graph, asked.port_formats) | type_format(setup)

    # 2. The step to a cell, with tables and a format on every value.
    tuning = remembered_precision(
        asked.tuned_for,
        step,
        setup,
        precision=asked.precision,
        tolerance=asked.tolerance,
        target=target,
        calibrate=asked.calibration_at(dt),
        runtime=setup.ranges,
    )
    setup, cell = timed(setup, with_port_formats(tuning.cell, at_ports), tissue.activation)
    if asked.tuned_for.paces_itself:  # not with pace pins, whose pulses must keep their size
        setup, cell = with_stimulus_scale(setup, cell)

    # 3. The cell to a sweep, which finds its neighbours. Software engines run this.
    grid = tissue.grid.within(Tolerance.of(asked.tolerance, setup).default)
    sweep = make_sweep(cell, grid, step.voltage)

    # 4. The sweep in its store is a kernel, which `Hardware.of` takes on as it does a user's.
    def make(memory: str, pipes: int, interval: int) -> TissueDesign:
        layout = asked.layout_for(sweep, memory, pipes)
        options = {"name": name, "target": target, "clock_mhz": clock_mhz, "interval": interval}
        tuned = isinstance(asked.precision, str)
        return TissueDesign.of(
            sweep, setup, layout, lambda: tuning.evidence, steps, tuned, **options
        )

    # 5. Where the memory, the pipes or the interval are dfc's to choose, it tries several.
    design = asked.choose(make)
    design.check_clock(clock_mhz)
    return design


def _compile_kernel(
    kernel: Kernel, name: str, target: Target, clock_mhz: float, interval: int | None
) -> KernelDesign:
    """`Hardware.of` lowers the graph to integer primitives, schedules them and emits Verilog."""
    graph, every = expand_functions(kernel.trace()), 1 if interval is None else interval
    return KernelDesign(Hardware.of(graph, name, target, clock_mhz, every))


@suggests_keywords
@overload
def compile(source: Model | Tissue, **options: Unpack[ForTissue]) -> TissueDesign: ...
@suggests_keywords
@overload
def compile(source: Kernel, **options: Unpack[ForKernel]) -> KernelDesign: ...
@suggests_keywords
@overload
def compile(source: Manager, **options: Unpack[ForAny]) -> ManagerDesign: ...
@suggests_keywords
@overload
def compile(
    source: MeshAutomaton, *, pipes: int = ..., **options: Unpack[ForKernel]
) -> KernelDesign: ...
@suggests_keywords
def compile(
    source: Model | Tissue | Kernel | Manager | MeshAutomaton,
    *,
    dt: float | None = None,
    method: str | None = None,
    precision: str | Float | None = None,
    tolerance: float | Mapping[Any, float] | None = None,
    calibrate: Iterable[Mapping[str, Any]] | None = None,
    runtime: Mapping[Any, tuple[float, float]] | None = None,
    max_stimuli: int | None = None,
    port_formats: Mapping[Any, Format] | None = None,
    pipes: int | str | None = None,
    budget: float | Mapping[str, int] | None = None,
    interval: int | None = None,
    memory: str | None = None,
    realtime: Realtime | None = None,
    target: str | Target = "ulx3s-85f",
    clock_mhz: float | None = None,
    name: str | None = None,
) -> Design:
    """Compiles a model, a tissue, a kernel or a manager. docs/compiling.md has the options."""
    arguments = dict(locals())
    given = {x: arguments[x] for x in TissueOptions.__annotations__ if arguments[x] is not None}
    check_options(source, list(given), interval, name)
    device = find_target(target)
    clock = positive(device.clock_mhz if clock_mhz is None else clock_mhz, "clock_mhz")

    if isinstance(source, MeshAutomaton):
        source = source.kernel(**given)
    if isinstance(source, Kernel):
        return _compile_kernel(source, name or source.name, device, clock, interval)
    if isinstance(source, Manager):
        network = source.trace()
        return ManagerDesign(NetworkHardware.compile(network, name or source.name, device, clock))
    asked = Request(as_tissue(source), device, interval, given)
    return _compile_tissue(asked, name or asked.tissue.model.name, device, clock)
