"""The scheduler's passes, in order: from a Bits graph to a pipeline.

Each pass that rewrites the graph is verified. The later ones only assign stages and storage.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from dfc.ir import Affine, Graph, Length
from dfc.ir.analysis.lags import causal_lengths, waits
from dfc.ir.analysis.loops import lengthened, shortest
from dfc.ir.device import Device
from dfc.schedule.causal import make_causal
from dfc.schedule.graph_scheduler import GraphScheduler
from dfc.schedule.inline import inline_blocks
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.resource_sharing import MAX_INTERVAL
from dfc.schedule.rom_sharing import with_shared_roms
from dfc.schedule.storage import kept_delays
from dfc.schedule.techmap import map_to_device
from dfc.schedule.timing import TimingModel
from dfc.schedule.ultra_ram import with_ultra_ram
from dfc.util.errors import DfcError, KernelError, warn
from dfc.util.progress import progress


def schedule(
    bits: Graph, device: Device, clock_mhz: float | None = None, interval: int = 1
) -> Pipeline:
    """Pipelines a Bits-level kernel or block. The clock defaults to the device's.

    `interval` is the initiation interval. Above 1, a kernel takes one tick in that many clocks,
    and shares its multipliers and blocks.
    """
    _check_interval(bits, interval)
    clock = TimingModel(device, device.clock_mhz if clock_mhz is None else clock_mhz)
    lengths = causal_lengths(bits)

    # 1. Inlining, then technology mapping: DSP tiling, ROM merging, splitting of slow operators.
    graph = inline_blocks(bits, sharing=interval > 1)
    graph = map_to_device(graph, clock, interval)

    with progress(f"Placing the registers of {bits.name}", len(graph.blocks()) + 1) as advance:
        # 2. SDC scheduling of each block, once and bottom-up.
        blocks: dict[Graph, GraphScheduler] = {}
        for block in graph.blocks():
            blocks[block] = GraphScheduler(block, clock, blocks)
            blocks[block].close_loops({})
            blocks[block].solve()
            advance(1)

        # 3. The causality pass, repeated until the autoloops are long enough for their loops.
        top, flush = _causal_with_loops_closed(graph, lengths, clock, blocks, interval)

        # 4. SDC scheduling of the kernel, with modulo scheduling, binding and delay lines.
        pipeline = replace(top.solve(), flush=flush)
        pipeline = replace(pipeline, kept=kept_delays(pipeline, bits, device))
    _warn_if_slow([*blocks.values(), top], clock)

    # 5. UltraRAM, and then dual-port ROM sharing, if block RAM is short.
    return with_shared_roms(with_ultra_ram(pipeline, device), device)


def _check_interval(bits: Graph, interval: int) -> None:
    if type(interval) is not int or not 1 <= interval <= MAX_INTERVAL:
        raise DfcError(
            f"interval must be a whole number from 1 to {MAX_INTERVAL}, not {interval!r}."
        )
    if interval > 1 and any(bits.find("arg", "ret")):
        raise ValueError(f"{bits.name} is a block, which takes operands on every clock.")


def _causal_with_loops_closed(
    graph: Graph,
    lengths: Mapping[str, Length],
    clock: TimingModel,
    blocks: Mapping[Graph, GraphScheduler],
    interval: int,
) -> tuple[GraphScheduler, Affine]:
    """Returns the causal graph's scheduler, ready to solve, and the ticks that flush it.

    The last round starts from settled autoloops, so a graph that is saved with them and scheduled
    again gets the same pipeline.
    """
    while True:
        causal, flush = make_causal(replace(graph, lengths=shortest(lengths)))
        top = GraphScheduler(causal, clock, blocks, interval)
        try:
            longer = top.close_loops(lengths)
        except KernelError:
            if not (longer := _lengthen_zero_wait(graph, lengths)):
                raise
        if longer == lengths:
            return top, flush
        lengths = longer


def _lengthen_zero_wait(graph: Graph, lengths: Mapping[str, Length]) -> Mapping[str, Length]:
    """Lengths with which one more wait is above zero, or none if there is no such wait.

    A wait such as `loop - 1` leaves no delay node while it is zero, so no conflict lengthens it.
    """
    for wait in waits(graph, shortest(lengths)):
        is_zero = wait.bounds(shortest(lengths)) == (0, 0)
        if is_zero and (longer := lengthened(lengths, wait, 1)):
            return longer
    return {}


def _warn_if_slow(schedulers: list[GraphScheduler], clock: TimingModel) -> None:
    time, what = max(scheduler.slowest for scheduler in schedulers)
    if time > clock.budget:
        warn(
            f"{clock.mhz:g} MHz is too fast for {what} on {clock.device.name}, and no register can "
            f"go inside it. Expect about {math.floor(clock.mhz_for(time))} MHz, and ask for that."
        )
