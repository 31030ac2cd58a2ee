from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc import analysis, protocols
from tests.cardiac.sim.small import bucket, clamp, leak, mitchell_schaeffer

STEPPING = {"dt": 0.1, "method": "euler"}
PULSE = dfc.Stimulus(1, start=2, duration=0.5, region=...)


def onsets(stimulus):
    """When a cell that only adds up its stimulus starts to rise."""
    result = dfc.simulate(bucket(), duration=60, stimuli=stimulus, **STEPPING)
    rising = np.diff(result.voltage) > 0
    return result.t[:-1][rising & ~np.roll(rising, 1)].tolist()


def test_trains():
    assert onsets(protocols.train(PULSE, period=10.1, beats=3)) == [2, 12.1, 22.2]
    assert onsets(protocols.train(PULSE, period=[10, 4], beats=2)) == [2, 12, 22, 26]
    assert onsets(protocols.s1_s2(PULSE, period=10, beats=3, coupling=3.3)) == [2, 12, 22, 25.3]
    assert onsets(protocols.s1_s2(PULSE, period=10, beats=1, coupling=[3, 2])) == [2, 5, 7]


@cache
def nagumo(sign=1, drive=0.0):
    """FitzHugh and Nagumo's cell. With a drive it beats by itself."""
    model = dfc.Model("nagumo")
    v, w = model.state("v", 0.0), model.state("w", 0.0)
    u = sign * v
    model.ode(v, sign * (4 * u * (1 - u) * (u - 0.1) - w + drive))
    model.ode(w, 0.02 * (2 * u - w))
    return model


def excites(source, pulse, gain, **options):
    weaker = replace(pulse, amplitude=gain * pulse.amplitude)
    result = dfc.simulate(source, duration=100, stimuli=weaker, **STEPPING, **options)
    return np.abs(result.voltage).max() > 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_pulse_is_twice_the_threshold_whichever_way_the_voltage_goes(sign):
    pulse = protocols.pulse(nagumo(sign), **STEPPING)
    assert np.sign(pulse.amplitude) == sign
    assert excites(nagumo(sign), pulse, 0.51) and not excites(nagumo(sign), pulse, 0.45)


def test_a_pulse_finds_the_edge_of_a_mask_and_starts_a_wave():
    cable = dfc.Tissue(nagumo(), 50, dx=0.5, diffusion=0.1, mask=np.arange(50) >= 10)
    pulse = protocols.pulse(cable, **STEPPING)
    assert excites(cable, pulse, 0.51, probes=[49]) and not excites(cable, pulse, 0.35, probes=[49])


def sheet(shape=(64, 64), model=None, **options):
    return dfc.Tissue(model or nagumo(), shape, **{"dx": 0.5, "diffusion": 0.1, **options})


def last_tips(tissue, duration=150, plane=None, **options):
    result = dfc.simulate(tissue, duration=duration, sample=2, **STEPPING, **options)
    tips = analysis.spiral_tips(result, delay=2, plane=plane)
    return [path for path in tips.paths if path.t[-1] == duration]


@pytest.mark.parametrize(("clockwise", "turn"), [(False, 1), (True, -1)])
def test_a_spiral_turns_round_its_centre(clockwise, turn):
    start = protocols.spiral(sheet(), centre=(13, 18), clockwise=clockwise, **STEPPING)
    (path,) = last_tips(sheet(), initial=start)
    assert path.turn == turn and path.t[0] <= 4
    assert np.hypot(*(path.points[0] - (13, 18))) < 2


def test_a_spirals_centre_tip_and_front_are_in_the_tissues_own_mm():
    moved = sheet(origin=(-40, 100))
    start = protocols.spiral(moved, centre=(-27, 118), **STEPPING)
    assert np.array_equal(start["v"], protocols.spiral(sheet(), centre=(13, 18), **STEPPING)["v"])
    result = dfc.simulate(moved, duration=8, sample=2, initial=start, **STEPPING)
    tip = analysis.spiral_tips(result, delay=2).paths[0].points[0]
    front = analysis.wavefronts(result, time=4, delay=2)[0].points
    assert np.hypot(*(tip - (-27, 118))) < 2 and np.hypot(*(front - tip).T).min() < 2


def test_a_beat_so_brief_that_it_looks_passive_still_has_a_pulse():
    brief = dfc.models.minimal().with_parameters({"tau_si": 20, "tau_fi": 0.17})
    pulse = protocols.pulse(brief, **STEPPING)
    assert excites(brief, pulse, 0.51) and not excites(brief, pulse, 0.45)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tissue", "plane"),
    [
        (lambda: sheet((80, 80), fibres=(2, 1), diffusion=(0.2, 0.06)), None),
        (lambda: sheet((64, 64, 2)), np.s_[:, :, 1]),
        (lambda: sheet(model=nagumo(drive=0.25)), None),
    ],
    ids=["fibres", "slab", "oscillating"],
)
def test_a_spiral_in_other_tissue(tissue, plane):
    (path,) = last_tips(tissue(), plane=plane, initial=protocols.spiral(tissue(), **STEPPING))
    assert path.turn == 1


def test_on_a_ring_the_wave_goes_round():
    ring = sheet(100, periodic=True)
    start = protocols.spiral(ring, **STEPPING)
    result = dfc.simulate(ring, duration=600, initial=start, **STEPPING)
    laps = np.diff([beat.activation for beat in analysis.beats(result.t, result.voltage[:, 0])])
    times = analysis.activation_times(result, beat=1)
    speed = 0.5 / np.median(np.diff(times))
    assert len(laps) > 2 and laps[-1] == pytest.approx(50 / speed, rel=0.01)


def test_cross_field_stimulation_leaves_one_spiral():
    first, second = protocols.cross_field(sheet(), **STEPPING)
    assert len(last_tips(sheet(), 250, stimuli=[first, second])) == 1
    late = protocols.cross_field(sheet(), pulse=first, coupling=200, **STEPPING)
    assert late[1].start == (200,) and not last_tips(sheet(), 300, stimuli=late)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beeler_reuter_model_1977", "luo_rudy_1991", "hodgkin_huxley"])
def test_published_models_are_paced_without_being_told_how(shared, name):
    model = dfc.load(sorted((shared / "models" / "files").glob(f"{name}*.cellml"))[0])
    cable = dfc.Tissue(model, 40, dx=0.2, diffusion=0.1, stimuli=[])
    pacing = protocols.train(protocols.pulse(cable, dt=0.01), period=700, beats=2)
    result = dfc.simulate(cable, duration=800, dt=0.01, stimuli=pacing, probes=[39])
    trace = np.sign(pacing.amplitude) * result.voltage[:, 0]
    assert len(analysis.beats(result.t, trace, threshold=trace[0] + 50)) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: protocols.train(1, period=5, beats=2), "must be a dfc.Stimulus"),
        (lambda: protocols.train(PULSE, period=0.3, beats=2), "shorter than the pulse"),
        (lambda: protocols.train(PULSE, period=5, beats=10**9), "from 1 to 100,000"),
        (lambda: protocols.s1_s2(PULSE, period=5, beats=2, coupling=[]), "list of 1 to"),
        (lambda: protocols.pulse(clamp()), "no voltage"),
        (lambda: protocols.pulse(leak(), **STEPPING), "No pulse gives leak an action potential"),
        (lambda: protocols.pulse(sheet(dx=50), **STEPPING), "No wave travels"),
        (lambda: protocols.pulse(sheet(), region=np.s_[70:], **STEPPING), "touches no cell"),
        (lambda: protocols.spiral(mitchell_schaeffer()), "needs a Tissue"),
        (lambda: protocols.spiral(sheet(64)), "first two axes"),
        (lambda: protocols.spiral(sheet(), centre=(40, 1)), r"to \(31.5, 31.5\)"),
        (lambda: protocols.cross_field(sheet(diffusion=(0.1, 0))), "first two axes"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(dfc.DfcError, match=message):
        make()
