import numpy as np
import pytest

import dfc
from tests.cardiac.model.making import load_mmt


def leak(conductance, reversal):
    def build(part):
        g = part.parameter("g", conductance)
        part.add_to("current", part.variable("i", g * (part.shared("V") - reversal)))

    return build


def membrane(part):
    part.ode(part.state("V", 0), -part.shared("current"))


def cell():
    model = dfc.Model("cell")
    model.ode(model.state("V", 0), -model.total("current"))
    model.add_part("sodium", leak(1, 50))
    model.add_part("potassium", leak(3, -90))
    return model


def voltage(model, duration=30):
    return dfc.simulate(model, duration=duration, dt=0.01, method="rk4").voltage[-1]


def test_currents_add_up_and_parts_keep_their_own_names():
    assert voltage(cell()) == pytest.approx((50 - 3 * 90) / 4)
    assert voltage(cell().with_parameters({"potassium.g": 1})) == pytest.approx(-20)
    with pytest.raises(dfc.DfcError, match=r"could be any of: sodium\.g, potassium\.g"):
        cell().with_parameters({"g": 1})


def test_a_part_is_swapped_in_a_copy():
    model = cell()
    assert voltage(model.with_part("potassium", leak(1, -70))) == pytest.approx(-10)
    assert voltage(model.with_part("potassium", lambda part: None)) == pytest.approx(50)
    assert voltage(model) == pytest.approx(-55)


def test_a_scaled_total_stays_scaled_through_a_swap():
    model = cell().scaled("current", by=0.5).with_part("potassium", leak(1, -70))
    assert voltage(model, 1) == pytest.approx(-10 * -np.expm1(-1))


def test_the_voltage_stays_the_voltage_when_its_part_is_swapped():
    model = dfc.Model("cell")
    model.total("current")
    model.add_part("membrane", membrane)
    model.ode(model.state("other", 0), 0)
    assert model.with_part("membrane", membrane).voltage == "membrane.V"


@pytest.mark.parametrize(
    ("message", "mistake"),
    [
        ("already has a part 'sodium'", lambda m: m.add_part("sodium", leak(1, 1))),
        ("There is no part 'calcium'", lambda m: m.with_part("calcium", leak(1, 1))),
        ("There is no total 'sum'", lambda m: m.add_part("x", lambda p: p.add_to("sum", 1))),
        ("must be a function", lambda m: m.add_part("x", 3)),
    ],
)
def test_mistakes(message, mistake):
    with pytest.raises(dfc.DfcError, match=message):
        mistake(cell())


def test_a_derivative_that_is_read_elsewhere_follows_the_swap(tmp_path):
    text = "[[model]]\ng.x = 0\nc.q = 0\n[e]\nt = 0 [s] in [s] bind time\n"
    model = load_mmt(tmp_path, text + "[g]\ndot(x) = 1\n[c]\ndot(q) = 2 * dot(g.x)\n")
    swapped = model.with_part("g", lambda part: part.ode(part.state("x", 0), 3))
    assert dfc.simulate(swapped, duration=1, dt=0.5, method="euler").final["q"] == pytest.approx(6)
    with pytest.raises(dfc.DfcError, match=r"c\.q uses the derivative of g\.x"):
        model.with_part("g", lambda part: part.parameter("x", 0))
