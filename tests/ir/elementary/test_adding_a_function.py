"""One file, erf.py, and one registration give every part of dfc a function.

tests/backends/maxj/test_added_function.py runs it in MaxJ.
"""

import math
import subprocess
import sys
from dataclasses import replace

import mpmath
import numpy as np
import pytest
import sympy as sp

import dfc
from dfc.ir import Float
from dfc.ir.operator_table import FUNCTIONS
from dfc.sim.golden import evaluate
from tests import oracle
from tests.arith.faithful import assert_faithful, hard_operands
from tests.cardiac.sim.engines.jobs import apply_real
from tests.ir.elementary.erf import ERF
from tests.ir.elementary.registering import table_with

SMALL = Float(6, 12)
IN_CI = [pytest.mark.slow, pytest.mark.ci]
X = np.arange(-80, 81) / 16


@pytest.fixture
def erf():
    with table_with(ERF):
        yield


@dfc.kernel
def erf_kernel(k, format=SMALL):
    k.output("y", dfc.erf(k.input("x", format)))


def relaxing(name="relaxing"):
    """dv/dt = -erf(v), and a variable w that relaxes at a rate which depends on erf(v)."""
    model = dfc.Model(name)
    v, w = model.state("v", 2), model.state("w", 0)
    model.ode(v, -sp.erf(v))
    model.ode(w, (1 + sp.erf(v)) * (1 - w))
    return model


def final(result):
    return [float(np.ravel(result[name])[-1]) for name in "vw"]


def euler(dt, steps, *, exponential_w=False):
    v, w = 2.0, 0.0
    for _ in range(steps):
        rate = 1 + math.erf(v)
        w += (1 - w) * (-math.expm1(-rate * dt) if exponential_w else rate * dt)
        v -= dt * math.erf(v)
    return [v, w]


RUN = {"duration": 2, "record": ["v", "w"], "sample": 0.125}


@pytest.mark.parametrize("format", [Float(4, 4), Float(5, 7), Float(8, 24)], ids=str)
def test_its_circuit_is_faithful_to_mpfr(erf, format):
    operands = oracle.every(format) if format.width < 13 else hard_operands("erf", format, 200)
    assert_faithful("erf", format, operands, *evaluate(ERF.circuit(format), operands))


@pytest.mark.parametrize(
    "engine",
    ["golden", "native", pytest.param("verilator", marks=IN_CI)],
)
@pytest.mark.parametrize("format", [SMALL, dfc.dfeFix(4, 12)], ids=str)
def test_kernels_have_it(erf, format, engine):
    y = dfc.compile(erf_kernel(format=format)).run({"x": X}, engine=engine)["y"]
    assert np.abs(y - [float(mpmath.erf(x)) for x in X]).max() < 2**-12


def test_a_function_of_a_counter_gets_a_format_that_holds_it():
    steep = replace(ERF, real=replace(ERF.real, bounds=lambda x: x * x * x))
    with table_with(steep):

        @dfc.kernel
        def f(k):
            k.output("y", dfc.erf(k.counter(10)))

        ((_, node),) = f.trace().find("erf")
        assert node.format == dfc.dfeUInt(10)  # for 729


def test_the_reference_has_it(erf):
    assert apply_real("erf", X) == pytest.approx([float(mpmath.erf(x)) for x in X], rel=1e-15)


@pytest.mark.parametrize("method", ["euler", "rush-larsen"])
def test_explicit_methods_have_it(erf, method):
    result = dfc.simulate(relaxing(), dt=0.125, method=method, **RUN)
    expected = euler(0.125, 16, exponential_w=method == "rush-larsen")
    assert final(result) == pytest.approx(expected, rel=1e-12)


def test_an_implicit_step_uses_its_derivative(erf):
    """The step is so stiff that Newton's method diverges with a wrong slope."""
    model = dfc.Model("stiff")
    v = model.state("v", 0.5)
    model.ode(v, -50 * sp.erf(v))
    result = dfc.simulate(model, duration=1, dt=1, method="backward-euler", record=["v"], sample=1)
    root = mpmath.findroot(lambda x: x + 50 * mpmath.erf(x) - 0.5, 0)
    assert np.ravel(result["v"])[-1] == pytest.approx(float(root), rel=1e-3)


def test_a_removable_singularity_is_found_through_it(erf):
    model = dfc.Model("ratio")
    v = model.state("v", 0)
    model.ode(v, sp.erf(v) / v)
    result = dfc.simulate(model, duration=1, dt=1, method="euler", record=["v"], sample=1)
    assert np.ravel(result["v"])[-1] == pytest.approx(2 / math.sqrt(math.pi), rel=1e-9)


@pytest.mark.parametrize(("precision", "error"), [(SMALL, 2e-3), ("auto", 1e-2)])
def test_designs_of_models_have_it(erf, precision, error):
    design = dfc.compile(relaxing(), dt=0.125, method="euler", precision=precision)
    assert final(design.run(**RUN)) == pytest.approx(euler(0.125, 16), abs=error)


@pytest.mark.slow
@pytest.mark.ci
def test_a_saved_model_names_the_function_that_its_reader_lacks(tmp_path):
    with table_with(ERF):
        dfc.compile(erf_kernel).save(tmp_path / "kernel")
        dfc.compile(relaxing(), dt=0.125, method="euler", precision=SMALL).save(tmp_path / "model")
    # A kernel is saved with its functions expanded, but a model keeps its step on real numbers.
    y = dfc.load_design(tmp_path / "kernel").run({"x": [0.5]}, engine="golden")["y"]
    assert y == pytest.approx([math.erf(0.5)], abs=2**-12)
    with pytest.raises(dfc.DfcError, match=r"this dfc does not have .*no operator 'erf'"):
        dfc.load_design(tmp_path / "model")


def test_a_missing_c_function_is_an_error():
    misnamed = replace(ERF, c_name="no_such_function")
    with table_with(misnamed), pytest.raises(dfc.DfcError, match="no_such_function, which is"):
        apply_real("erf", X)


def test_without_its_registration_nothing_has_it():
    with pytest.raises(AttributeError):
        erf_kernel.trace()
    with pytest.raises(dfc.DfcError, match="dfc has no function erf"):
        dfc.simulate(relaxing("never translated before"), dt=0.125, method="euler", **RUN)


def test_a_worker_that_imports_any_part_of_the_ir_has_the_whole_table():
    script = "from dfc.ir.operator_table import FUNCTIONS; print(*FUNCTIONS)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == list(FUNCTIONS)
