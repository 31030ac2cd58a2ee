import numpy as np
import pytest
import sympy as sp

import dfc
from dfc import Tissue, dfeFloat
from dfc.cardiac.jobs.interface import Job
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.running.plan import NO_PACING
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tuning.uniform_float import uniform_cell
from dfc.ir import BOOL, REAL, Builder, verify
from dfc.ir.values import decode, encode
from dfc.util.errors import SaturationError
from tests.cardiac.sim.small import in_format, tissue_engine

HALF = dfeFloat(5, 11)  # up to 65504


def one_step(rate, starts, format=HALF, **options):
    """y after a step of 1 from 0, where dy/dt is a function of the constant x."""
    model = dfc.Model("probe", voltage=None)
    x, y = model.state("x", 0.0), model.state("y", 0.0)
    model.ode(x, 0)
    model.ode(y, rate(x))
    runner = in_format(Tissue(model, len(starts)), format, dt=1)
    return run(*runner, duration=1, initial={"x": starts}, **options)


def test_every_number_has_the_format_and_every_state_a_flag():
    model = dfc.models.beeler_reuter()
    cell = verify(uniform_cell(make_step(model, dt=0.02, method="rush-larsen").graph, HALF))
    arithmetic = cell.find("arg", "add", "sub", "mul", "div", "exp", "expm1", "log")
    assert {node.format for _, node in arithmetic} == {HALF}
    assert not any(cell.find("rom"))
    assert list(cell.labelled("ret", "overflow:")) == list(model.initial)


@pytest.mark.parametrize("format", [(8, 12), (8, 24), (11, 53)], ids=str)
def test_a_removable_point_takes_its_limit(format):
    last_bit = 2.0 ** (6 - format[1])
    starts = np.array([-47 - last_bit, -47, -47 + last_bit])
    result = one_step(lambda x: (x + 47) / (1 - sp.exp(-(x + 47) / 10)), starts, dfeFloat(*format))
    np.testing.assert_allclose(result.final["y"], 10 + (starts + 47) / 2, atol=last_bit)


@pytest.mark.parametrize(
    "rate",
    [
        lambda x: 200 * x / (x * x + 1),  # the quotient would be 0, and should be 2 / 3
        lambda x: 60000 / (x * x + 1),
        lambda x: sp.Piecewise((1, (x + 1) * (x + 2) > x * (x + 1) - x * x), (0, True)),
        lambda x: sp.Piecewise((200 * x / (x * x + 1), x > 0), (0, True)),
    ],
)
def test_an_overflow_that_leaves_a_finite_result_is_still_flagged(rate):
    assert one_step(rate, [100]).saturated == ()
    with pytest.raises(SaturationError, match=r"^y left the range.*more exponent bits"):
        one_step(rate, [300])


def test_an_overflow_that_changes_nothing_is_not_flagged():
    assert one_step(lambda x: 1 / (1 + sp.exp(x)), [884]).final["y"] == 0
    unused = one_step(lambda x: sp.Piecewise((200 * x / (x * x + 1), x < 0), (5, True)), [300])
    assert unused.final["y"] == 5


def test_a_state_that_is_not_finite_raises_its_own_flag_in_the_cell():
    model = dfc.Model("root", voltage=None)
    x, y = model.state("x", 0.0), model.state("y", 0.0)
    model.ode(x, 0)
    model.ode(y, sp.sqrt(x))
    model.output("square", x * x)
    _, engine = in_format(model, HALF, dt=1)
    for start, flags in [(4, ()), (-4, ("y",)), (400, ("square",))]:
        state = {"x": encode([start], HALF), "y": encode([0], HALF)}
        assert engine.run(state, Job(1, NO_PACING))[1].overflows == flags


def test_a_table_of_the_step_clamps_its_address():
    b = Builder("table")
    x = b.add("arg", (), REAL, label="state:x")
    b.ret("next:x", b.add("rom", [x], REAL, contents=(5.0, 6.0, 7.0)))
    b.ret("output:whole", b.add("eq", [x, x], BOOL))
    engine = tissue_engine(verify(uniform_cell(b.finish(), HALF)), Grid((5,)), None, "golden")
    states, _ = engine.run({"x": encode([-1, 1, 2, 3, 900], HALF)}, Job(1, NO_PACING))
    assert decode(states["x"], HALF).tolist() == [5, 6, 7, 7, 7]
