"""Random small models: after every rewrite, each rate is still what its author's sympy gives.

The expected values come from walking the sympy expressions with mpmath, which shares nothing with
the front end.
"""

import operator
import random
from collections import Counter

import mpmath
import numpy as np
import pytest
import sympy as sp

import dfc
from dfc.cardiac.model import equations as front_end
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.rewrites import expm1_singularities
from dfc.ir.reals.bounds import Interval, bounds
from dfc.ir.reals.evaluate import evaluate

R = sp.Rational
RULES = {
    sp.Add: lambda *xs: mpmath.fsum(xs),
    sp.Mul: lambda *xs: mpmath.fprod(xs),
    sp.Pow: operator.pow,
    sp.Abs: abs,
    sp.Min: min,
    sp.Max: max,
    sp.And: lambda *xs: all(xs),
    sp.Or: lambda *xs: any(xs),
    **{getattr(sp, f): getattr(operator, f.lower()) for f in ("Lt", "Le", "Gt", "Ge", "Eq")},
    **{getattr(sp, f): getattr(mpmath, f) for f in ("exp", "sin", "tanh", "floor", "log")},
}
NUDGE = mpmath.mpf(2) ** -120  # beside a 0/0 point, the value is its limit


def as_written(e, model, values):
    if e.is_Symbol:
        if e.name not in values:
            values[e.name] = as_written(model.variables[e.name], model, values)
        return values[e.name]
    if e.is_Atom:
        return e == sp.true or mpmath.mpf(e.evalf(100))
    if isinstance(e, sp.Piecewise):
        piece = next(piece for piece, holds in e.args if as_written(holds, model, values))
        return as_written(piece, model, values)
    return RULES[e.func](*(as_written(arg, model, values) for arg in e.args))


class RandomModel:
    """Each part is a named variable, so that sympy does not simplify one against another."""

    def __init__(self, seed):
        self.random, self.model = random.Random(seed), dfc.Model(f"random{seed}")
        self.unit = self.pick(R(1), R(1), R(1, 64))  # mV, or dimensionless
        self.v = self.model.state("v", float(-80 * self.unit))
        self.x, self.y = self.model.state("x", 0.25), self.model.state("y", self.pick(0, 1))
        self.k = self.model.parameter("k", self.pick(2**-20, 1))
        self.root = self.unit * self.pick(0, 0, -47, 15)
        self.marks = [self.root]  # the voltages at which something happens
        opening, closing = (self.named(self.pick(self.rate, self.quotient)() ** 2) for _ in "ab")
        self.model.ode(self.v, self.expression(3))
        self.model.ode(self.x, opening * (1 - self.x) - closing * self.x)
        self.model.ode(self.y, self.expression(2) - self.pick(0, self.y, self.y**3))

    def pick(self, *choices):
        return self.random.choice(choices)

    def named(self, e):
        return self.model.variable(f"e{len(self.model.variables)}", e)

    def distance(self):
        """From a new mark."""
        self.marks.append(
            self.root + self.unit * R(self.random.randint(-640, 640), self.pick(8, 512))
        )
        return (self.v - self.marks[-1]) / self.unit

    def rate(self):
        return self.named(self.pick(sp.exp(self.distance() / 32), sp.Max(self.distance(), 0) / 8))

    def quotient(self):
        u = self.named((self.v - self.root) / self.unit / self.pick(-8, 16))
        notch = sp.Piecewise((1, sp.Abs(self.distance()) < R(1, 64)), (0, True))
        bernoulli = u / (sp.exp(u) - 1)
        ghk = bernoulli * (self.y * sp.exp(u) - 2)
        smooth = (sp.sin(u) / u, u / sp.tanh(u), (sp.sin(u) + u * notch) / u)
        value, limit = self.pick((bernoulli, 1), (ghk, self.y - 2), (self.pick(*smooth), 1))
        width = self.pick(R(1, 2**24), R(1, 2**24), R(1, 2**10), R(1, 4), self.k)
        guard = sp.Abs(u) < width
        guard = self.pick(guard, guard, guard, guard | self.condition(self.v), guard & (self.y < 2))
        limit = self.pick(limit, limit, limit, 0, limit * self.y)
        return self.named(self.pick(value, sp.Piecewise((limit, guard), (self.named(value), True))))

    def condition(self, e):
        narrow = sp.Abs(self.distance()) < R(1, 64)
        return self.pick(e > 0, e <= self.y, e > self.k - 3, narrow, self.distance() < 0)

    def expression(self, depth):
        if depth == 0:
            return self.pick(self.quotient, self.quotient, self.rate, lambda: self.x - self.y)()
        e, f = (self.expression(self.random.randrange(depth)) for _ in "ef")
        steep = sp.exp(self.named(11 * self.distance()))
        shapes = (
            lambda: e + f,
            lambda: e * f,
            lambda: sp.Piecewise((e, self.condition(e)), (self.pick(0, f), True)),
            lambda: sp.Piecewise((f, self.condition(e)), (e, True)),
            lambda: sp.Min(e, f, 3, evaluate=False),
            lambda: sp.Max(e, self.pick(0, f), evaluate=False),
            lambda: sp.Abs(e) - f,
            lambda: e * sp.floor(self.distance() / 4),
            lambda: e * steep / (1 + steep),
            lambda: e + sp.sqrt(self.pick(self.x, 1 - self.x, self.x * (self.y + 4))),
        )
        return self.named(self.pick(*shapes)())

    def point(self):
        mark = self.pick(self.root, self.pick(*self.marks))
        offset = self.pick(-1, 1) * self.pick(0, 2**-30, 3 * 2**-9, 0.0317, 0.73, 11.3, 170.1)
        x, y = self.random.random(), self.random.uniform(-3, 5)
        return {"v": float(mark + self.unit * offset), "x": x, "y": y, "k": self.pick(2**-20, 0.9)}

    def rates(self, point, nudge):
        with mpmath.workprec(400):
            values = {name: mpmath.mpf(value) for name, value in point.items()}
            values["v"] += nudge
            return [float(as_written(e, self.model, values)) for e in self.model.rates.values()]


def compare(seed, seen):
    made = RandomModel(seed)
    model, runtime = made.model, made.pick((), ("k",))
    points = [made.point() | ({} if runtime else model.parameters) for _ in range(16)]
    given = {"stimulus": 0} | {f"state:{x}": [p[x] for p in points] for x in model.initial}
    given |= {f"parameter:{k}": [p[k] for p in points] for k in runtime}
    graph = front_end.equations(model, runtime)
    found = np.transpose(evaluate(graph, given, [f"rate:{x}" for x in model.initial]))
    dt = 2.0**-40  # so short that a step of any consistent method is dt × the rate
    step = make_step(model, dt=dt, method="rush-larsen", runtime=runtime).graph
    nexts = [step[step[step.labelled("ret", "next:")[x]].args[0]] for x in model.initial]
    stepped = np.transpose(evaluate(step, given, [node.args[1] for node in nexts])) / dt
    for point, rates, moves in zip(points, found, stepped, strict=True):
        expected, other = made.rates(point, NUDGE), made.rates(point, -NUDGE)
        if expected != pytest.approx(other, rel=1e-12):
            continue  # on a jump, where the limit of a 0/0 has two values
        # Only within a guard may the value differ from the file's, which is itself approximate.
        beside = 0 < abs(point["v"] - made.root) < made.unit / 32
        assert rates == pytest.approx(expected, rel=5e-3 if beside else 1e-8, abs=1e-9), (
            seed,
            point,
        )
        if np.abs(rates).max() < 1e4:
            assert moves == pytest.approx(rates, rel=1e-4, abs=1e-6), (seed, point)
        seen["points"] += 1
        seen["at the root"] += point["v"] == float(made.root)
    check_bounds(front_end._as_written(model, runtime), graph, given)


def check_bounds(*graphs_and_given):
    """The interval arithmetic behind the proofs encloses every node."""
    *graphs, given = graphs_and_given
    for graph, radius in zip(graphs, (0.5, 0.01), strict=True):
        nodes = [i for i, node in enumerate(graph.nodes) if node.op != "ret"]
        args = {graph.labelled("arg")[label]: np.array(x) for label, x in given.items()}
        box = {i: Interval(x - radius, x + radius / 3) for i, x in args.items()}
        values = evaluate(graph, args, nodes)
        for index, value, bound in zip(nodes, values, bounds(graph.nodes, box, nodes), strict=True):
            usual = (np.abs(value) > 1e-150) & (np.abs(value) < 1e150)
            assert not np.any(usual & ((value < bound.low) | (value > bound.high))), graph[index]


@pytest.fixture
def seen(monkeypatch):
    """Counts how often each rewrite changes a model, and how guards are judged."""
    counts = Counter()

    def count(module, name, outcome):
        original = getattr(module, name)

        def counting(first, *rest):
            result = original(first, *rest)
            counts[outcome(first, result)] += 1
            return result

        monkeypatch.setattr(module, name, counting)

    for name in ("patched", "without_overflow", "within_domains"):
        count(front_end, name, lambda old, new, name=name: new is not old and name)
    count(expm1_singularities, "guarded_choice", lambda _, choice: "dropped" if choice else "kept")
    return counts


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 120), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_the_rewritten_rates_are_the_written_ones(seeds, seen):
    for seed in seeds:
        compare(seed, seen)
    for shape in ("patched", "without_overflow", "within_domains", "dropped", "kept"):
        assert seen[shape] >= len(seeds) // 20, shape
    assert seen["points"] > 12 * len(seeds) and seen["at the root"] > len(seeds) // 2
