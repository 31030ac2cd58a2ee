"""Rescales quotients of exponentials that overflow on the way to a modest value.

An example is e^u / (1 + e^u), and the cure is that of log-sum-exp. Sampling only decides which
quotients are rewritten. The rewritten form equals the written one for all values.
"""

import numpy as np

from dfc.cardiac.model.sample_points import POINTS, Points, SamplePoints
from dfc.cardiac.model.signature import Kind, Port
from dfc.ir import Graph, Level, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import ancestors, evaluate

_HUGE = 2.0**127  # the end of binary32
Scaled = tuple[int, int]  # the nodes m and e of m × exp(e)


@compiler_pass(Level.STEP)
def without_overflow(graph: Graph, samples: SamplePoints) -> Graph:
    """The block, with the exponents of such quotients subtracted before they are raised."""
    extreme, faulty = _find(graph, samples.near(graph))
    # Far from where a cell should go, only an exponential over itself is worth the cost.
    far_extreme, far_faulty = _find(graph, _far(graph, samples))
    powers = {index for index, _ in graph.find("exp", "expm1")}
    worth = {
        i for i in far_faulty if not samples.in_millivolts or _cancels_itself(graph, i, powers)
    }
    extreme |= far_extreme.intersection(ancestors(graph.nodes, worth))
    faulty |= worth
    return _rescaled(graph, extreme, faulty) if faulty else graph


def _find(graph: Graph, points: Points) -> tuple[set[int], set[int]]:
    """The nodes that are huge or divided by something huge, and those where huge values cancel."""
    sizes = np.abs(evaluate(graph, points, range(len(graph.nodes))))
    huge, tiny = sizes > _HUGE, sizes < 1 / _HUGE
    extreme = set(np.flatnonzero(huge.any(axis=1)).tolist())
    vanishing: set[int] = set()
    faulty = set()
    for index, node in graph.find("mul", "div"):
        left, right = node.args
        if not vanishing.isdisjoint(node.args) or (node.op == "div" and right in extreme):
            vanishing.add(index)
        if node.op == "div":
            cancels = bool((huge[left] & huge[right]).any())
        else:
            pairs = ((left, right), (right, left))
            cancels = any(y in vanishing and (huge[x] & tiny[y]).any() for x, y in pairs)
        if cancels:
            faulty.add(index)
    return extreme | vanishing | faulty, faulty


def _far(graph: Graph, samples: SamplePoints) -> Points:
    """Samples with the states and the inputs far from their usual values."""
    random = np.random.default_rng(0)
    return {
        index: random.choice([-1, 1], POINTS) * 10 ** random.uniform(-1, 3, POINTS)
        if Port(graph[index]["label"]).kind in (Kind.STATE, Kind.INPUT)
        else column
        for index, column in samples.near(graph).items()
    }


def _cancels_itself(graph: Graph, index: int, powers: set[int]) -> bool:
    """Whether each operand has a factor that varies only through e^u, for the same u."""
    left, right = (_sole_exponents(graph, arg, powers) for arg in graph[index].args)
    return not left.isdisjoint(right)


def _sole_exponents(graph: Graph, index: int, powers: set[int]) -> set[int]:
    """Each u such that a factor of the node varies only through e^u."""
    ends = {i for i, node in enumerate(graph.nodes) if node.op not in ("mul", "neg")}
    found = set()
    for factor in ends.intersection(ancestors(graph.nodes, [index], ends)):
        made_of = ancestors(graph.nodes, [factor], powers)
        exponents = {graph[i].args[0] for i in made_of if i in powers}
        if len(exponents) == 1 and all(graph[i].op != "arg" for i in made_of):
            found |= exponents
    return found


def _rescaled(graph: Graph, extreme: set[int], faulty: set[int]) -> Graph:
    a = Algebra(graph.name)
    opened = extreme.intersection(ancestors(graph.nodes, faulty))
    moved: list[int] = []
    scaled: dict[int, Scaled] = {}
    for index, node in enumerate(graph.nodes):
        args = [moved[arg] for arg in node.args]
        a.origin = node.origin
        if index in opened:
            parts = [scaled.get(arg, (moved[arg], a.number(0))) for arg in node.args]
            if (pair := _combined(a, node.op, args, parts)) is not None:
                scaled[index] = pair
        if index in faulty:
            moved.append(a.give_name(_at(a, scaled[index], a.number(0)), node.name))
        else:
            moved.append(a.carry_over(node, args))
    return a.finish()


def _combined(a: Algebra, op: str, args: list[int], parts: list[Scaled]) -> Scaled | None:
    one, zero = a.number(1), a.number(0)
    match op:
        case "exp":
            return one, args[0]
        case "expm1":  # e^u - 1 is e^u × -expm1(-u), which stays accurate near zero too
            small = a.apply("expm1", a.apply("neg", a.apply("abs", args[0])))
            above = a.apply("lt", zero, args[0])
            return a.select(above, a.apply("neg", small), small), a.select(above, args[0], zero)
        case "neg":
            return a.apply("neg", parts[0][0]), parts[0][1]
        case "add" | "sub":
            return _sum(a, op, *parts)
        case "mul" | "div":
            (m, e), (n, f) = parts
            return a.apply(op, m, n), a.apply("add" if op == "mul" else "sub", e, f)
        case "select":
            (m, e), (n, f) = parts[1:]
            return a.select(args[0], m, n), a.select(args[0], e, f)
    return None


def _sum(a: Algebra, op: str, x: Scaled, y: Scaled) -> Scaled:
    exponent = a.greater_of(x[1], y[1])
    return a.apply(op, _at(a, x, exponent), _at(a, y, exponent)), exponent


def _at(a: Algebra, value: Scaled, exponent: int) -> int:
    """The mantissa that a scaled value has with another exponent."""
    return a.times(value[0], a.apply("exp", a.minus(value[1], exponent)))
