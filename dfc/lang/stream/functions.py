"""Selection and mathematics on streams and vectors."""

from collections.abc import Callable, Sequence
from typing import Any

from dfc.ir import BOOL, Raw
from dfc.ir.formats import MAX_WIDTH
from dfc.ir.operator_table import FUNCTIONS
from dfc.lang.stream.argument_checks import checked_count
from dfc.lang.stream.counts import either
from dfc.lang.stream.streams import Stream, alike, arithmetic, as_stream, counted, derive, unsigned
from dfc.lang.stream.vectors import elementwise
from dfc.util.errors import KernelError
from dfc.util.keywords import suggests_keywords


def _some_stream(function: str, *operands: Any) -> Stream:
    for operand in operands:
        if isinstance(operand, Stream):
            return operand
    given = ", ".join(map(repr, operands))
    raise KernelError(
        f"dfc.{function} works on a kernel's streams, and was given {given}. "
        "Use math's functions for plain numbers, and sympy's in a model's equations."
    )


@suggests_keywords
@elementwise
def select(condition: Any, if_true: Any, if_false: Any) -> Stream:
    """On each tick, `if_true` where the condition holds and `if_false` elsewhere."""
    trace = _some_stream("select", condition, if_true, if_false).trace
    if not isinstance(if_false, Stream):
        as_stream(trace, if_true, what="One of the choices")
    choices = alike(if_true, if_false)
    condition = as_stream(trace, condition, BOOL, "The condition")
    chosen = derive("select", [condition, *choices], choices[0].format)
    counts = [x.known_range for x in choices if x.known_range]
    return counted(chosen, either(counts)) if len(counts) == 2 else chosen


@suggests_keywords
def mux(index: Stream, choices: Sequence[Any]) -> Any:
    """On each tick, `choices[index]`. An index past the end gives the last choice."""
    return _mux(index, *choices)


@elementwise
def _mux(index: Stream, *choices: Any) -> Stream:
    trace = _some_stream("mux", index).trace
    index = unsigned(index, "A mux's index", len(choices))
    if not any(isinstance(choice, Stream) for choice in choices):
        raise trace.error(
            "One of a mux's choices must be a stream, to give the format. "
            "For a table of numbers use k.rom."
        )
    level = alike(*choices)
    if len(level) > 1 << index.format.width:
        raise trace.error(f"{index.format} cannot choose among {len(level)}. Use a wider index.")
    last = level[-1]
    for bit in range(index.format.width):
        level += [last] * (len(level) % 2)
        pairs = zip(level[::2], level[1::2], strict=True)
        level = [low if low is high else select(index[bit], high, low) for low, high in pairs]
    return level[0]


@elementwise
def minimum(a: Any, b: Any) -> Stream:
    """`b` where it is less than `a`, else `a`."""
    _some_stream("minimum", a, b)
    return select(b < a, b, a)


@elementwise
def maximum(a: Any, b: Any) -> Stream:
    """`b` where it is greater than `a`, else `a`."""
    _some_stream("maximum", a, b)
    return select(a < b, b, a)


@suggests_keywords
@elementwise
def power(base: Any, exponent: Any) -> Stream:
    """`base` to the power `exponent`, rounded once."""
    _some_stream("power", base, exponent)
    return arithmetic("pow", base, exponent)


@elementwise
def concat(*parts: Stream) -> Stream:
    """The parts' bits side by side as raw bits, the first lowest."""
    trace = _some_stream("concat", *parts).trace
    width = sum(as_stream(trace, part, what="Each part").format.width for part in parts)
    checked_count(trace, width, "The width of a concat", 1, MAX_WIDTH)
    return derive("concat", parts, Raw(width))


def stream_function(op: str, summary: str = "") -> Callable[..., Any]:
    """An operator with one operand as a function of streams and vectors.

    An elementary function brings its own `summary` for the docstring.
    """

    def function(x: Stream) -> Stream:
        return arithmetic(op, _some_stream(op, x))

    function.__name__ = function.__qualname__ = op
    function.__doc__ = summary or FUNCTIONS[op].summary
    return elementwise(function)


sqrt = stream_function("sqrt", "The square root.")
floor = stream_function("floor", "The greatest whole number that is not above x.")
exp = stream_function("exp")
expm1 = stream_function("expm1")
log = stream_function("log")
tanh = stream_function("tanh")
sin = stream_function("sin")
cos = stream_function("cos")
