import re
from pathlib import Path

import pytest

import dfc
from dfc.testing import run_tests
from tests.backends.verilog.kernels import design_of, plus
from tests.designs import small_design
from tests.examples.twelve import CASES

BENCHES = Path(__file__).with_name("benches.py")
slow = pytest.mark.slow


@pytest.fixture
def run(monkeypatch):
    def run(design, bench, **options):
        monkeypatch.setenv("COCOTB_TEST_FILTER", bench)
        run_tests(design, BENCHES, **options)

    return run


@pytest.mark.parametrize("n", [n if n == "12" else pytest.param(n, marks=slow) for n in CASES])
def test_the_twelve_kernels(n, run, monkeypatch):
    monkeypatch.setenv("CASE", n)
    run(CASES[n].design(), "published_answer")


@slow
def test_a_tissue(run):
    run(small_design(), "tissue_runs")


def test_one_failure_among_several_tests_is_reported(run):
    with pytest.raises(AssertionError, match=r"^wrong_expectation: one and one") as failure:
        run(design_of(plus), "short_runs_and_mistakes|wrong_expectation")
    assert "short_runs" not in str(failure.value)


@slow
def test_no_tests_is_not_a_pass(tmp_path):
    (tmp_path / "empty.py").touch()
    with pytest.raises(dfc.DfcError, match="cocotb ran no test"):
        run_tests(design_of(plus), tmp_path / "empty.py")
    with pytest.raises(dfc.DfcError, match="There is no file"):
        run_tests(design_of(plus), tmp_path / "missing.py")


@slow
def test_a_waveform_is_written_even_on_failure(run, tmp_path):
    with pytest.raises(AssertionError):
        run(design_of(plus), "wrong_expectation", waveform=tmp_path / "run.vcd")
    assert " x_s1 " in (tmp_path / "run.vcd").read_text()


@slow
def test_a_stuck_core_fails_and_does_not_hang(run):
    design = dfc.compile(plus)
    design.hardware.verilog = re.sub("run_go <= .*", "run_go <= 0;", design.verilog)
    with pytest.raises(AssertionError, match="it is stuck"):
        run(design, "random_work")


@slow
def test_a_very_wide_stream(run):
    @dfc.kernel
    def wide(k):
        k.output("y", k.input("x", [dfc.dfeRawBits(1000)] * 4))

    run(dfc.compile(wide), "random_work")
