"""Remedies for a feedback loop that is too short: lengthen an autoloop, or show the loop."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dfc.ir import Affine, Graph, Length, Node

MOST_LINES = 40


def shortest(lengths: Mapping[str, Length]) -> dict[str, Length]:
    """The lengths, with each autoloop settled at its minimum."""
    return {name: replace(n, high=n.low) if n.auto else n for name, n in lengths.items()}


def lengthened(
    lengths: Mapping[str, Length], distance: Affine, by: int
) -> dict[str, Length] | None:
    """The lengths, with an autoloop raised towards making `distance` that much more, if one can."""
    for name, coefficient in distance.terms:
        length = lengths[name]
        if length.auto and coefficient > 0 and length.low < length.high:
            low = min(length.low - (-by // coefficient), length.high)
            return {**lengths, name: replace(length, low=low)}
    return None


def describe(node: Node) -> str:
    """A node in the user's terms."""
    return str(node.origin) or node.name or node.op


def listing(graph: Graph, steps: Sequence[tuple[int, str]], clocks: Sequence[int] = ()) -> str:
    """One line for each run of (node, note) steps that comes from one line of the user's source."""
    rows = list(zip(steps, clocks or [0] * len(steps), strict=True))
    lines = []
    for place, group in itertools.groupby(rows, lambda row: describe(graph[row[0][0]])):
        run = list(group)
        notes = [note for (_, note), _ in run if note]
        if total := sum(count for _, count in run):
            notes.insert(0, counted(total, "clock"))
        lines.append(f"    {place}  [{', '.join(notes)}]" if notes else f"    {place}")
    if len(lines) > MOST_LINES:
        lines[MOST_LINES // 2 : -MOST_LINES // 2] = [f"    ({len(lines) - MOST_LINES} more lines)"]
    return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    """A number with its noun, in the plural if need be."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
