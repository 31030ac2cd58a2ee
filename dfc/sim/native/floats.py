"""Float operators in the processor's own arithmetic, wherever that gives the hardware's bits.

A format is held exactly in a *carrier*, which is `float` or `double`. IEEE 754 differs from dfc's
floats in three ways, and each is made good here:

* A subnormal operand or result is a zero in dfc, and tininess is judged after rounding. x86 has a
  mode with just that rule. Elsewhere each result is tested.
* dfc's operators give one NaN. A carrier's payload is left loose, and mended in the pattern.
* A narrower format is rounded twice. With m mantissa bits, that is harmless for + - × / and the
  square root if the carrier has 2m + 2 (Figueroa, "When is double rounding innocuous?", 1995).
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from dfc.ir import Builder, Fix, Float, Format, Graph, Level, Node, compiler_pass, rewrite
from dfc.ir.values import decode_number
from dfc.sim.jit.code import BIT, Value
from dfc.sim.jit.machine import has_feature
from dfc.sim.native.integers import Integer, lane_bits, span_of

SINGLE, DOUBLE = Float(8, 24), Float(11, 53)
_ELEMENTS = {SINGLE: "float", DOUBLE: "double"}
_COMPARISONS = {"lt": operator.lt, "le": operator.le, "eq": Value.equals}
_ARITHMETIC: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
}


def carrier_of(format: Float) -> Float | None:
    """The processor's narrowest format that can do another's arithmetic, if either can."""
    for carrier in _ELEMENTS:
        harmless = (
            format.mantissa == carrier.mantissa or 2 * format.mantissa + 2 <= carrier.mantissa
        )
        if format == carrier or (harmless and format.exponent < carrier.exponent):
            return carrier
    return None


@dataclass(frozen=True)
class FloatOperator:
    """An operator that the processor's floats can do."""

    op: str
    operand: Format
    result: Format

    @staticmethod
    def of(op: str, operands: Sequence[Format], result: Format) -> "FloatOperator | None":
        source = operands[0] if operands else None
        if op == "cast" and isinstance(source, Fix) and isinstance(result, Float):
            # A double holds the operand exactly, so there is only one rounding.
            exact = source.width <= DOUBLE.mantissa and abs(source.fraction) < 900
            held = result.exponent < DOUBLE.exponent and result.mantissa <= DOUBLE.mantissa
            return FloatOperator(op, source, result) if exact and held else None
        known = op in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs") and len(operands) < 3
        if known and isinstance(source, Float) and carrier_of(source):
            return FloatOperator(op, source, result)
        return None

    def apply(self, operands: Sequence[Integer]) -> Integer:
        """Writes the operation on patterns."""
        if not isinstance(self.operand, Float):
            assert isinstance(self.operand, Fix) and isinstance(self.result, Float)
            return _Carried(self.result, DOUBLE).from_fixed(operands[0], self.operand)
        carrier = carrier_of(self.operand)
        assert carrier is not None
        code = operands[0].value.code
        if flushes := self.operand == carrier and code.module.simd and has_feature("avx2"):
            code.flush_subnormals()
        return _Carried(self.operand, carrier, flushes).apply(self.op, operands)


_BY_BLOCK: dict[str, FloatOperator] = {}


def operator_of(block: Graph) -> FloatOperator | None:
    """The operator that `isolate_float_operators` put in a block, even after lowering."""
    return _BY_BLOCK.get(block.name)


@cache
def _block(op: FloatOperator, operands: int) -> Graph:
    b = Builder(f"{op.op} of {op.operand} to {op.result}, by the processor")
    args = [b.add("arg", (), op.operand, label=label) for label in "xy"[:operands]]
    b.ret("result", b.add(op.op, args, op.result))
    _BY_BLOCK[b.name] = op
    return b.finish()


@compiler_pass(Level.EXPANDED)
def isolate_float_operators(graph: Graph) -> Graph:
    """Puts each operator that the processor can do in a block, so that lowering leaves it whole."""
    done: dict[Graph, Graph] = {}

    def isolate(b: Builder, node: Node, args: list[int]) -> int | None:
        if node.op == "call":
            return b.add("call", args, node.format, **{**node.attrs, "block": done[node["block"]]})
        op = FloatOperator.of(node.op, [b[arg].format for arg in args], node.format)
        return b.call(_block(op, len(args)), args)[0] if op else None

    for part in (*graph.blocks(), graph):
        touched = any(
            done[node["block"]] is not node["block"]
            if node.op == "call"
            else FloatOperator.of(node.op, part.operand_formats(node), node.format)
            for node in part.nodes
        )
        done[part] = rewrite(part, isolate) if touched else part  # its lowering may be cached
    return done[graph]


@dataclass(frozen=True)
class FloatPattern(Integer):
    """A float's pattern, with its number in a carrier. LLVM drops whichever nothing reads."""

    number: Value
    carried: "_Carried"

    def selected(self, condition: Value, yes: Integer, no: Integer, pattern: Integer) -> Integer:
        """The `pattern` that a condition chose, with its number. This is `yes` or `no`."""
        number = condition.choose(self.carried.number(yes), self.carried.number(no))
        return FloatPattern(pattern.value, *pattern.span, number, self.carried)


@dataclass(frozen=True)
class _Carried:
    """A format whose numbers are held in a carrier."""

    format: Float
    carrier: Float
    flushes: bool = False  # whether the processor is in a mode that treats subnormals as dfc does

    def apply(self, op: str, operands: Sequence[Integer]) -> Integer:
        numbers = list(map(self.number, operands))
        if op in _COMPARISONS:
            return Integer(_COMPARISONS[op](*numbers), 0, 1)
        if op in _ARITHMETIC:
            result = _ARITHMETIC[op](*numbers)
            if self.format != self.carrier:
                return self._with_pattern(self._narrowed(result))
            tiny = None if self.flushes else self._underflows(op, operands, numbers, result)
            return self._with_pattern(result if tiny is None else self._flushed(result, tiny))
        # These change only the sign, even of a NaN or a subnormal pattern.
        span, sign = span_of(self.format), 1 << self.format.width - 1
        pattern = operands[0].lanes(lane_bits(span))
        if op == "neg":
            return FloatPattern(pattern ^ sign, *span, -numbers[0], self)
        return FloatPattern(pattern & sign - 1, *span, numbers[0].intrinsic("fabs"), self)

    def from_fixed(self, x: Integer, source: Fix) -> Integer:
        units = x.lanes(32 if source.width < 32 else 64)
        in_range = self._least <= source.ulp and source.integer <= self.format.bias
        exact = in_range and source.width <= self.format.mantissa
        if exact and not units.code.module.simd:  # most GPUs have slow float64, and some have none
            return self._normalised(units, source.fraction)
        number = units.convert("sitofp", "double") * float(source.ulp)
        return self._with_pattern(number if exact else self._narrowed(number), finite=exact)

    def _normalised(self, units: Value, fraction: int) -> Integer:
        """The pattern of a fixed-point number that the format holds exactly, by integers alone."""
        format, span, negative = self.format, span_of(self.format), units < 0
        size, bits = negative.choose(units.like(0) - units, units), lane_bits(span)
        zeros = (size | 1).intrinsic("ctlz", size.code.constant(BIT, 0)).resize(bits)
        places = zeros + (format.mantissa - size.type.bits)  # to where the hidden bit lies
        # That bit adds one to the exponent.
        exponent = places.like(format.bias + format.mantissa - 2 - fraction) - places
        pattern = (exponent << format.mantissa - 1) + (size.resize(bits) << places)
        pattern |= negative.resize(bits) << format.width - 1
        return Integer(pattern.replaced(size.equals(0), 0), *span)

    def number(self, x: Integer) -> Value:
        """The number that a pattern stands for."""
        if isinstance(x, FloatPattern) and x.carried == self:
            return x.number
        format, carrier = self.format, self.carrier
        bits = x.lanes(carrier.width)
        if self.flushes:  # LLVM must not fold constants, since it would keep subnormals
            return bits.convert("bitcast", _ELEMENTS[carrier]).intrinsic("arithmetic.fence")
        if x.low == x.high:
            known = decode_number(x.low % (1 << format.width), format)
            return bits.code.constant(bits.type.of(_ELEMENTS[carrier]), float(known))
        exponent = bits & format.infinity
        if format != carrier:
            size = (bits & (1 << format.width - 1) - 1) << self._spare
            size = (size + self._rebias).replaced(
                exponent.equals(format.infinity), size | carrier.infinity
            )
            bits = size | bits.unsigned_shift(format.width - 1) << carrier.width - 1
        return self._flushed(bits.convert("bitcast", _ELEMENTS[carrier]), exponent.equals(0))

    def _with_pattern(self, number: Value, *, finite: bool = False) -> FloatPattern:
        format, carrier = self.format, self.carrier
        bits = self._bits(number)
        if format != carrier:
            size = (self._bits(number.intrinsic("fabs")) - self._rebias).at_least(0) >> self._spare
            size = size if finite else size.at_most(format.infinity)
            bits = size | bits.unsigned_shift(carrier.width - 1) << format.width - 1
        if not finite:
            bits = bits.replaced(number.differs(number), format.nan)
        return FloatPattern(bits, *span_of(format), number, self)

    def _underflows(
        self, op: str, operands: Sequence[Integer], numbers: Sequence[Value], result: Value
    ) -> Value | None:
        """Where a result in the carrier's own format must become zero, or None if nowhere.

        Just below the least normal number, IEEE 754 has one bit less, and may round up to it.
        """
        least, (x, *_) = self._least, numbers
        known = [self._known_size(operand) for operand in operands]
        if op in ("sqrt", "floor"):
            return None
        if op in ("add", "sub"):  # so small a sum is exact, and a large term leaves none
            large = any(size >= least * 2 ** (self.format.mantissa + 1) for size in known if size)
            return None if large else (self._bits(result) & self.format.infinity).equals(0)
        if op == "div":  # no quotient below the least normal number rounds up to it
            return x.intrinsic("fabs") * (1 / least) < numbers[1].intrinsic("fabs")
        for size, other in zip(known, reversed(numbers), strict=True):
            if size:
                return None if size >= 1 else other.intrinsic("fabs") < self._least_factor(size)
        return ((x + x) * numbers[1]).intrinsic("fabs") < 2 * least  # twice as large has all bits

    def _least_factor(self, constant: Fraction) -> float:
        """The least number whose product with a constant rounds to a normal number."""
        bound = Fraction(self._least) * (1 - Fraction(1, 2 << self.format.mantissa)) / constant
        unit = Fraction(2) ** (math.frexp(bound)[1] - self.format.mantissa)
        unit /= 1 + (bound < unit * 2 ** (self.format.mantissa - 1))  # if `frexp` rounded it up
        return float(math.ceil(bound / unit) * unit)

    def _known_size(self, x: Integer) -> Fraction | None:
        """The magnitude of a constant that is finite and not zero."""
        known = decode_number(x.low % (1 << self.format.width), self.format)
        return abs(known) if x.low == x.high and isinstance(known, Fraction) else None

    def _narrowed(self, number: Value) -> Value:
        """The nearest number of a format with fewer exponent bits, ties to even."""
        format, spare, rounded = self.format, self._spare, number
        if spare:
            bits = self._bits(number)
            bits = bits + (bits.unsigned_shift(spare) & 1) + ((1 << spare - 1) - 1) & -1 << spare
            rounded = bits.convert("bitcast", number.type.element)
            rounded = rounded.replaced(number.differs(number), number)  # a payload could carry
        size = rounded.intrinsic("fabs")
        infinity = number.like(math.inf).intrinsic("copysign", number)
        rounded = rounded.replaced(size >= 2.0 ** (format.bias + 1), infinity)
        return self._flushed(rounded, size < self._least)

    def _flushed(self, number: Value, tiny: Value) -> Value:
        bits = self._bits(number)
        bits = bits.replaced(tiny, bits & 1 << self.carrier.width - 1)
        return bits.convert("bitcast", number.type.element)

    def _bits(self, number: Value) -> Value:
        return number.convert("bitcast", f"i{self.carrier.width}")

    @property
    def _least(self) -> float:
        return 2.0 ** (1 - self.format.bias)

    @property
    def _spare(self) -> int:
        return self.carrier.mantissa - self.format.mantissa

    @property
    def _rebias(self) -> int:
        """The difference of the biases, in the place of the carrier's exponent."""
        return self.carrier.bias - self.format.bias << self.carrier.mantissa - 1
