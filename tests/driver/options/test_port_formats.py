import numpy as np
import pytest

import dfc
from tests.designs import SMALL, leaky_cell

CONVERTERS = {"drive": dfc.dfeFix(2, 10), "current": dfc.dfeFix(0, 8)}
DRIVE = np.linspace(-0.3, 0.3, 32)


@pytest.fixture(scope="module")
def design():
    return dfc.compile(leaky_cell(), port_formats=CONVERTERS, **SMALL)


@pytest.mark.parametrize("engine", ["golden", pytest.param("verilator", marks=pytest.mark.slow)])
def test_values_are_rounded_to_the_ports_formats(design, engine):
    options = {"duration": 4, "sample": 0.125, "inputs": {"drive": DRIVE}, "record": ["current"]}
    current = np.asarray(design.run(engine=engine, **options)["current"])
    expected = dfc.simulate(leaky_cell(), dt=0.125, method="euler", **options)["current"]
    assert np.all(current * 256 % 1 == 0) and np.ptp(current) > 0.1
    np.testing.assert_allclose(current, expected, atol=1 / 256)


def test_the_ports_have_them(design):
    text = design.side_files()["registers.md"]
    assert "| `s_axis_inputs_*` | drive | 11:0 | dfeFix(2, 10) |" in text
    assert "| `m_axis_outputs_*` | current | 7:0 | dfeFix(0, 8) |" in text


def test_an_output_that_does_not_fit_is_flagged(design):
    with pytest.raises(dfc.DfcError, match="current"):
        design.run(duration=8, inputs={"drive": 1}, engine="golden")


@pytest.mark.parametrize(
    ("choices", "message"),
    [({"v": dfc.dfeInt(8)}, "no input or output 'v'"), ({"drive": 8}, "needs a dfeFix or")],
)
def test_mistakes(choices, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.compile(leaky_cell(), port_formats=choices, **SMALL)
