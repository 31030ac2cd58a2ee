"""The engines on processors other than this one."""

import platform

import llvmlite.binding as llvm
import numpy as np
import pytest

from dfc.cardiac.sim.engines.compiled import program
from dfc.ir import Float
from dfc.sim.jit import machine
from tests.arith.cases import block_of, float_case
from tests.cardiac.sim.engines.jobs import apply_real
from tests.sim.jit.test_float64 import block_of as block_of_reals
from tests.sim.jit.test_float64 import logistics, quotients, run
from tests.sim.native.test_primitives import check_blocks, tables

OLDER = [("x86-64", ""), ("x86-64-v3", "+avx2,+fma")]


def exercise():
    """Gives the reference's bits, and checks the native engine's."""
    check_blocks([tables(7, 70)], 40)
    check_blocks([block_of(float_case("mul", Float(8, 24)))], 40)
    x = np.random.default_rng(0).uniform(0, 20, 100)
    found = [apply_real(op, x) for op in ("exp", "expm1", "log", "tanh", "floor")]
    found += [apply_real("exp", 700 + x), apply_real("exp", -705 - 2.2 * x)]
    found += [*run(block_of_reals(logistics), 900 * (x - 10)), *run(block_of_reals(quotients), x)]
    return np.array([*found, apply_real("pow", x, x), apply_real("rom", x, contents=(1.0, 2.0))])


@pytest.mark.parametrize("older", OLDER, ids=lambda older: older[0])
def test_older_processors_give_the_same_bits(older, monkeypatch):
    needs = older[1].replace("+", "").split(",") if older[1] else []
    if platform.machine() != "x86_64" or not all(map(machine.has_feature, needs)):
        pytest.skip("this processor cannot run that one's code")
    here = exercise()
    monkeypatch.setattr(machine, "processor", lambda: older)
    assert np.array_equal(exercise(), here)


def test_a_lane_alone_gives_the_same_bits():
    x = np.random.default_rng(0).uniform(0, 20, 17)
    for op in ("exp", "log", "tanh"):
        assert apply_real(op, x).tolist() == [apply_real(op, [one])[0] for one in x]


def test_the_code_for_128_bit_vectors_compiles_for_arm(monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        arm = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine()
    except RuntimeError:
        pytest.skip("this llvmlite has no Arm back end")
    listings = []

    def compile_for_both(text):
        listings.append(arm.emit_assembly(llvm.parse_assembly(text)))
        return machine.compile_module(text)

    monkeypatch.setattr(machine, "processor", lambda: ("generic", ""))
    monkeypatch.setattr(program, "compile_module", compile_for_both)
    exercise()
    assert ".2d" in listings[2]  # two float64 lanes
