import hashlib
import os
import re
import subprocess
import sys

import pytest

import dfc
from dfc.backends.identifiers import UniqueNames, plain, top_name
from dfc.fpga.flow.yosys import run_yosys
from tests.backends.verilog.kernels import BYTE, awkward, design_of, lint, plus
from tests.designs import SMALL, cable_design, small_design
from tests.examples.twelve import CASES
from tests.paths import ROOT

slow = pytest.mark.slow


def awkward_cell():
    model = dfc.Model("reg")
    states = [model.state(name, 0.5) for name in ("reg", "class", "clk", "τ", "a.b", "V", "v")]
    for state, other in zip(states, states[1:] + states[:1], strict=True):
        model.ode(state, other - state)
    return dfc.compile(model, **SMALL)


DESIGNS = [
    pytest.param(lambda: design_of(awkward, "class"), id="awkward kernel"),
    pytest.param(awkward_cell, id="awkward cell"),
    pytest.param(small_design, id="cable", marks=slow),
    pytest.param(lambda: cable_design("minimal"), id="tuned cable", marks=slow),
    *(pytest.param(case.design, id=number, marks=slow) for number, case in CASES.items()),
]


@pytest.mark.parametrize("make", DESIGNS)
def test_lint_and_yosys_check_are_clean(make, tmp_path):
    design = make()
    top = design.report["top"]
    assert lint(tmp_path, design.verilog) == (0, "")
    run_yosys(design.verilog, top, f"hierarchy -check -top {top}; proc; flatten; check -assert")


@slow
def test_the_checks_can_fail(tmp_path):
    broken = re.sub("assign irq = .*", "", design_of(plus).verilog)
    assert "irq" in lint(tmp_path, broken)[1]
    with pytest.raises(dfc.DfcError, match="check -assert"):
        run_yosys(broken, "plus", "proc; check -assert")


@slow
@pytest.mark.parametrize("name", ["irq", "x_s1", "τ model"])
def test_any_name_for_the_core(name, tmp_path):
    assert lint(tmp_path, design_of(plus, name).verilog) == (0, "")


def test_the_users_names_are_in_the_verilog():
    words = set(re.findall(r"\w+", design_of(awkward, "class").verilog))
    assert {"dfc_class", "s_axis_reg_tdata", "s_axis_clk_tdata", "tau_memory"} <= words
    assert {"m_axis_a_b_tdata", "m_axis_A_b_2_tdata", "m_axis_a_b_3_tdata"} <= words
    for name in ("wire", "tau", "clk"):
        assert any(re.fullmatch(rf"{name}_s\d+", word) for word in words)


def test_names():
    texts = ["τ_h", "Δv", "é", "a..b", "1", "", "水"]
    assert list(map(plain, texts)) == ["tau_h", "Deltav", "e", "a_b", "n1", "n", "u6c34"]
    assert list(map(top_name, ["My_core", "wire", "a b"])) == ["My_core", "dfc_wire", "a_b"]
    assert list(map(UniqueNames().fresh, ["v", "V", "v_2", "v"])) == ["v", "V_2", "v_2_2", "v_3"]


def test_a_block_is_written_once_however_often_it_is_used():
    @dfc.kernel
    def sums(k):
        fields = k.input("x", [dfc.dfeFloat(5, 8)] * 6)
        k.output("y", [fields[n] + fields[n + 1] for n in range(5)])

    text = dfc.compile(sums).verilog
    assert re.findall(r"^module (\w+)", text, re.M) == ["sums", "sums__add_f5_8"]
    assert len(re.findall(r"^ +sums__add_f5_8 ", text, re.M)) == 5


def test_the_same_text_in_another_process_and_no_paths():
    text = design_of(awkward, "class").verilog
    script = (
        "import hashlib; from tests.backends.verilog.kernels import awkward, design_of;"
        "print(hashlib.sha256(design_of(awkward, 'class').verilog.encode()).hexdigest())"
    )
    root = ROOT
    environment = {**os.environ, "PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=root, env=environment)
    assert printed.decode().strip() == hashlib.sha256(text.encode()).hexdigest()
    assert ".py" not in text and str(root) not in text and text.isascii()


@slow
def test_two_cores_with_the_same_blocks_in_one_design(tmp_path):
    cores = {name: dfc.compile(CASES["8"].source(), name=name) for name in ("left", "right")}
    modules = re.findall(r"^module (\w+)", "".join(c.verilog for c in cores.values()), re.M)
    assert len(modules) == len(set(modules)) > 4

    texts = [design.verilog for design in cores.values()]
    ports, instances = [], []
    for name, text in zip(cores, texts, strict=True):
        pins = re.findall(
            r"^ +((?:in|out)put (?:\[.*\] )?)(\w+);", text.split("endmodule")[0], re.M
        )
        ports += [f"{declaration}{name}_{pin}" for declaration, pin in pins]
        instances += [f"{name} u_{name}({', '.join(f'.{p}({name}_{p})' for _, p in pins)});\n"]
    both = f"module both({', '.join(ports)});\n{''.join(instances)}endmodule\n"
    assert lint(tmp_path, *texts, "/* verilator lint_off DECLFILENAME */\n", both) == (0, "")


@dfc.kernel
def large_memories(k):
    x = k.input("x", BYTE)
    ram, loaded = k.ram("ram", BYTE, 3000), k.host_rom("loaded", BYTE, 2050)
    place = k.counter(3010, step=7)
    ram.write(place, x, enable=x > 20)
    k.output("y", [ram[place], ram[x], loaded[place], loaded[x]])


def test_large_blank_memories_are_right_and_are_not_spelt_out(tmp_path):
    design = dfc.compile(large_memories)
    assert "initial" not in design.verilog
    assert design.cosim(ticks=2000) == 8000
    assert lint(tmp_path, design.verilog) == (0, "")
