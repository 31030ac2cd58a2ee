"""The choices that fix a circuit's precision, and which values each one governs."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from dfc.ir import REAL
from dfc.wordlength.circuit import Circuit

LINEAR = ("add", "sub", "neg", "abs", "select")  # exact, once their operands are on one grid
GENERAL = ("mul", "div")


class Key(NamedTuple):
    """What is set, by kind:

    * "grid": the fraction bits of a node, and of the terms that only it adds up;
    * "read": the fraction bits that one multiplier sees of a value that others may need more of;
    * "factor": the constant by which a node scales;
    * "table": a table's `Shape`.
    """

    kind: str
    node: int
    operand: int = -1


class Shape(NamedTuple):
    degree: int
    level: int  # the fraction bits of the position that go into the address
    bits: int  # how many more go into the polynomial
    fraction: int  # of the result


Settings = Mapping[Key, Any]


def grids(circuit: Circuit) -> dict[int, Key]:
    """The setting that rounds each node. A product that is just an increment has its state's."""
    found: dict[int, Key] = {}
    for index, readers in reversed(circuit.readers.items()):
        op = circuit.op(index)
        if circuit.graph[index].format != REAL or op in ("arg", "const", "ret", "floor", "table"):
            continue
        only = circuit.op(readers[0]) if len(readers) == 1 and op != "update" else None
        shares = only in LINEAR or (only == "update" and op in ("mul", "scale"))
        shares = shares and index not in circuit.domains
        found[index] = found[readers[0]] if shares else Key("grid", index)
    return dict(sorted(found.items()))


def reads(circuit: Circuit) -> dict[tuple[int, int], Key]:
    """The settings that narrow operands, by multiplier and operand."""
    found = {}
    for index, readers in circuit.readers.items():
        shared = circuit.op(index) in ("arg", "update") or len(set(readers)) > 1
        for reader in readers if shared and circuit.op(index) != "const" else ():
            if circuit.op(reader) in GENERAL:
                found[reader, index] = Key("read", reader, index)
    return found


def is_increment(circuit: Circuit, grid: Key, index: int) -> bool:
    """Whether a node has its state's setting, and so is rounded only as it is added."""
    return grid.node != index and grid.node in circuit.updates


def factor(circuit: Circuit, index: int) -> Fraction:
    return Fraction(circuit.graph[circuit.operands(index)[1]]["value"])


def signed_digits(value: Fraction, most: int) -> list[Fraction]:
    """At most that many signed powers of two whose sum is near the value, the largest first."""
    digits: list[Fraction] = []
    while value and len(digits) < most:
        size = abs(value)
        power = Fraction(2) ** (size.numerator.bit_length() - size.denominator.bit_length())
        nearest = min((power / 2, power, power * 2), key=lambda digit: abs(digit - size))
        digits.append(nearest if value > 0 else -nearest)
        value -= digits[-1]
    return digits
