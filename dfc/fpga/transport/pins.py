"""The pins of a design that runs in real time, and the ports of its core that serve them.

At the start of each step the core takes one token of PACE, and one of INPUTS if it has any. In each
step it gives one token of SENSED.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic, TypeVar

from dfc.backends.identifiers import Names, plain
from dfc.backends.verilog.ports import Ports

LOAD, INPUTS, PACE, SENSED = "load", "inputs", "pace", "sensed"
# From a pace pin to the core's port, and from the core's port to a sense pin, at the most.
RIG_CLOCKS = 10
# How long `step` and `fresh` are high, and the outputs steady before `fresh`, at the least.
STROBE_SECONDS = Fraction(200, 10**9)

T = TypeVar("T")


@dataclass(frozen=True)
class Pin:
    name: str
    width: int
    inward: bool


@dataclass(frozen=True)
class Sensed(Generic[T]):
    """The fields of SENSED. The sequences have an entry for each pace pin or each sensed cell."""

    due: T  # whether the host wants this step as a sample
    step: T
    paced: Sequence[T]
    active: Sequence[T]  # whether the voltage is above the threshold after the step
    voltages: Sequence[T]  # before the step
    outputs: Sequence[Sequence[T]]  # for each of the model's

    def fields(self) -> list[T]:
        outputs = (value for values in self.outputs for value in values)
        return [self.due, self.step, *self.paced, *self.active, *self.voltages, *outputs]


@dataclass(frozen=True)
class Plan:
    ports: Ports  # of the core
    step_seconds: Fraction
    paces: int
    senses: int
    inputs: tuple[str, ...]  # the model's, by name
    outputs: tuple[str, ...]

    def split(self, fields: Sequence[T]) -> Sensed[T]:
        due, step, *rest = fields
        starts = range(self.paces, len(rest), self.senses)
        active, voltages, *outputs = (rest[start : start + self.senses] for start in starts)
        return Sensed(due, step, rest[: self.paces], active, voltages, outputs)

    @property
    def host_ports(self) -> Ports:
        """The ports that are left to the host."""
        kept = {LOAD: self.ports.inputs[LOAD]}
        return replace(self.ports, inputs=kept, unused={LOAD: self.ports.unused[LOAD]})

    @property
    def input_pins(self) -> list[Pin]:
        fields = self.ports.inputs[INPUTS].fields if self.inputs else ()
        widths = (field.format.width for field in fields)
        return _converter_pins("input", self.inputs, list(widths), inward=True)

    @property
    def output_pins(self) -> list[Pin]:
        """They show the first sensed cell."""
        outputs = self.split(self.ports.outputs[SENSED].fields).outputs
        widths = [fields[0].format.width for fields in outputs]
        return _converter_pins("output", self.outputs, widths, inward=False)

    @property
    def pins(self) -> list[Pin]:
        return [
            *([Pin("pace", self.paces, inward=True)] if self.paces else []),
            Pin("sense", self.senses, inward=False),
            Pin("step", 1, inward=False),  # it rises as the inputs are read
            Pin("fresh", 1, inward=False),  # it rises once the outputs have settled
            *self.input_pins,
            *self.output_pins,
        ]


def _converter_pins(kind: str, names: Sequence[str], widths: list[int], inward: bool) -> list[Pin]:
    fresh = Names().fresh
    return [
        Pin(fresh(f"{kind}_{plain(name)}"), width, inward)
        for name, width in zip(names, widths, strict=True)
    ]
