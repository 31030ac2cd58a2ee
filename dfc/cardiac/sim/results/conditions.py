"""The conditions of a run that a resumed run keeps, so that it is the same experiment."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.provenance import as_text
from dfc.cardiac.sim.time_points import Timeline

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Unfinished:
    """What a run that stopped early had left to do, in steps from time 0."""

    last: int
    first_sample: int
    stride: int  # between samples; 0 if it took none


@dataclass(frozen=True, eq=False)
class Conditions:
    """A run's provenance, and the parameters, inputs and stimuli that resuming it keeps."""

    provenance: str  # as JSON
    # Those that the run, or one that it resumed, was given.
    parameters: Mapping[str, Numbers] = field(default_factory=dict)
    # A number, or the part of a series from the run's end on.
    inputs: Mapping[str, Numbers] = field(default_factory=dict)
    stimuli: tuple[Stimulus, ...] | None = None  # None is the model's own pacing
    unfinished: Unfinished | None = None

    def described(self) -> dict[str, Any]:
        """The provenance as plain data."""
        described: dict[str, Any] = json.loads(self.provenance)
        return described

    def from_pins(self) -> "Conditions":
        """The conditions of a run in real time, whose inputs came from pins and cannot be kept."""
        described = self.described()
        described["options"] |= {"inputs": dict.fromkeys(self.inputs, "pins"), "engine": "board"}
        return replace(self, provenance=as_text(described), inputs={})

    def at(self, step: int, line: Timeline) -> "Conditions":
        """The conditions once a run that started with these has reached `step`."""
        steps, inputs = line.last - line.first, dict(self.inputs)
        for name, values in self.inputs.items():
            if values.ndim:  # it ends with a value for the step after the last
                left = values[step - line.first : steps]
                inputs[name] = np.append(left, values[-1])
        stride = line.regular.step if line.count else 0
        unfinished = Unfinished(line.last, line.regular.start, stride)
        return replace(self, inputs=inputs, unfinished=unfinished if step < line.last else None)
