"""The pins of a core that runs in real time, and the ports of the core that serve them.

At the start of each step the core takes one token with a bit for each trigger pin, and one token of
INPUTS if it has any. In each step it gives one token of SENSED, which describes its channels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Generic, TypeVar

from dfc.backends.identifiers import UniqueNames, plain
from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.pins import Pin

# The labels of the core's streams. Through LOAD the host gives the state that a run starts from.
LOAD, INPUTS, SENSED = "load", "inputs", "sensed"
# The most clocks from a trigger pin to the core's port, and from the core's port to a level pin.
RIG_CLOCKS = 10
# The least time for which `step` and `fresh` are high, and the outputs are steady before `fresh`.
STROBE_SECONDS = Fraction(200, 10**9)

T = TypeVar("T")


@dataclass(frozen=True)
class SensedToken(Generic[T]):
    """The fields of a token of SENSED, as streams, signals or columns of values."""

    due: T  # whether the host wants this step as a sample
    step: T  # its number
    triggers: Sequence[T]  # the trigger pins, as the step saw them
    levels: Sequence[T]  # a bit for each channel, which goes to the level pins
    values: Sequence[T]  # a value for each channel, which goes only to the host
    outputs: Sequence[Sequence[T]]  # for each output, a value for each channel

    def fields(self) -> list[T]:
        """The fields in the order that the port has them."""
        outputs = (value for values in self.outputs for value in values)
        return [self.due, self.step, *self.triggers, *self.levels, *self.values, *outputs]


@dataclass(frozen=True, kw_only=True)
class RealtimePlan:
    """How often a core steps, and which pins it has."""

    ports: CorePorts  # of the core
    step_seconds: Fraction
    trigger_name: str  # of the trigger pins, and of the core's input that they feed
    triggers: int  # how many there are
    level_name: str  # of the pins that show each channel's level
    channels: int  # how many are sensed
    inputs: tuple[str, ...]  # the names of the values that are read from parallel pins
    outputs: tuple[str, ...]  # and of those that are written to them

    def split(self, fields: Sequence[T]) -> SensedToken[T]:
        """Groups the fields of SENSED, which are given in the port's order."""
        due, step, *rest = fields
        starts = range(self.triggers, len(rest), self.channels)
        levels, values, *outputs = (rest[start : start + self.channels] for start in starts)
        return SensedToken(due, step, rest[: self.triggers], levels, values, outputs)

    @property
    def host_ports(self) -> CorePorts:
        """The ports that are left to the host."""
        kept = {LOAD: self.ports.inputs[LOAD]}
        return replace(self.ports, inputs=kept, unused={LOAD: self.ports.unused[LOAD]})

    @property
    def input_pins(self) -> list[Pin]:
        """The parallel pins of each input, for an analogue-to-digital converter."""
        fields = self.ports.inputs[INPUTS].fields if self.inputs else ()
        widths = (field.format.width for field in fields)
        return _converter_pins("input", self.inputs, list(widths), inward=True)

    @property
    def output_pins(self) -> list[Pin]:
        """The parallel pins of each output, which show its value in the first channel."""
        outputs = self.split(self.ports.outputs[SENSED].fields).outputs
        widths = [fields[0].format.width for fields in outputs]
        return _converter_pins("output", self.outputs, widths, inward=False)

    @property
    def pins(self) -> list[Pin]:
        """All the pins, in the order in which they take a board's connectors."""
        # With the pull-down, an open pin triggers nothing.
        triggers = Pin(self.trigger_name, self.triggers, inward=True, pull="DOWN")
        return [
            *([triggers] if self.triggers else []),
            Pin(self.level_name, self.channels, inward=False),
            Pin("step", 1, inward=False),  # it rises as the inputs are read
            Pin("fresh", 1, inward=False),  # it rises once the outputs have settled
            *self.input_pins,
            *self.output_pins,
        ]


def _converter_pins(kind: str, names: Sequence[str], widths: list[int], inward: bool) -> list[Pin]:
    fresh = UniqueNames().fresh
    return [
        Pin(fresh(f"{kind}_{plain(name)}"), width, inward)
        for name, width in zip(names, widths, strict=True)
    ]
