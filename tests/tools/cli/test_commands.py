import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dfc
from dfc.tools.cli import main, parsing
from tests.paths import ROOT

CELL = """
import dfc
model = dfc.Model("plain")
v, w = model.state("v", 0.0), model.state("w", 0.25)
model.ode(v, -v * model.parameter("leak", 0.5) - w / 8)
model.ode(w, (v - w) / 4)
"""
CABLE = "cell.py:model --shape 11 --dx 1 --diffusion 1 --dt 0.125 --method euler"
CABLE += " --stimulus amplitude=1,start=0.25,duration=0.5,region=:3"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    Path("cell.py").write_text(CELL)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_help_imports_nothing_slow():
    line = [sys.executable, "-X", "importtime", "-m", "dfc", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "simulate" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "sympy", "amaranth"}


def test_the_engines_come_from_the_registry(command, monkeypatch):
    monkeypatch.setattr("dfc.driver.engines.registry.engine_names", lambda: ["native", "myGPU"])
    for name in ("run", "view"):
        assert "native, myGPU" in " ".join(command(f"{name} --help")[1].split())
    assert [*map(parsing.engine, ["Native", "mygpu", "other"])] == ["native", "myGPU", "other"]


def test_compile_cosimulate_and_run(command):
    status, said = command(f"compile {CABLE} --precision 6,12 --pipes 2 --out out")
    assert status == 0 and "(estimated)" in said and "report.html" in said
    assert f"With link  {dfc.load_design('out').hardware.total_area.logic:,} logic" in said
    assert command("cosim out --duration 2")[0] == 0
    assert command(f"simulate {CABLE} --duration 2 --sample 0.25 --out expected.npz")[0] == 0
    assert command("run out --engine verilator --duration 2 --sample 0.25 --out actual.npz")[0] == 0
    expected, actual = np.load("expected.npz"), np.load("actual.npz")
    assert actual["t"].tolist() == expected["t"].tolist() == [n / 4 for n in range(9)]
    np.testing.assert_allclose(actual["voltage"], expected["voltage"], atol=1e-3)
    assert command("run out --cells 4 --duration 1 --set w=1 --record w --out short.npz")[0] == 0
    assert np.load("short.npz")["w"][0].tolist() == [1] * 4


def test_two_halves_equal_the_whole(command):
    assert command(f"compile {CABLE} --precision 6,12 --out out")[0] == 0
    for start in (f"simulate {CABLE}", "run out"):
        assert command(f"{start} --duration 2 --out whole.npz")[0] == 0
        assert command(f"{start} --duration 0.5 --out first.npz")[0] == 0
        assert command(f"{start} --duration 1.5 --resume first.npz --out second.npz")[0] == 0
        whole, second = dfc.load_result("whole.npz"), dfc.load_result("second.npz")
        assert second.t[0] == 0.5 and np.array_equal(second.voltage, whole.voltage[4:])
        assert command(f"{start} --duration 0 --resume first.npz --set w=3 --out set.npz")[0] == 0
        assert dfc.load_result("set.npz").final["w"].tolist() == [3] * 11
        status, said = command(f"{start} --duration 1 --resume first.npz --out first.npz")
        assert status == 2 and "would replace" in said


def test_a_kernel_from_a_script(command):
    script = ROOT / "examples/kernels/add_scalar.py"
    status, said = command(f"compile {script} --target generic --out out")
    assert status == 0 and "With link" not in said
    design = dfc.load_design("out")
    (stream,), (scalar,) = design.hardware.ports.inputs, design.hardware.ports.scalars
    assert command(f"run out --input {stream}=1,2,3 --set {scalar}=2 --out sum.npz")[0] == 0
    assert [values.tolist() for values in np.load("sum.npz").values()] == [[3, 4, 5]]


def test_info_and_setup(command):
    status, said = command("info cell.py")
    assert status == 0 and "leak" in said
    status, said = command("setup")
    assert status == 0 and "verilator" in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile missing.cellml --out out", "missing.cellml"),
        ("compile minimall --out out", "There is no built-in model 'minimall'"),
        ("compile cell.py:modle --out out", "Choose from: model"),
        ("compile karma --precision 3,24 --out out", "exponent"),
        ("compile karma --precision half --out out", "auto, float or 8,24"),
        ("compile karma --shape 16 --dx 0.1 --diffusion 1 --dt 0.05 --out out", "unstable"),
        ("compile karma --shape 1,024 --out out", "128x128"),
        ("compile karma --pipes many --out out", "8 or auto"),
        ("compile karma --out cell.py", "is a file"),
        ("simulate karma --duration 1.01 --dt 0.05 --out a.npz", "multiple"),
        ("simulate karma --duration 1 --stimulus amplitude=1 --out a.npz", "has no duration"),
        ("simulate karma --duration 1 --out a.csv", ".npz"),
        ("simulate karma --duration 1e9 --out cell.py/a.npz", "Choose another place"),
        ("run nowhere --duration 1 --out a.npz", "dfc compile"),
        ("build nowhere", "dfc compile"),
    ],
)
def test_a_mistake_exits_2_with_one_line(command, line, message):
    status, said = command(line)
    assert status == 2 and message in said
    assert said.startswith("error: ") and said.count("\n") == 1
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (CELL + "cable = dfc.Tissue(model, 4)", "model, cable. Name one, as in a.py:cable."),
        ("", "name it as a.py:function."),
    ],
    ids=["several", "none"],
)
def test_a_script_without_just_one_source_needs_a_name(command, script, message):
    Path("a.py").write_text(script)
    status, said = command("compile a.py --out out")
    assert status == 2 and message in said


def test_a_scripts_own_error_names_its_line(command):
    Path("bad.py").write_text("import dfc\n\n1 / 0\n")
    assert command("compile bad.py --out out") == (
        2,
        "error: bad.py:3: ZeroDivisionError: division by zero\n",
    )


@pytest.mark.parametrize(
    ("rate", "remedy"),
    [
        ("np.exp(v)", "sympy.exp"),
        ("math.exp(v)", "sympy.exp"),
        ("1 if v > 0 else 0", "in place of `if`"),
        ("v^2", "u**2"),
        ("(v > 0.1) * w", "A comparison is not a number"),
        ("1 - (v <= 0.1)", "A comparison is not a number"),
    ],
)
def test_a_mistake_in_an_equation_has_a_remedy(command, rate, remedy):
    Path("bad.py").write_text(f"import math, numpy as np{CELL}model.output('x', {rate})")
    status, said = command("info bad.py:model")
    assert status == 2 and said.startswith("error: bad.py:7: TypeError") and remedy in said


@pytest.mark.parametrize(
    "text",
    [
        "amplitude=50,start=10+400,duration=2,region=:5x:",
        " Amplitude = 5e+1; START=1e+1 + 400; duration=2.0; region=:5×: ,",
    ],
)
def test_a_stimulus_as_people_type_it(text):
    expected = dfc.Stimulus(amplitude=50, start=(10, 400), duration=2, region=np.s_[:5, :])
    assert repr(parsing.stimuli([text])) == repr([expected])


@pytest.mark.slow
def test_beeler_reuter_from_cellml_to_a_wave_in_verilator(command, shared):
    cable = f"{shared}/models/files/beeler_reuter_model_1977.cellml --shape 256 --dx 0.25"
    cable += " --diffusion 0.1 --dt 0.02 --stimulus amplitude=50,start=10,duration=2,region=:5"
    assert command(f"compile {cable} --pipes 2 --out br")[0] == 0
    assert command("cosim br --duration 20")[0] == 0
    assert command("run br --engine verilator --duration 500 --out br.npz")[0] == 0
    assert command(f"simulate {cable} --duration 500 --out reference.npz")[0] == 0
    compare = runpy.run_path(str(ROOT / "examples/compare_cable.py"))["main"]
    compare(["reference.npz", "br.npz", "--dx", "0.25", "--picture", "wave.png"])
    assert Path("wave.png").exists()
