"""The lines that carry values to the stages that use them, and which of them go in RAM."""

from bisect import bisect_left
from itertools import pairwise

from dfc.ir.device import Target
from dfc.ir.resources import Resources
from dfc.schedule.pipeline import Bank, Pipeline, Stretch
from dfc.schedule.signals import Signals
from dfc.schedule.storage import pointer_cost, ram_logic

# In logic. Most flip-flops sit beside a look-up table that is there anyway, and block RAM is better
# kept for tables and for the tissue.
_FLIP_FLOP_PRICE = 0.2
_BRAM_SHARE = 0.5
_SHORTEST_IN_RAM = 4
SHORTEST_SHIFT_REGISTER = 3  # from here on, synthesis puts a line in a look-up table if it can


def _spaced_from(pipeline: Pipeline, index: int) -> int:
    """The first stage at which a value's ticks are `interval` apart."""
    return max(pipeline.ready[index], pipeline.intakes[-1] + 1 if pipeline.intakes else 0)


def tap_for(pipeline: Pipeline, index: int, stage: int) -> int:
    """The last stage served by the register that holds a value at `stage`."""
    first = _spaced_from(pipeline, index)
    return stage if stage <= first else stage + (first - stage) % pipeline.interval


def stretches(pipeline: Pipeline) -> list[Stretch]:
    """Every line, cut at its taps and where a bubble can begin."""
    taps: dict[int, set[int]] = {}
    for index, node in enumerate(pipeline.graph.nodes):
        for arg in node.args:
            if arg not in pipeline.static:
                stages = taps.setdefault(arg, {pipeline.ready[arg]})
                stages.add(tap_for(pipeline, arg, pipeline.start[index]))
    found = []
    for index, stages in taps.items():
        spaced = _spaced_from(pipeline, index)
        cuts = [*pipeline.intakes, spaced] if pipeline.interval > 1 else pipeline.cuts
        stages.update([cut for cut in cuts if min(stages) < cut < max(stages)])
        for first, last in pairwise(sorted(stages)):
            if pipeline.interval > 1 and first >= spaced:
                length, turn = (last - first) // pipeline.interval, first % pipeline.interval
                found.append(Stretch(index, first, last, length, turn))
            else:
                found.append(Stretch(index, first, last, last - first, None))
    return found


def plan_banks(pipeline: Pipeline, signals: Signals, target: Target) -> tuple[Bank, ...]:
    """Stretches of one length that move together go side by side in RAM, if that is cheaper."""
    alike: dict[tuple[int, int, int | None], list[Stretch]] = {}
    for stretch in stretches(pipeline):
        # Synthesis drops a register that nothing reads, but not such a column of a RAM.
        dense = 2 * len(signals.stored(stretch.node)) > pipeline.graph[stretch.node].format.width
        if stretch.length >= _SHORTEST_IN_RAM and dense:
            segment = bisect_left(pipeline.cuts, stretch.last)
            alike.setdefault((stretch.length, segment, stretch.turn), []).append(stretch)
    banks = []
    for (length, _, _), members in alike.items():
        width = sum(pipeline.graph[stretch.node].format.width for stretch in members)
        prices = {
            block: _price(bank_cost(length, width, block, target), target) for block in (0, 1)
        }
        block = min(prices, key=prices.__getitem__)
        if prices[block] < _price(registers_cost(length, target) * width, target):
            banks.append(Bank(tuple(members), in_block_ram=bool(block)))
    return tuple(banks)


def registers_cost(length: int, target: Target) -> Resources:
    """One bit of a line."""
    if target.shift_register and length >= SHORTEST_SHIFT_REGISTER:
        return Resources(logic=-(-length // target.shift_register))
    return Resources(ff=length)


def bank_cost(length: int, width: int, in_block_ram: int, target: Target) -> Resources:
    """A ring of one entry fewer than the length, with a register after it."""
    depth = length - 1
    if in_block_ram:
        ring = Resources(ff=depth.bit_length(), bram=target.brams(depth, width))
    else:
        ring = Resources(logic=ram_logic(depth, width, target))
    return ring + pointer_cost(depth) + Resources(ff=width)


def _price(cost: Resources, target: Target) -> float:
    return cost.logic + cost.ff * _FLIP_FLOP_PRICE + cost.bram * target.bram_worth * _BRAM_SHARE
