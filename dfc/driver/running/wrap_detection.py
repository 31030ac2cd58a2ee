"""Finds where a kernel's fixed-point arithmetic wraps, by instrumenting its graph.

A copy of the kernel also computes each result in a format that is wide enough, and compares. It is
made from the graph alone, so it serves saved designs too, and the hardware is left as it is.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from dfc.ir import BOOL, VOID, Builder, Fix, Format, Graph, Level, Node, Origin, compiler_pass
from dfc.ir.kernel_io import KernelOutputs
from dfc.ir.operator_table import ARITHMETIC, PURE
from dfc.ir.values import as_fix

TICKS = Fix(49, 0, signed=False)


class Wrap(NamedTuple):
    """The first time that a line's result did not fit its format."""

    kernel: str
    line: str
    tick: int
    format: Format

    def __str__(self) -> str:
        return (
            f"On tick {self.tick} of kernel {self.kernel}, a result wrapped in {self.format}."
            f"\n  at {self.line}"
        )


@compiler_pass(Level.EXPANDED)
def with_wrap_flags(kernel: Graph) -> Graph:
    """The kernel with a status for each line that can wrap: 1 + the first tick on which it did."""
    builder = Builder(kernel.name)
    builder.nodes, builder.memories = list(kernel.nodes), dict(kernel.memories)
    builder.lengths = dict(kernel.lengths)
    true, limit = builder.constant(1, BOOL), builder.constant(TICKS.max_int, TICKS)
    used = _uses(builder, kernel, true)
    flags: dict[tuple[Origin, Format], list[int]] = defaultdict(list)
    for index, node in enumerate(kernel.nodes):
        formats = kernel.operand_formats(node)
        is_fixed = all(isinstance(format, Fix) for format in (node.format, *formats))
        if node.op in ARITHMETIC and is_fixed and node.attrs.get("overflow") != "saturate":
            outside = _outside(builder, node, [*map(as_fix, formats)])
            flags[node.origin, node.format].append(builder.add("and", [outside, used[index]], BOOL))
    tick = builder.add("counter", [true, limit], TICKS, step=1)
    number = builder.add("add", [tick, true], TICKS)
    for place, ((origin, format), raised) in enumerate(flags.items()):
        builder.origin = origin
        now = _any(builder, raised)
        before = builder.add("counter", [now, limit], TICKS, step=1)
        never = builder.add("eq", [before, builder.constant(0, TICKS)], BOOL)
        first = builder.add("and", [now, never], BOOL)
        label = f"\0wrap {place} of {kernel.name}"  # no port's name starts so
        builder.add("status", [first, number], VOID, label=label, sticky=False, wraps=format)
    return builder.finish()


def wraps_in(kernels: Iterable[Graph], outputs: KernelOutputs) -> tuple[Wrap, ...]:
    """What the flags of those kernels found, the earliest first."""
    found = [
        Wrap(kernel.name, str(node.origin), outputs.status[node["label"]] - 1, node["wraps"])
        for kernel in kernels
        for _, node in kernel.find("status")
        if "wraps" in node.attrs and outputs.status[node["label"]]
    ]
    return tuple(sorted(found, key=lambda wrap: wrap.tick))


def _outside(builder: Builder, node: Node, formats: list[Fix]) -> int:
    """Adds the condition that a node's exact result does not fit its format."""
    format, x, y = as_fix(node.format), formats[0], formats[-1]
    reach = {"mul": x.integer + y.integer, "div": x.integer + y.fraction}.get(node.op, y.integer)
    wide = Fix(max(reach, x.integer, format.integer, 0) + 3, format.fraction)
    exact = builder.add(node.op, node.args, wide, **node.attrs)
    outside = builder.add("overflows", [exact], BOOL, to=format)
    if node.op != "div":
        return outside
    by_zero = builder.add("eq", [node.args[1], builder.constant(0, y)], BOOL)  # which saturates
    return builder.add("and", [outside, builder.add("not", [by_zero], BOOL)], BOOL)


def _uses(builder: Builder, kernel: Graph, true: int) -> dict[int, int]:
    """For each node, whether its value counts on this tick.

    Hardware computes both sides of a `select`, and what a disabled output does not give.
    """
    readers: dict[int, set[int]] = defaultdict(set)  # a condition for each
    for _, node in kernel.find("wire"):
        readers[node.args[0]].add(true)
    used = {}
    for index, node in reversed(list(enumerate(kernel.nodes))):
        wanted = readers[index]
        used[index] = true if true in wanted or not wanted else _any(builder, sorted(wanted))
        within = node.op in PURE or node.op in ("call", "pick")
        conditions = [used[index] if within else true] * len(node.args)
        if node.op == "select":
            sides = (node.args[0], builder.add("not", node.args[:1], BOOL))
            conditions[1:] = [builder.add("and", [used[index], side], BOOL) for side in sides]
        elif node.op in ("output", "status", "write"):
            conditions[1:] = [node.args[0]] * (len(node.args) - 1)
        for arg, condition in zip(node.args, conditions, strict=True):
            readers[arg].add(condition)
    return used


def _any(builder: Builder, conditions: list[int]) -> int:
    return reduce(lambda a, b: builder.add("or", [a, b], BOOL), conditions)
