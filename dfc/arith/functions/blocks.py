"""The block that computes a function in given formats, made once."""

from collections.abc import Callable
from functools import cache

from dfc.arith.functions import exponentials, logarithms, trigonometry
from dfc.arith.functions.floating import unpack
from dfc.arith.functions.signals import Signal
from dfc.ir import BOOL, Builder, Fix, Float, Graph

MAX_FIX_WIDTH = 128

_GENERATORS: dict[str, Callable[..., Signal]] = {
    "exp": exponentials.exp,
    "expm1": exponentials.expm1,
    "tanh": exponentials.tanh,
    "log": logarithms.log,
    "pow": logarithms.power,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
}


@cache
def float_block(function: str, format: Float) -> Graph:
    builder = Builder(f"{function}_f{format.exponent}_{format.mantissa}")
    args = [builder.add("arg", (), format, label=x) for x in ("xy" if function == "pow" else "x")]
    pattern = _GENERATORS[function](*[unpack(builder, arg, format) for arg in args])
    builder.ret("result", builder.add("slice", [pattern.node], format, low=0))
    return builder.finish()


@cache
def fix_block(function: str, operands: tuple[Fix, ...], format: Fix) -> Graph:
    """Goes through a float that holds the operands exactly, and the result with two bits over."""
    formats = (*operands, format)
    builder = Builder("_".join([function, *map(_short_name, formats)]))
    reach = max(abs(count) for fix in formats for count in (fix.integer, fix.fraction))
    mantissa = max(4, format.width + 2, *(operand.width for operand in operands))
    through = Float(max(5, (reach + 3).bit_length() + 1), mantissa)
    args = [builder.add("arg", (), f, label=x) for x, f in zip("xy", operands, strict=False)]
    floats = [builder.add("cast", [arg], through) for arg in args]
    result = builder.add("cast", builder.inline(float_block(function, through), floats), format)
    if function == "log" and operands[0].signed:
        negative = builder.add("slice", args, BOOL, low=operands[0].width - 1)
        least = builder.constant(format.min_int * format.ulp, format)
        result = builder.add("select", [negative, least, result], format)
    builder.ret("result", result)
    return builder.finish()


def _short_name(format: Fix) -> str:
    return f"{'s' if format.signed else 'u'}{format.integer}_{format.fraction}".replace("-", "m")
