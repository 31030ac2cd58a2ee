"""Single operations as graphs, and their check against the oracle."""

from dataclasses import dataclass, field

import numpy as np

from dfc.arith.lower import lower
from dfc.ir import BOOL, Builder, Fix, Level, verify
from dfc.ir.operator_table import COMPARISONS, FUNCTIONS, OPERATORS
from dfc.sim.golden import evaluate
from tests import oracle
from tests.arith.faithful import assert_faithful, hard_operands

FLOAT_OPS = ["add", "sub", "mul", "div", "sqrt", "neg", "abs", "floor", "eq", "lt", "le"]


@dataclass
class Case:
    op: str
    formats: list
    result: object
    attrs: dict = field(default_factory=dict)

    def expect(self, columns):
        return oracle.expect(self.op, columns, self.formats, self.result, **self.attrs)

    def operands(self, count):
        if self.op in FUNCTIONS:
            return hard_operands(self.op, self.result, count)
        return oracle.operands(self.formats, count)

    def compare(self, columns, got):
        if self.op in FUNCTIONS:
            assert_faithful(self.op, self.result, columns, got)
            return
        expected = self.expect(columns)
        for row in np.flatnonzero(np.asarray(got) != expected)[:1]:
            operands = [hex(column[row]) for column in columns]
            raise AssertionError(f"{self} of {operands}: {got[row]:#x}, not {expected[row]:#x}")


def float_case(op, format):
    return Case(op, [format] * OPERATORS[op].least, BOOL if op in COMPARISONS else format)


def block_of(case, constants=None):
    """`constants` gives the patterns of some operands, by position."""
    builder = Builder("case")
    args = [builder.add("arg", (), f, label=f"x{i}") for i, f in enumerate(case.formats)]
    for position, pattern in (constants or {}).items():
        args[position] = builder.add("const", (), case.formats[position], value=pattern)
    builder.ret("result", builder.add(case.op, args, case.result, **case.attrs))
    return builder.finish()


def bits_of(graph):
    """The lowered graph, once it is seen to be at the Bits level."""
    bits = verify(lower(graph), Level.BITS)
    for part in (bits, *bits.blocks()):
        for node in part.nodes:
            assert not node.attrs.keys() & {"rounding", "overflow"}
            assert not node.format.width or node.format == Fix(
                node.format.width, 0, node.format.signed
            )
    return bits


def check(case, columns=None, constants=None):
    columns = list(oracle.operands(case.formats) if columns is None else columns)
    for position, pattern in (constants or {}).items():
        columns[position] = oracle.array([pattern] * len(columns[position]), case.formats[position])
    [got] = evaluate(bits_of(block_of(case, constants)), columns)
    case.compare(columns, got)


def random_fix(rng, most):
    width = rng.randint(1, most)
    fraction = rng.randint(-3, width + 3)
    return Fix(width - fraction, fraction, rng.random() < 0.6)


def random_fixed_case(rng, op, most):
    count = 2 if op in ("add", "sub", "mul", "div", "eq", "lt", "le") else 1
    formats = [random_fix(rng, most) for _ in range(count)]
    attrs = {"rounding": rng.choice(("nearest", "floor"))}
    if op == "overflows":
        return Case(op, formats, BOOL, {**attrs, "to": random_fix(rng, most)})
    if op in COMPARISONS:
        return Case(op, formats, BOOL)
    attrs["overflow"] = rng.choice(("wrap", "saturate"))
    return Case(op, formats, random_fix(rng, most), attrs)
