"""Implicit steps with a fixed amount of work: Newton iterations, each a sparse elimination."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from dfc.ir import Origin
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import derivatives

Matrix = dict[int, dict[int, int]]  # state: state: node, without zeros


def implicit_increments(
    a: Algebra,
    rates: Mapping[int, int],
    implicit: Iterable[int],
    dt: Fraction,
    iterations: int = 1,
    from_zero: Iterable[int] = (),
    least_pivot: Fraction | None = None,
) -> dict[int, int]:
    """Backward Euler's increments, with the `implicit` states taken at the step's end.

    One iteration is exact for linear rates. Every iteration conserves any sum of states that the
    rates conserve. The first guess for the states `from_zero` is zero, and the rates must be linear
    in them. With `least_pivot`, a state that grows fast never meets the pole at dt × growth = 1.
    """
    states = list(rates)
    wanted = [a.scale(dt, rates[x]) for x in states]
    entries = {(x, x): a.number(1) for x in states}
    for x in implicit:
        for y, slope in zip(states, derivatives(a, list(rates.values()), x), strict=True):
            if a.value(slope) != 0:
                entries[y, x] = a.plus(a.scale(-dt, slope), a.number(int(x == y)))
    increments = dict.fromkeys(states, a.number(0)) | {x: a.apply("neg", x) for x in from_zero}
    for _ in range(iterations):
        guess = {x: a.plus(x, increments[x]) for x in states}
        values = a.replay(a.nodes, guess, [*wanted, *entries.values()])
        residual = {x: a.minus(v, increments[x]) for x, v in zip(states, values, strict=False)}
        matrix: Matrix = {x: {} for x in states}
        for (y, x), value in zip(entries, values[len(states) :], strict=True):
            matrix[y][x] = value
        for x, correction in _solve(a, matrix, residual, least_pivot).items():
            increments[x] = a.plus(increments[x], correction)
    return increments


def midpoint_increments(
    a: Algebra,
    rates: Mapping[int, int],
    implicit: Iterable[int],
    dt: Fraction,
    point: Mapping[int, int],
    least_pivot: Fraction | None = None,
) -> tuple[dict[int, int], dict[int, int]]:
    """The θ-method's increments, and the means of the `implicit` states over the step.

    The rates are linearised about `point`, which moves some states. A mean is x + θ Δ. θ goes from
    1/2, which is of second order, to 1 for a state that decays within the step. So a linear Markov
    chain never overshoots or goes negative, as it would by the trapezoidal rule. Sums are
    conserved.
    """
    states, implicit = list(rates), list(implicit)
    wanted = [a.scale(dt, rates[x]) for x in states]
    right = dict(zip(states, a.replay(a.nodes, point, wanted), strict=True))
    matrix: Matrix = {x: {x: a.number(1)} for x in states}
    ratios, shifts = {}, {}
    for x in implicit:
        slopes = [a.scale(-dt, slope) for slope in derivatives(a, list(rates.values()), x)]
        column = dict(zip(states, a.replay(a.nodes, point, slopes), strict=True))
        a.origin = Origin(a[x].name)
        # This 1 / θ is within 2 % of exact decay for the first three time constants.
        ratio = a.minus(a.number(2), a.scale(Fraction(1, 4), column[x]))
        ratios[x], shifts[x] = a.greater_of(ratio, a.number(1)), _shift(a, x, point.get(x, x))
        for y, entry in (column | {x: a.plus(column[x], ratios[x])}).items():
            if a.value(entry) != 0 or y == x:
                matrix[y][x] = entry
        right[x] = a.minus(right[x], a.times(ratios[x], shifts[x]))
    increments, means = _solve(a, matrix, right, least_pivot), {}
    for x in implicit:
        a.origin = Origin(a[x].name)
        means[x] = a.plus(point.get(x, x), increments[x])
        increments[x] = a.times(ratios[x], a.plus(shifts[x], increments[x]))
    return increments, means


def _shift(a: Algebra, x: int, moved: int) -> int:
    """The difference moved - x, without cancellation if `moved` was made as a sum with x."""
    node = a[moved]
    return (
        node.args[node.args[0] == x] if node.op == "add" and x in node.args else a.minus(moved, x)
    )


def _solve(
    a: Algebra, matrix: Matrix, right: dict[int, int], least_pivot: Fraction | None
) -> dict[int, int]:
    """Sparse Gaussian elimination with diagonal pivots, which dominate in I - dt J.

    It destroys `matrix` and `right`.
    """
    zero = a.number(0)
    eliminated = []
    while matrix:
        pivot = _markowitz_pivot(matrix)
        a.origin = Origin(a[pivot].name)
        row = matrix.pop(pivot)
        diagonal = row.pop(pivot)
        if least_pivot is not None:
            diagonal = a.greater_of(diagonal, a.number(least_pivot))
        # With a name it stays one division, whatever multiplies it.
        inverse = a.give_name(a.over(a.number(1), diagonal), f"{a[pivot].name}.pivot")
        row = {x: a.times(entry, inverse) for x, entry in row.items()}
        right[pivot] = a.times(right[pivot], inverse)
        for y, other in matrix.items():
            if (factor := other.pop(pivot, None)) is not None:
                right[y] = a.minus(right[y], a.times(factor, right[pivot]))
                for x, entry in row.items():
                    other[x] = a.minus(other.get(x, zero), a.times(factor, entry))
        eliminated.append((pivot, row))
    for pivot, row in reversed(eliminated):
        a.origin = Origin(a[pivot].name)
        known = a.total(a.times(entry, right[x]) for x, entry in row.items())
        right[pivot] = a.minus(right[pivot], known)
    return right


def _markowitz_pivot(matrix: Matrix) -> int:
    """Markowitz's choice: the pivot whose elimination touches the fewest entries."""
    readers = dict.fromkeys(matrix, -1)
    for row in matrix.values():
        for x in row:
            readers[x] += 1
    return min(matrix, key=lambda x: (len(matrix[x]) - 1) * readers[x])
