"""A resumed run is the same experiment, and a result says which."""

import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import dfc
from dfc import DfcError, Stimulus, Tissue
from dfc.cardiac.sim.provenance import model_hash
from dfc.cardiac.sim.running import job_cutting
from dfc.cardiac.sim.running import run as driver
from dfc.cardiac.sim.running.live import LiveRun
from tests.cardiac.sim.small import bucket, clamp, in_format, leak

run = partial(dfc.simulate, duration=2, dt=1, method="euler")
FORMAT = dfc.dfeFloat(8, 24)


def every_step(amplitude, **options):
    return Stimulus(amplitude, duration=1, period=1, **options)


@pytest.fixture(params=["held", "saved"])
def passed_on(request, tmp_path):
    def saved(result):
        result.save(tmp_path / "run.npz")
        return dfc.load_result(tmp_path / "run.npz")

    return saved if request.param == "saved" else lambda result: result


def test_a_resumed_run_keeps_the_drug():
    model = dfc.models.beeler_reuter().scaled("i_x1", by="unblocked")
    cell = Tissue(model, 1, stimuli=[Stimulus(40, start=10, duration=2, period=1000)])
    first = dfc.simulate(cell, duration=1000, parameters={"unblocked": 0.3})
    second = dfc.simulate(cell, duration=1000, resume=first)
    beats = dfc.analysis.beats(second.t, second.voltage[:, 0])
    assert [beat.apd() for beat in beats] == pytest.approx([398], abs=2)


def test_parameters_are_kept_one_by_one_along_a_chain(passed_on):
    cells, rates = Tissue(leak(), 2), np.array([2.0, 3.0])
    result = run(cells, parameters={"rate": rates, "tau": 2})
    rates[:] = 0
    for parameters in (None, {"tau": 1}, {}):
        result = run(cells, resume=passed_on(result), parameters=parameters)
    assert result.final["clock"].tolist() == [16, 24]
    assert result.provenance["options"]["parameters"] == {"cell.tau": 1, "rate": [2, 3]}


def test_a_source_that_changes_a_parameter_gives_it(passed_on):
    first = passed_on(run(Tissue(leak(), 2), parameters={"rate": 2}))
    for source, clocks in [
        (Tissue(leak().with_parameters({"rate": 5}), 2), [14, 14]),
        (Tissue(leak(), 2, parameters={"rate": [1, 3]}), [6, 10]),
        (Tissue(leak().with_parameters({"tau": 5}), 2), [8, 8]),
    ]:
        assert run(source, resume=first).final["clock"].tolist() == clocks


def test_the_diffusion_of_a_run_is_kept(passed_on):
    cable = Tissue(bucket(), 4, dx=1, diffusion=0.5)
    options = {"initial": {"v": [8, 0, 0, 0]}, "parameters": {"diffusion": 0.25}}
    second = run(cable, resume=passed_on(run(cable, **options)))
    assert second.final["v"].tolist() == run(cable, duration=4, **options).final["v"].tolist()


@pytest.mark.parametrize(
    ("first", "given", "second", "gained"),
    [
        (None, 3, None, 6),
        (1, 3, 1, 6),
        (1, 0, 1, 0),
        (1, None, None, 2),
        (1, None, 5, 10),
        (1, 3, 5, 10),
        (1, 3, 0, 0),
    ],
)
def test_stimuli_are_kept_unless_the_tissue_has_new_ones(passed_on, first, given, second, gained):
    def pacing(size):
        return None if size is None else [every_step(size)] if size else []

    result = run(Tissue(bucket(), (), stimuli=pacing(first)), stimuli=pacing(given))
    for _ in range(2):
        result = run(Tissue(bucket(), (), stimuli=pacing(second)), resume=passed_on(result))
        assert np.ptp(result.voltage) == gained
    assert np.ptp(run(bucket(), resume=result, stimuli=every_step(7)).voltage) == 14


def test_a_masked_stimulus_is_kept(passed_on):
    cells = Tissue(bucket(), 3)
    first = run(cells, stimuli=every_step(1, region=[True, False, True]))
    assert run(cells, resume=passed_on(first)).final["v"].tolist() == [4, 0, 4]


def test_a_constant_input_is_kept_and_a_series_is_asked_for(passed_on):
    second = run(clamp(), resume=passed_on(run(clamp(), inputs={"drive": 1.5})))
    assert second.final["x"] == 6
    third = passed_on(run(clamp(), resume=second, inputs={"drive": [1, 2]}))
    with pytest.raises(DfcError, match="drive was a series, of which nothing is left"):
        run(clamp(), resume=third, duration=1)
    assert run(clamp(), resume=third, inputs={"drive": -1}).final["x"] == 7


def test_a_run_that_stopped_keeps_the_rest_of_its_series_and_its_sample_times(
    passed_on, monkeypatch
):
    do = driver._Tally.do

    def interrupted(tally, step, job, **options):
        if step:
            raise KeyboardInterrupt
        do(tally, step, job, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:
        patch.setattr(job_cutting, "MOST_STEPS", 4)
        patch.setattr(driver._Tally, "do", interrupted)
        run(clamp(), duration=10, sample=3, inputs={"drive": np.arange(10) / 8})
    kept = passed_on(stop.value.result)
    rest = run(clamp(), duration=6, sample=3, resume=kept)
    assert rest.t.tolist() == [6, 9, 10] and (8 * rest["x"]).tolist() == [15, 36, 45]
    with pytest.raises(DfcError, match="only 6 ms is left"):
        run(clamp(), duration=7, resume=kept)


def test_a_design_keeps_them_or_says_why_it_cannot(passed_on):
    first = passed_on(run(leak(), parameters={"rate": 2}))

    def clock(model, runtime=None, **options):
        design = in_format(model, FORMAT, dt=1, runtime=runtime)
        return driver.run(*design, duration=2, resume=first, **options).final["clock"]

    assert clock(leak(), {"rate": (0, 4)}) == clock(leak().with_parameters({"rate": 2})) == 8
    with pytest.raises(DfcError, match=r"had rate = 2, but .* parameters=\{'rate': 1.0\}"):
        clock(leak())
    assert clock(leak(), parameters={"rate": 1}) == 6


def test_a_live_run_takes_them_and_hands_them_on(passed_on):
    first = passed_on(run(leak(), parameters={"rate": 2, "tau": 1}, stimuli=every_step(3)))
    design = in_format(leak(), FORMAT, dt=1, runtime={"rate": (0, 4), "tau": (1, 4)})
    live = LiveRun(*design, resume=first)
    assert dict(live.advance(2).final) == {"cell.v": 3, "clock": 8}
    live.set(rate=4)
    assert dict(run(leak(), resume=passed_on(live.advance(1))).final) == {"cell.v": 3, "clock": 20}


def test_a_live_run_does_not_keep_an_input_that_was_for_one_stretch():
    live = LiveRun(*in_format(clamp(), FORMAT, dt=1), resume=run(clamp(), inputs={"drive": [1, 2]}))
    for _ in range(2):
        with pytest.raises(DfcError, match="has no value"):
            live.advance(1)
        live.advance(1, inputs={"drive": 1})


def test_provenance_is_plain_and_has_every_option(passed_on):
    cable = Tissue(leak(), 2000, dx=1, diffusion=0.25)
    first = run(cable, initial={"v": np.ones(2000)}, stimuli=every_step(2, region=np.s_[:5]))
    second = run(cable, resume=first, probes=np.array([3]), record=iter(["current"]), sample=2)
    found = passed_on(second).provenance
    assert found == second.provenance == json.loads(json.dumps(found, allow_nan=False))
    assert found["model"]["name"] == "leak" and found["design"] is None and found["version"]
    assert (found["tissue"]["shape"], found["tissue"]["diffusion"]) == ([2000], 0.25)
    assert found["options"].pop("resume")["time"] == 2
    pulse = {"amplitude": 2, "duration": 1, "start": [0], "period": 1, "count": None}
    assert found["options"] == {
        "duration": 2,
        "dt": 1,
        "method": "euler",
        "engine": "reference",
        "device": "cpu",
        "sample": 2,
        "chosen": [],
        "probes": [3],
        "record": ["cell.v", "cell.current"],
        "record_from": 0,
        "initial": {},
        "parameters": {},
        "inputs": {},
        "on_overflow": "raise",
        "stimuli": [pulse | {"region": "[:5]"}],
    }
    assert first.provenance["options"]["initial"]["cell.v"].keys() == {"shape", "sha256"}


def test_a_saved_design_gives_the_same_file_as_the_one_it_was(tmp_path):
    design = dfc.compile(leak(), dt=1, method="euler", precision=FORMAT)
    again = dfc.load_design(design.save(tmp_path / "design"))
    for name, each in (("a.npz", design), ("b.npz", again)):
        each.run(duration=2, engine="golden").save(tmp_path / name)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    found = dfc.load_result(tmp_path / "a.npz").provenance
    assert found["model"] == run(leak()).provenance["model"]
    assert int(found["design"]["identity"], 16) == design.hardware.ports.identity


def test_the_hash_of_a_model_follows_its_values_and_equations():
    models = [leak(), leak().with_parameters({"tau": 4 + 1e-15}), leak().scaled("current", 2)]
    models += [leak().scaled("current", 2 + 1e-15), bucket()]
    assert len({*map(model_hash, models)}) == len(models)
    assert model_hash(leak().copy()) == model_hash(leak())


@pytest.mark.slow
def test_it_is_the_same_in_another_process():
    script = "import dfc, dfc.cardiac.sim.provenance as p; print(p.model_hash(dfc.models.tp06()))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert said.strip() == model_hash(dfc.models.tp06())
