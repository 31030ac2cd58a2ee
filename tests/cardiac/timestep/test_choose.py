from functools import cache

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc import Stimulus, analysis
from dfc.cardiac.timestep.choose import choose_stepping
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.driver.options.request import CompileRequest
from dfc.targets import find_target
from dfc.tools.cli.info import describe


def chosen(source, dt=None, method=None):
    return choose_stepping(as_tissue(source), dt, method)


def oscillator(frequency, damping=0):
    model = dfc.Model("oscillator", voltage=None)
    x, y = model.state("x", 1), model.state("y", 0)
    model.ode(x, frequency * y)
    model.ode(y, -frequency * x - damping * y)
    return model


def test_a_model_at_rest_gets_a_step_that_suits_its_action_potential():
    pulse, model = dfc.Stimulus(50, start=10, duration=1), dfc.models.beeler_reuter()
    result = dfc.simulate(model, duration=400, method="euler", stimuli=[pulse])
    assert result.dt == 0.02  # Euler's method diverges on it at 0.05
    assert dfc.analysis.beats(result.t, result.voltage)[0].apd() == pytest.approx(288.9, rel=0.01)


def test_a_cable_gets_a_step_that_suits_its_velocity():
    pulse = dfc.Stimulus(0.66, duration=1, region=np.s_[:5])
    cable = dfc.Tissue(dfc.models.minimal(), 100, dx=0.25, diffusion=0.1171, stimuli=[pulse])
    result = dfc.simulate(cable, duration=40, probes=[20, 80])
    near, far = result.t[np.argmax(result.voltage > 0.15, axis=0)]
    assert 15 / (far - near) == pytest.approx(0.707, rel=0.03)


@pytest.mark.parametrize(("amplitude", "region"), [(-10, np.s_[-3:]), (20, np.s_[:3])])
def test_a_strong_stimulus_is_not_taken_for_the_height_of_a_wave(amplitude, region):
    pulses = [Stimulus(1, duration=1, region=np.s_[:5])] if amplitude < 0 else []
    pulses.append(Stimulus(amplitude, duration=2, region=region))
    cable = dfc.Tissue(dfc.models.minimal(), 120, dx=0.25, diffusion=0.1171, stimuli=pulses)
    result = dfc.simulate(cable, duration=40, probes=[30, 90])
    near, far = result.t[np.argmax(result.voltage > 0.15, axis=0)]
    assert 15 / (far - near) == pytest.approx(0.707, rel=0.03)


@pytest.mark.parametrize("dx", [0.05, 0.002])
def test_the_step_is_stable_for_the_diffusion_and_divides_a_tenth(dx):
    sheet = dfc.Tissue(dfc.models.karma(), (4, 4), dx=dx, diffusion=0.11)
    dt, _ = chosen(sheet)
    assert 0.25 < dt / (dx**2 / 0.44) <= 0.75
    assert 0.1 / dt == pytest.approx(round(0.1 / dt), abs=1e-9)


def test_a_plain_system_gets_rk4_and_a_step_to_suit_its_speed():
    result = dfc.simulate(oscillator(20), duration=1)
    assert result.method == "rk4"
    assert result["x"] == pytest.approx(np.cos(20 * result.t), abs=0.005)
    assert chosen(oscillator(0.5)) == (0.1, "rk4")


def test_a_stiff_one_gets_backward_euler_with_or_without_dt():
    stiff = oscillator(10, damping=1e4)
    assert chosen(stiff)[1] == "backward-euler"
    assert chosen(stiff, dt=0.03) == (0.03, "backward-euler")
    assert chosen(oscillator(1), dt=0.03) == (0.03, "rk4")


def test_a_voltage_too_stiff_for_rush_larsen_gets_backward_euler():
    model = dfc.Model("leaky")
    v = model.state("V", -80)
    model.ode(v, 1e5 * (-80 - v))
    assert chosen(model) == (0.1, "backward-euler")


def test_a_model_that_always_diverges_is_an_error():
    model = dfc.Model("doomed")
    v = model.state("v", 1)
    model.ode(v, sp.sqrt(v) - 2)  # which takes v below zero
    with pytest.raises(dfc.DfcError, match=r"No dt down to 0\.0002 ms.*v is not finite"):
        chosen(model)


def test_a_description():
    model = dfc.models.karma()
    model.stimuli = (dfc.Stimulus(1, start=5, duration=2, period=500, count=3),)
    lines = [" ".join(line.split()) for line in describe(model).splitlines()]
    assert {
        "Pacing 1 per ms for 2 ms at 5 ms, every 500 ms, 3 times",
        "Suitable step dt = 0.1 ms, rush-larsen",
        "u 0 voltage",
        "n 0 gate",
        "tau_n 250",
    } <= set(lines)


def spinning():
    model = dfc.Model("oscillator", voltage=None)
    x, y, w = model.state("x", 1), model.state("y", 0), model.parameter("w", 1)
    model.ode(x, w * y)
    model.ode(y, -w * x)
    return model


@pytest.mark.parametrize(("w", "duration"), [(10, 50), (2, 3000)])
def test_it_suits_the_parameters_and_the_length_of_a_run(w, duration):
    end = dfc.simulate(spinning(), duration=duration, parameters={"w": w}).final
    exact = np.cos(w * duration), -np.sin(w * duration)
    assert (end["x"], end["y"]) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("given_to", ["tissue", "run", "cell type"])
def test_it_suits_the_one_extreme_cell(given_to):
    w = np.where(np.arange(5000) == 1234, 20.0, 1.0)
    options = {
        "tissue": {"parameters": {"w": w}},
        "cell type": {"cell_types": {spinning().with_parameters({"w": 20}): w > 1}},
    }
    tissue = dfc.Tissue(spinning(), 5000, **options.get(given_to, {}))
    run = {"parameters": {"w": w}} if given_to == "run" else {}
    end = dfc.simulate(tissue, duration=2, sample=None, **run).final
    assert end["x"] == pytest.approx(np.cos(2 * w), abs=0.01)


def test_it_suits_the_initial_values():
    model = dfc.Model("cubic", voltage=None)
    model.ode("x", -(model.state("x", 0.1) ** 3))
    result = dfc.simulate(model, duration=1, initial={"x": 8})
    assert result["x"] == pytest.approx(1 / np.sqrt(2 * result.t + 1 / 64), abs=0.08)


def test_it_suits_an_input_that_has_a_value_for_each_longer_step():
    model = dfc.Model("driven", voltage=None)
    x, y, w = model.state("x", 1), model.state("y", 0), model.input("w", range=(0, 40))
    model.ode(x, w * y)
    model.ode(y, -w * x)
    w = np.repeat([1.0, 30.0], 10)
    result = dfc.simulate(model, duration=2, inputs={"w": w})
    assert result["x"][1:] == pytest.approx(np.cos(0.1 * np.cumsum(w)), abs=0.01)
    design = dfc.compile(
        model, precision=dfc.dfeFloat(8, 24), calibrate=[{"duration": 2, "inputs": {"w": w}}]
    )
    assert design.run(duration=2, inputs={"w": 40}).final["x"] == pytest.approx(
        np.cos(80), abs=0.01
    )


def test_it_suits_the_ends_of_a_range_and_a_calibration_run():
    def dt(**options):
        return dfc.compile(spinning(), precision=dfc.dfeFloat(8, 24), **options).dt

    assert dt() == dfc.simulate(spinning(), duration=10).dt == 0.1
    assert dt(runtime={"w": (1, 10)}) == chosen(oscillator(10)).dt == 0.02
    assert dt(runtime={"w": (1, 10)}, calibrate=[{"duration": 500, "parameters": {"w": 10}}]) < 0.02


def test_a_resumed_run_shortens_only_a_step_that_dfc_chose_and_only_if_it_must():
    first = dfc.simulate(spinning(), duration=1)
    assert dfc.simulate(spinning(), duration=1, resume=first, parameters={"w": 0.5}).dt == first.dt
    faster = dfc.simulate(spinning(), duration=1, resume=first, parameters={"w": 30})
    assert faster.final["x"] == pytest.approx(np.cos(31), abs=0.01)
    own = dfc.simulate(spinning(), duration=1, dt=0.1)
    assert dfc.simulate(spinning(), duration=1, resume=own, parameters={"w": 10}).dt == 0.1


def test_activation_times_outlast_a_change_of_step():
    cell = dfc.Tissue(dfc.models.karma(), 1, activation=1, stimuli=Stimulus(2, duration=1))
    first = dfc.simulate(cell, duration=5)
    tau = cell.model.parameters["tau_u"] / 50
    second = dfc.simulate(cell, duration=5, resume=first, parameters={"tau_u": tau})
    assert second.dt < first.dt
    before = first.t[np.argmax(first.voltage > 1)]
    assert analysis.activation_times(second) == pytest.approx(before, abs=first.dt)


@pytest.mark.parametrize("times", [{"duration": 1.02}, {"duration": 1, "sample": 0.025}])
def test_it_divides_the_times_of_the_run(times):
    assert dfc.simulate(spinning(), **times).t[-1] == times["duration"]


def late():
    """It spins fast, but only once a slow store has filled."""
    model = dfc.Model("late", voltage=None)
    x, y, store = model.state("x", 1), model.state("y", 0), model.state("store", 0)
    w = sp.Piecewise((40, store > 0.9999), (0.01, True))
    model.ode(x, w * y)
    model.ode(y, -w * x)
    model.ode(store, 1 / 100_000)
    return model


@pytest.mark.slow
def test_it_suits_what_happens_only_late_in_a_long_run():
    end = dfc.simulate(late(), duration=100_000, sample=None).final
    assert np.hypot(end["x"], end["y"]) == pytest.approx(1, abs=0.01)


def test_chaos_is_followed_only_while_it_can_be():
    model = dfc.Model("lorenz", voltage=None)
    x, y, z = (model.state(name, 1) for name in "xyz")
    for state, rate in ((x, 10 * (y - x)), (y, x * (28 - z) - y), (z, x * y - 8 * z / 3)):
        model.ode(state, rate)
    assert dfc.simulate(model, duration=300, sample=None).dt >= 0.005


@pytest.mark.parametrize("dt", [None, 0.05])
def test_a_gate_with_no_voltage_is_exact(dt):
    model = dfc.Model("clamp", voltage=None)
    v, m = model.input("v", range=(-100, 50)), model.state("m", 0)
    model.ode(m, (1 / (1 + sp.exp(-v / 10)) - m) / 0.04)
    result = dfc.simulate(model, duration=1, dt=dt, inputs={"v": 0})
    assert result["m"] == pytest.approx((1 - np.exp(-result.t / 0.04)) / 2, abs=1e-12)


@pytest.mark.slow
def test_a_run_that_no_step_gets_right_is_refused():
    with pytest.raises(dfc.DfcError, match=r"No dt .* is accurate"):
        dfc.simulate(oscillator(5000), duration=1, initial={"x": 2}, method="backward-euler")


def test_a_dt_alone_keeps_the_first_order_method():
    assert chosen(dfc.models.tp06(), dt=0.02) == (0.02, "rush-larsen")


@pytest.mark.slow
def test_it_suits_a_recorded_current():
    run = {"duration": 20, "record": ["i_Na"], "stimuli": Stimulus(50, start=10, duration=1)}
    model = dfc.models.beeler_reuter()
    usual, fine = (dfc.simulate(model, **run, **x) for x in ({}, {"dt": 0.001, "method": "rk4"}))
    assert usual["i_Na"].min() == pytest.approx(fine["i_Na"].min(), rel=0.01)


@pytest.mark.ci
def test_it_suits_a_velocity_at_the_end_of_a_range():
    karma = dfc.models.karma()
    tau, pulse = karma.parameters["tau_u"], Stimulus(10, duration=1, region=np.s_[:6])
    cable = dfc.Tissue(karma, 64, dx=0.25, diffusion=0.1, stimuli=[pulse])
    run = {"duration": 40, "parameters": {"tau_u": tau / 5}}
    design = dfc.compile(cable, runtime={"tau_u": (tau / 5, tau)})
    converged = analysis.conduction_velocity(dfc.simulate(cable, dt=0.001, **run))
    assert analysis.conduction_velocity(design.run(**run)) == pytest.approx(converged, rel=0.03)


@cache
def published(shared, name, **roles):
    return dfc.load(shared / "models" / "files" / name, **roles)


@pytest.mark.ci
def test_the_calcium_peak_is_that_of_a_converged_solution(shared):
    model = published(shared, "ohara_rudy_cipa_v1_2017.cellml")
    usual, fine = (dfc.simulate(model, duration=200, record=["cai"], dt=h) for h in (None, 0.0005))
    assert usual["cai"].max() == pytest.approx(fine["cai"].max(), rel=0.01)


@pytest.mark.ci
def test_afterdepolarisations_are_those_of_a_converged_solution(shared):
    """LSODA at a tolerance of 1e-8 gives 2145 ms, with three afterdepolarisations."""
    model = published(shared, "ohara_rudy_cipa_v1_2017.cellml").scaled("IKr.IKr", by="unblocked")
    pacing = Stimulus(80, start=10, duration=0.5, period=4000)
    result = dfc.simulate(
        model, duration=16000, record_from=12000, stimuli=[pacing], parameters={"unblocked": 0}
    )
    assert analysis.apd(result) == pytest.approx(2145, rel=0.02)


@pytest.mark.ci
def test_the_sodium_current_just_after_a_clamp_step(shared):
    """LSODA gives -173 at 0.1 ms."""
    model = published(shared, "beeler-1977.mmt", voltage=None, stimulus=None).copy()
    model.input("command", range=(-100, 60))
    model = model.with_part("membrane", lambda part: part.variable("V", part.shared("command")))
    held = dfc.simulate(model, duration=200, inputs={"command": -90})
    step = dfc.simulate(
        model, duration=3, sample=0.1, resume=held, inputs={"command": -20}, record=["INa"]
    )
    assert step["INa"][1] == pytest.approx(-173, rel=0.03)


def integral_of(rate, **parameters):
    model = dfc.Model("integral", voltage=None)
    own = {name: model.parameter(name, value) for name, value in parameters.items()}
    model.ode(model.state("x", 0), rate(model.time, **own))
    return model


def on_while(condition):
    return sp.Piecewise((1, condition), (0, True))


@pytest.mark.parametrize(
    ("rate", "area"),
    [
        (lambda t: on_while((t >= 10) & (t < 10.21)), 0.21),  # steps of 0.1 and 0.05 both read 0.2
        (lambda t: on_while((t - 10) ** 2 < 1e-4), 0.02),
        (lambda t: on_while(sp.sin(t - 0.03) > 0.9999), 6 * np.arccos(0.9999)),
        (lambda t: sp.exp(-(((t - 10.0125) / 0.002) ** 2)), 0.002 * np.sqrt(np.pi)),
    ],
)
def test_a_pulse_in_the_equations_keeps_its_area(rate, area):
    assert dfc.simulate(integral_of(rate), duration=20).final["x"] == pytest.approx(area, rel=0.01)


def test_a_pulse_whose_width_the_run_sets_keeps_its_area():
    model = integral_of(lambda t, width: on_while((t >= 10) & (t < 10 + width)), width=1)
    result = dfc.simulate(dfc.Tissue(model, 2), duration=20, parameters={"width": [1, 0.01]})
    assert result.final["x"] == pytest.approx([1, 0.01])


def test_a_drive_of_10_khz_is_not_stepped_over():
    """Steps of 0.1 and 0.05 ms would each read it only at its zeros."""
    model, w = dfc.Model("driven"), 20 * np.pi
    v = model.state("v", 0)
    model.ode(v, 30 * sp.sin(w * model.time) - v)
    exact = 30 * w * (np.exp(-5) - 1) / (1 + w**2)
    assert dfc.simulate(model, duration=5).final["v"] == pytest.approx(exact, rel=0.01)


def test_a_resumed_run_is_tried_where_the_earlier_trials_ended():
    model = dfc.Model("chirp", voltage=None)
    x, y, w = model.state("x", 1), model.state("y", 0), model.state("w", 0)
    model.ode(x, w * y)
    model.ode(y, -w * x)
    model.ode(w, model.parameter("rise", 0))
    first = dfc.simulate(model, duration=10, parameters={"rise": 0.02})
    end = dfc.simulate(model, duration=800, resume=first).final
    assert np.hypot(end["x"], end["y"]) == pytest.approx(1, abs=0.01)


def test_one_calibration_run_or_a_generator_of_them_is_as_a_list():
    model = dfc.Model("filter", voltage=None)
    x = model.state("x", 0)
    model.ode(x, 20 * (model.input("u", range=(-1, 1)) - x))
    run = {"duration": 20, "inputs": {"u": np.sin(np.arange(200) / 10)}}
    for runs in (run, iter([run])):
        asked = CompileRequest(as_tissue(model), find_target("generic"), None, {"calibrate": runs})
        dt = asked.stepping().dt
        (held,) = asked.calibration_at(dt)
        assert dt < 0.1 and len(held["inputs"]["u"]) == round(20 / dt) + 1


def test_a_brief_clamp_step_between_the_usual_steps_has_its_length():
    """A later, greater response must not hide its error."""
    model = dfc.Model("clamped", voltage=None)
    t, n = model.time, model.state("n", 0)
    model.ode(n, 2 * (on_while(((t >= 5.02) & (t < 5.33)) | (t > 15)) - n))
    exact = -np.expm1(-2 * 0.31) * np.exp(-2 * 0.67)
    assert dfc.simulate(model, duration=6).final["n"] == pytest.approx(exact, rel=0.01)
