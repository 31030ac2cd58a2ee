"""Tissue in external memory, against the same tissue on the chip."""

import re
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc.sim.verilator import Simulator
from dfc.util.errors import CoreError
from tests.backends.verilog.kernels import lint
from tests.designs import SMALL, bits, hosted, leaky_cell, plain_cell

EXTERNAL = {"memory": "external", "target": "generic"}
slow = pytest.mark.slow
pytestmark = pytest.mark.xdist_group("passes")  # or one worker waits while another builds sheet()


def tissue(shape):
    stimuli = [
        dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[..., :2]),
        dfc.Stimulus(amplitude=-2, start=1, duration=0.3, region=np.s_[1:]),
    ]
    diffusion = [0.3, 0.7, 0.5][: len(shape)]
    return dfc.Tissue(plain_cell(), shape, dx=1, diffusion=diffusion, stimuli=stimuli)


def relaxing_cell():
    model = dfc.Model("relaxing")
    for state in (model.state("v", 0.125), model.state("w", 0.5)):
        model.ode(state, -state / 4)
    return model


@cache
def sheet():
    """Four cells side by side, and two steps in a pass."""
    return dfc.compile(tissue((9, 7)), pipes=8, **SMALL, **EXTERNAL)


def assert_same_as_golden(design, engine, **options):
    expected = design.run(engine="golden", **options)
    actual = dfc.cardiac.sim.running.run.run(design._setup, engine, **options)
    assert bits(actual) == bits(expected)
    for name in ("v", *options.get("record", ())):
        np.testing.assert_array_equal(actual[name], expected[name])


@pytest.mark.parametrize("stalls", [0, 0.4])
@pytest.mark.parametrize(
    "recording", [{"sample": None}, {"sample": 0.375, "probes": [(8, 6), (0, 1)]}]
)
def test_passes_give_goldens_bits(stalls, recording):
    design = sheet()
    assert (design.report["steps_per_pass"], design.pipes) == (2, 8)
    engine = hosted(design, design.hardware.simulator(stalls=stalls))
    initial = {"v": np.random.default_rng(0).random((9, 7))}
    assert_same_as_golden(design, engine, duration=3.375, initial=initial, **recording)


@slow
@pytest.mark.parametrize(
    ("shape", "pipes", "precision"),
    [((700,), 5, (6, 12)), ((3, 4, 5), 3, (8, 24)), ((2, 1), 1, (6, 12)), ((40, 33), 7, (6, 12))],
)
def test_every_shape_passes_cosimulation(shape, pipes, precision):
    options = SMALL | {"precision": dfc.dfeFloat(*precision)}
    design = dfc.compile(tissue(shape), pipes=pipes, **options, **EXTERNAL)
    assert_same_as_golden(design, design._engine("verilator"), duration=4, sample=2)
    assert design.cosim(duration=0.5) > 0


@slow
def test_a_slot_wider_than_a_beat_is_split():
    model = dfc.Model("relay")
    states = [model.state("v" if n == 0 else f"x{n}", n / 8) for n in range(9)]
    for earlier, later in zip(states[-1:] + states, states, strict=False):
        model.ode(later, earlier)
    options = SMALL | {"precision": dfc.dfeFloat(11, 53)}
    design = dfc.compile(dfc.Tissue(model, 50, dx=1, diffusion=1), pipes=2, **options, **EXTERNAL)
    assert design.hardware.ports.queue.packing.beats == 2
    engine = hosted(design, design.hardware.simulator(stalls=0.3))
    assert_same_as_golden(design, engine, duration=1.125, initial={"v": np.arange(50)})


@pytest.mark.slow
def test_inputs_outputs_and_parameters_go_through_passes():
    cells = dfc.Tissue(leaky_cell(), shape=(5,))
    design = dfc.compile(cells, pipes=7, runtime={"leak": (0.1, 1)}, **SMALL, **EXTERNAL)
    assert_same_as_golden(
        design,
        design._engine("verilator"),
        duration=3,
        sample=1,
        record_from=1,
        probes=[4, 1],
        record=["w", "current"],
        inputs={"drive": np.sin(np.arange(25) // 5)},
        parameters={"leak": np.linspace(0.1, 1, 5)},
    )


@slow
def test_a_resized_cable_keeps_the_length_of_its_passes():
    design = dfc.compile(tissue((700,)), pipes=3, **SMALL, **EXTERNAL).resized(20)
    assert_same_as_golden(design, design._engine("verilator"), duration=2, sample=1)


@slow
def test_masks_fibres_rings_cell_types_and_timers_go_through_passes(tmp_path):
    rng = np.random.default_rng(0)
    tube = dfc.Tissue(
        plain_cell(),
        (6, 7),
        dx=1,
        diffusion=(0.5, 0.2),
        fibres=rng.normal(size=(6, 7, 2)),
        mask=rng.random((6, 7)) < 0.8,
        periodic=True,
        cell_types={relaxing_cell(): np.s_[:2]},
        activation=0.3,
        stimuli=dfc.Stimulus(1, start=0.25, duration=0.5, region=rng.random((6, 7)) < 0.5),
    )
    design = dfc.load_design(dfc.compile(tube, pipes=3, **SMALL, **EXTERNAL).save(tmp_path))
    options = {"duration": 2, "sample": 1}
    engine = hosted(design, design.hardware.simulator(stalls=0.3))
    assert_same_as_golden(design, engine, **options)
    assert np.isfinite(dfc.analysis.activation_times(design.run(**options))).any()


@slow
def test_shared_operators_and_run_time_diffusion_go_through_passes():
    options = {"pipes": 2, "interval": 3, "runtime": {"diffusion": (0.1, 1)}}
    cable = dfc.Tissue(plain_cell(), 30, dx=1, diffusion=0.5)
    design = dfc.compile(cable, **options, **SMALL, **EXTERNAL)
    engine = hosted(design, design.hardware.simulator(stalls=0.3))
    given = {"initial": {"v": np.arange(30) % 3}, "parameters": {"diffusion": 0.8}}
    assert_same_as_golden(design, engine, duration=2, **given)


@slow
def test_only_a_step_that_is_taken_raises_an_overflow_flag():
    cells = dfc.Tissue(plain_cell(), 3, activation=0.5)
    design = dfc.compile(cells, pipes=2, **SMALL, **EXTERNAL)
    # The timer is full after three steps, so the fourth overflows.
    options = {"initial": {"activation": 2**27 - 4}, "sample": None, "on_overflow": "flag"}
    runs = (
        design.run(duration=steps * design.dt, engine="verilator", **options) for steps in (3, 4)
    )
    assert [run.saturated for run in runs] == [(), ("tissue.activation",)]


@slow
@pytest.mark.parametrize(("passes", "resets"), [(2, 1), (9, 2)])
def test_a_run_that_is_cut_short_leaves_nothing_for_the_next(passes, resets):
    """It stops in its second pass. Only orders that are left over call for a reset."""
    design, hardware = sheet(), sheet().hardware
    core = Simulator(hardware.verilog, hardware.top, hardware.ports, stalls=0.3)

    def after_a_false_start(inputs):
        streams = inputs.streams | {
            "passes": [field[:passes] for field in inputs.streams["passes"]]
        }
        core.run(replace(inputs, streams=streams, ticks=design.report["ticks_per_pass"] + 7))
        return core.run(inputs)

    assert_same_as_golden(design, hosted(design, after_a_false_start), duration=2, sample=None)
    assert core.resets == resets


@slow
def test_memory_does_not_hold_the_cascade_back():
    design = dfc.compile(tissue((300, 200)), pipes=8, **SMALL, **EXTERNAL)
    short, long = (
        design.run(duration=ms, sample=None, stimuli=[], engine="verilator").clocks for ms in (1, 2)
    )
    assert (long - short) / 8 == design.report["cycles_per_step"] < 1.01 * 300 * 200 / 8


def test_the_state_leaves_the_chip_only_when_it_must():
    def report(side, target="vu9p"):
        return dfc.compile(tissue((side, side)), pipes=4, target=target, **SMALL).report

    assert report(500)["memory"] == "chip"
    assert report(2000)["memory"] == "chip" and report(2000, "max5c")["memory"] == "external"
    large = report(3200)
    assert large["memory"] == "external"
    assert large["external_bytes"] >= 3200 * 3200 * 2 * 18 / 8
    assert large["estimate"]["bram"] < 100
    assert report(2000, "ulx3s-85f")["memory"] == "chip"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "external"}, "no external memory for the target ulx3s-85f"),
        ({"memory": "externel"}, "external"),
    ],
)
def test_a_memory_that_is_not_there_is_refused(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.compile(tissue((4, 4)), **SMALL, **options)


def test_it_is_saved_and_loaded(tmp_path):
    folder = sheet().save(tmp_path)
    assert "memory_base" in (folder / "registers.md").read_text()
    loaded = dfc.load_design(folder)
    assert loaded.report == sheet().report
    assert_same_as_golden(loaded, loaded._engine("verilator"), duration=1)


@slow
def test_the_verilog_is_clean(tmp_path):
    assert lint(tmp_path, sheet().verilog) == (0, "")


@slow
def test_the_memory_model_notices_a_burst_out_of_bounds():
    hardware = sheet().hardware
    text, count = re.subn(r"(assign m_axi_awaddr = )", r"\1 64'h10000 + ", hardware.verilog)
    assert count == 1
    engine = hosted(sheet(), Simulator(text, hardware.top, hardware.ports).run)
    with pytest.raises(CoreError, match="outside its memory"):
        dfc.cardiac.sim.running.run.run(sheet()._setup, engine, duration=1)


def test_cocotb_drives_the_manager_against_its_ram(tmp_path):
    command = [sys.executable, "-m", "pytest", "-s", sheet().save(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "TESTS=2 PASS=2" in done.stdout, done.stdout
