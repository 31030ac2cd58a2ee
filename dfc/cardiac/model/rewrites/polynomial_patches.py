"""Fills in the removable singularities that do not come from e^u - 1, such as that of sin(x) / x.

Near one, the factors that vanish are replaced by a Chebyshev interpolant, fitted in high precision.
Its window is wide, so that a narrow format is already accurate where the quotient takes over.
Sampling only finds the point: a bound on the quotient's derivatives proves that the polynomial's
error is small.
"""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache

import mpmath
import numpy as np
from numpy.polynomial import Polynomial

from dfc.cardiac.model.expressions import exact
from dfc.cardiac.model.rewrites.interval_taylor import product_series
from dfc.cardiac.model.translation.functions import polynomial
from dfc.ir import Graph, Level, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import Sources
from dfc.ir.reals.evaluate import evaluate, evaluate_precisely

_HALF = np.geomspace(1.1e-9, 1.1e4, 600)
_ABSCISSAE = np.concatenate([-_HALF[::-1], _HALF])  # where roots are looked for
_NODES = np.cos(np.pi * (np.arange(10) + 0.5) / 10)  # Chebyshev nodes; none is at the root
_WIDTHS = (2.0 ** np.arange(3, -24, -1)).tolist()
_SMALL = 1e-6  # a factor that is 0/0 at zero, and so small beside it, may tend to zero
_ERROR = 1e-11
_MAX_FACTORS = 32

Factors = Counter[int]  # each node's power


@compiler_pass(Level.STEP)
def patched(graph: Graph) -> Graph:
    """The block, with a polynomial in place of the quotient near each such singularity."""
    finder = _Finder(graph)
    found = {
        index: patch
        for index, _ in graph.find("mul", "div")
        if (patch := finder.patches(index))  # in order, since a patched node is not looked into
    }
    if not found:
        return graph
    a = Algebra(graph.name)
    moved: list[int] = []
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        if index not in found:
            moved.append(a.carry_over(node, args))
            continue
        a.origin = node.origin
        value = a.apply(node.op, *args)
        for x, root, width, coefficients, rest in found[index]:
            distance = a.minus(moved[x], a.number(exact(root)))
            fit = polynomial(a, coefficients, a.scale(1 / Fraction(width), distance))
            others = (a.apply("pow", moved[f], a.number(power)) for f, power in rest.items())
            near = a.apply("lt", a.apply("abs", distance), a.number(Fraction(width)))
            value = a.select(near, a.product([fit, *others]), value)
        moved.append(a.give_name(value, node.name))
    return a.finish()


class _Finder:
    """Finds the removable singularities of a block's products and quotients, and fits them."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._sources = graph, Sources(graph.nodes)
        self._factors: dict[int, Factors] = {}
        self._crossings = cache(self._find_crossings)

    def patches(self, index: int) -> list[tuple[int, float, float, list[Fraction], Factors]]:
        """For each singularity: its argument, root and window, the fit, and the other factors."""
        node = self._graph[index]
        last = self._graph[node.args[1]]
        if (node.op, last.op, last.args) == ("div", "expm1", node.args[:1]):
            return []  # already accurate
        factors = Counter(self._factors.get(node.args[0], {node.args[0]: 1}))
        right = self._factors.get(node.args[1], {node.args[1]: 1})
        (factors.update if node.op == "mul" else factors.subtract)(right)
        found = []
        for x, bracket, vanishing in self._shared_roots(factors):
            root = self._root(x, bracket, min(vanishing, key=vanishing.__getitem__))
            if fit := self._fit(x, root, vanishing):
                rest = Counter({f: n for f, n in factors.items() if f not in vanishing})
                found.append((x, root, *fit, rest))
        if not found and len(factors) < _MAX_FACTORS:
            self._factors[index] = factors
        return found

    def _shared_roots(self, factors: Factors) -> Iterator[tuple[int, int, Factors]]:
        """The brackets between abscissae in which a divisor and another factor change sign."""
        single = {f: n for f, n in factors.items() if n and len(self._sources[f]) == 1}
        for x in sorted({min(self._sources[f]) for f, power in single.items() if power < 0}):
            own = {f: power for f, power in single.items() if x in self._sources[f]}
            if max(own.values()) < 0:
                continue
            for bracket in sorted({c for f in own if own[f] < 0 for c in self._crossings(f)}):
                vanishing = Counter({f: n for f, n in own.items() if bracket in self._crossings(f)})
                if max(vanishing.values()) > 0:
                    yield x, bracket, vanishing

    def _find_crossings(self, factor: int) -> frozenset[int]:
        """The brackets in which a factor crosses zero but no pole, or touches zero at zero."""
        (x,) = self._sources[factor]
        (values,) = evaluate(self._graph, {x: np.append(_ABSCISSAE, 0)}, [factor])
        signs, sizes = np.sign(values[:-1]), np.abs(values[:-1])
        brackets = np.flatnonzero(signs[1:-1] * signs[2:] < 0) + 1
        middle = len(_HALF) - 1
        touches = values[-1] == 0 or (np.isnan(values[-1]) and sizes[middle] < _SMALL)
        at_zero = [middle] if touches else []
        return frozenset([*brackets[sizes[brackets] < sizes[brackets - 1]].tolist(), *at_zero])

    def _root(self, x: int, bracket: int, factor: int) -> float:
        low, high = _ABSCISSAE[bracket : bracket + 2]
        if low < 0 < high:
            return 0.0
        for _ in range(5):
            points = np.linspace(low, high, 1024)
            signs = np.sign(evaluate(self._graph, {x: points}, [factor])[0])
            past = max(int(np.argmax(signs != signs[0])), 1)
            low, high = points[past - 1 : past + 1]
        return float(f"{high:.14g}")

    def _fit(self, x: int, root: float, factors: Factors) -> tuple[float, list[Fraction]] | None:
        """The widest window in which a polynomial matches, and its coefficients. None at a pole."""

        def quotient(point: float) -> float:
            values = evaluate_precisely(self._graph, {x: point}, factors)
            if not all(values):
                return math.nan
            return float(mpmath.fprod(map(pow, values, factors.values())))

        terms = len(_NODES)
        series = abs(product_series(self._graph.nodes, x, root, _WIDTHS, factors)).high
        errors = 2 * series[terms] * (np.array(_WIDTHS) / 2) ** terms  # the interpolation error
        for width, error, size in zip(_WIDTHS, errors, series[0], strict=True):
            if error <= _ERROR * size < math.inf:
                values = [quotient(root + width * t) for t in _NODES]
                allowed = _ERROR * np.abs(values).max()
                if error <= allowed:
                    fit = Polynomial.fit(_NODES, values, terms - 1, domain=(-1, 1))
                    kept = np.where(np.abs(fit.coef) > allowed / 10, fit.coef, 0)
                    return width, [exact(float(f"{c:.13g}")) for c in kept]
        return None
