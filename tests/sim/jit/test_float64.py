"""The reference's rewrites, against mpmath on the step as it was written."""

from collections import Counter
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import dfc
from dfc.cardiac.jobs.interface import Job
from dfc.cardiac.model.equations import sample_points
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.tissue.grid import Grid
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import evaluate, evaluate_precisely
from dfc.sim.jit.float64 import EXP2, FMA, for_float64
from tests.cardiac.sim.engines.jobs import UNPACED

X, Y = "parameter:x", "output:y"
EXTREME = [2126, 2127, -2130, -2200, -2236, -2245, 1e300, -1e300, np.inf, -np.inf, np.nan]


def counts(block):
    return Counter("exp" if node.op == EXP2 else node.op for node in block.nodes)


def block_of(formula):
    """`formula` gets a builder and the node of x, and gives the nodes of some results."""
    a = Algebra("formula")
    for number, result in enumerate(formula(a, a.argument(X))):
        a.ret(f"{Y}{number}", result)
    return a.finish()


def run(block, x):
    ports = tuple(Port(node["label"]) for _, node in block.find("ret"))
    job = Job(0, UNPACED, range(1), ports, parameters={"x": np.array(x, float)})
    samples = Reference(block, Grid((len(x),)), None).run({}, job)[1].samples
    return np.array([samples[port][0] for port in ports])


def as_written(block, x):
    return np.array(evaluate(block, {X: x}, [index for index, _ in block.find("ret")]))


def exp(a, x, slope, offset=0):
    return a.apply("exp", a.plus(a.scale(Fraction(slope), x), a.number(offset)))


def one_plus(a, value):
    return a.plus(value, a.number(1))


def over(a, top, bottom):
    return a.over(a.number(top), bottom)


def logistics(a, x):
    terms = [("1/5", 7), ("-1/10", 3), ("1/20", -3), ("-1/5", -12), ("1/7", 0), ("1/20", 300)]
    return [over(a, 1, one_plus(a, exp(a, x, *term))) for term in terms]


def quotients(a, x):
    square, grown = a.times(x, x), exp(a, x, 1)
    choice = a.select(a.apply("lt", x, a.number(3)), over(a, 1, one_plus(a, grown)), square)
    return [
        over(a, 3, one_plus(a, over(a, 2, square))),
        over(a, 3, one_plus(a, over(a, 5, exp(a, x, "1/11")))),  # its divisor can be infinite
        over(a, 2, choice),
        a.apply("log", over(a, 140, x)),
        *(over(a, top, a.plus(square, a.number(9))) for top in (2, 7)),
    ]


@pytest.mark.parametrize(
    ("formula", "op", "before", "after"), [(logistics, "exp", 6, 3), (quotients, "div", 9, 5)]
)
def test_rewrites_save_work_and_keep_values_zeros_and_infinities(formula, op, before, after):
    block = block_of(formula)
    assert (counts(block)[op], counts(for_float64(block))[op]) == (before, after)
    x = np.array([*np.linspace(-200, 200, 401), 1e-200, 2000, -2000, 1e5, -1e5, np.nan])
    np.testing.assert_allclose(run(block, x), as_written(block, x), rtol=1e-13, atol=1e-15)


def test_exponentials_in_base_two_are_as_accurate_as_their_rounded_arguments():
    block = block_of(lambda a, x: [exp(a, x, "1/3", 1)])
    assert [*for_float64(block).find(EXP2)]
    x = np.random.default_rng(0).uniform(-9, 3, 500)
    with mpmath.workprec(120):
        wanted = (mpmath.exp(mpmath.mpf(each) / 3 + 1) for each in x)
        errors = [abs(got / want - 1) for got, want in zip(run(block, x)[0], wanted, strict=True)]
    assert max(errors) <= 3 * 2.0**-52
    assert np.array_equal(run(block, EXTREME) > 0, as_written(block, EXTREME) > 0)
    np.testing.assert_allclose(run(block, EXTREME), as_written(block, EXTREME), 1e-12, 1e-323)


@pytest.mark.parametrize("formula", [logistics, quotients])
def test_one_cell_gives_the_bits_of_a_whole_vector(formula):
    block, x = block_of(formula), [*EXTREME, *np.linspace(-60, 60, 9)]
    np.testing.assert_array_equal(np.hstack([run(block, [each]) for each in x]), run(block, x))


def test_an_exponential_that_cancels_is_computed_afresh():
    block = block_of(lambda a, x: [exp(a, x, 1), a.minus(exp(a, x, 4, 8), a.number(1))])
    assert run(block, [-2.0])[1] == 0
    assert counts(for_float64(block))["exp"] == 2


def test_what_decides_a_comparison_or_a_floor_is_not_fused():
    def formula(a, x):
        shifted = a.minus(a.scale(Fraction(1, 10), x), a.number(1))  # 0.1 × 10 rounds to just 1
        return [a.apply("le", shifted, a.number(0)), a.apply("floor", a.apply("neg", shifted))]

    assert run(block_of(formula), [10.0]).tolist() == [[1], [0]]


@pytest.mark.parametrize(
    "around",
    [
        lambda a, x, difference: difference,
        lambda a, x, difference: a.scale(Fraction(3), difference),
        lambda a, x, difference: a.over(difference, x),
        lambda a, x, difference: a.select(a.apply("lt", x, a.number(5)), difference, x),
    ],
)
def test_a_root_of_equal_products_is_zero(around):
    def formula(a, x):
        other = a.plus(x, a.number(Fraction(1, 10**30)))
        return [a.apply("sqrt", around(a, x, a.minus(a.times(x, x), a.times(other, other))))]

    assert not run(block_of(formula), np.linspace(1, 2, 50)).any()


def test_a_function_that_some_vectors_do_not_need():
    def formula(a, x):
        less, both = a.apply("lt", x, a.number(2)), a.apply("log", x)
        inner = a.select(a.apply("lt", a.apply("tanh", x), a.number(0.9)), exp(a, x, 3), x)
        return [a.select(less, a.plus(inner, both), exp(a, x, "1/7")), a.select(less, x, both)]

    block, x = block_of(formula), np.sin(np.arange(700) / 60) + 2
    np.testing.assert_allclose(run(block, x), as_written(block, x), rtol=1e-14)


def test_timing_activation_changes_no_bit_of_the_states():
    def last(**options):
        cable = dfc.Tissue(dfc.models.beeler_reuter(), shape=(9,), dx=0.2, diffusion=0.1, **options)
        pulse = dfc.Stimulus(amplitude=40, start=0, duration=2)
        return dfc.simulate(cable, dt=0.02, duration=5, stimuli=[pulse]).voltage[-1].tobytes()

    assert last(activation=-30) == last()


def check_step(model, dt=0.01):
    """The rewritten step errs as little as the written one, and is finite wherever that is."""
    graph = make_step(model, dt=dt, method="rush-larsen").graph
    near = {graph[index]["label"]: x for index, x in sample_points(model).near(graph).items()}
    voltage, count = Port.state(model.voltage), len(next(iter(near.values())))
    far = {**near, voltage: np.linspace(-1500, 1500, count)}

    def stepped(points, **options):
        states = {name: points[Port.state(name)] for name in model.initial}
        engine = Reference(graph, Grid((count,)), model.voltage, **options)
        return engine.run(states, Job(1, UNPACED, range(0), ()))[0]

    written, rewritten = stepped(far, as_written=True), stepped(far)
    for name, x in written.items():
        assert np.isfinite(rewritten[name][np.isfinite(x)]).all(), name
    cells, names = np.arange(0, count, count // 12), list(model.initial)
    near[Port.stimulus()] = np.zeros(count)
    wanted = [Port.next(name) for name in names]
    exact = [evaluate_precisely(graph, {k: x[i] for k, x in near.items()}, wanted) for i in cells]

    def error(states):
        """The root mean square of the relative errors, in units of the last place."""
        with mpmath.workprec(128):
            errors = [
                float((states[name][cell] - x) / max(abs(x), abs(near[Port.state(name)][cell])))
                for cell, row in zip(cells, exact, strict=True)
                for name, x in zip(names, row, strict=True)
            ]
        return np.sqrt(np.mean(np.square(errors))) * 2.0**52

    before, after = error(stepped(near, as_written=True)), error(stepped(near))
    assert after <= max(2 * before, 1), (before, after)
    return counts(graph), counts(for_float64(graph, tuple(wanted)))


def test_tp06_is_as_accurate_with_two_thirds_of_its_exponentials():
    before, after = check_step(dfc.models.tp06())
    assert after["exp"] <= before["exp"] * 2 / 3
    assert after["div"] < before["div"]
    assert after[FMA] > 50


@pytest.mark.slow
def test_every_published_model_is_as_accurate(shared):
    files = [*(shared / "models" / "files").iterdir()]
    for file in [*sorted(files), *(shared / "models" / "awkward").glob("bernus*")]:
        check_step(dfc.load(file))
