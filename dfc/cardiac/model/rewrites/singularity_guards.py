"""Proves that a condition only guards a removable singularity, so that the limit can replace it.

A guard holds in a narrow window round the point and nowhere else, and in that window its value is
that of the quotient, whatever the other arguments are. Any other condition is part of the model,
and stays, as one in DiFrancesco and Noble's model does.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from dfc.ir import Node
from dfc.ir.reals.bounds import Interval, bounds, boxes, point
from dfc.ir.reals.calculus import Sources
from dfc.ir.reals.evaluate import ancestors

WINDOW = 4e-3  # the greatest |u| in a guard of e^u - 1
AGREEMENT = 1e-3  # relative: authors write a limit with a few digits, and hold it over the window
_DISTANCES = np.geomspace(1e-15, 1e3, 480)  # from the point, to try as the window's edge
_PARTS = 64  # of the window, to keep the bounds tight
_MAX_TERMS = 64

Monomial = frozenset[tuple[int, int]]  # nodes, each with its power
Polynomial = dict[Monomial, Interval]


def guarded_choice(
    nodes: Sequence[Node], select: Sequence[int], x: int, root: float, exponents: Collection[int]
) -> int | None:
    """If a select is a guard of x = root, the operand that it gives outside the window.

    `exponents` are the nodes u, of any e^u - 1, that vanish at the root.
    """
    sources = Sources(nodes)
    if sources[select[0]] != {x}:
        return None
    below, above = (
        bounds(nodes, {x: tail}, select[:1])[0]
        for tail in (Interval(-np.inf, root - _DISTANCES), Interval(root + _DISTANCES, np.inf))
    )
    settled = np.flatnonzero((below.low == above.high) & (below.high == above.low))
    if not settled.size:
        return None
    choice = 1 if above.low[settled[0]] else 2
    window = {x: boxes(root + _DISTANCES[settled[0]] * np.linspace(-1, 1, _PARTS + 1))}
    own = [u for u in ancestors(nodes, [select[choice]]) if u in exponents]
    if not own or not all(np.all(abs(u).high <= WINDOW) for u in bounds(nodes, window, own)):
        return None
    with np.errstate(all="ignore"):
        far, near = _expanded(nodes, sources, window, [select[choice], select[3 - choice]])
        agree = far.keys() == near.keys() and all(
            np.all(abs(far[term] - near[term]).high <= AGREEMENT * abs(far[term]).low)
            for term in far
        )
    return choice if agree else None


def _expanded(
    nodes: Sequence[Node], sources: Sources, window: dict[int, Interval], wanted: list[int]
) -> list[Polynomial]:
    """The wanted nodes as polynomials in the other arguments, with interval coefficients."""
    needed = ancestors(nodes, wanted)
    known = [index for index in needed if sources[index] <= window.keys()]
    values = zip(known, bounds(nodes, window, known), strict=True)
    found: dict[int, Polynomial] = {index: {frozenset(): value} for index, value in values}
    for index in needed:
        if index not in found:
            terms = _combined(nodes[index], [found[arg] for arg in nodes[index].args])
            found[index] = terms if 0 < len(terms) <= _MAX_TERMS else _power_of(index, 1)
    return [found[index] for index in wanted]


def _combined(node: Node, operands: list[Polynomial]) -> Polynomial:
    """An operation's result as a polynomial. It has no terms if the result is not one."""
    match node.op, operands:
        case "neg", [p]:
            terms = [(m, -c) for m, c in p.items()]
        case "add" | "sub", [p, q]:
            terms = [*p.items(), *((m, c if node.op == "add" else -c) for m, c in q.items())]
        case "mul", [p, q]:
            terms = [(_product(m, n, 1), c * d) for m, c in p.items() for n, d in q.items()]
        case "div", [p, q]:
            ((n, d),) = (q if len(q) == 1 else _power_of(node.args[1], 1)).items()
            terms = [(_product(m, n, -1), c / d) for m, c in p.items()]
        case _:
            terms = []
    total: Polynomial = {}
    for monomial, coefficient in terms:
        total[monomial] = total[monomial] + coefficient if monomial in total else coefficient
    return total


def _power_of(index: int, power: int) -> Polynomial:
    return {frozenset([(index, power)]): point(1.0)}


def _product(one: Monomial, other: Monomial, power: int) -> Monomial:
    powers = Counter(dict(one))
    powers.update({index: power * n for index, n in other})
    return frozenset(pair for pair in powers.items() if pair[1])
