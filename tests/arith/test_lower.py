import numpy as np
import pytest

from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.ir import BOOL, VOID, Affine, Builder, Fix, Float, Memory, Origin
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.operator_table import FUNCTIONS
from dfc.sim import golden
from tests import oracle
from tests.arith.cases import Case, bits_of, block_of, float_case

SINGLE, FIX, ADDRESS = Float(8, 24), Fix(4, 8), Fix(3, 0, signed=False)


def stream_kernel():
    """A running sum through a backward edge, beside a memory, a counter and a status."""
    b = Builder("streams")
    b.memories["table"] = Memory(FIX, 6, (1, 4095, 2048))
    always = b.constant(1, BOOL)
    token = b.add("input", [always], VOID, label="in", formats=(SINGLE, FIX))
    x, y = b.add("pick", [token], SINGLE, index=0), b.add("pick", [token], FIX, index=1)
    total = b.wire(FIX)
    b.origin = Origin("sum.py:7", "total = before + y")
    before = b.add("offset", [total], FIX, by=Affine(-2))
    b.connect(total, b.give_name(b.add("add", [before, y], FIX, overflow="saturate"), "total"))
    b.origin = Origin("sum.py:8")
    address = b.add("counter", [always, b.constant(7, ADDRESS)], ADDRESS, step=1)
    entry = b.add("read", [address], FIX, memory="table")
    b.add("write", [always, address, b.add("abs", [total], FIX)], VOID, memory="table")
    scaled = b.add("mul", [x, b.add("scalar", (), SINGLE, label="gain")], SINGLE)
    b.add("output", [always, scaled, entry, b.constant(-1, FIX)], VOID, label="out")
    flag = b.add("overflows", [x], BOOL, to=FIX)
    b.add("status", [always, flag], VOID, label="flag", sticky=True)
    return b.finish()


def test_streams_keep_their_labels_and_patterns():
    kernel = stream_kernel()
    inputs = KernelInputs({"in": oracle.operands([SINGLE, FIX], count=20)}, {"gain": 0x40490FDB})
    expected, got = golden.run(kernel, inputs), golden.run(bits_of(kernel), inputs)
    np.testing.assert_array_equal(got.streams["out"], expected.streams["out"])
    assert got.status == expected.status == {"flag": 1}


def test_ports_and_memories_become_integers():
    bits = lower(stream_kernel())
    [(_, token)] = bits.find("input")
    assert token["formats"] == (Fix(32, 0, signed=False), Fix(12, 0))
    assert bits.memories == {"table": Memory(Fix(12, 0), 6, (1, 4095, 2048))}


def test_names_and_origins_carry_over():
    [total] = [node for node in lower(stream_kernel()).nodes if node.name == "total"]
    assert (total.op, total.origin.place) == ("select", "sum.py:7")


def test_blocks_are_shared_and_named():
    inner = block_of(float_case("add", SINGLE))
    b = Builder("outer")
    x = b.add("arg", (), SINGLE, label="x")
    [twice] = b.call(inner, [x, x], function="double")
    [thrice] = b.call(inner, [twice, x])
    b.ret("y", b.add("add", [thrice, x], SINGLE))
    bits = bits_of(b.finish())
    assert [block.name for block in bits.blocks()] == ["add_f8_24", "case"]
    assert next(bits.find("call"))[1]["function"] == "double"


@pytest.mark.parametrize(
    ("op", "factor", "multiplies"),
    [("mul", 0x3E800000, False), ("div", 0x41000000, False), ("mul", 0x3DCCCCCD, True)],
)
def test_scaling_a_float_by_a_power_of_two_needs_no_multiplier(op, factor, multiplies):
    [block] = bits_of(block_of(float_case(op, SINGLE), {1: factor})).blocks()
    assert block.name.startswith("mul_f8_24")
    assert any(block.find("mul")) == multiplies


def test_functions_must_be_expanded_first():
    with pytest.raises(ValueError, match="exp must be expanded before it is lowered"):
        lower(block_of(Case("exp", [SINGLE], SINGLE)))


@pytest.mark.parametrize("op", FUNCTIONS)
def test_expanded_functions_keep_every_bit(op):
    half = Float(5, 11)
    block = expand_functions(block_of(Case(op, [half] * FUNCTIONS[op].least, half)))
    columns = oracle.operands([half] * FUNCTIONS[op].least, count=2000)
    expected = golden.evaluate(block, columns)
    np.testing.assert_array_equal(golden.evaluate(bits_of(block), columns), expected)
