"""The compiler's stages in order, and the four searches that repeat some of them.

    equations -> step -> cell block -> sweep -> kernel -> bits -> pipeline -> Verilog
              ^ 1     ^ 2                    ^ 3               ^ 4

1. The step search makes steps at several dt and methods, and runs them in float64.
2. Tuning makes cell blocks with several sets of tables and word lengths, and runs those.
3. Sizing makes hardware with several memories, pipes and initiation intervals, and estimates it.
4. Timing closure makes deeper pipelines, and routes them.

A user's kernel, or each of a manager's, joins at "kernel".
"""

from dataclasses import replace
from functools import partial

from dfc.arith.lower import lower
from dfc.cardiac.checking.reference_steps import ReferenceSteps
from dfc.cardiac.kernel.external_memory import cascaded, make_external_memory_kernel
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import make_on_chip_kernel
from dfc.cardiac.kernel.sweep import cell_of, make_sweep
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.running.activation_timers import timed
from dfc.cardiac.sim.running.per_cell_conditions import with_stimulus_scale
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy.tolerance import Tolerance
from dfc.cardiac.tuning.cache import cached_precision
from dfc.driver.accuracy_record import AccuracyRecord
from dfc.driver.engines.engine import TissueParts
from dfc.driver.hardware import Hardware, HardwareOptions, NetworkHardware
from dfc.driver.options.port_formats import chosen_formats, type_format, with_port_formats
from dfc.driver.options.request import CompileRequest
from dfc.driver.sizing import Size
from dfc.fpga.flow.base import B, BuildOptions, Built
from dfc.fpga.target import Target
from dfc.ir import Graph
from dfc.ir.network import Network
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.util.progress import progress


def compile_tissue(
    asked: CompileRequest, options: HardwareOptions
) -> tuple[TissueParts, AccuracyRecord]:
    """Takes a tissue through every stage."""
    tissue, (dt, method) = asked.tissue, asked.stepping()  # search 1

    # Equations -> step: one cell's update, on real numbers.
    setup = Setup.of(tissue, dt, method, asked.runtime)
    weights, settable = tissue.grid.weights, setup.ranges
    at = partial(make_step, tissue.model.copy(), method=method, weights=weights, runtime=settable)
    step = at(dt=dt)
    at_ports = chosen_formats(step.graph, asked.port_formats) | type_format(setup)

    # Step -> cell block: tables, and a format on every value.
    tuning = cached_precision(asked.tuned_for, step, setup, **asked.tuning(setup))  # search 2
    setup, cell = timed(setup, with_port_formats(tuning.cell, at_ports), tissue)
    if asked.tuned_for.paces_itself:  # not with pace pins, whose pulses must keep their size
        setup, cell = with_stimulus_scale(setup, cell)

    # Cell block -> sweep: the stencil that finds each cell's neighbours. Software engines run it.
    grid = tissue.grid.within(Tolerance.of(asked.tolerance, setup).default)
    sweep = make_sweep(cell, grid, step.voltage)

    parts = asked.sizing.choose(partial(compile_sweep, sweep, setup, asked.layout, options))  # 3
    steps = ReferenceSteps(step.graph, lambda: at(dt=dt / 2).graph, step.gates, step.chains)
    return parts, AccuracyRecord(lambda: tuning.evidence, steps, isinstance(asked.precision, str))


def compile_sweep(
    sweep: Graph, setup: Setup, layout: Layout, options: HardwareOptions, size: Size
) -> TissueParts:
    """Sweep -> kernel: the sweep in the memory that holds the states. Search 3 re-enters here.

    With an initiation interval above 1, several pipes take turns on one whole cell circuit, which
    is no better than having fewer pipes.
    """
    cell, external = cell_of(sweep), size.memory == "external"
    layout = cascaded(layout, cell, size.pipes) if external else replace(layout, pipes=size.pipes)
    if external:
        kernel = make_external_memory_kernel(cell, layout, setup.voltage, "tissue")
    else:
        on_board = options.target.board is not None
        kernel = make_on_chip_kernel(cell, layout, setup.voltage, "tissue", keep=on_board)
    hardware = compile_kernel(kernel, replace(options, interval=size.interval))
    return TissueParts(hardware, sweep, setup, layout)


def compile_kernel(kernel: Graph, options: HardwareOptions) -> Hardware:
    """Takes a kernel, whose functions are expanded, through the remaining stages."""
    return Hardware.of(kernel, _pipeline(kernel, options), options, emit_verilog)


def compile_network(network: Network, options: HardwareOptions) -> NetworkHardware:
    """Takes each of a manager's kernels through those stages, into one core."""
    pipelines = [_pipeline(kernel, options) for kernel in network.kernels]
    return NetworkHardware.scheduled(network, pipelines, options, emit_verilog)


def _pipeline(kernel: Graph, options: HardwareOptions) -> Pipeline:
    """Kernel -> bits -> pipeline: lowers to integer primitives, and gives each one its stage."""
    with progress("Scheduling"):
        bits = lower(kernel)
        return schedule(bits, options.target, options.clock_mhz * options.depth, options.interval)


def emit_verilog(hardware: Hardware) -> str:
    """Pipeline -> Verilog. It runs when the text is first wanted."""
    from dfc.backends.verilog.emit import component_verilog  # Amaranth is slow to import

    return component_verilog(hardware.component, hardware.name)


def close_timing(design: B, target: Target, options: BuildOptions) -> Built[B]:
    """Search 4, by the target's flow. `design.deepened` re-enters with a greater `depth`."""
    return target.flow.build(design, target.board, options)
