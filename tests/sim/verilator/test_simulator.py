import re
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc.backends.verilog.ports import CorePorts
from dfc.driver.running.cosim import compare_outputs
from dfc.driver.running.random_data import random_inputs
from dfc.ir.kernel_io import KernelInputs
from dfc.sim import golden
from dfc.sim.verilator import Simulator
from dfc.util.serial import from_data, to_data
from tests.backends.verilog.kernels import BYTE, awkward, design_of, plus


def simulator(design, verilog=None, **options):
    hardware = design.hardware
    ports = from_data(to_data(hardware.ports), CorePorts)
    return Simulator(verilog or design.verilog, hardware.top, ports, **options)


def counting(tokens):
    return KernelInputs({"x": [np.arange(tokens, dtype=np.uint64) % 200]}, {"c": 3})


@pytest.mark.parametrize("stalls", [0, 0.1, 0.5, 0.9])
def test_runs_that_end_in_every_way_match_golden(stalls):
    design = design_of(awkward, "class")
    graph, dice = design.hardware.graph, np.random.default_rng(0)
    core = simulator(design, stalls=stalls, seed=int(10 * stalls))
    for seed in range(40):
        inputs = random_inputs(graph, 120, seed)
        lengths = dice.choice([0, 1, 2, 3, 50, 120, 120, 120], 3)
        streams = {
            label: [field[:length] for field in fields]
            for (label, fields), length in zip(inputs.streams.items(), lengths, strict=False)
        }
        inputs = replace(inputs, streams=streams, ticks=int(lengths[2]) if seed % 2 else None)
        expected, actual = golden.run(graph, inputs), core.run(inputs)
        compare_outputs(expected, actual)
        assert actual.taken == expected.taken


def test_runs_follow_one_another_with_no_reset():
    core = simulator(design_of(plus), stalls=0.3)
    for tokens in (5, 1, 300, 2):
        assert core.run(counting(tokens)).streams["y"][0].tolist() == [
            n % 200 + 3 for n in range(tokens)
        ]
    assert core.resets == 1


def test_clocks_are_counted_and_stalls_cost_some():
    core = simulator(design_of(plus))
    assert core.run(counting(20_010)).clocks - core.run(counting(10)).clocks == 20_000
    assert simulator(design_of(plus), stalls=0.3).run(counting(1000)).clocks > 1500


@pytest.mark.parametrize(
    ("line", "damaged", "symptom"),
    [
        (r"run_go <= .*", "run_go <= 0;", "it is stuck after 0 ticks"),
        pytest.param(
            r"s_axil_rvalid <= .*",
            "s_axil_rvalid <= 0;",
            "s_axil does not answer",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            r"assign m_axis_y_free = .*",
            "assign m_axis_y_free = 1;",
            "changed a beat that was",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_damaged_core_is_an_error_and_not_a_hang(line, damaged, symptom):
    verilog, count = re.subn(line, damaged, design_of(plus).verilog)
    assert count == 1
    with pytest.raises(dfc.DfcError, match=symptom):
        simulator(design_of(plus), verilog, stalls=0.3).run(counting(100))


@pytest.mark.slow
def test_a_run_that_takes_no_tokens_is_stopped():
    @dfc.kernel
    def once(k):
        k.output("y", k.input("x", BYTE, enable=k.counter() == 0))

    with pytest.raises(dfc.DfcError, match="will never end"):
        simulator(dfc.compile(once)).run(replace(counting(2), idle_timeout_ticks=20_000))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('initial $display("hello");', r"has '\$display', which dfc never writes"),
        ("assign = ;", "(?s)verilator failed.*syntax error.*compile the design again"),
    ],
)
def test_verilog_that_dfc_did_not_write_is_refused(extra, message):
    verilog = design_of(plus).verilog.replace("endmodule", f"{extra}\nendmodule", 1)
    with pytest.raises(dfc.DfcError, match=message):
        simulator(design_of(plus), verilog)


def test_a_waveform_has_the_users_names_and_values(tmp_path):
    path = tmp_path / "new folder" / "run.vcd"
    design_of(plus).run({"x": [40, 90]}, scalars={"c": 3}, engine="verilator", waveform=path)
    text = path.read_text()
    for name, values in (("x_s1", (40, 90)), ("m_axis_y_tdata", (43, 93))):
        code = re.search(rf"\$var wire +8 (\S+) {name} ", text)[1]
        assert all(f"\nb{value:08b} {code}\n" in text for value in values)


def test_a_waveform_that_cannot_be_written(tmp_path):
    with pytest.raises(dfc.DfcError, match="Cannot write"):
        simulator(design_of(plus), waveform=tmp_path)
