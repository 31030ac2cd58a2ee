"""The `k` that a kernel's function is given: its ports, its state and its settings."""

import numbers
import string
from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from typing import Any

from dfc.ir import VOID, Affine, Fix, Format, Graph, Length, Memory, Origin
from dfc.ir.values import is_whole
from dfc.lang.stream.argument_checks import checked_count, checked_format, checked_modes
from dfc.lang.stream.functions import concat
from dfc.lang.stream.offsets import Offset
from dfc.lang.stream.state import (
    ConstantTable,
    Counter,
    Feedback,
    FeedbackVector,
    Ram,
    Rom,
    enable_of,
)
from dfc.lang.stream.streams import (
    Stream,
    as_stream,
    constant,
    derive,
    pattern_of,
    warn_of_fractions,
)
from dfc.lang.stream.trace import Trace
from dfc.lang.stream.vectors import Vector
from dfc.util.keywords import suggests_keywords

AUTOLOOP_MAXIMUM = 4095
MAX_PIPELINING = 8
TICK_FORMAT = Fix(48, 0, signed=False)  # the first field of a watch or a print


@suggests_keywords
class Scope:
    """What a kernel's function is given as `k`, to declare ports, state and settings."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._claimed: dict[tuple[str, str], Origin] = {}
        self._prints = 0

    def _claim(self, name: Any, group: str) -> str:
        """Each name is used once within its group, since the host looks things up by it."""
        if not isinstance(name, str) or not name:
            raise self._trace.error(f"A name must be some text, not {name!r}.")
        if (group, name) in self._claimed:
            first = self._claimed[group, name].place
            raise self._trace.error(f"The name {name!r} was taken at {first}. Choose another.")
        self._claimed[group, name] = self._trace.enter().origin
        return name

    # Ports

    def input(self, name: str, format: Any, *, enable: Any = None) -> Any:
        """Takes a token on each enabled tick, else holds the last. A list of formats: a vector."""
        several = isinstance(format, tuple | list) and len(format) > 0
        formats = tuple(checked_format(self._trace, f) for f in (format if several else [format]))
        label = self._claim(name, "input")
        port = derive("input", [enable_of(self._trace, enable)], VOID, label=label, formats=formats)
        fields = Vector(derive("pick", [port], f, index=i) for i, f in enumerate(formats))
        return fields.named(name) if several else fields[0].named(name)

    def output(self, name: str, value: Any, *, enable: Any = None) -> None:
        """Gives a token on each enabled tick: of one stream, or of a vector or list of them."""
        self._give(self._claim(name, "result"), value, enable)

    def _give(self, label: str, value: Any, enable: Any, **attrs: str) -> None:
        values = value if isinstance(value, tuple | list) and len(value) > 0 else [value]
        fields = [as_stream(self._trace, field, what="An output") for field in values]
        derive("output", [enable_of(self._trace, enable), *fields], VOID, label=label, **attrs)

    def scalar(self, name: str, format: Format) -> Stream:
        """A value that the host sets before a run."""
        format = checked_format(self._trace, format)
        index = self._trace.add("scalar", [], format, label=self._claim(name, "scalar"))
        return Stream(self._trace, index).named(name)

    def scalar_output(
        self, name: str, value: Stream, *, enable: Any = None, sticky: bool = False
    ) -> None:
        """Gives the host the last enabled token after a run. If `sticky`, set bits stay set."""
        operands = [enable_of(self._trace, enable), as_stream(self._trace, value, what="An output")]
        derive("status", operands, VOID, label=self._claim(name, "result"), sticky=bool(sticky))

    def constant(self, value: Any, format: Format) -> Stream:
        """A stream whose every token is that number."""
        return constant(self._trace, value, checked_format(self._trace, format))

    # Loops and offsets

    def feedback(self, format: Any) -> Any:
        """A backward edge: use it now, and `.connect` it later. A list of formats: a vector."""
        if isinstance(format, tuple | list) and format:
            return FeedbackVector(map(self.feedback, format))
        return Feedback(self._trace, self._trace.enter().wire(checked_format(self._trace, format)))

    def autoloop(self, name: str, *, minimum: int = 1, maximum: int | None = None) -> Offset:
        """The shortest number of ticks that every loop through it allows."""
        minimum = checked_count(self._trace, minimum, "The minimum", 1)
        highest = max(minimum, AUTOLOOP_MAXIMUM) if maximum is None else maximum
        return self._length(name, minimum, highest, auto=True)

    def offset_parameter(self, name: str, minimum: int, maximum: int) -> Offset:
        """A number of ticks that the host sets, among the scalars, before a run."""
        return self._length(name, minimum, maximum, auto=False)

    def _length(self, name: str, low: int, high: int, *, auto: bool) -> Offset:
        low = checked_count(self._trace, low, "The minimum", 0)
        high = checked_count(self._trace, high, "The maximum", low)
        self._trace.builder.lengths[self._claim(name, "scalar")] = Length(low, high, auto)
        return Offset(self._trace, Affine.of(name))

    # Counters

    def counter(
        self, wrap: Any = None, *, step: int = 1, enable: Any = None, format: Format | None = None
    ) -> Counter:
        """A stream of 0, step, 2 step and so on, which goes back to 0 rather than reach `wrap`."""
        return Counter(self._trace, wrap, step, enable, format)

    def counters(self, *wraps: Any, enable: Any = None) -> list[Counter]:
        """The indices of nested loops, the outermost first."""
        nest: list[Counter] = []
        for wrap in reversed(wraps):
            nest.insert(0, self.counter(wrap, enable=nest[0].wraps if nest else enable))
        return nest

    # Memories

    def rom(self, contents: Any, format: Format) -> ConstantTable:
        """A table with fixed contents."""
        format = checked_format(self._trace, format)
        return ConstantTable(self._trace, format, self._patterns(contents, format))

    def host_rom(self, name: str, format: Format, depth: int) -> Rom:
        """A table that the host loads before a run."""
        return Rom(self._trace, self._memory(name, format, depth, None, host=True))

    def ram(
        self, name: str, format: Format, depth: int, *, contents: Any = None, host: bool = False
    ) -> Ram:
        """A memory to read and write. It starts as `contents`, zeros, or what the `host` loads."""
        return Ram(self._trace, self._memory(name, format, depth, contents, host=bool(host)))

    def _memory(self, name: str, format: Format, depth: int, contents: Any, *, host: bool) -> str:
        format = checked_format(self._trace, format)
        patterns = () if contents is None else self._patterns(contents, format)
        depth = checked_count(self._trace, depth, "The depth", max(len(patterns), 1))
        memory = Memory(format, depth, patterns, host)
        self._trace.builder.memories[self._claim(name, "memory")] = memory
        return name

    def _patterns(self, contents: Any, format: Format) -> tuple[int, ...]:
        if not isinstance(contents, Collection) or isinstance(contents, Mapping | Set):
            raise self._trace.error(f"The contents must be a list of numbers, not {contents!r}.")
        checked_count(self._trace, len(contents), "The number of entries", 1)
        patterns = tuple(pattern_of(self._trace, x, format, may_vanish=True) for x in contents)
        warn_of_fractions(self._trace, contents, format)
        return patterns

    def call(self, block: Graph, arguments: Mapping[str, Stream]) -> dict[str, Stream]:
        """Calls a block that the compiler made. Its arguments and results go by their labels."""
        operands = [
            as_stream(self._trace, arguments[node["label"]], node.format, node["label"]).node
            for _, node in block.find("arg")
        ]
        results = self._trace.enter().call(block, operands)
        labels = block.labelled("ret")
        return {x: Stream(self._trace, index) for x, index in zip(labels, results, strict=True)}

    # Seeing inside

    def watch(self, name: str, value: Any, *, when: Any = None) -> None:
        """Records a stream or a vector, tick by tick, in the result's `watches`."""
        values = value if isinstance(value, tuple | list) and len(value) > 0 else [value]
        fields = [as_stream(self._trace, field, what="What is watched") for field in values]
        self._debug(self._claim(name, "result"), "", fields, when)

    def print(self, text: str, *values: Stream, when: Any = None) -> None:
        """Adds a line to the result's `prints`. Each {} in the text stands for the next value."""
        formats = [as_stream(self._trace, x, what="What is printed").format for x in values]
        if isinstance(text, str) and "<Stream " in text:
            raise self._trace.error(
                "An f-string is filled in once, while the kernel is being built. Give the streams "
                'after the text: k.print("x = {}", x).'
            )
        try:
            fields = [part[1] for part in string.Formatter().parse(text) if part[1] is not None]
            samples = (0 if is_whole(format) else 0.0 for format in formats)
            fits = bool(text) and fields == [""] * len(values) and text.format(*samples) is not None
        except (ValueError, TypeError, IndexError, KeyError):
            fits = False
        if not fits:
            raise self._trace.error(
                f"The text {text!r} needs one {{}} for each of its {len(values)} values, "
                "with a format that suits it, such as {:.3f}, or {:x} for an integer."
            )
        self._prints += 1
        self._debug(self._claim(f"print {self._prints}", "result"), text, values, when)

    def _debug(self, label: str, text: str, values: Sequence[Stream], when: Any) -> None:
        # Two short counters, so that looking at a kernel does not slow its clock.
        high, low = self.counters(*[1 << TICK_FORMAT.width // 2] * 2)
        self._give(label, [concat(low, high).cast(TICK_FORMAT), *values], when, text=text)

    # Settings for the operators made within a `with`

    def pipelining(self, factor: float) -> AbstractContextManager[None]:
        """Scales pipeline depth: below 1, fewer registers and a slower clock; 0 for none."""
        if not isinstance(factor, numbers.Real) or not 0 <= factor <= MAX_PIPELINING:
            raise self._trace.error(f"The factor is from 0 to {MAX_PIPELINING}, not {factor!r}.")
        return self._trace.setting("pipelining", float(factor))

    def fixed_point(
        self, *, rounding: str | None = None, overflow: str | None = None
    ) -> AbstractContextManager[None]:
        """Sets `rounding` to "nearest" or "floor", and `overflow` to "wrap" or "saturate"."""
        modes = checked_modes(self._trace, rounding=rounding, overflow=overflow)
        return self._trace.setting("modes", modes)
