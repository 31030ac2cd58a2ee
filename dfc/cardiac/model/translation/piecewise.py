"""Decides whether the conditions of a piecewise with no otherwise leave a gap."""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dfc.ir import REAL
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import ONE, Forms
from dfc.ir.reals.evaluate import ancestors, evaluate

_COMPARE = {"lt": np.less, "le": np.less_equal, "eq": np.equal}
_MAX_CASES = 1 << 16


def cover(a: Algebra, conditions: Sequence[int], *, boundaries: bool) -> bool:
    """Whether it is proved that at every point at least one of the conditions holds.

    Points that lie exactly on a threshold count only with `boundaries`.

    The thresholds that one quantity is compared with cut its axis into cases, and every combination
    of cases is tried.
    """
    real = {index for index in ancestors(a.nodes, conditions) if a[index].format == REAL}
    tests = [index for index in ancestors(a.nodes, conditions, real) if a[index].op in _COMPARE]
    forms = Forms(a)
    quantities: dict[object, dict[int, tuple[Fraction, int]]] = defaultdict(dict)
    for test in tests:
        form = forms[a.minus(*a[test].args)]
        scale = form[max(form)] if form.keys() - {ONE} else Fraction(1)
        quantity = frozenset((key, c / scale) for key, c in form.items() if key != ONE)
        quantities[quantity][test] = -form.get(ONE, 0) / scale, 1 if scale > 0 else -1
    given, sizes = {}, []
    for compared in quantities.values():
        # Threshold i stands at 2 i + 1, and the even places lie between thresholds.
        thresholds = sorted({threshold for threshold, _ in compared.values()})
        places = np.arange(0, 2 * len(thresholds) + 1, 1 if boundaries else 2)
        sizes.append(len(places))
        if math.prod(sizes) > _MAX_CASES:
            return False
        places = places.reshape(-1, *[1] * (len(sizes) - 1))
        for test, (threshold, sign) in compared.items():
            side = sign * (places - 2 * thresholds.index(threshold) - 1)
            given[test] = _COMPARE[a[test].op](side, 0)
    return bool(np.any(evaluate(a.snapshot(), given, conditions), axis=0).all())


def with_boundary(a: Algebra, condition: int, included: bool = True) -> int:
    """The condition, changed to hold on its own boundary, or to fail there if not `included`."""
    node = a[condition]
    match node.op:
        case "not":
            return a.apply("not", with_boundary(a, node.args[0], not included))
        case "and" | "or":
            return a.apply(node.op, *(with_boundary(a, arg, included) for arg in node.args))
        case "lt" | "le":
            return a.apply("le" if included else "lt", *node.args)
        case "eq" if not included:
            return a.truth(False)
    return condition
