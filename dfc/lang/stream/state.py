"""The parts of a kernel that remember: backward edges, counters and memories."""

from typing import Any, NoReturn

from dfc.ir import BOOL, VOID, Fix, Format, Origin
from dfc.ir.builder import UNCONNECTED
from dfc.ir.formats import address_format, integer_format
from dfc.lang.stream.argument_checks import checked_count, checked_format, ticks_of
from dfc.lang.stream.counts import Count
from dfc.lang.stream.offsets import Offset
from dfc.lang.stream.streams import Stream, as_stream, constant, derive, fitted, unsigned
from dfc.lang.stream.trace import Trace
from dfc.lang.stream.vectors import Vector
from dfc.util.keywords import suggests_keywords

FREE_COUNTER_BITS = 32


def enable_of(trace: Trace, enable: Any) -> Stream:
    """An `enable=` argument as a stream of booleans. None means always."""
    return as_stream(trace, True if enable is None else enable, BOOL, "An enable")


@suggests_keywords
class Feedback(Stream):
    """A stream that is used first and connected later."""

    _connected_at: Origin

    def connect(self, value: Any) -> None:
        """Says what it carries. Somewhere round the loop there must be a negative offset."""
        value = fitted(value, self.format)
        source = as_stream(self.trace, value, self.format, "What a feedback is connected to")
        builder = self.trace.enter()
        if builder[self.node].args != (UNCONNECTED,):
            raise self.trace.error(
                f"This feedback is connected already, at {self._connected_at.place}. "
                "Connect it once, and choose between sources with dfc.select."
            )
        self._connected_at = builder.origin
        # A second wire keeps this line, so that it shows in an error about the loop.
        link = builder.wire(self.format)
        builder.connect(link, source.node)
        builder.connect(self.node, link)


class FeedbackVector(Vector):
    """A backward edge for each element."""

    def connect(self, values: Any) -> None:
        if not isinstance(values, tuple | list) or len(values) != len(self):
            raise self[0].trace.error(f"Connect a vector of {len(self)} streams, not {values!r}.")
        for index, value in enumerate(values):
            self[index].connect(value)


class Counter(Stream):
    """Counts enabled ticks from 0."""

    def __init__(self, trace: Trace, wrap: Any, step: int, enable: Any, format: Any) -> None:
        if chosen := format is not None:
            format = checked_format(trace, format)
            if format != Fix(format.width, 0, signed=False):
                raise trace.error(f"A counter is a dfeUInt, not {format}. Cast it afterwards.")
        if wrap is None:
            wrap = 1 << (format.width if format else FREE_COUNTER_BITS)
        if isinstance(wrap, Offset | Stream):
            limit = wrap.stream() if isinstance(wrap, Offset) else wrap
            limit = unsigned(as_stream(trace, limit), "A counter's wrap", 0)
            last = max(limit.value_range.high - 1, 0)
            format = format or limit.format
            if isinstance(wrap, Offset):
                _check_reach(trace, wrap, format)
        else:
            highest = 1 << (format.width if format else 64)
            wrap = checked_count(trace, wrap, "A counter's wrap", 1, highest)
            limit = constant(trace, wrap, integer_format(0, wrap))
            format, last = format or address_format(wrap), wrap - 1
        self._step = checked_count(trace, step, "A counter's step", 1, 1 << format.width)
        self._wrap, self._limit, self._enable = wrap, limit, enable_of(trace, enable)
        count = derive("counter", [self._enable, limit], format, step=self._step)
        super().__init__(trace, count.node, None if chosen else Count(0, last, format))

    @property
    def wraps(self) -> Stream:
        """Whether this tick is enabled and the count goes back to 0 after it."""
        if isinstance(self._wrap, int):
            return self._enable & (self == (self._wrap - 1) // self._step * self._step)
        wide = Fix(max(self.format.width, self._limit.format.width) + 1, 0, signed=False)
        following = self.cast(wide) + self._step
        full = following >= self._limit.cast(wide)
        if self._limit.format.width > self.format.width:
            full |= following >= 1 << self.format.width
        return self._enable & full


def _check_reach(trace: Trace, wrap: Offset, format: Format) -> None:
    ticks = ticks_of(trace, wrap)
    if (highest := ticks.bounds(trace.builder.lengths)[1]) > 1 << format.width:
        raise trace.error(
            f"{ticks} can be {highest}, and {format} cannot count that far. "
            "Leave the format out, or give the offset a lower maximum."
        )


def _address(trace: Trace, address: Any, depth: int) -> Stream:
    if isinstance(address, Stream):
        return unsigned(as_stream(trace, address), "An address", depth)
    entry = checked_count(trace, address, "An address", 0, depth - 1)
    return constant(trace, entry, address_format(depth))


class ConstantTable:
    """Fixed contents, read as `table[address]`. Past the end it reads zero."""

    def __init__(self, trace: Trace, format: Format, contents: tuple[int, ...]) -> None:
        self._trace, self._format, self._contents = trace, format, contents

    def __getitem__(self, address: Any) -> Stream:
        address = _address(self._trace, address, len(self._contents))
        return derive("rom", [address], self._format, contents=self._contents)

    __iter__ = None


class Rom:
    """A memory that the kernel reads as `memory[address]`. Past the end it reads zero."""

    def __init__(self, trace: Trace, name: str) -> None:
        self._trace, self._name = trace, name
        self._memory = trace.builder.memories[name]

    def __getitem__(self, address: Any) -> Stream:
        address = _address(self._trace, address, self._memory.depth)
        return derive("read", [address], self._memory.format, memory=self._name)

    def __setitem__(self, address: Any, value: Any) -> NoReturn:
        raise self._trace.error(
            "A memory is not assigned to. Make it with k.ram, and write to it with "
            "memory.write(address, value, enable=condition)."
        )

    __iter__ = None


@suggests_keywords
class Ram(Rom):
    """A memory that the kernel also writes. A read sees the writes of earlier ticks."""

    def write(self, address: Any, value: Any, *, enable: Any = None, delay: Any = 0) -> None:
        """Writes `delay` ticks from now. A value computed from a read needs such a delay."""
        value = fitted(value, self._memory.format)
        operands = [
            enable_of(self._trace, enable),
            _address(self._trace, address, self._memory.depth),
            as_stream(self._trace, value, self._memory.format, "The value written"),
        ]
        if not isinstance(delay, Offset):
            checked_count(self._trace, delay, "A write's delay", 0)
        derive("write", [x.offset(-delay) for x in operands], VOID, memory=self._name)
