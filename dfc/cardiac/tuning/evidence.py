"""What a report says about a design's precision. It is plain data, and every number is finite."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.tuning.accuracy.tolerance import Row, Tolerance
from dfc.util.serial import Data, saved_with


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


_PULSE = ("amplitude", "duration")  # all that is saved of the physiology's pulse


def _write_evidence(data: Data) -> Data:
    """Leaves out what only a tuned design has, unless it is one."""
    tuned = {x: data.pop(x) for x in ("own_errors", "judged", "tolerance", "physiology")}
    if not (tuned["tolerance"] and (cell := tuned["physiology"])):
        return data
    cell["pulse"] = cell["pulse"] and [cell["pulse"][x] for x in _PULSE]
    return data | tuned


def _read_evidence(data: Data) -> Data:
    if (cell := data.get("physiology")) and cell["pulse"]:
        return data | {
            "physiology": cell | {"pulse": dict(zip(_PULSE, cell["pulse"], strict=True))}
        }
    return data


saved_with(Evidence, _write_evidence, _read_evidence)
