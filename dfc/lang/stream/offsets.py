"""Offsets that are not known while a kernel is traced: autoloops and run-time parameters."""

from typing import TYPE_CHECKING, Any, NoReturn

from dfc.ir import Affine, Fix, Format
from dfc.ir.formats import integer_format
from dfc.lang.stream.checks import MAX_DEPTH, checked_count, checked_format
from dfc.lang.stream.counts import Count
from dfc.lang.stream.trace import Trace
from dfc.util.keywords import suggests_keywords

if TYPE_CHECKING:
    from dfc.lang.stream.streams import Stream


@suggests_keywords
class Offset:
    """A number of ticks. It can be negated, added to, and multiplied by a whole number."""

    __array_ufunc__ = None

    def __init__(self, trace: Trace, ticks: Affine) -> None:
        self._trace = trace
        self._ticks = ticks

    def __add__(self, other: "Offset | int") -> "Offset":
        return Offset(self._trace, self._ticks + ticks_of(self._trace, other))

    def __mul__(self, factor: int) -> "Offset":
        factor = checked_count(self._trace, factor, "An offset's factor", -MAX_DEPTH)
        return Offset(self._trace, self._ticks * factor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Offset":
        return self * -1

    def __sub__(self, other: "Offset | int") -> "Offset":
        return self + -other

    def __rsub__(self, other: int) -> "Offset":
        return -self + other

    def _unknown(self, *_: Any) -> NoReturn:
        raise self._trace.error(
            f"The offset {self._ticks} has no value while the kernel is being built. It can only "
            "be negated, added to, and multiplied by a whole number. For anything else, read its "
            "value with .stream(format)."
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __bool__ = __index__ = __float__ = __truediv__ = __floordiv__ = __mod__ = _unknown

    def __repr__(self) -> str:
        return f"<Offset {self._ticks}>"

    def stream(self, format: Format | None = None) -> "Stream":
        """Its value on every tick, by default in the narrowest integer format that holds it."""
        from dfc.lang.stream.streams import Stream

        low, high = self._ticks.bounds(self._trace.builder.lengths)
        narrowest = integer_format(low, high)
        index = self._trace.add("length", [], narrowest, of=self._ticks)
        value = Stream(self._trace, index, Count(low, high, narrowest))
        if format is None:
            return value
        format = checked_format(self._trace, format)
        if isinstance(format, Fix) and not (
            format.min_int * format.ulp <= low and high <= format.max_int * format.ulp
        ):
            raise self._trace.error(
                f"{self._ticks} can be {low} to {high}, which {format} does not hold. "
                "Use a wider format, or give the offset tighter bounds."
            )
        return value.cast(format)


def ticks_of(trace: Trace, offset: Any) -> Affine:
    if not isinstance(offset, Offset):
        return Affine(checked_count(trace, offset, "An offset", -MAX_DEPTH))
    if offset._trace is not trace:
        raise trace.error("This offset belongs to another kernel. Declare one in this kernel.")
    for bound in offset._ticks.bounds(trace.builder.lengths):
        checked_count(trace, bound, "An offset", -MAX_DEPTH)
    return offset._ticks
