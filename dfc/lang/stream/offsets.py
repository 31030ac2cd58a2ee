"""Offsets that are not known while a kernel is traced: autoloops and run-time parameters."""

from typing import Any, NoReturn

from dfc.ir import Fix, Format
from dfc.ir.formats import integer_format
from dfc.lang.stream.argument_checks import (
    MAX_DEPTH,
    SymbolicTicks,
    checked_count,
    checked_format,
    ticks_of,
)
from dfc.lang.stream.counts import Count
from dfc.lang.stream.streams import Stream
from dfc.util.keywords import suggests_keywords


@suggests_keywords
class Offset(SymbolicTicks):
    """A number of ticks. It can be negated, added to, and multiplied by a whole number."""

    __array_ufunc__ = None

    def __add__(self, other: "Offset | int") -> "Offset":
        return Offset(self.trace, self.ticks + ticks_of(self.trace, other))

    def __mul__(self, factor: int) -> "Offset":
        factor = checked_count(self.trace, factor, "An offset's factor", -MAX_DEPTH)
        return Offset(self.trace, self.ticks * factor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Offset":
        return self * -1

    def __sub__(self, other: "Offset | int") -> "Offset":
        return self + -other

    def __rsub__(self, other: int) -> "Offset":
        return -self + other

    def _unknown(self, *_: Any) -> NoReturn:
        raise self.trace.error(
            f"The offset {self.ticks} has no value while the kernel is being built. It can only "
            "be negated, added to, and multiplied by a whole number. For anything else, read its "
            "value with .stream(format)."
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __bool__ = __index__ = __float__ = __truediv__ = __floordiv__ = __mod__ = _unknown

    def __repr__(self) -> str:
        return f"<Offset {self.ticks}>"

    def stream(self, format: Format | None = None) -> Stream:
        """A stream of its value, by default in the narrowest integer format that holds it."""
        low, high = self.ticks.bounds(self.trace.builder.lengths)
        narrowest = integer_format(low, high)
        index = self.trace.add("length", [], narrowest, of=self.ticks)
        value = Stream(self.trace, index, Count(low, high, narrowest))
        if format is None:
            return value
        format = checked_format(self.trace, format)
        if isinstance(format, Fix) and not (
            format.min_int * format.ulp <= low and high <= format.max_int * format.ulp
        ):
            raise self.trace.error(
                f"{self.ticks} can be {low} to {high}, which {format} does not hold. "
                "Use a wider format, or give the offset tighter bounds."
            )
        return value.cast(format)
