"""The result of a run, and its file.

The file is an .npz archive with `t`, the recorded variables, and under `dfc/` what resuming needs.
"""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.model.signature import history_owner
from dfc.cardiac.model.stimulus import Shock, Stimulus
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.provenance import as_text
from dfc.cardiac.sim.results import disk_arrays
from dfc.cardiac.sim.results.archive import LARGE_STATES, Archive, write_archive
from dfc.cardiac.sim.results.compressed import CompressedTraces
from dfc.cardiac.sim.results.conditions import Conditions, Unfinished
from dfc.cardiac.sim.results.preview import map_html, traces_html
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import REAL, Format
from dfc.util.checks import not_negative, positive
from dfc.util.errors import DfcError, RunError
from dfc.util.keywords import suggests_keywords
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.names import Named, UnknownName, full_name
from dfc.util.notebook import html_text
from dfc.util.serial import from_data, to_data

MOST_PLOTTED = 4  # variables, in a notebook
FORMAT = 1
ABOUT, PROBES, STATES = "dfc/about", "dfc/probes", "dfc/state/"
PARAMETERS, INPUTS = "dfc/parameter/", "dfc/input/"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # zipfile's
    *(SyntaxError, TokenError),  # NumPy's, from an array's header
    *(LookupError, TypeError, ValueError, DfcError),
)


@dataclass(frozen=True)
class Snapshot:
    """Every state of every cell at one time, as the engine held it."""

    time: float
    shape: tuple[int, ...]
    values: Mapping[str, Values]  # by name, (cells,)
    formats: Mapping[str, Format]


@suggests_keywords
@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The samples of a run, and its last state. `result[name]` is a recorded variable."""

    t: NDArray[np.float64]  # the time of each sample, in ms
    traces: Mapping[str, NDArray[np.float64]]  # by full name, with time on the first axis
    snapshot: Snapshot  # what `resume=` goes on from
    dt: float
    method: str
    voltage_name: str | None
    dx: float | None
    probes: NDArray[np.int64] | None  # the number of each recorded cell, or None for all
    saturated: tuple[str, ...] = ()  # the variables that left their range, or were not finite
    clocks: int | None = None  # counted by an engine that has a clock
    grid: Grid | None = None  # which cells are tissue, and how they are coupled
    conditions: Conditions | None = None  # a file need not have them
    compressed: CompressedTraces | None = None  # the voltage, from a software engine's every step

    @property
    def provenance(self) -> dict[str, Any]:
        """dfc's version, the model, the tissue, the design and every option, as plain data."""
        return self.conditions.described() if self.conditions else {}

    @property
    def voltage(self) -> NDArray[np.float64]:
        """The recorded voltage, with time on the first axis."""
        if self.voltage_name is None:
            raise DfcError(
                f"This model has no voltage. Use result[name], with: {', '.join(self.traces)}."
            )
        return self.traces[self.voltage_name]

    @cached_property
    def final(self) -> Mapping[str, Any]:
        """Each state at the end: an array of the tissue's shape, or a number for one cell."""
        held = self.snapshot

        @cache
        def decoded(name: str) -> Any:
            values = from_engine(held.values[name], held.formats[name])
            return np.array(values).reshape(held.shape)[()]

        names = (name for name in held.values if not history_owner(name))
        return Named(LazyMapping(names, decoded), "state")

    def __getitem__(self, name: Any) -> NDArray[np.float64]:
        try:
            return self.traces[full_name(name, self.traces, "recorded variable")]
        except UnknownName as error:
            raise UnknownName(f"{error} To record more, pass record= to the run.") from None

    def __contains__(self, name: Any) -> bool:
        return name in Named(self.traces, "recorded variable")

    def __repr__(self) -> str:
        return (
            f"<Result at {self.snapshot.time:g} ms: {len(self.t)} samples of "
            f"{', '.join(self.traces)}; dt = {self.dt:g} ms, {self.method}>"
        )

    def _repr_html_(self) -> str:
        """Some cells against time, and the whole tissue at the end."""
        shape, html = self.snapshot.shape, html_text(self)
        inside = (self.grid or Grid(shape)).inside
        cells = np.arange(inside.size) if self.probes is None else self.probes

        def legend(columns: NDArray[np.int64]) -> list[str]:
            places = np.transpose(np.unravel_index(cells[columns], shape or (1,))).tolist()
            return [str(place) for place in places] if shape else []

        if self.saturated:
            html += html_text(f"Out of range: {', '.join(self.saturated)}")
        columns = np.flatnonzero(inside.ravel()[cells])
        for name in list(self.traces)[:MOST_PLOTTED] if len(self.t) > 1 else []:
            html += traces_html(name, self.t, self.traces[name], columns, legend)
        if shape and self.voltage_name:
            last = np.where(inside, self.final[self.voltage_name], np.nan)
            if np.isfinite(last).any():
                html += map_html(f"{self.voltage_name} at {self.snapshot.time:g} ms", last, self.dx)
        return html

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an .npz file with `t`, `voltage` and the rest, which `dfc.load_result` reads."""
        _write(self, path)


def attach_result(stop: KeyboardInterrupt, result: Result, note: str) -> None:
    """Gives an interrupt the attribute `result`, which a `RunError` has too.

    It cannot be a subclass: only a plain KeyboardInterrupt ends Python by the signal, which in turn
    ends a shell's loop of runs.
    """
    vars(stop).update(result=result, __notes__=[note])


def result_so_far(stop: KeyboardInterrupt | RunError) -> Result | None:
    """What a run had computed when it was stopped, or None if it had not begun."""
    return vars(stop).get("result")


class _Kept(TypedDict):
    """A run's `Conditions`, with the names of its arrays in place of them."""

    parameters: list[str]
    inputs: list[str]
    stimuli: tuple[Stimulus | Shock, ...] | None
    unfinished: Unfinished | None


class _About(TypedDict):
    """The archive's member `ABOUT`, which has all but the arrays."""

    format: int
    time: float
    shape: tuple[int, ...]
    states: list[tuple[str, Format]]
    traces: list[tuple[str, str]]  # each one's name, and its member of the archive
    voltage: str | None
    dt: float
    method: str
    dx: float | None
    saturated: tuple[str, ...]
    clocks: int | None
    grid: NotRequired[Grid | None]
    provenance: NotRequired[dict[str, Any]]
    kept: NotRequired[_Kept]


def _write(result: Result, path: str | os.PathLike[str]) -> None:
    held = result.snapshot
    names = {f"{STATES}{number}": name for number, name in enumerate(held.values)}
    # One at a time, since those of a masked grid are far larger when they are spread over it.
    states = LazyMapping(names, lambda x: _to_words(held.values[names[x]], held.formats[names[x]]))
    own: dict[str, NDArray[Any]] = {}
    if result.probes is not None:
        own[PROBES] = result.probes
    if result.compressed:
        own |= result.compressed.to_arrays()
    arrays, members = {"t": result.t}, []
    for name, trace in result.traces.items():
        member = "voltage" if name == result.voltage_name else name
        while member in arrays or member.startswith("dfc/"):
            member = f"record.{member}"
        arrays[member] = trace
        members.append((name, member))
    about: _About = {
        "format": FORMAT,
        "time": held.time,
        "shape": held.shape,
        "states": [(name, held.formats[name]) for name in held.values],
        "traces": members,
        "voltage": result.voltage_name,
        "dt": result.dt,
        "method": result.method,
        "dx": result.dx,
        "saturated": result.saturated,
        "clocks": result.clocks,
        "grid": result.grid,
    }
    if kept := result.conditions:
        about["provenance"] = kept.described()
        about["kept"] = {
            "parameters": list(kept.parameters),
            "inputs": list(kept.inputs),
            "stimuli": kept.stimuli,
            "unfinished": kept.unfinished,
        }
        for prefix, values in ((PARAMETERS, kept.parameters), (INPUTS, kept.inputs)):
            own |= {f"{prefix}{number}": x for number, x in enumerate(values.values())}
    text = json.dumps(to_data(about, _About))
    write_archive(path, arrays | {ABOUT: np.array(text.encode())} | states | own)


@suggests_keywords
def load_result(path: str | os.PathLike[str]) -> Result:
    """Reads a result that `result.save` or `dfc run` wrote. A long recording stays on disk."""
    try:
        with Path(path).open("rb") as file:
            return _read(Archive(file), path)
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _UnsuitableFileError:
        raise
    except _DAMAGE as error:
        raise DfcError(
            f"{path} is damaged, or is not an .npz file ({error}). Copy or save it again."
        ) from error


class _UnsuitableFileError(DfcError):
    """A sound file that this release cannot use."""


def _read(archive: Archive, path: Any) -> Result:
    if ABOUT not in archive:
        raise _UnsuitableFileError(
            f"{path} holds arrays, but not a run of a model or tissue. Read it with numpy.load."
        )
    data = json.loads(archive.read(ABOUT).item())
    if data["format"] != FORMAT:
        raise _UnsuitableFileError(
            f"{path} has format {data['format']}, and this dfc reads {FORMAT}. Update dfc."
        )
    if data.get("grid"):
        data["grid"]["shape"] = data["shape"]
    about = from_data(data, _About)
    shape, t, formats = about["shape"], archive.read("t"), dict(about["states"])
    large = 8 * len(formats) * math.prod(shape) > LARGE_STATES
    values = {
        name: _from_words(
            archive.checked(f"{STATES}{number}", large=large), format, math.prod(shape)
        )
        for number, (name, format) in enumerate(formats.items())
    }
    probes = archive.read(PROBES) if PROBES in archive else None
    traces = {name: archive.view(member) for name, member in about["traces"]}
    for name, trace in traces.items():
        if trace.shape != (len(t), *(shape if probes is None else probes.shape)):
            raise ValueError(f"{name} has shape {trace.shape}")
    return Result(
        t,
        traces,
        Snapshot(not_negative(about["time"], "time"), shape, values, formats),
        positive(about["dt"], "dt"),
        about["method"],
        about["voltage"],
        about["dx"],
        probes,
        about["saturated"],
        about["clocks"],
        about.get("grid"),
        _conditions(archive, about) if "kept" in about else None,
        CompressedTraces.from_archive(archive, shape),
    )


def _conditions(archive: Archive, about: _About) -> Conditions:
    kept, provenance = about["kept"], about["provenance"]
    if missing := {"model", "tissue", "design", "options"} - {*provenance}:
        raise ValueError(f"its provenance has no {min(missing)}")

    def arrays(prefix: str, names: list[str]) -> dict[str, NDArray[np.float64]]:
        return {x: archive.read(f"{prefix}{number}") for number, x in enumerate(names)}

    return Conditions(
        as_text(provenance),
        arrays(PARAMETERS, kept["parameters"]),
        arrays(INPUTS, kept["inputs"]),
        kept["stimuli"],
        kept["unfinished"],
    )


def _to_words(values: NDArray[Any], format: Format) -> NDArray[Any]:
    """A state as an array that NumPy can save. A pattern of over 64 bits becomes a row of words."""
    if format.width <= 64:
        return np.asarray(values, np.float64 if format == REAL else np.uint64)
    words = [values >> shift & (1 << 64) - 1 for shift in range(0, format.width, 64)]
    return np.stack(words, axis=1).astype(np.uint64)


def _from_words(words: NDArray[Any], format: Format, cells: int) -> Values:
    shape = (cells,) if format.width <= 64 else (cells, math.ceil(format.width / 64))
    if words.shape != shape or words.dtype != (np.float64 if format == REAL else np.uint64):
        raise ValueError(f"a state has shape {words.shape} and type {words.dtype}")
    if format.width > 64:
        words = np.sum([word.astype(object) << 64 * i for i, word in enumerate(words.T)], axis=0)
    if format != REAL and int(words.max()) >> format.width:
        raise ValueError(f"a state does not fit {format}")
    disk_arrays.release(words)
    return words
