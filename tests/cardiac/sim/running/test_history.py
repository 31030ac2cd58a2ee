"""The states that a two-step method adds, as a run handles them."""

from functools import partial

import numpy as np
import pytest

import dfc

PULSE = dfc.Stimulus(1, duration=1, region=np.s_[:3])
CABLE = dfc.Tissue(dfc.models.minimal(), 8, dx=0.25, diffusion=0.1, stimuli=PULSE)
STEPPING = {"dt": 0.05, "method": "rush-larsen-2"}
simulate = partial(dfc.simulate, CABLE, **STEPPING)


def same(one, other):
    return all(np.array_equal(one.final[name], other.final[name]) for name in one.final)


def test_a_saved_run_resumes_bit_for_bit(tmp_path):
    simulate(duration=1.5).save(tmp_path / "half.npz")
    rest = simulate(duration=1.5, resume=dfc.load_result(tmp_path / "half.npz"))
    assert same(rest, simulate(duration=3))
    assert list(rest.final) == list(CABLE.model.initial)


def test_a_replaced_state_forgets_its_history():
    first = simulate(duration=1.5)
    fresh = simulate(duration=1, initial=first.final, stimuli=[])
    assert same(simulate(duration=1, resume=first, initial=first.final), fresh)
    assert not same(simulate(duration=1, resume=first), fresh)


@pytest.mark.parametrize("other", [{"method": "rush-larsen"}, {"dt": 0.025}])
def test_a_run_goes_on_from_another_method_or_step(other):
    for before, after in ((other, {}), ({}, other)):
        first = simulate(duration=1.5, **before)
        fresh = simulate(duration=1, initial=first.final, stimuli=[], **after)
        assert same(simulate(duration=1, resume=first, **after), fresh)


def test_a_divergence_names_only_the_models_states():
    model = dfc.Model("explosive")
    v = model.state("v", 1)
    model.ode(v, v**2)
    with pytest.raises(dfc.DfcError, match=r"diverged.*: v is not finite") as caught:
        dfc.simulate(model, duration=50, **STEPPING)
    assert caught.value.result.saturated == ("v",)


def test_a_design_follows_float64_and_resumes_bit_for_bit():
    design = dfc.compile(CABLE, precision=dfc.dfeFloat(8, 24), **STEPPING)
    whole = design.run(duration=3)
    assert whole.voltage == pytest.approx(simulate(duration=3).voltage, abs=1e-4)
    assert same(design.run(duration=1.5, resume=design.run(duration=1.5), engine="golden"), whole)


def test_a_dt_alone_keeps_the_method_of_the_run_that_it_resumes():
    rest = dfc.simulate(CABLE, duration=1.5, dt=0.05, resume=simulate(duration=1.5))
    assert same(rest, simulate(duration=3))


def test_a_live_run_forgets_the_history_of_a_state_that_is_set():
    design = dfc.compile(CABLE, precision=dfc.dfeFloat(8, 24), **STEPPING)
    with design.open() as live:
        start = {**live.advance(1.5).final, "u": 0.2}
        live.set(u=0.2)
        assert same(live.advance(1), design.run(duration=1, initial=start, stimuli=[]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"pipes": 2}, {"memory": "external", "target": "vu9p"}], ids=str
)
def test_tuned_verilog_agrees_with_golden(options):
    cable = CABLE.changed(shape=512 if "memory" in options else 8)
    dfc.compile(cable, **STEPPING, **options).cosim(duration=2)
