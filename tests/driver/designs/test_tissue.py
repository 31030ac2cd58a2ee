"""Published models, from their equations to Verilator."""

import numpy as np
import pytest

import dfc
from tests.designs import BINARY32, MODELS, bits, cable_design

QUICK = {("karma", BINARY32, 3), ("karma", "auto", 8), ("minimal", "auto", 3)}
QUICK |= {("beeler_reuter", "auto", 1)}
CASES = [
    pytest.param(*case, marks=[] if case in QUICK else pytest.mark.slow, id=repr(case))
    for case in ((m, p, n) for m in MODELS for p in (BINARY32, "auto") for n in (1, 3, 8))
]


@pytest.mark.parametrize(("model", "precision", "pipes"), CASES)
def test_engines_agree_in_every_bit(model, precision, pipes):
    design = cable_design(model, precision, pipes)
    options = {"duration": 3, "sample": 0.1, "record": design.states}
    # One pipe's golden model, since pipes never change the bits.
    expected = cable_design(model, precision).run(engine="golden", **options)
    assert np.ptp(expected.voltage[-1]) > np.ptp(expected.voltage) / 2, "a wave is under way"
    for engine in ("native", "verilator"):
        actual = design.run(engine=engine, **options)
        assert bits(actual) == bits(expected)
        for state in design.states:
            np.testing.assert_array_equal(actual[state], expected[state])


@pytest.mark.parametrize(
    ("precision", "pipes", "error"),
    [
        ("auto", 3, 0.002),
        # Half a unit in the last place of the published figures.
        pytest.param(dfc.dfeFloat(11, 53), 1, 2e-5, marks=pytest.mark.slow),
    ],
)
def test_the_cable_has_its_published_figures_in_verilator(precision, pipes, error):
    design = cable_design("minimal", precision, pipes)
    # The crossings are interpolated, so their last digit depends on the sampling.
    run = design.run(duration=1000, sample=0.05, probes=[20, 80], engine="verilator")
    beats = dfc.analysis.beats(run.t, run.voltage[:, 1], threshold=0.15)
    assert len(beats) == 2, "the second stimulus does not propagate"
    delays = [beats[0].activation, beats[1].activation - 700]
    assert delays == pytest.approx([27.335, 27.256], rel=error)
    assert [beat.time_above(0.15) for beat in beats] == pytest.approx([272.25, 265.03], rel=error)
    velocity = dfc.analysis.conduction_velocity(run.t, run.voltage, 60 * 0.25, threshold=0.15)
    assert velocity == pytest.approx(0.707, abs=0.0005 + 0.707 * error)


@pytest.mark.parametrize("pipes", [pytest.param(1, marks=pytest.mark.slow), 8])
def test_a_pipe_finishes_one_cell_on_every_clock(pipes):
    design = cable_design("minimal", "auto", pipes, cells=8192)
    steps = 160
    clocks = design.run(duration=steps * design.dt, sample=None, engine="verilator").clocks
    assert 8192 / pipes <= clocks / steps <= 1.02 * 8192 / pipes
    assert design.report["cycles_per_step"] == 8192 / pipes


@pytest.mark.slow
def test_beeler_reuter_from_cellml_has_its_known_apd(shared):
    model = dfc.load(shared / "models/files/beeler_reuter_model_1977.cellml")
    run = dfc.compile(model, dt=0.02).run(duration=500, engine="verilator")
    assert dfc.analysis.apd(run.t, run.voltage) == pytest.approx(288.9, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pipes": 0}, "pipes"),
        ({"precision": "double"}, "precision must be"),
        ({"target": "ulx3s"}, "There is no target 'ulx3s'.*ulx3s-85f"),
        ({"clock_mhz": -1}, "clock_mhz"),
        ({"name": ""}, "name must be"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.compile(dfc.models.karma(), dt=0.05, method="euler", **options)
