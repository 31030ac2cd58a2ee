import json
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import dfc
from dfc.cardiac.sim.engines.stateless import StatelessEngine
from dfc.cardiac.sim.results import disk_arrays
from dfc.cardiac.sim.running import run as driver
from dfc.cardiac.sim.running.live import LiveRun
from tests.cardiac.sim.small import bucket, clamp, in_format, leak, mitchell_schaeffer

PULSE = dfc.Stimulus(0.5, start=(0.5, 3), duration=1, region=np.s_[:2])
DECAY = 0.75 ** np.arange(5)


def sheet():
    return dfc.Tissue(mitchell_schaeffer(), (4, 3), dx=1, diffusion=0.5, stimuli=[PULSE])


def decay(source=None, **options):
    return dfc.simulate(source or leak(), **{"duration": 4, "dt": 1, "method": "euler", **options})


def again(result, folder):
    result.save(folder / "run.npz")
    return dfc.load_result(folder / "run.npz")


def bits(result):
    return {name: values.tolist() for name, values in result.snapshot.values.items()}


@pytest.fixture
def little_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(disk_arrays, "IN_MEMORY", 16)
    monkeypatch.setattr(disk_arrays, "BLOCK_VALUES", 7)
    monkeypatch.setenv("DFC_CACHE", str(tmp_path / "cache"))


def test_a_saved_run_resumes_with_identical_bits(tmp_path):
    half = again(dfc.simulate(sheet(), duration=2, dt=0.125, method="euler"), tmp_path)
    whole = dfc.simulate(sheet(), duration=5, dt=0.125, method="euler")
    assert bits(dfc.simulate(sheet(), duration=3, resume=half)) == bits(whole)


@pytest.mark.parametrize(
    ("format", "engine"), [(dfc.dfeFloat(6, 12), "native"), (dfc.dfeFloat(16, 64), "golden")]
)
def test_so_does_a_design_on_another_engine(tmp_path, format, engine):
    golden = in_format(sheet(), format, dt=0.125)
    half = again(driver.run(*golden, duration=2), tmp_path)
    rest = driver.run(*in_format(sheet(), format, dt=0.125, engine=engine), duration=2, resume=half)
    assert bits(rest) == bits(driver.run(*golden, duration=4))


@pytest.mark.parametrize("options", [{}, {"sample": None}, {"probes": [(3, 1), (0, 0)]}])
def test_everything_comes_back(tmp_path, options):
    result = dfc.simulate(sheet(), duration=2, dt=0.125, record=["inward"], **options)
    loaded = again(result, tmp_path)
    assert repr(loaded) == repr(result) and loaded.dx == 1
    assert np.array_equal(loaded.t, result.t) and np.array_equal(loaded.probes, result.probes)
    assert np.array_equal(loaded["inward"], result["inward"])
    assert np.array_equal(loaded.final["h"], result.final["h"])
    loaded.save(tmp_path / "copy.npz")
    assert (tmp_path / "copy.npz").read_bytes() == (tmp_path / "run.npz").read_bytes()


def test_names_cannot_clash_with_those_of_the_file(tmp_path):
    model, names = dfc.Model("odd"), ["u", "t", "voltage", "record.t", "dfc/about", "file", "é ☃"]
    for number, name in enumerate(names):
        model.ode(model.state(name, number), 0)
    loaded = again(decay(model, record=names), tmp_path)
    assert [loaded[name][-1] for name in names] == list(range(len(names)))
    assert again(decay(clamp(), inputs={"drive": 1}), tmp_path)["x"].tolist() == [0, 1, 2, 3, 4]


def test_a_file_that_numpy_compressed_still_loads(tmp_path, little_memory):
    decay().save(tmp_path / "run.npz")
    np.savez_compressed(tmp_path / "small.npz", **np.load(tmp_path / "run.npz"))
    assert np.array_equal(dfc.load_result(tmp_path / "small.npz").voltage, DECAY)


def changed(path, about=None, **members):
    arrays = dict(np.load(path))
    text = json.dumps(json.loads(arrays["dfc/about"].item()) | (about or {}))
    np.savez(path, **{**arrays, "dfc/about": text.encode(), **members})


def flip_a_state(path):
    data = path.read_bytes()
    at = data.rindex(DECAY[-1].tobytes())
    path.write_bytes(data[:at] + b"\x01" + data[at + 1 :])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "Cannot read"),
        (lambda path: path.write_text("t,v\n"), "not an .npz file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-99]), "damaged"),
        (flip_a_state, "damaged.*CRC"),
        (lambda path: np.savez(path, t=[0]), "numpy.load"),
        (lambda path: changed(path, {"format": 2}), "format 2.*Update"),
        (lambda path: changed(path, {"shape": [3]}), "damaged"),
        (lambda path: changed(path, voltage=[1.0]), "has shape"),
        (lambda path: changed(path, voltage=np.array([print] * 5)), "allow_pickle"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, message):
    decay().save(tmp_path / "run.npz")
    spoil(tmp_path / "run.npz")
    with pytest.raises(dfc.DfcError, match=f"(?=.*run.npz).*{message}"):
        dfc.load_result(tmp_path / "run.npz")


def test_a_long_recording_lies_on_disk_and_leaves_no_file(tmp_path, little_memory):
    result = decay(dfc.Tissue(leak(), (2, 3)), record=["current"])
    loaded = again(result, tmp_path)
    loaded.save(tmp_path / "run.npz")  # over the file that it reads from
    for held in (result, loaded, dfc.load_result(tmp_path / "run.npz")):
        assert not held.voltage.flags.writeable and held.voltage.flags.aligned
        assert np.array_equal(held["current"][:, 1, 2], DECAY / 4)
    assert zipfile.ZipFile(tmp_path / "run.npz").testzip() is None
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_recording_larger_than_the_disk_is_refused(little_memory, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=39))
    with pytest.raises(dfc.DfcError, match=r"GiB of disk.*probes.*DFC_CACHE"):
        decay()


@dataclass
class Stopping(StatelessEngine):
    """Does jobs of two steps, and calls `stop` in the third."""

    engine: object
    stop: object
    jobs: int = 0
    longest_job = 2

    @property
    def formats(self):
        return self.engine.formats

    def run(self, states, job):
        self.jobs += bool(job.steps)
        if job.steps and self.jobs == 3:
            self.stop()
        return self.engine.run(states, job)


def filling(stop):
    tissue = dfc.Tissue(bucket(), (), stimuli=[dfc.Stimulus(1, duration=99)])
    setup, engine = in_format(tissue, dfc.dfeFloat(8, 24), dt=1)
    return setup, Stopping(engine, stop)


def control_c():
    signal.default_int_handler(signal.SIGINT, None)


def test_control_c_keeps_what_was_computed(tmp_path):
    run = filling(control_c)
    with pytest.raises(KeyboardInterrupt, match="up to 4 ms") as stop:
        driver.run(*run, duration=9)
    kept = again(stop.value.result, tmp_path)
    rest = driver.run(*run, duration=5, resume=kept)
    assert [*kept.t, *rest.t] == [*kept.voltage, *rest.voltage] == list(range(10))


def test_a_live_run_stands_where_it_was_interrupted():
    live = LiveRun(*filling(control_c))
    with pytest.raises(KeyboardInterrupt):
        live.advance(9)
    assert live.time == live.state["v"] == 4


def test_a_full_disk_keeps_what_was_recorded(little_memory, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    run = filling(lambda: monkeypatch.setattr(disk_arrays.DiskRows, "append", full))
    with pytest.raises(dfc.DfcError, match="past t = 4 ms: No space") as stop:
        driver.run(*run, duration=9)
    assert stop.value.result.voltage.tolist() == [0, 1, 2, 3]


LONG = """
import sys, dfc
sheet = dfc.Tissue(dfc.models.karma(), (256, 256), dx=0.25, diffusion=0.11, stimuli=[])
result = dfc.simulate(sheet, duration=100, dt=0.05, method="euler", sample=0.05)
result.save(sys.argv[1])
loaded = dfc.load_result(sys.argv[1])
dfc.analysis.activation_times(loaded.t, loaded.voltage, threshold=1)
# Not ru_maxrss, which starts from the size of the process that started this one.
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(loaded.voltage.nbytes, int(peak) * 1024)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_gigabyte_is_recorded_saved_and_measured_in_far_less_memory(tmp_path):
    command = [sys.executable, "-c", LONG, tmp_path / "long.npz"]
    recorded, most = map(int, subprocess.check_output(command).split())
    (tmp_path / "long.npz").unlink()
    assert recorded > 10**9 and most < recorded / 2


@pytest.mark.slow
def test_a_tuned_design_resumes_from_a_file_on_every_engine(tmp_path):
    tissue = sheet().changed(mask=np.arange(12).reshape(4, 3) != 7, activation=0.3)
    design = dfc.compile(tissue, dt=0.1, method="euler", pipes=2)
    half, whole = again(design.run(duration=1), tmp_path), design.run(duration=4)
    for engine in ("golden", "native", "verilator"):
        assert bits(design.run(duration=3, resume=half, engine=engine)) == bits(whole)


def test_large_states_stay_in_their_file_and_are_still_checked(tmp_path, monkeypatch):
    monkeypatch.setattr("dfc.cardiac.sim.results.result.LARGE_STATES", 0)
    monkeypatch.setattr("dfc.cardiac.sim.results.compressed.LARGE_STATES", 1000)
    cells, start = dfc.Tissue(leak(), 500), np.linspace(1, 2, 500)
    run = {"dt": 0.5, "method": "euler", "sample": None}
    first = dfc.simulate(cells, duration=1, initial={"v": start}, **run)
    first.save(path := tmp_path / "run.npz")
    loaded = dfc.load_result(path)
    assert not loaded.snapshot.values["cell.v"].flags.writeable
    assert np.array_equal(loaded.compressed.points, first.compressed.points)
    resumed = dfc.simulate(cells, duration=1, resume=loaded, **run)
    assert resumed.final["v"] == pytest.approx(start * (1 - 0.5 / 4) ** 4, rel=1e-14)
    data = path.read_bytes()
    (damaged := tmp_path / "damaged.npz").write_bytes(
        data.replace(first.final["v"][250].tobytes(), bytes(8))
    )
    with pytest.raises(dfc.DfcError, match="is damaged"):
        dfc.load_result(damaged)
