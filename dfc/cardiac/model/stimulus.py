"""Stimuli and shocks: pulses of current, and the cells that they reach."""

import base64
import math
from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Any

import numpy as np

from dfc.util.checks import finite, is_whole, not_negative, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.serial import from_data, saved_as, to_data

_Cells = Annotated[Any, "slices or a mask"]


@suggests_keywords
@dataclass(frozen=True)
class Near:
    """A region or a probe in mm: the cells within `radius` of `place`, or else the nearest one."""

    place: Any  # kept as a tuple
    _: KW_ONLY
    radius: float = 0.0

    def __post_init__(self) -> None:
        parts = np.array(self.place, object)
        if parts.ndim > 1 or not 1 <= parts.size <= 3:
            raise DfcError(f"place must be x, y and z in mm, not {self.place!r}.")
        object.__setattr__(
            self, "place", tuple(finite(x, "Each part of place") for x in parts.flat)
        )
        object.__setattr__(self, "radius", not_negative(self.radius, "radius"))

    def __repr__(self) -> str:
        return f"dfc.Near({self.place}, radius={self.radius})"


@suggests_keywords
@dataclass(frozen=True, eq=False)
class Stimulus:
    """Adds `amplitude` to dV/dt for `duration` ms from each `start`; positive depolarises.

    `period` repeats every start, `count` times in all or else for ever. Pulses that overlap add up.
    `region` is a box of slices, such as `np.s_[:5]`, a boolean mask, a tag or a `Near`. The default
    is everywhere.
    """

    amplitude: float
    _: KW_ONLY
    duration: float
    start: Any = 0.0  # a time or several; kept as a sorted tuple
    period: float | None = None
    count: int | None = None
    region: _Cells = None  # a box is kept as a tuple with an entry an axis, and a mask read-only

    def __post_init__(self) -> None:
        checked = {
            "amplitude": finite(self.amplitude, "A stimulus's amplitude"),
            "duration": positive(self.duration, "A stimulus's duration"),
            "start": _starts(self.start),
            "period": None if self.period is None else positive(self.period, "A stimulus's period"),
            "count": _count(self.count, self.period),
            "region": _region(self.region),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.period is not None and self.period < self.duration:
            raise DfcError(
                f"A stimulus's period ({self.period:g} ms) is shorter than its duration "
                f"({self.duration:g} ms). Are they swapped?"
            )

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def __hash__(self) -> int:
        return hash((self.amplitude, self.duration, self.start, self.period, self.count))


@suggests_keywords
@dataclass(frozen=True, eq=False, kw_only=True)
class Shock(Stimulus):
    """A current through the extracellular space of a bidomain tissue, from `anode` to `cathode`.

    It is timed as a `Stimulus` is, and the electrodes are regions. `amplitude` is its density in
    the smaller one, in a stimulus's units. An electrode that is left out is all the rest.
    """

    anode: _Cells = None
    cathode: _Cells = None

    def __post_init__(self) -> None:
        if self.region is not None or (self.anode is None and self.cathode is None):
            raise DfcError(
                "A Shock flows between electrodes. Give anode= and cathode=, not region=."
            )
        super().__post_init__()
        for name in ("anode", "cathode"):
            object.__setattr__(self, name, _region(getattr(self, name)))

    @property
    def unit(self) -> "Shock":
        """A shock that stands for its electrodes alone. It is equal for all that share them."""
        return Shock(1, duration=1, anode=self.anode, cathode=self.cathode)


def refuse_shocks(stimuli: tuple[Stimulus, ...]) -> tuple[Stimulus, ...]:
    """The stimuli of a monodomain tissue or a design, for which a shock is an error."""
    if any(isinstance(stimulus, Shock) for stimulus in stimuli):
        raise DfcError(
            "A Shock needs an extracellular space. Simulate a Tissue that has extracellular=, or "
            "give stimuli= without the shock."
        )
    return stimuli


def as_stimuli(stimuli: Any) -> tuple[Stimulus, ...]:
    """Checks one stimulus or several, and gives them as a tuple."""
    listed = tuple(stimuli) if np.iterable(stimuli) and not isinstance(stimuli, str) else (stimuli,)
    for stimulus in listed:
        if not isinstance(stimulus, Stimulus):
            raise DfcError(f"stimuli must be a list of dfc.Stimulus, but it holds {stimulus!r}.")
    return listed


def _starts(start: Any) -> tuple[float, ...]:
    times = list(start) if np.iterable(start) and not isinstance(start, str) else [start]
    if not times:
        raise DfcError("A stimulus needs at least one start. For no stimulus, pass stimuli=[].")
    return tuple(sorted(not_negative(time, "A stimulus's start") for time in times))


def _count(count: Any, period: float | None) -> int | None:
    if count is None:
        return None
    if not is_whole(count) or count < 1:
        raise DfcError(f"A stimulus's count must be a whole number from 1 up, not {count!r}.")
    if period is None and count > 1:
        raise DfcError(f"A stimulus with count={count} needs a period to repeat at.")
    return int(count)


def _region(region: Any) -> Any:
    if region is None or isinstance(region, str | Near):
        return region
    if isinstance(region, np.ndarray | list):
        mask = np.array(region, dtype=object if isinstance(region, list) else None)
        if mask.dtype == bool or all(isinstance(flag, bool | np.bool_) for flag in mask.flat):
            mask = mask.astype(bool)
            mask.flags.writeable = False
            return mask
    box = region if isinstance(region, tuple) else (region,)
    if not all(map(_is_axis_index, box)) or box.count(...) > 1:
        shown = f"an array of {region.dtype}" if isinstance(region, np.ndarray) else repr(region)
        raise DfcError(
            "A stimulus's region must be slices of whole numbers, such as np.s_[:5, 10:20], "
            f"or a boolean mask, a tag or a dfc.Near, not {shown}."
        )
    return box


def _is_axis_index(index: Any) -> bool:
    if isinstance(index, slice):
        parts = (index.start, index.stop, index.step)
        return all(part is None or is_whole(part) for part in parts) and index.step != 0
    return index is ... or is_whole(index)


def _write_region(region: Any) -> Any:
    if isinstance(region, np.ndarray):
        bits = base64.b64encode(np.packbits(region.ravel()).tobytes()).decode()
        return {"shape": list(region.shape), "bits": bits}
    if isinstance(region, Near):
        return {"near": list(region.place), "radius": region.radius}
    if isinstance(region, str):
        return region
    return region and [*map(_write_index, region)]


def _write_index(index: Any) -> Any:
    if isinstance(index, slice):
        return [None if end is None else int(end) for end in (index.start, index.stop, index.step)]
    return None if index is ... else int(index)


def _read_region(data: Any) -> Any:
    if isinstance(data, dict) and "near" in data:
        return Near(data["near"], radius=data["radius"])
    if isinstance(data, dict):
        bits = np.unpackbits(np.frombuffer(base64.b64decode(data["bits"]), np.uint8))
        return bits[: math.prod(data["shape"])].astype(bool).reshape(data["shape"])
    if data is None or isinstance(data, str):
        return data
    return tuple(slice(*i) if isinstance(i, list) else ... if i is None else i for i in data)


def _read_pulses(data: Any) -> Stimulus:
    return from_data(data, Shock if "anode" in data else Stimulus)


saved_as(_Cells, Any, _write_region, _read_region)
saved_as(Stimulus | Shock, Any, to_data, _read_pulses)
