"""The steps from a Bits graph to a pipeline."""

import math
from collections.abc import Mapping
from dataclasses import replace

from dfc.ir import Graph, Length
from dfc.ir.device import Target, find_target
from dfc.ir.lags import causal_lengths, waits
from dfc.ir.loops import lengthened, shortest
from dfc.schedule.causal import make_causal
from dfc.schedule.fit import fit
from dfc.schedule.part import Part
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.sharing import MAX_INTERVAL
from dfc.schedule.timing import Clock
from dfc.schedule.twins import with_twins
from dfc.util.errors import DfcError, KernelError, warn
from dfc.util.progress import progress


def schedule(
    bits: Graph, target: Target | str, clock_mhz: float | None = None, interval: int = 1
) -> Pipeline:
    """A Bits-level kernel, or a block, as a pipeline. The clock defaults to the target's.

    With an `interval` a kernel takes a tick on only every such clock, and shares its operators.
    """
    if type(interval) is not int or not 1 <= interval <= MAX_INTERVAL:
        raise DfcError(
            f"interval must be a whole number from 1 to {MAX_INTERVAL}, not {interval!r}."
        )
    if interval > 1 and any(bits.find("arg", "ret")):
        raise ValueError(f"{bits.name} is a block, which takes operands on every clock.")
    target = find_target(target)
    clock = Clock(target, target.clock_mhz if clock_mhz is None else clock_mhz)
    lengths: Mapping[str, Length] = causal_lengths(bits)
    fitted = fit(bits, clock, interval)
    blocks: dict[Graph, Part] = {}
    with progress(f"Placing the registers of {bits.name}", len(fitted.blocks()) + 1) as advance:
        for block in fitted.blocks():
            blocks[block] = Part(block, clock, blocks)
            blocks[block].close_loops({})
            blocks[block].solve()
            advance(1)
        # The last round starts from settled autoloops, so a graph that is saved with them and
        # scheduled again gets the same pipeline.
        while True:
            causal, flush = make_causal(replace(fitted, lengths=shortest(lengths)))
            top = Part(causal, clock, blocks, interval)
            try:
                longer = top.close_loops(lengths)
            except KernelError:
                if not (longer := _past_zero(fitted, lengths)):
                    raise
            if longer == lengths:
                break
            lengths = longer
        pipeline = top.solve()
    _warn_if_slow([*blocks.values(), top], clock)
    return with_twins(replace(pipeline, flush=flush), target)


def _past_zero(graph: Graph, lengths: Mapping[str, Length]) -> Mapping[str, Length]:
    """A wait such as loop - 1 leaves no delay while it is zero, so no loop would lengthen it."""
    for wait in waits(graph, shortest(lengths)):
        is_zero = wait.bounds(shortest(lengths)) == (0, 0)
        if is_zero and (longer := lengthened(lengths, wait, 1)):
            return longer
    return {}


def _warn_if_slow(parts: list[Part], clock: Clock) -> None:
    time, what = max(part.slowest for part in parts)
    if time > clock.budget:
        warn(
            f"{clock.mhz:g} MHz is too fast for {what} on {clock.target.name}, and no register can "
            f"go inside it. Expect about {math.floor(clock.mhz_for(time))} MHz, and ask for that."
        )
