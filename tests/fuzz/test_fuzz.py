from dataclasses import replace
from pathlib import Path

import pytest

from dfc.backends.verilog import core
from tests.fuzz.fuzzer import PACK, check, failing_like, shrink
from tests.fuzz.programs import Program, random_program

FAILURES = sorted((Path(__file__).parent / "failures").glob("*.txt"))


@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(100, 100 + 2 * PACK), marks=pytest.mark.slow)], ids=str
)
def test_the_engines_agree_on_random_kernels(seeds):
    faults, refusals = check([random_program(seed) for seed in seeds])
    assert not faults, "".join(f"{fault}\n{program}" for program, fault in faults.items())
    assert len(refusals) < len(seeds) / 4


def test_kernels_that_once_failed():
    assert FAILURES
    assert check([Program.parse(path.read_text()) for path in FAILURES]) == ({}, {})


def test_shrinking_keeps_only_what_a_failure_needs():
    def failing(programs):
        return [program for program in programs if "k.ram" in str(program)]

    large = next(x for x in map(random_program, range(99)) if failing([x]) and len(x.lines) > 25)
    small = shrink(large, failing)
    assert failing([small])
    assert len(small.lines) == 3  # an input, the RAM and an output
    assert Program.parse(str(small)) == small


@pytest.mark.slow
def test_a_fault_put_into_the_verilog_is_found_and_shrunk(monkeypatch):
    def never_counts(flow, index):
        flow.rtl.drive(flow.datapath.value(index), 0)

    monkeypatch.setattr(core, "_counter", never_counts)
    lines = (
        'v0 = k.input("x", dfeUInt(4))  # dfeUInt(4)',
        "v1 = v0 * 3  # dfeUInt(4)",
        "v2 = v1 + k.counter(16)  # dfeUInt(4)",
        'k.output("y", v2)',
    )
    program = replace(random_program(0), lines=lines)
    (fault,) = check([program])[0].values()
    assert fault == "Verilator differs in the tokens of k0.y"
    assert shrink(program, failing_like(fault)).lines == (
        'v1 = k.input("v1", dfeUInt(4))  # dfeUInt(4)',
        *lines[2:],
    )
