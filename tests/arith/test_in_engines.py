"""The operators against MPFR again, now in the native engine and in the Verilog."""

import random

import numpy as np
import pytest

from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.backends.identifiers import top_name
from dfc.backends.verilog.emit import verilog
from dfc.backends.verilog.ports import CorePorts
from dfc.ir import BOOL, VOID, Builder, Fix, Float
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.operator_table import ARITHMETIC, COMPARISONS, FUNCTIONS
from dfc.schedule.scheduler import schedule
from dfc.sim.native import NativeKernel
from dfc.sim.verilator import Simulator
from dfc.targets import find_target
from tests import oracle
from tests.arith.cases import FLOAT_OPS, Case, float_case, random_fixed_case


def float_cases(format):
    fix, other = Fix(6, 7), Float(5, 11)
    casts = [
        Case("cast", [format], fix),
        Case("cast", [fix], format),
        Case("cast", [format], other),
    ]
    overflows = Case("overflows", [format], BOOL, {"to": fix})
    return [*(float_case(op, format) for op in FLOAT_OPS), *casts, overflows]


def fixed_cases(seed, most):
    rng = random.Random(seed)
    return [random_fixed_case(rng, op, most) for op in sorted({*ARITHMETIC, *COMPARISONS})]


def kernel_of(cases):
    """Each case has its own fields in the one stream in, and in the one stream out."""
    b = Builder("operators")
    always, formats = b.constant(1, BOOL), tuple(f for case in cases for f in case.formats)
    token = b.add("input", [always], VOID, label="in", formats=formats)
    fields = (b.add("pick", [token], format, index=i) for i, format in enumerate(formats))
    results = [b.add(c.op, [next(fields) for _ in c.formats], c.result, **c.attrs) for c in cases]
    b.add("output", [always, *results], VOID, label="out")
    return expand_functions(b.finish())


def in_verilog(kernel):
    ports, target = CorePorts.of(kernel), find_target("ulx3s-85f")
    text = verilog(schedule(lower(kernel), target, target.clock_mhz), ports, kernel.name)
    return Simulator(text, top_name(kernel.name), ports)


def check(cases, operands):
    ticks = max(len(columns[0]) for columns in operands)
    inputs = KernelInputs(
        {"in": [np.resize(column, ticks) for columns in operands for column in columns]}
    )
    for engine in (NativeKernel, in_verilog):
        results = engine(kernel_of(cases)).run(inputs).streams["out"]
        for case, columns, got in zip(cases, operands, results, strict=True):
            case.compare(columns, got[: len(columns[0])])


def test_the_smallest_float_exhaustively_and_binary32():
    small = [float_case(op, Float(4, 4)) for op in ("add", "mul", "div", "sqrt", "exp", "log")]
    large = [float_case(op, Float(8, 24)) for op in ("sub", "mul", "div", "lt", "exp")]
    operands = [oracle.every(*case.formats) for case in small]
    check(small + large, operands + [case.operands(200) for case in large])


@pytest.mark.slow
@pytest.mark.parametrize("formats", [[(4, 4), (8, 24), (16, 4)], [(11, 53)], [(4, 64)]], ids=str)
def test_every_operator_in_more_formats(formats):
    cases = [case for sizes in formats for case in float_cases(Float(*sizes))]
    cases += fixed_cases(str(formats), most=formats[0][1] + 8)
    check(cases, [case.operands(1000) for case in cases])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("functions", "formats"),
    [(list(FUNCTIONS), [(8, 24)]), (["exp", "log"], [(4, 64), (16, 4), (16, 64)])],
    ids=["binary32", "corners"],
)
def test_functions(functions, formats):
    cases = [float_case(function, Float(*sizes)) for function in functions for sizes in formats]
    check(cases, [case.operands(500) for case in cases])
