"""What a report says about a design's precision. It is plain data, and every number is finite."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.tuning.accuracy.tolerance import Row, Tolerance


@dataclass(frozen=True)
class ValueFormat:
    """The format of a named value of the cell block, and its range in float64 if that is known."""

    name: str
    format: str
    bits: int
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Example:
    """A trace to plot: one cell's voltage, or else its first state. None means not finite."""

    variable: str
    t: tuple[float, ...]
    expected: tuple[float | None, ...]  # in float64
    actual: tuple[float | None, ...]  # in the cell block's arithmetic


@dataclass(frozen=True)
class Evidence:
    """The formats of a design, and its errors against float64."""

    precision: str  # "auto", or the one format
    enforced: bool  # whether the errors had to be within their bounds
    values: tuple[ValueFormat, ...]
    errors: tuple[Row, ...] = ()  # on the validation, which steered nothing
    overflows: tuple[str, ...] = ()  # the variables that raised their flags
    example: Example | None = None
    note: str = ""  # why something is missing, or is not as it was asked for
    own_errors: tuple[Row, ...] = ()  # on the user's stimuli and runs, which steered the search
    # What it takes to judge another run in the same way. Only a tuned design has them.
    tolerance: Tolerance | None = None
    physiology: Physiology | None = None
    judged: Mapping[str, float] = field(default_factory=dict)  # each own run's duration, by its key

    def to_json(self) -> dict[str, Any]:
        example = self.example and {
            key: value if key == "variable" else list(value)
            for key, value in asdict(self.example).items()
        }
        tuned = {}
        if self.tolerance and self.physiology:
            pulse = self.physiology.pulse
            tuned = {
                "own_errors": [asdict(row) for row in self.own_errors],
                "judged": dict(self.judged),
                "tolerance": asdict(self.tolerance),
                "physiology": asdict(self.physiology)
                | {"pulse": pulse and [pulse.amplitude, pulse.duration]},
            }
        return {
            "precision": self.precision,
            "enforced": self.enforced,
            "values": [asdict(value) for value in self.values],
            "errors": [asdict(row) for row in self.errors],
            "overflows": list(self.overflows),
            "example": example,
            "note": self.note,
            **tuned,
        }

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Evidence":
        shown, series = data["example"], ("t", "expected", "actual")
        return Evidence(
            data["precision"],
            data["enforced"],
            tuple(ValueFormat(**value) for value in data["values"]),
            tuple(Row(**row) for row in data["errors"]),
            tuple(data["overflows"]),
            shown and Example(shown["variable"], *(tuple(shown[key]) for key in series)),
            data["note"],
            tuple(Row(**row) for row in data.get("own_errors", ())),
            Tolerance(**data["tolerance"]) if "tolerance" in data else None,
            _physiology(data["physiology"]) if "physiology" in data else None,
            dict(data.get("judged", {})),
        )


def _physiology(data: Mapping[str, Any]) -> Physiology:
    pulse = data["pulse"] and Stimulus(data["pulse"][0], duration=data["pulse"][1])
    return Physiology(**{**data, "pulse": pulse, "concentrations": tuple(data["concentrations"])})
