"""The choices that fix a circuit's precision, and which values each one governs."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from dfc.ir import REAL
from dfc.wordlength.circuit import RealCircuit

ADDITIVE = ("add", "sub", "neg", "abs", "select")  # exact, once their operands have one last bit
MULTIPLICATIVE = ("mul", "div")


class Key(NamedTuple):
    """Identifies one setting. The kinds are:

    * "fraction": the fraction bits of a node, and of the terms that only it adds up;
    * "read": the fraction bits that one multiplier sees of a value that others may need more of;
    * "factor": the constant by which a node scales;
    * "table": a table's `TableShape`.
    """

    kind: Literal["fraction", "read", "factor", "table"]
    node: int
    operand: int = -1


class TableShape(NamedTuple):
    """The degree, the size and the word lengths of a table."""

    degree: int
    level: int  # the fraction bits of the position that go into the address
    bits: int  # how many more go into the polynomial
    fraction: int  # of the result


Choice = int | Fraction | TableShape
Settings = Mapping[Key, Choice]


def roundings(circuit: RealCircuit) -> dict[int, Key]:
    """The setting that rounds each node. A product that is only an increment has its register's."""
    found: dict[int, Key] = {}
    for index, readers in reversed(circuit.readers.items()):
        op = circuit.op(index)
        if circuit.graph[index].format != REAL or op in ("arg", "const", "ret", "floor", "table"):
            continue
        only = circuit.op(readers[0]) if len(readers) == 1 and op != "update" else None
        shares = only in ADDITIVE or (only == "update" and op in ("mul", "scale"))
        shares = shares and index not in circuit.domains
        found[index] = found[readers[0]] if shares else Key("fraction", index)
    return dict(sorted(found.items()))


def reads(circuit: RealCircuit) -> dict[tuple[int, int], Key]:
    """The settings that narrow operands, by multiplier and operand."""
    found = {}
    for index, readers in circuit.readers.items():
        shared = circuit.op(index) in ("arg", "update") or len(set(readers)) > 1
        for reader in readers if shared and circuit.op(index) != "const" else ():
            if circuit.op(reader) in MULTIPLICATIVE:
                found[reader, index] = Key("read", reader, index)
    return found


def is_increment(circuit: RealCircuit, rounding: Key, index: int) -> bool:
    """Whether a node has its register's setting, and so is rounded only as it is added."""
    return rounding.node != index and rounding.node in circuit.updates


def factor(circuit: RealCircuit, index: int) -> Fraction:
    """The exact constant by which a "scale" node multiplies."""
    return Fraction(circuit.graph[circuit.operands(index)[1]]["value"])
