"""A builder of integer primitives that does range analysis, and simplifies slices as it goes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from dfc.ir import Builder, Fix, Format
from dfc.ir.formats import integer_format
from dfc.ir.values import as_fix, to_int

Range = tuple[int, int]  # the least and the greatest value


def unsigned(width: int) -> Fix:
    return Fix(width, 0, signed=False)


@cache
def as_integer(format: Format) -> Format:
    """The integer format that has the same patterns as another format."""
    return Fix(format.width, 0, as_fix(format).signed) if format.width else format


def holds(format: Fix, low: int, high: int) -> bool:
    """Whether an integer format holds `low` to `high`."""
    return format.min_int <= low and high <= format.max_int


def scaled(value: int, low: int) -> int:
    """floor(value / 2**low)."""
    return value >> low if low >= 0 else value << -low


def wrapped(low: int, high: int, format: Fix) -> Range:
    """The range of the values from `low` to `high` once they are wrapped to a format."""
    start = (low - format.min_int) % (1 << format.width) + format.min_int
    end = start + high - low
    return (start, end) if end <= format.max_int else (format.min_int, format.max_int)


class IntegerCircuit(Builder):
    """A builder whose every value has the narrowest format for its range, until `fit` pads it."""

    def __init__(self, name: str, *, short_adders: bool = True) -> None:
        super().__init__(name)
        self.short_adders = short_adders  # whether bits go round an adder if they can
        self._ranges: dict[int, Range] = {}
        self._literals: dict[int, int] = {}
        self._unpadded: dict[int, int] = {}

    def range(self, index: int) -> Range:
        """The least and the greatest value that a node can have."""
        if index not in self._ranges:
            format = as_fix(self[index].format)
            self._ranges[index] = format.min_int, format.max_int
        return self._ranges[index]

    def operands(self, index: int) -> list[int]:
        """A node's operands without their padding."""
        return [self._unpadded.get(arg, arg) for arg in self[index].args]

    def literal(self, value: int) -> int:
        """A constant in the narrowest format that holds it."""
        if value not in self._literals:
            format = integer_format(value, value)
            self._literals[value] = self.add("const", (), format, value=value % (1 << format.width))
            self._ranges[self._literals[value]] = value, value
        return self._literals[value]

    def primitive(self, op: str, args: Sequence[int], low: int, high: int, /, **attrs: Any) -> int:
        """An operation whose result, wrapped if need be, always lies from `low` to `high`."""
        if low == high:
            return self.literal(low)
        index = self.add(op, args, integer_format(low, high), **attrs)
        self._ranges.setdefault(index, (low, high))
        return index

    def fit(self, index: int, format: Fix) -> int:
        """The value in exactly that format, for an operation that needs it so."""
        index = self.slice(index, 0, format)
        if self[index].format == format:
            return index
        low, high = self.range(index)
        if low == high:
            padded = self.add("const", (), format, value=low % (1 << format.width))
        else:
            padded = self.add("slice", [index], format, low=0)
        self._unpadded[padded] = index
        return padded

    def zeros(self, index: int) -> int:
        """How many of the lowest bits are known to be zero. None are counted in the number 0."""
        node = self[index]
        if node.op == "const":
            return max((node["value"] & -node["value"]).bit_length() - 1, 0)
        return max(-node["low"], 0) if node.op == "slice" else 0

    def slice(self, index: int, low: int, format: Fix | None = None) -> int:
        """floor(x / 2**low), wrapped to `format` if there is one."""
        least, most = self.range(index)
        if low == 0 and (format is None or holds(format, least, most)):
            return index
        least, most = scaled(least, low), scaled(most, low)
        if format is not None:
            least, most = wrapped(least, most, format)
        format = integer_format(least, most)
        while least != most and (source := self._source(index, low, format)):
            index, low = source
        if low + format.width <= self.zeros(index):
            return self.literal(0)
        inner = [scaled(end, low) for end in self.range(index)]
        if low == 0 and holds(format, *inner):
            return index
        inner_least, inner_most = wrapped(inner[0], inner[1], format)
        least, most = max(least, inner_least), min(most, inner_most)
        return self.primitive("slice", [index], least, most, low=low)

    def _source(self, index: int, low: int, format: Fix) -> tuple[int, int] | None:
        """An earlier or smaller node that has the bits which a slice takes, and where they are."""
        node = self[index]
        inside = low + format.width <= node.format.width
        if node.op == "slice" and (low >= 0 or node["low"] <= 0):
            ends = (scaled(end, node["low"]) for end in self.range(node.args[0]))
            if inside or holds(as_fix(node.format), *ends):
                return node.args[0], low + node["low"]
        if node.op == "concat" and low >= 0:
            widths = [self[arg].format.width for arg in node.args]
            if node.format != Fix(sum(widths), 0, as_fix(self[node.args[-1]].format).signed):
                return None  # it was made elsewhere, and its value is not just its parts'
            parts = list(zip(self.operands(index), widths, strict=True))
            while len(parts) > 1 and parts[0][1] <= low:
                low -= parts.pop(0)[1]
            while len(parts) > 1 and sum(width for _, width in parts[:-1]) >= low + format.width:
                parts.pop()
            if len(parts) < len(widths):
                return self.concat(parts[:-1], parts[-1][0]), low
        return None

    def concat(self, fields: Sequence[tuple[int, int]], top: int) -> int:
        """The low bits of some values, each with its width and the lowest first, under `top`."""
        parts = [(self.slice(index, 0, unsigned(width)), width) for index, width in fields if width]
        shift = 0
        while parts and self.range(parts[0][0]) == (0, 0):
            shift += parts.pop(0)[1]
        while parts and (joined := self._joined(*parts[-1], top)) is not None:
            top = joined
            parts.pop()
        if parts:
            low, high = self.range(top)
            for index, width in reversed(parts):
                least, most = self.range(index)
                low, high = (low << width) + least, (high << width) + most
            args = [self.fit(index, unsigned(width)) for index, width in parts]
            top = self.primitive("concat", [*args, top], low, high)
        return self.slice(top, -shift) if shift else top

    def _joined(self, part: int, width: int, top: int) -> int | None:
        """A field and the value above it as one node, where that takes no `concat`."""
        if self.range(top) == (0, 0):
            return part
        below, above = self[part], self[top]
        if below.op == above.op == "const":
            return self.literal((to_int(above["value"], above.format) << width) + below["value"])
        if below.op == above.op == "slice" and below.args == above.args:
            upper = as_fix(above.format)
            if below.format.width == width and above["low"] == below["low"] + width:
                whole = Fix(width + upper.width, 0, upper.signed)
                return self.slice(below.args[0], below["low"], whole)
        return None
