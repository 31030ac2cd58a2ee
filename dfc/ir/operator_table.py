"""The operator table: every operator's operands, attributes, levels and meaning.

The verifier, the evaluators on real numbers, differentiation and interval analysis all read it.
`dfc.ir.elementary` adds the elementary functions. The golden model implements the rules below by
itself, so that it can check the rest of the compiler.

Step level
    Blocks on `REAL` and `BOOL`. A real `const` holds a Fraction. A real `rom` holds floats; its
    address is a whole number, clamped to the table.

Kernel level
    Every value has a format with bits, and constants are patterns.

    * Float arithmetic takes operands of the result's format. It rounds to nearest, ties to even,
      with an unbounded exponent; a result then below the least normal number becomes a signed zero.
      Operands with a zero exponent are zeros. Any NaN result is `Float.nan`. `neg` and `abs` only
      change the sign bit.
    * Fixed-point arithmetic takes operands of any fixed-point formats. The exact result is rounded
      to the node's format by `rounding` ("nearest", ties up, the default; or "floor") and then
      fitted by `overflow` ("wrap", the default; or "saturate"). x/0 gives the greatest value, or
      the least for x < 0. The square root of a negative number is 0.
    * A `cast` to float rounds as floats do. One from float to fixed point rounds ties to even and
      saturates, and NaN gives 0.

Expanded level
    The Kernel level, with a `call` in the place of each elementary function.

Bits level
    The Expanded level restricted to integer formats, `PRIMITIVES`, blocks and the stream operators,
    with no `rounding` or `overflow`: operands count as the integers they are, and results wrap.

Causal level
    The Bits level, with `delay`, `delay_by` and `send` for `offset`, `offset_by` and `output`. No
    node looks ahead: it waits instead, so a run has some dead ticks after its last live one.

A run has ticks 0 to n - 1, and every stream has one token on each. It ends after the ticks that the
host asked for, or before the first tick on which an enabled input has no token left.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from math import floor
from typing import Any, TypeGuard

import mpmath
import numpy as np

from dfc.ir.affine import Affine
from dfc.ir.formats import BOOL, VOID, Fix, Float, Format, Raw
from dfc.ir.interval import Interval, choose, increasing, truth
from dfc.ir.nodes import Graph, Node
from dfc.ir.operator import (
    Arithmetic,
    Attribute,
    Derivative,
    ElementaryFunction,
    Level,
    Operator,
    OperatorFamily,
    RealMeaning,
    TypeRule,
    chain_rule,
    piecewise_constant,
)

MANY = 1 << 30  # as a number of operands: no limit

# The levels at which an operator or an attribute is legal.

_ALL = frozenset(Level)
_WITH_BITS = _ALL - {Level.STEP}
_UNTIL_LOWERED = frozenset({Level.STEP, Level.KERNEL, Level.EXPANDED})
_KERNELS = _UNTIL_LOWERED - {Level.STEP}
_UNTIL_CAUSAL = _WITH_BITS - {Level.CAUSAL}
_CAUSAL = frozenset({Level.CAUSAL})

# The types of attributes.


def _is_whole(value: object) -> TypeGuard[int]:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _instance(expected: str, *types: type) -> Attribute:
    return Attribute(expected, lambda value: isinstance(value, types))


def _at_least(low: int) -> Attribute:
    return Attribute(f"a whole number from {low} up", lambda n: _is_whole(n) and n >= low)


def _optional(attribute: Attribute) -> Attribute:
    return replace(attribute, required=False)


# How fixed-point arithmetic fits a result to its format. The first of each is the default.
MODES = {"rounding": ("nearest", "floor"), "overflow": ("wrap", "saturate")}

_MODES = {
    name: Attribute(" or ".join(map(repr, modes)), modes.__contains__, False, _KERNELS)
    for name, modes in MODES.items()
}
_TEXT = _instance("text", str)
_WHOLE = Attribute("a whole number", _is_whole)
_TICKS = _instance("an Affine", Affine)
_MARK = Attribute("True, or left out", lambda value: value is True, required=False)
_FORMAT = _instance("a format with bits", Fix, Float, Raw)
_FORMATS = Attribute(
    "a tuple of formats with bits", lambda x: isinstance(x, tuple) and all(map(_FORMAT.accepts, x))
)

# Type rules.


def _alike(formats: list[Format]) -> bool:
    first = formats[0]
    if isinstance(first, Fix):
        return all(isinstance(format, Fix) for format in formats)
    return first != VOID and formats.count(first) == len(formats)


def numbers_alike(graph: Graph, node: Node, operands: list[Format]) -> bool:
    """The type rule of arithmetic: all in fixed point, or else all in one format."""
    return _alike([node.format, *operands])


def _compares(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return node.format == BOOL and _alike(operands)


def _converts(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return all(isinstance(format, Fix | Float) for format in (node.format, *operands))


def _takes_values(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return all(format.width or format != VOID for format in operands)


def _keeps_format(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return operands[0] == node.format


def _selects(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return operands == [BOOL, node.format, node.format]


def _enabled(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return operands[0] == BOOL and VOID not in operands


def _calls(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return tuple(operands) == node["block"].argument_formats


def _picks(graph: Graph, node: Node, operands: list[Format]) -> bool:
    source, index = graph[node.args[0]], node["index"]
    if source.op not in ("input", "call"):
        return False
    formats = source["formats"] if source.op == "input" else source["block"].result_formats
    return index < len(formats) and formats[index] == node.format


def _holds(graph: Graph, node: Node, format: Format) -> bool:
    memory = graph.memories.get(node["memory"])
    return memory is not None and memory.format == format


def _reads(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return _holds(graph, node, node.format)


def _writes(graph: Graph, node: Node, operands: list[Format]) -> bool:
    return operands[0] == BOOL and _holds(graph, node, operands[2])


# Meanings on real numbers.

Values = Sequence[Any]


def _rational(
    function: Callable[..., Any], derivative: Derivative, bounds: Callable[..., Interval]
) -> RealMeaning:
    """The meaning of a Python operator that serves arrays, mpmath's numbers and Fractions alike."""
    return RealMeaning(
        numpy=function, mpmath=function, exact=function, derivative=derivative, bounds=bounds
    )


def _linear(name: str, function: Callable[..., Any]) -> RealMeaning:
    return _rational(function, lambda a, y, x, dx: a.apply(name, *dx), function)


def _logical(function: Callable[..., Any], bounds: Callable[..., Interval]) -> RealMeaning:
    return _rational(function, piecewise_constant, bounds)


def _product_rule(a: Arithmetic[Any], y: Any, x: Values, dx: Values) -> Any:
    return a.plus(a.times(dx[0], x[1]), a.times(x[0], dx[1]))


def _quotient_rule(a: Arithmetic[Any], y: Any, x: Values, dx: Values) -> Any:
    return a.over(a.minus(dx[0], a.times(y, dx[1])), x[1])


def _slope_of_abs(a: Arithmetic[Any], x: Any, y: Any) -> Any:
    return a.apply("select", a.apply("lt", x, a.number(0)), a.number(-1), a.number(1))


def _slope_of_sqrt(a: Arithmetic[Any], x: Any, y: Any) -> Any:
    """It is infinite at zero, where any finite slope serves Newton's method better."""
    zero = a.number(0)
    return a.apply("select", a.apply("eq", y, zero), zero, a.over(a.number(Fraction(1, 2)), y))


def _bounds_of_eq(x: Interval, y: Interval) -> Interval:
    return truth((x.high <= y.low) & (x.low >= y.high), (x.high < y.low) | (x.low > y.high))


def _bounds_of_select(condition: Interval, yes: Interval, no: Interval) -> Interval:
    either = Interval(np.minimum(yes.low, no.low), np.maximum(yes.high, no.high))
    return choose(condition.low == 1, yes, choose(condition.high == 0, no, either))


def _at_both_ends(function: Callable[..., Any]) -> Callable[..., Interval]:
    """The bounds of an exact function that never decreases in any operand."""
    return lambda *xs: Interval(function(*(x.low for x in xs)), function(*(x.high for x in xs)))


_REAL = {
    "add": _linear("add", operator.add),
    "sub": _linear("sub", operator.sub),
    "neg": _linear("neg", operator.neg),
    "mul": _rational(operator.mul, _product_rule, operator.mul),
    "div": replace(_rational(operator.truediv, _quotient_rule, operator.truediv), numpy=np.divide),
    "abs": _rational(abs, chain_rule(_slope_of_abs), abs),
    "sqrt": RealMeaning(
        numpy=np.sqrt,
        mpmath=mpmath.sqrt,
        derivative=chain_rule(_slope_of_sqrt),
        bounds=lambda x: increasing(np.sqrt)(x).only_where(x.low >= 0),
    ),
    "floor": RealMeaning(
        numpy=np.floor,
        mpmath=mpmath.floor,
        exact=floor,
        derivative=piecewise_constant,
        bounds=_at_both_ends(np.floor),
    ),
    "eq": _logical(operator.eq, _bounds_of_eq),
    "lt": _logical(operator.lt, lambda x, y: truth(x.high < y.low, x.low >= y.high)),
    "le": _logical(operator.le, lambda x, y: truth(x.high <= y.low, x.low > y.high)),
    "and": _logical(operator.and_, _at_both_ends(np.minimum)),
    "or": _logical(operator.or_, _at_both_ends(np.maximum)),
    "not": replace(
        _logical(operator.not_, lambda x: Interval(1 - x.high, 1 - x.low)), numpy=np.logical_not
    ),
    "select": RealMeaning(
        numpy=np.where,
        mpmath=lambda condition, yes, no: yes if condition else no,
        derivative=lambda a, y, x, dx: a.apply("select", x[0], dx[1], dx[2]),
        bounds=_bounds_of_select,
    ),
    "ret": _rational(lambda x: x, lambda a, y, x, dx: dx[0], lambda x: x),
}

# The table.

OPERATORS: dict[str, Operator] = {}
PURE: dict[str, Operator] = {}
FUNCTIONS: dict[str, ElementaryFunction] = {}


def register(*operators: Operator) -> None:
    """Adds operators to the table."""
    for new in operators:
        if new.name in OPERATORS:
            raise ValueError(f"There is an operator called {new.name!r} already.")
        OPERATORS[new.name] = new
        if new.is_pure:
            PURE[new.name] = new
        if isinstance(new, ElementaryFunction):
            FUNCTIONS[new.name] = new


def _family(family: OperatorFamily) -> Callable[..., None]:
    """A function that registers an operator of this family. Its keywords are the attributes."""

    def define(
        name: str,
        operands: int | tuple[int, int],
        levels: frozenset[Level],
        type_rule: TypeRule = _takes_values,
        *,
        effect: bool = False,
        **attrs: Attribute,
    ) -> None:
        least, most = (operands, operands) if isinstance(operands, int) else operands
        real = _REAL.get(name)
        register(Operator(name, family, least, most, levels, type_rule, attrs, effect, real))

    return define


_arithmetic = _family(OperatorFamily.ARITHMETIC)
_arithmetic("add", (2, 3), _ALL, numbers_alike, **_MODES)  # a third operand is a one-bit carry
_arithmetic("sub", 2, _ALL, numbers_alike, **_MODES)
_arithmetic("mul", 2, _ALL, numbers_alike, **_MODES)
_arithmetic("div", 2, _UNTIL_LOWERED, numbers_alike, **_MODES)
_arithmetic("sqrt", 1, _UNTIL_LOWERED, numbers_alike, **_MODES)
_arithmetic("neg", 1, _UNTIL_LOWERED, numbers_alike, **_MODES)
_arithmetic("abs", 1, _UNTIL_LOWERED, numbers_alike, **_MODES)
_arithmetic("floor", 1, _UNTIL_LOWERED, numbers_alike, **_MODES)
_arithmetic("cast", 1, _KERNELS, _converts, **_MODES)

# These give BOOL. Two floats share a format, and every comparison with NaN is false.
_comparison = _family(OperatorFamily.COMPARISON)
_comparison("eq", 2, _ALL, _compares)
_comparison("lt", 2, _ALL, _compares)
_comparison("le", 2, _UNTIL_LOWERED, _compares)
# Whether a cast from fixed point or float to the fixed-point format `to` (with this node's
# `rounding`, if from fixed point) would leave that format's range. True for NaN.
_TO = _instance("a fixed-point format", Fix)
_comparison("overflows", 1, _KERNELS, _compares, to=_TO, rounding=_MODES["rounding"])

# These see an operand as an integer, signed if it is signed fixed point, with no binary point.
# The low bits of the outcome are the result's pattern, whatever its format.
_bitwise = _family(OperatorFamily.BITWISE)
_bitwise("and", 2, _ALL)
_bitwise("or", 2, _ALL)
_bitwise("xor", 2, _WITH_BITS)
_bitwise("not", 1, _ALL)
_bitwise("shl", 2, _WITH_BITS)  # (x, n): x * 2**n, for an unsigned n
_bitwise("shr", 2, _WITH_BITS)  # (x, n): floor(x / 2**n)
_bitwise("slice", 1, _WITH_BITS, low=_WHOLE)  # floor(x / 2**low); `low` may be negative
_bitwise("concat", (1, MANY), _WITH_BITS)  # the operands' patterns side by side, the lowest first

_choice = _family(OperatorFamily.CHOICE)
_choice("const", 0, _ALL, value=_instance("a number", int, float, Fraction))
_choice("select", 3, _ALL, _selects)  # (condition, if true, if false)
# (unsigned address): that entry, or zero past the end.
_choice("rom", 1, _ALL, contents=_instance("a tuple", tuple))

_block = _family(OperatorFamily.BLOCK)
_block("arg", 0, _ALL, effect=True, label=_TEXT)
_block("ret", 1, _ALL, _keeps_format, effect=True, label=_TEXT)
# VOID: `pick` takes its results. `function` names the elementary function that it computes.
_BLOCK = _instance("a Graph", Graph)
_block("call", (0, MANY), _WITH_BITS, _calls, block=_BLOCK, function=_optional(_TEXT))
_block("pick", 1, _WITH_BITS, _picks, index=_at_least(0))

_stream = _family(OperatorFamily.STREAM)
# (enable), VOID: takes a token, whose fields `pick` reads. While disabled it holds the last token,
# at first zeros. `formats` lists the fields. With `queued`, its tokens are those of the output of
# the same label, and wait in external memory, which holds so many. If `lean`, hardware may take two
# clocks a token, and hold anything while it is disabled.
_INPUT = {"label": _TEXT, "formats": _FORMATS, "queued": _optional(_at_least(0)), "lean": _MARK}
_stream("input", 1, _WITH_BITS, _enabled, effect=True, **_INPUT)
# (enable, *fields), VOID: gives a token. `text` marks a watch or a print. If `lean`, hardware may
# take two clocks a token.
_OUTPUT = {"label": _TEXT, "text": _optional(_TEXT), "lean": _MARK}
_stream("output", (2, MANY), _UNTIL_CAUSAL, _enabled, effect=True, **_OUTPUT)
_stream("scalar", 0, _WITH_BITS, effect=True, label=_TEXT)  # set by the host before a run
# (enable, x), VOID: read by the host after a run. It is x on the last enabled tick, at first zero;
# if `sticky`, the bitwise or of x over the enabled ticks. `of` names the kernel or link of a
# network that it reports on, and `wraps` the format whose wrapping it reports.
_STATUS = {"sticky": _instance("True or False", bool), "of": _optional(_TEXT)}
_STATUS |= {"label": _TEXT, "wraps": _optional(_FORMAT)}
_stream("status", 2, _WITH_BITS, _enabled, effect=True, **_STATUS)
# Its operand, which may be a later node: the way to close a loop.
_stream("wire", 1, _WITH_BITS, _keeps_format)
# The token `by` ticks ahead, or back if negative. Zero bits outside the run; but if `loose`, the
# kernel makes no use of those, and hardware may give any. `kept` names a scalar n, and asks for
# them to be the tokens of the n-th period of -`by` ticks in the run before. The pipeline says
# whether its hardware does that.
_KEPT = {"loose": _MARK, "kept": _optional(_TEXT)}
_stream("offset", 1, _UNTIL_CAUSAL, _keeps_format, by=_TICKS, **_KEPT)
# (x, n): an offset of x by the stream n, which is clamped to the bounds.
_stream("offset_by", 2, _UNTIL_CAUSAL, _keeps_format, low=_WHOLE, high=_WHOLE)
_stream("length", 0, _WITH_BITS, of=_TICKS)  # that number of ticks, wrapped to the format
# (enable, limit): 0 at first. After an enabled tick it is count + step, or 0 if that reaches the
# unsigned `limit` or does not fit the unsigned format.
_stream("counter", 2, _WITH_BITS, _enabled, step=_at_least(1))
# (unsigned address): the entry as earlier ticks' writes left it, or zero past the end.
_stream("read", 1, _WITH_BITS, _reads, memory=_TEXT)
# (enable, unsigned address, x), VOID: ignored past the end. Within a tick the last node wins.
_stream("write", 3, _WITH_BITS, _writes, effect=True, memory=_TEXT)

# Whether this tick is part of the run. Inputs take nothing once it is not.
_stream("alive", 0, _CAUSAL)
_stream("final", 0, _CAUSAL)  # whether this tick is already known to be the last live one
# The token `by` (never negative) ticks back, else zero; or if `loose`, anything. With `kept`, it is
# the last part of such an offset, which reaches back `period` ticks in all.
_stream("delay", 1, _CAUSAL, _keeps_format, by=_TICKS, period=_optional(_TICKS), **_KEPT)
# (x, n): a delay of x by the stream n, which lies within the bounds.
_stream("delay_by", 2, _CAUSAL, _keeps_format, low=_at_least(0), high=_at_least(0))
# (enable, last, *fields), VOID: an output that also says which tick is its last.
_stream("send", (3, MANY), _CAUSAL, _enabled, effect=True, **_OUTPUT)

# Parts of the table. No elementary function belongs to these, so they are complete.


def _where(test: Callable[[Operator], bool]) -> dict[str, Operator]:
    return {name: each for name, each in OPERATORS.items() if test(each)}


ARITHMETIC = _where(lambda each: each.family is OperatorFamily.ARITHMETIC)
COMPARISONS = _where(lambda each: each.family is OperatorFamily.COMPARISON)
BITWISE = _where(lambda each: each.family is OperatorFamily.BITWISE)
CHOICES = _where(lambda each: each.family is OperatorFamily.CHOICE)
PRIMITIVES = frozenset(_where(lambda each: each.is_pure and Level.BITS in each.levels))
EFFECTS = frozenset(_where(lambda each: each.has_effect))


def legal_at(level: Level) -> set[str]:
    """The names of the operators that a graph of that level may use."""
    return set(_where(lambda each: level in each.levels))


def real_meaning(op: str) -> RealMeaning:
    """What an operator computes on real numbers. It is an error if it has no meaning there."""
    meaning = OPERATORS[op].real
    if meaning is None:
        raise ValueError(f"{op} has no meaning on real numbers: no value, derivative or bounds.")
    return meaning
