"""Computes exponentials of related arguments from one another: e^(k u + c) is e^c (e^u)^k."""

from collections import defaultdict
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

import mpmath

from dfc.ir import REAL, Builder, Graph
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import ONE, Form, Forms
from dfc.ir.reals.evaluate import to_mpf

MOST_POWER = 5  # of k, which multiplies the error of e^u
MOST_OFFSET = 40  # of c. The two forms overflow or underflow apart only beyond e^(709 - c)


class Power(NamedTuple):
    """e^offset times a power of the exponential at the node `base`."""

    base: int
    exponent: int
    offset: Fraction


def shared_powers(graph: Graph, kept: Collection[int]) -> dict[int, Power]:
    """The exponentials that can be had from another. Those that are `kept` take no part."""
    algebra = Algebra(graph.name)
    algebra.nodes += graph.nodes
    forms = Forms(algebra)
    left = {index: forms[node.args[0]] for index, node in graph.find("exp") if index not in kept}
    for index, _ in graph.find("add", "sub"):
        for cancelling in _cancelling(forms[index], graph):
            left.pop(cancelling, None)
    depth: list[int] = []  # of exponentials within exponentials; at one depth, none needs another
    for node in graph.nodes:
        depth.append((node.op == "exp") + max((depth[arg] for arg in node.args), default=0))
    families: dict[object, dict[int, Form]] = defaultdict(dict)
    for index, form in left.items():
        if terms := frozenset(form.keys() - {ONE}):
            families[depth[index], terms][index] = form
    return {i: power for family in families.values() for i, power in _cover(family).items()}


def _cover(family: dict[int, Form]) -> dict[int, Power]:
    """Picks bases greedily among exponentials whose arguments have the same terms."""
    relatives = {
        base: {i: power for i, x in family.items() if i != base and (power := _power(base, u, x))}
        for base, u in family.items()
    }
    found: dict[int, Power] = {}
    while relatives:
        base = max(relatives, key=lambda base: len(relatives[base].keys() & relatives.keys()))
        found |= {i: power for i, power in relatives.pop(base).items() if i in relatives}
        relatives = {i: others for i, others in relatives.items() if i not in found}
    return found


def raised(b: Builder, value: int, power: Power) -> int:
    """Builds a power, given the value of its base."""
    if power.exponent < 0:
        value = b.add("div", [b.constant(Fraction(1), REAL), value], REAL)
    result = value
    for bit in f"{abs(power.exponent):b}"[1:]:
        result = b.add("mul", [result, result], REAL)
        result = b.add("mul", [result, value], REAL) if bit == "1" else result
    if not power.offset:
        return result
    with mpmath.workprec(100):
        factor = Fraction(float(mpmath.exp(to_mpf(power.offset))))
    return b.add("mul", [result, b.constant(factor, REAL)], REAL)


def _cancelling(form: Form, graph: Graph) -> list[int]:
    """The exponentials of a sum such as e^u - 1, which would magnify a larger error."""
    signs = {key: c > 0 for key, c in form.items() if key == ONE or graph[key].op == "exp"}
    return [*signs] if len(set(signs.values())) > 1 else []


def _power(base: int, u: Form, argument: Form) -> Power | None:
    k, *others = [argument[term] / u[term] for term in u.keys() - {ONE}]
    if k.denominator > 1 or abs(k) > MOST_POWER or any(other != k for other in others):
        return None
    offset = argument.get(ONE, Fraction(0)) - k * u.get(ONE, 0)
    return Power(base, int(k), offset) if abs(offset) <= MOST_OFFSET else None
