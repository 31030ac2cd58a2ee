"""Instructions of AVX-512 on float64, each of which does the work of several portable ones."""

from dfc.sim.jit.code import BYTE, Type, Value, joined
from dfc.sim.jit.machine import has_feature

LANES = 8
_NEAREST_WHOLE, _USUAL_ROUNDING = 8, 4  # as the instructions encode them


def serves(x: Value) -> bool:
    """Whether the processor has these instructions, and the value fills a register."""
    return x.type.lanes >= LANES and has_feature("avx512dq")


def scaled(x: Value, power: Value) -> Value:
    """x times 2**power, rounded once."""
    pairs = zip(x.split(LANES), power.split(LANES), strict=True)
    return joined([_call("scalef", *pair) for pair in pairs])


def remainder(x: Value) -> Value:
    """x less the nearest whole number, ties to even. It is zero for an infinite x."""
    how = x.code.constant(Type("i32"), _NEAREST_WHOLE)
    return joined([_call("reduce", part, how) for part in x.split(LANES)])


def _call(name: str, x: Value, other: Value) -> Value:
    all_lanes, rounding = x.code.constant(BYTE, -1), x.code.constant(Type("i32"), _USUAL_ROUNDING)
    operands = [x, other, x, all_lanes, rounding]
    return x.code.external(x.type, f"llvm.x86.avx512.mask.{name}.pd.512", operands)
