"""The whole kernel, store and all, against the sweep and the reference."""

import numpy as np
import pytest

import dfc
from dfc.sim.native import NativeKernel
from tests.designs import SMALL, bits, hosted, leaky_cell, plain_cell, small_design

WIDE = SMALL | {"precision": dfc.dfeFloat(8, 24)}


def run_kernel(design, **options):
    """Runs the hardware's own kernel, tick by tick, with no Verilator build."""
    engine = hosted(design, NativeKernel(design.hardware.graph).run)
    return dfc.cardiac.sim.running.run.run(design._setup, engine, **options)


@pytest.mark.parametrize(
    ("shape", "pipes"),
    [((2,), 1), ((2,), 3), ((7,), 3), ((9,), 3), ((3, 5), 2), ((1, 4), 4), ((2, 3, 4), 3)],
)
def test_every_shape_finds_its_neighbours(shape, pipes):
    random = np.random.default_rng(0)
    mask = random.random(shape) < 0.5
    mask.flat[0] = True
    stimuli = [
        dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[..., :1]),
        dfc.Stimulus(amplitude=-2, start=0.5, duration=0.3, region=mask),
    ]
    diffusion = [0.3, 0.7, 0.5][: len(shape)]
    tissue = dfc.Tissue(plain_cell(), shape=shape, dx=1, diffusion=diffusion, stimuli=stimuli)
    options = {"duration": 2, "sample": 0.25, "initial": {"v": random.random(shape)}}
    design = dfc.compile(tissue, pipes=pipes, **WIDE)
    actual = run_kernel(design, **options)
    expected = dfc.simulate(tissue, dt=0.125, method="euler", **options)
    np.testing.assert_allclose(actual.voltage, expected.voltage, atol=1e-6)
    assert bits(actual) == bits(design.run(engine="golden", **options))


def test_inputs_outputs_parameters_and_probes_agree_in_every_engine():
    tissue = dfc.Tissue(leaky_cell(), shape=(5,))
    design = dfc.compile(tissue, pipes=2, runtime={"leak": (0.1, 1)}, **SMALL)
    options = {
        "duration": 3,
        "sample": 0.5,
        "record_from": 1,
        "probes": [4, 1],
        "record": ["w", "current"],
        "inputs": {"drive": np.sin(np.arange(25))},
        "parameters": {"leak": np.linspace(0.1, 1, 5)},
    }
    expected = dfc.simulate(tissue, dt=0.125, method="euler", **options)
    golden = design.run(engine="golden", **options)
    for engine in ("native", "verilator"):
        actual = design.run(engine=engine, **options)
        for name in ("v", "w", "current"):
            np.testing.assert_array_equal(actual[name], golden[name])
            np.testing.assert_allclose(actual[name], expected[name], atol=2e-3)


def test_one_cell_runs_through_the_autoloop():
    design = dfc.compile(plain_cell(), **SMALL)
    options = {"duration": 5, "stimuli": [dfc.Stimulus(amplitude=1, start=1, duration=1)]}
    actual = design.run(engine="verilator", **options)
    assert actual.voltage.shape == actual.t.shape
    assert actual.voltage.max() > 0.5
    np.testing.assert_array_equal(actual.voltage, design.run(engine="golden", **options).voltage)


def test_a_new_protocol_needs_no_new_compile():
    # More edges than the hardware's table has rows.
    train = dfc.Stimulus(amplitude=0.5, start=0, duration=0.2, period=0.5, region=np.s_[4:9])
    other = dfc.Stimulus(amplitude=-1, start=3, duration=7, region=np.s_[8:])
    options = {"duration": 80, "sample": 1, "stimuli": [train, other], "initial": {"w": -0.5}}
    actual, expected = (small_design().run(engine=e, **options) for e in ("verilator", "native"))
    np.testing.assert_array_equal(actual.voltage, expected.voltage)


def test_a_run_resumes_on_another_engine():
    design = small_design()
    first = design.run(duration=0.5, engine="verilator")
    second = design.run(duration=1.5, engine="golden", resume=first)
    third = design.run(duration=1, engine="verilator", resume=second)
    assert bits(third) == bits(design.run(duration=3))


@pytest.mark.parametrize("cells", [2, 5, 6, 11])
def test_one_design_runs_any_shorter_cable(cells):
    options = {"duration": 2, "initial": {"v": np.linspace(0, 1, cells)}}
    pulse = dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[:3])
    tissue = dfc.Tissue(plain_cell(), shape=(cells,), dx=1, diffusion=1, stimuli=[pulse])
    expected = dfc.compile(tissue, **SMALL).run(engine="golden", **options)
    for engine in ("native", "verilator"):
        actual = small_design().resized(cells).run(engine=engine, **options)
        np.testing.assert_array_equal(actual.voltage, expected.voltage)


def test_a_shorter_cable_keeps_what_is_left_of_its_masks():
    def tissue(cells):
        pulse = dfc.Stimulus(amplitude=1, duration=1, region=np.arange(cells) % 3 == 0)
        return dfc.Tissue(plain_cell(), shape=(cells,), dx=1, diffusion=1, stimuli=[pulse])

    short = dfc.compile(tissue(20), pipes=3, **SMALL).resized(2).resized(8)
    assert bits(run_kernel(short, duration=2)) == bits(
        dfc.compile(tissue(8), **SMALL).run(duration=2)
    )


def test_a_cable_cannot_grow():
    with pytest.raises(dfc.DfcError, match="from 2 to 11 cells, not 12"):
        small_design().resized(12)


def test_too_many_boxes_ask_for_a_new_compile():
    stimuli = [dfc.Stimulus(amplitude=1, duration=1, region=np.s_[n : n + 1]) for n in range(5)]
    with pytest.raises(dfc.DfcError, match="max_stimuli=5"):
        small_design().run(duration=1, stimuli=stimuli)
