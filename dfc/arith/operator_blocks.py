"""The large operators, each made once as a block so that it is scheduled and emitted once."""

from collections.abc import Sequence
from functools import cache

from dfc.arith import casts, fixed, floats
from dfc.arith.circuit import IntegerCircuit, as_integer
from dfc.arith.fixed import Fixed, Quantiser
from dfc.arith.float_packing import FloatBits
from dfc.arith.integers import Int
from dfc.arith.simplify import simplify
from dfc.ir import BOOL, Fix, Float, Format, Graph
from dfc.ir.values import as_fix

_BINARY = {
    "add": floats.add,
    "sub": floats.subtract,
    "mul": floats.multiply,
    "div": floats.divide,
}
_UNARY = {"sqrt": floats.square_root, "floor": floats.floor}


@cache
def float_block(op: str, format: Float) -> Graph:
    """The block that computes an arithmetic operator in a floating-point format."""
    if op not in _BINARY and op not in _UNARY:
        raise ValueError(f"There is no floating-point circuit for {op}.")
    circuit, args = _begin(f"{op}_{_tag(format)}", [format] * (2 if op in _BINARY else 1))
    x, *others = (FloatBits(arg, format) for arg in args)
    return _finish(circuit, (_BINARY[op](x, *others) if others else _UNARY[op](x), format))


@cache
def scaling_block(format: Float, factor: int) -> Graph:
    """The block that multiplies a float by the constant whose pattern is `factor`."""
    circuit, [x] = _begin(f"mul_{_tag(format)}_by_{factor:x}", [format])
    product = floats.multiply(FloatBits(x, format), FloatBits(x.lift(factor), format))
    return _finish(circuit, (product, format))


@cache
def cast_block(source: Format, target: Format) -> Graph:
    """The block that casts to or from a float. One to fixed point also says if it overflowed."""
    circuit, [x] = _begin(f"cast_{_tag(source)}_to_{_tag(target)}", [source])
    if not isinstance(source, Float):
        assert isinstance(target, Float)
        return _finish(
            circuit, (casts.fixed_to_float(Fixed(x, as_fix(source).fraction), target), target)
        )
    if isinstance(target, Float):
        return _finish(circuit, (casts.float_to_float(FloatBits(x, source), target), target))
    value, overflow = casts.float_to_fixed(FloatBits(x, source), as_fix(target))
    return _finish(circuit, (value, target), (overflow, BOOL))


@cache
def fixed_block(op: str, formats: tuple[Fix, ...], result: Quantiser) -> Graph:
    """The block that computes a fixed-point division or square root."""
    words = [op, *map(_tag, formats), "to", _tag(result.format)]
    words += ["floor"] * (not result.nearest) + ["saturate"] * result.saturate
    circuit, args = _begin("_".join(words), formats)
    x, *others = (Fixed(arg, format.fraction) for arg, format in zip(args, formats, strict=True))
    value = fixed.divide(x, others[0], result) if op == "div" else fixed.square_root(x, result)
    return _finish(circuit, (value, result.format))


def _tag(format: Format) -> str:
    """A format as part of a name: f8_24, s4_12, or u16_m2 for -2 fraction bits."""
    if isinstance(format, Float):
        return f"f{format.exponent}_{format.mantissa}"
    fix = as_fix(format)
    return f"{'s' if fix.signed else 'u'}{fix.integer}_{fix.fraction}".replace("-", "m")


def _begin(name: str, formats: Sequence[Format]) -> tuple[IntegerCircuit, list[Int]]:
    circuit = IntegerCircuit(name)
    args = (
        circuit.add("arg", (), as_integer(format), label=label)
        for label, format in zip("xy", formats, strict=False)
    )
    return circuit, [Int(circuit, arg) for arg in args]


def _finish(circuit: IntegerCircuit, *results: tuple[Int, Format]) -> Graph:
    for label, (value, format) in zip(("result", "overflow"), results, strict=False):
        circuit.ret(label, circuit.fit(value.index, as_fix(as_integer(format))))
    return simplify(circuit.finish())
