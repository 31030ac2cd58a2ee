"""`device=` and `--device`, as a user meets them."""

import errno
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc.cardiac.sim.engines.gpu import sampling, session
from dfc.cardiac.sim.engines.gpu.tiling import Tiling
from dfc.cardiac.sim.engines.native import NativeTissue
from dfc.cardiac.sim.running import job_cutting
from dfc.cardiac.sim.running.recording import Recorder
from dfc.cardiac.sim.running.run import run as run_on
from dfc.sim.gpu.device import DeviceError
from dfc.tools import cli
from dfc.util.errors import DivergenceError, RunError, SaturationError
from tests.cardiac.sim.engines.gpu.test_session import everything
from tests.cardiac.sim.small import bucket, explosion, leak, mitchell_schaeffer
from tests.designs import cable_design, small_design
from tests.sim.gpu.devices import device, gpu

ci = pytest.mark.ci


def main(arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(arguments)
    return ended.value.code


def check_same(run, **options):
    wanted, found = run(**options), run(**options, device=device())
    assert everything(found) == everything(wanted)
    assert found.provenance["options"]["device"] == device()
    assert wanted.provenance["options"]["device"] == "cpu"
    return found


def test_a_sheet_of_two_cell_types_has_the_same_beat_times():
    left = np.indices((9, 13))[1] < 6
    types = {dfc.models.minimal("endo"): left}
    pulse = dfc.Stimulus(amplitude=1, duration=1, region=np.s_[:4, :])
    options = {"dx": 0.25, "diffusion": 0.1, "activation": 0.5, "repolarisation": 0.2}
    sheet = dfc.Tissue(dfc.models.minimal(), (9, 13), stimuli=[pulse], cell_types=types, **options)
    found = check_same(partial(dfc.simulate, sheet), duration=400, dt=0.05, sample=20)
    assert np.isfinite(dfc.analysis.activation_times(found)).all()


@ci
@pytest.mark.parametrize(
    ("model", "method", "amplitude"),
    [("tp06", "rush-larsen", 52), ("beeler_reuter", "rush-larsen-2", 50), ("karma", "euler", 3)],
)
def test_a_published_cell_beats_with_the_same_bits(model, method, amplitude):
    run = partial(dfc.simulate, getattr(dfc.models, model)(), dt=0.02, method=method)
    found = check_same(
        run, duration=300, sample=5, stimuli=dfc.Stimulus(amplitude=amplitude, duration=1)
    )
    assert np.ptp(found.voltage) > 1


@ci
def test_a_tuned_design_has_the_same_bits_with_its_tables_laid_out_for_a_gpu():
    design = cable_design("minimal")
    engine = NativeTissue(design.parts.sweep, design.setup.grid)
    on_gpu = session.GpuTissue(engine, gpu(), lambda work, _: Tiling(1, 32, shared_tables=True))
    wanted, found = (run_on(design.setup, x, duration=20, sample=1) for x in (engine, on_gpu))
    assert everything(found) == everything(wanted)


@ci
def test_a_tuned_design_has_the_same_bits_and_the_same_first_overflow():
    design = cable_design("minimal")
    check_same(design.run, duration=40, sample=1, check=False)
    pulse, errors = dfc.Stimulus(amplitude=0.66, duration=40, region=np.s_[:5]), []
    for where in ("cpu", device()):
        with pytest.raises(SaturationError) as caught:
            design.run(duration=40, stimuli=[pulse] * 3, device=where)
        errors.append((str(caught.value), everything(caught.value.result)))
    assert errors[0] == errors[1]


def test_a_divergence_is_found_at_its_step():
    with pytest.raises(DivergenceError, match="at t = 1024 ms: v is not finite") as caught:
        dfc.simulate(explosion(), duration=2000, dt=1, method="euler", device=device())
    assert caught.value.result.final["v"] == 2.0**1023


def test_subnormal_numbers_are_kept():
    options = {"dt": 2, "method": "euler", "sample": None, "device": device()}
    assert dfc.simulate(leak(), duration=2 * 1070, **options).final["cell.v"] == 2.0**-1070


def test_a_live_run_is_steered_as_on_the_cpu():
    ends = []
    for where in ("cpu", device()):
        with small_design().open(device=where) as live:
            live.advance(1)
            live.set(w=0.5)
            live.stimulate(0.5, duration=0.25, region=np.s_[5:])
            ends.append(everything(live.advance(1.5)))
    assert ends[0] == ends[1]


@ci
def test_the_command_line_keeps_the_device_when_it_resumes(tmp_path):
    small_design().save(tmp_path / "design")
    first, second, third = (str(tmp_path / f"{name}.npz") for name in "abc")
    common = ["run", str(tmp_path / "design"), "--duration", "1", "--out"]
    assert main([*common, first, "--device", device().upper()]) == 0
    assert main([*common, second, "--resume", first]) == 0
    assert main([*common, third, "--resume", first, "--device", "cpu"]) == 0
    on_gpu, on_cpu = dfc.load_result(second), dfc.load_result(third)
    assert [x.provenance["options"]["device"] for x in (on_gpu, on_cpu)] == [device(), "cpu"]
    assert everything(on_gpu) == everything(on_cpu)


def test_the_command_line_simulates_on_a_device(tmp_path):
    out, step = str(tmp_path / "a.npz"), ["--dt", "0.05", "--method", "euler"]
    assert (
        main(["simulate", "karma", *step, "--duration", "1", "--device", device(), "--out", out])
        == 0
    )
    assert dfc.load_result(out).provenance["options"]["device"] == device()


def test_a_population_runs_on_the_device():
    def measure(result):
        return {"v": result.final["v"], "gpu": result.provenance["options"]["device"] != "cpu"}

    run = partial(dfc.explore.population, mitchell_schaeffer(), {"tau_in": [0.2, 0.3]}, measure)
    options = {"duration": 5, "dt": 0.05, "method": "euler", "initial": {"v": 0.3}, "workers": 1}
    wanted, found = run(**options), run(**options, device=device())
    assert found["v"].tolist() == wanted["v"].tolist()
    assert found["gpu"].all()


def test_a_disk_that_fills_beside_a_later_job_keeps_the_run_up_to_there(monkeypatch):
    monkeypatch.setattr(sampling, "PENDING_BYTES", 0)
    monkeypatch.setattr(job_cutting, "MOST_STEPS", 4)
    add, calls = Recorder.add, []

    def add_twice(*arguments):
        calls.append(None)
        if len(calls) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        add(*arguments)

    monkeypatch.setattr(Recorder, "add", add_twice)
    with pytest.raises(RunError, match="Cannot record past t = 16 ms: No space") as caught:
        dfc.simulate(leak(), duration=64, dt=2, method="euler", sample=2, device=device())
    assert caught.value.result.final["cell.v"] == 2.0**-8
    assert caught.value.result.voltage.tolist() == [2.0**-n for n in range(8)]


def test_too_little_memory_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(gpu(), "properties", replace(gpu().properties, largest_buffer=1 << 20))
    sheet = dfc.Tissue(bucket(), (512, 512), dx=1, diffusion=0.1)
    run = partial(dfc.simulate, sheet, duration=1, dt=1, method="euler", device=device())
    with pytest.raises(DeviceError, match=r"2\.0 MiB for .* 262,144 cells is more .* fewer cells"):
        run()
    monkeypatch.setattr(session, "MOST_CELLS", 1000)
    with pytest.raises(DeviceError, match="One GPU takes up to 1,000 cells, not 262,144"):
        run()


@pytest.mark.parametrize("wrong", ["gpu", "cuda:", "cpu:0", "cuda:-1", None, 0])
def test_an_unknown_device_is_refused(wrong):
    for run in (partial(dfc.simulate, leak()), small_design().run):
        with pytest.raises(dfc.DfcError, match='device must be "cpu", "cuda" or "opencl", not'):
            run(duration=1, device=wrong)


@pytest.mark.parametrize("engine", ["golden", "verilator", "board"])
def test_only_the_native_engine_takes_a_gpu(engine):
    with pytest.raises(dfc.DfcError, match=f'"{engine}" cannot run on a GPU. Choose "native"'):
        small_design().run(duration=1, engine=engine, device="cuda")


def test_every_function_of_the_reference_has_the_same_bits():
    model = dfc.Model("functions", voltage=None)
    x = model.parameter("x", 0.0)
    model.ode(model.state("y", 0.0), 0)
    functions = [sp.exp, sp.log, sp.tanh, sp.sqrt, sp.sin, sp.cos, sp.floor, abs]
    for number, value in enumerate([*(f(x) for f in functions), sp.exp(x) - 1, abs(x) ** (x / 64)]):
        model.output(f"f{number}", value)
    random = np.random.default_rng(0)
    xs = np.r_[random.uniform(-750, 710, 500), 10 ** random.uniform(-320, 300, 500), 0]
    cells = dfc.Tissue(model, xs.shape, parameters={"x": xs})
    run = partial(dfc.simulate, cells, duration=0, dt=1, method="euler")
    with pytest.warns(dfc.DfcWarning, match="not finite"):
        wanted, found = run(), run(device=device())
    for name, values in wanted.traces.items():
        numbers = ~np.isnan(values)
        assert np.array_equal(~np.isnan(found[name]), numbers)
        assert found[name][numbers].tobytes() == values[numbers].tobytes()


def test_the_viewer_passes_the_device_on(tmp_path, capsys):
    small_design().save(tmp_path)
    for what in ([str(tmp_path)], ["--spacing", "8"]):
        assert main(["view", *what, "--engine", "golden", "--device", "cuda", "--no-browser"]) == 2
        assert "a GPU" in capsys.readouterr().err
