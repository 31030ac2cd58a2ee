"""The typed signature of a time step: its ports, its states and its diffusing fields.

A step is a block whose arguments and results carry labels such as "state:V". The same labels serve
the step on real numbers and the cell block, which has a number format on every value. Labels are
spelt and parsed in this module alone. Saved designs hold them, so their text must not change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

from dfc.ir import Format, Graph

T = TypeVar("T")


class Kind(Enum):
    """What a port carries. The value is the first word of the port's label."""

    # Arguments.
    STATE = "state"  # a state before the step
    INPUT = "input"  # given anew for each step, and the same for all cells
    PARAMETER = "parameter"  # constant during a run
    STIMULUS = "stimulus"  # added to the rate of a field
    # A field's second difference along one axis, x[before] + x[after] - 2 x. The step applies the
    # weight. In a cell block it has the field's format if that is a float, else an exact one.
    COUPLING = "coupling"
    # Results.
    NEXT = "next"  # a state after the step, in the state's format
    OUTPUT = "output"  # a variable that is computed from the states before the step
    RATE = "rate"  # a state's time derivative, in equations to which no method is applied yet
    OVERFLOW = "overflow"  # in a cell block, whether a variable saturated or is not finite

    def port(self, name: str) -> "Port":
        """The port of this kind for a name."""
        bare = self is Kind.STIMULUS and not name
        return Port(self.value if bare else f"{self.value}:{name}")

    def by_port(self, by_name: Mapping[str, T]) -> dict["Port", T]:
        """A mapping by names, rekeyed by their ports of this kind."""
        return {self.port(name): value for name, value in by_name.items()}

    def by_name(self, by_port: Mapping["Port", T] | Mapping[str, T]) -> dict[str, T]:
        """The values whose keys are ports or labels of this kind, by the ports' names."""
        split = ((label.partition(":"), value) for label, value in by_port.items())
        return {name: value for (word, _, name), value in split if word == self.value}


_KINDS = {kind.value: kind for kind in Kind}


class Port(str):
    """An argument or a result of a step, identified by its kind and its name.

    `Port.state("V")` makes one, and `Port(label)` parses one. Like a member of a `StrEnum` it is
    equal to its label, so it also indexes whatever the lower layers key by label.
    """

    kind: Kind
    name: str

    def __new__(cls, label: str) -> "Port":
        word, _, name = label.partition(":")
        if word not in _KINDS:
            raise ValueError(f"{label!r} is not the label of a port of a step")
        port = super().__new__(cls, label)
        port.kind, port.name = _KINDS[word], name
        return port

    @property
    def label(self) -> str:
        """The label as a plain string."""
        return str(self)

    @property
    def axis(self) -> int:
        """The axis of a coupling port."""
        return int(self.name.partition(":")[0])

    @staticmethod
    def state(name: str) -> "Port":
        return Kind.STATE.port(name)

    @staticmethod
    def input(name: str) -> "Port":
        return Kind.INPUT.port(name)

    @staticmethod
    def parameter(name: str) -> "Port":
        return Kind.PARAMETER.port(name)

    @staticmethod
    def next(name: str) -> "Port":
        return Kind.NEXT.port(name)

    @staticmethod
    def output(name: str) -> "Port":
        return Kind.OUTPUT.port(name)

    @staticmethod
    def rate(name: str) -> "Port":
        return Kind.RATE.port(name)

    @staticmethod
    def overflow(name: str) -> "Port":
        return Kind.OVERFLOW.port(name)

    @staticmethod
    def stimulus(field: str = "") -> "Port":
        """The stimulus of a field. The voltage's ports leave its name out."""
        return Kind.STIMULUS.port(field)

    @staticmethod
    def coupling(axis: int, field: str = "") -> "Port":
        """A field's second difference along an axis. The voltage's ports leave its name out."""
        return Kind.COUPLING.port(f"{axis}:{field}" if field else str(axis))


# An argument of the block that computes recorded variables: what diffusion adds to dV/dt.
DIFFUSION_TERM = Kind.COUPLING.port("")


class History(Enum):
    """What a two-step method keeps of the step before, in states named as "last_increment(V)".

    Each such state starts at 0. It enters only a correction of second order, so few bits suffice.
    """

    LAST_INCREMENT = "last_increment"  # how far the state moved in the step before
    LAST_DIFFUSION = "last_diffusion"  # the part of that which diffusion caused
    HAS_STEPPED = "has_stepped"  # 1 once there has been a step before
    PAST_POTENTIAL = "past_potential"  # several, from which a bidomain step's solve starts

    def of(self, state: str, number: int | None = None) -> str:
        """The name of the state that keeps this history of a state of the model."""
        return f"{self.value}{number or ''}({state})"


_HISTORY = re.compile(rf"(?:{'|'.join(kind.value for kind in History)})\d*\((.+)\)", re.DOTALL)


def history_owner(name: str) -> str | None:
    """The model's state whose history the named state keeps, or None if it keeps no history."""
    found = _HISTORY.fullmatch(name)
    return found[1] if found else None


@dataclass(frozen=True)
class Terminal:
    """A port as one block has it."""

    port: Port
    node: int  # the `arg` or the `ret`
    value: int  # the node that holds the value: the `arg` itself, or the operand of the `ret`
    format: Format


@dataclass(frozen=True)
class State:
    """A state as one block has it."""

    name: str
    port: Port
    next_port: Port
    node: int  # the `arg`
    format: Format
    history_owner: str | None  # the state whose history this one keeps, if it keeps any


@dataclass(frozen=True)
class Field:
    """A state that diffuses and can be stimulated, with the ports through which that happens."""

    state: State
    couplings: Mapping[int, Terminal]  # by axis; empty for a single cell
    stimulus: Terminal | None


class Signature:
    """The ports of a step, a cell block or a model's equations, in the order of their nodes.

    Get it with `Signature.of`. `signature[port]` is that port's `Terminal`, and the mappings that
    are named after a kind of port are by name.
    """

    def __init__(self, block: Graph, voltage: str | None) -> None:
        self._voltage = voltage
        self.arguments = _terminals(block, "arg")
        self.results = _terminals(block, "ret")
        self._terminals = self.arguments | self.results
        self.formats = {port: terminal.format for port, terminal in self._terminals.items()}
        self.inputs = self.of_kind(Kind.INPUT)
        self.parameters = self.of_kind(Kind.PARAMETER)
        self.nexts = self.of_kind(Kind.NEXT)
        self.outputs = self.of_kind(Kind.OUTPUT)
        self.rates = self.of_kind(Kind.RATE)
        self.overflows = self.of_kind(Kind.OVERFLOW)
        self.states = {
            name: State(name, x.port, Port.next(name), x.node, x.format, history_owner(name))
            for name, x in self.of_kind(Kind.STATE).items()
        }
        # For each history state, the model's state that it belongs to.
        self.history = {x.name: x.history_owner for x in self.states.values() if x.history_owner}

    @staticmethod
    def of(block: Graph, voltage: str | None = None) -> "Signature":
        """The block's signature, which is read once. Only `fields` needs the voltage's name."""
        known = _SIGNATURES.setdefault(block, {})
        if voltage not in known:
            known[voltage] = Signature(block, voltage)
        return known[voltage]

    def __getitem__(self, port: Port) -> Terminal:
        return self._terminals[port]

    def __contains__(self, port: Port) -> bool:
        return port in self._terminals

    def of_kind(self, kind: Kind) -> dict[str, Terminal]:
        """The ports of one kind, by name."""
        return {port.name: x for port, x in self._terminals.items() if port.kind is kind}

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """The states that diffuse or can be stimulated, with the voltage first."""
        stimuli = self.of_kind(Kind.STIMULUS)
        couplings: dict[str, dict[int, Terminal]] = {"": {}} if self._voltage else {}
        for name, terminal in self.of_kind(Kind.COUPLING).items():
            if terminal.port != DIFFUSION_TERM:
                couplings.setdefault(name.partition(":")[2], {})[terminal.port.axis] = terminal
        fields = []
        for name in dict.fromkeys([*couplings, *stimuli]):
            if not (state := name or self._voltage):
                raise ValueError("The fields need the voltage's name: Signature.of(block, voltage)")
            fields.append(Field(self.states[state], couplings.get(name, {}), stimuli.get(name)))
        return tuple(fields)


_SIGNATURES: WeakKeyDictionary[Graph, dict[str | None, Signature]] = WeakKeyDictionary()


def _terminals(block: Graph, op: str) -> dict[Port, Terminal]:
    ports = ((Port(node["label"]), index, node) for index, node in block.find(op))
    return {
        port: Terminal(port, index, node.args[0] if node.args else index, node.format)
        for port, index, node in ports
    }
