"""The record that describes one operator. The operator table has one for each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from typing import Any, Generic, Protocol, TypeVar

from dfc.ir.formats import Float, Format
from dfc.ir.interval import Interval
from dfc.ir.nodes import Graph, Node

T = TypeVar("T")


class Level(Enum):
    """How far a graph has been lowered, which decides the operators and formats that it may use."""

    STEP = auto()  # a block on real numbers
    KERNEL = auto()  # every value has a format with bits
    EXPANDED = auto()  # a kernel whose elementary functions have become calls
    BITS = auto()  # integer primitives
    CAUSAL = auto()  # integer primitives, and nothing looks ahead in a stream

    __hash__ = object.__hash__  # the verifier hashes levels often, and Enum's own hash is slow


class OperatorFamily(Enum):
    """The families of operators. The first five are pure: a result depends only on the operands."""

    ARITHMETIC = auto()
    FUNCTION = auto()
    COMPARISON = auto()
    BITWISE = auto()
    CHOICE = auto()
    BLOCK = auto()
    STREAM = auto()


@dataclass(frozen=True)
class Attribute:
    """The type of one attribute of an operator's nodes."""

    expected: str  # what `accepts` asks for, in the words of an error message
    accepts: Callable[[object], bool]
    required: bool = True
    levels: frozenset[Level] = frozenset(Level)


class Arithmetic(ABC, Generic[T]):
    """Real arithmetic on values of some type: nodes, arrays or Taylor series.

    An operator's derivative is written once against this, and so serves all of them.
    """

    @abstractmethod
    def number(self, value: Fraction | float) -> T:
        """A constant."""

    @abstractmethod
    def apply(self, op: str, *args: T) -> T:
        """The result of any operator that has a meaning on real numbers."""

    def plus(self, a: T, b: T) -> T:
        return self.apply("add", a, b)

    def minus(self, a: T, b: T) -> T:
        return self.apply("sub", a, b)

    def times(self, a: T, b: T) -> T:
        return self.apply("mul", a, b)

    def over(self, a: T, b: T) -> T:
        return self.apply("div", a, b)

    def scale(self, factor: Fraction | float, a: T) -> T:
        return self.times(self.number(factor), a)


class Derivative(Protocol):
    """Forward-mode differentiation: dy, from the result y, the operands x and their dx."""

    def __call__(self, a: Arithmetic[T], y: T, x: Sequence[T], dx: Sequence[T], /) -> T: ...


class Slope(Protocol):
    """dy/dx of a function of one operand, from that operand x and the result y."""

    def __call__(self, a: Arithmetic[T], x: T, y: T, /) -> T: ...


def chain_rule(slope: Slope) -> Derivative:
    """The derivative of y = f(x), from its slope."""

    def derivative(a: Arithmetic[T], y: T, x: Sequence[T], dx: Sequence[T]) -> T:
        return a.times(slope(a, x[0], y), dx[0])

    return derivative


def piecewise_constant(a: Arithmetic[T], y: T, x: Sequence[T], dx: Sequence[T]) -> T:
    """The derivative of an operator that changes only in jumps, which count as flat."""
    return a.number(0)


@dataclass(frozen=True, kw_only=True)
class RealMeaning:
    """What an operator computes on real numbers and truth values."""

    numpy: Callable[..., Any]  # on float64 arrays
    mpmath: Callable[..., Any]  # on mpmath's numbers, at its working precision
    derivative: Derivative
    bounds: Callable[..., Interval]  # holds every result for operands within their intervals
    exact: Callable[..., Any] | None = None  # on Fractions, if the result is always rational
    # mpmath needs memory in proportion to some functions' last operand. From here on NumPy serves.
    mpmath_limit: float = math.inf

    def __post_init__(self) -> None:
        for part in ("numpy", "mpmath", "derivative", "bounds"):
            if not callable(vars(self)[part]):
                raise TypeError(f"An operator on real numbers needs a function as its {part}.")


# Whether a node may have its format, given those of its operands.
TypeRule = Callable[[Graph, Node, list[Format]], bool]


@dataclass(frozen=True)
class Operator:
    """One row of the operator table."""

    name: str
    family: OperatorFamily
    least: int  # operands
    most: int
    levels: frozenset[Level]  # at which it is legal
    type_rule: TypeRule
    attrs: Mapping[str, Attribute] = field(default_factory=dict)
    # Its nodes are never merged as common subexpressions, nor removed as dead code.
    has_effect: bool = False
    real: RealMeaning | None = None

    def __post_init__(self) -> None:
        # What a constant, a table or an argument gives is in its node, and not in its operator.
        from_operands = not any(attribute.required for attribute in self.attrs.values())
        if Level.STEP in self.levels and from_operands and self.real is None:
            raise TypeError(f"{self.name} is legal on real numbers, so it needs a meaning there.")

    @property
    def is_pure(self) -> bool:
        return self.family not in (OperatorFamily.BLOCK, OperatorFamily.STREAM)


@dataclass(frozen=True, kw_only=True)
class ElementaryFunction(Operator):
    """An operator that becomes a call to a block of simpler ones. See `dfc.ir.elementary`."""

    summary: str  # one sentence for users
    c_name: str  # the same function in C's math.h
    circuit: Callable[[Float], Graph]  # the block that computes it in a floating-point format
