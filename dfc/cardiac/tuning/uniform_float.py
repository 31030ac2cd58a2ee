"""A cell block in one floating-point format throughout."""

import math
from fractions import Fraction
from functools import reduce

from dfc.cardiac.model.signature import Port
from dfc.cardiac.tuning.exact_time import ExactTime
from dfc.ir import BOOL, REAL, Builder, Fix, Float, Graph, Level, Node, compiler_pass
from dfc.ir.formats import address_format
from dfc.ir.operator_table import COMPARISONS
from dfc.ir.values import decode_number, encode_number

_SOUND = ("arg", "const")  # never NaN, unless a state's own flag is up already


@compiler_pass(Level.KERNEL)
def uniform_cell(step: Graph, format: Float) -> Graph:
    """The step's operations as they are, each rounded to the format.

    A result raises its flag if it is not finite, or if an infinity or a NaN changed it on the way.
    """
    cell, time = _UniformBuilder(step.name, format), ExactTime(step)
    for node in time.rest.nodes:
        cell.take(node)
    return time.joined(cell.finish())


def lost_constants(step: Graph, format: Float) -> list[Node]:
    """The constants that the format turns into zero or infinity."""
    return [
        node
        for _, node in step.find("const")
        if node.format == REAL
        and node["value"]
        and abs(decode_number(encode_number(node["value"], format), format)) in (0, math.inf)
    ]


class _UniformBuilder:
    """Copies a step in one format, and tracks where an overflow or a NaN may have been hidden."""

    def __init__(self, name: str, format: Float) -> None:
        self._b, self._format = Builder(name), format
        # For each node of the step: its value, and the condition under which that is finite but
        # wrong, or None if it never is.
        self._values: list[int] = []
        self._doubts: list[int | None] = []
        self._flags: dict[str, int | None] = {}

    def take(self, node: Node) -> None:
        self._b.origin = node.origin
        args = [self._values[arg] for arg in node.args]
        doubts = [self._doubts[arg] for arg in node.args]
        self._values.append(self._b.give_name(self._value(node, args), node.name))
        if node.op == "select":
            self._doubts.append(self._any(doubts[0], self._chosen(args[0], *doubts[1:])))
        else:
            self._doubts.append(self._any(*doubts, self._hides(node, args)))
        if node.op == "ret":
            name = Port(node["label"]).name
            broken = self._not_finite(args[0]) if node.format == REAL else None
            self._flags[name] = self._any(self._flags.get(name), broken, self._doubts[-1])

    def finish(self) -> Graph:
        for name, flag in self._flags.items():
            if flag is not None:
                self._b.ret(Port.overflow(name).label, flag)
        return self._b.finish()

    def _value(self, node: Node, args: list[int]) -> int:
        b, format = self._b, self._format
        if node.format != REAL:
            return b.copy(node, args)
        if node.op == "const":
            return b.constant(node["value"], format)
        if node.op != "rom":
            return b.add(node.op, args, format, **node.attrs)
        # The cast saturates, and the last entry repeats: together they clamp the address.
        address = address_format(len(node["contents"]))
        entries = [encode_number(entry, format) for entry in node["contents"]]
        entries += entries[-1:] * (2**address.width - len(entries))
        return b.add("rom", [b.add("cast", args, address)], format, contents=tuple(entries))

    def _hides(self, node: Node, args: list[int]) -> int | None:
        """The condition under which an operation hides an infinity or a NaN. Most never do."""
        b, format = self._b, self._format
        sources = [arg for arg in args if b[arg].format == format and b[arg].op not in _SOUND]
        if node.op in COMPARISONS or node.op == "rom":
            unequal = (b.add("not", [b.add("eq", [x, x], BOOL)], BOOL) for x in sources)
            return self._any(*unequal)
        if node.op == "pow":
            return self._any(*map(self._not_finite, sources))
        if node.op != "div" or (b[args[1]].op == "const" and self._size(args[1]) < math.inf):
            return None
        # In 1 / (1 + exp(x)) an overflow is harmless: the true quotient is below the last bit of 1.
        harmless = Fraction(2) ** max(format.bias + 1 - format.mantissa, 2)
        if b[args[0]].op == "const":
            return None if self._size(args[0]) < harmless else self._not_finite(args[1])
        limit = b.constant(format.bias + harmless.numerator.bit_length() - 2, self._field)
        large = b.add("lt", [limit, self._exponent(args[0])], BOOL)
        return b.add("and", [large, self._not_finite(args[1])], BOOL)

    @property
    def _field(self) -> Fix:
        return Fix(self._format.exponent, 0, signed=False)

    def _size(self, constant: int) -> float | Fraction:
        value = decode_number(self._b[constant]["value"], self._format)
        return max(value, -value)

    def _exponent(self, value: int) -> int:
        return self._b.add("slice", [value], self._field, low=self._format.mantissa - 1)

    def _not_finite(self, value: int) -> int:
        ones = self._b.constant(self._field.max_int, self._field)
        return self._b.add("eq", [self._exponent(value), ones], BOOL)

    def _any(self, *conditions: int | None) -> int | None:
        real = sorted({condition for condition in conditions if condition is not None})
        return reduce(lambda x, y: self._b.add("or", [x, y], BOOL), real) if real else None

    def _chosen(self, condition: int, yes: int | None, no: int | None) -> int | None:
        if yes == no:
            return yes
        never = self._b.constant(0, BOOL)
        choices = [never if doubt is None else doubt for doubt in (yes, no)]
        return self._b.add("select", [condition, *choices], BOOL)
