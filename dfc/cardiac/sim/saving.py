"""A result as an .npz file: `t`, the recorded variables, and under `dfc/` what resuming needs."""

import json
import math
import os
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Values
from dfc.cardiac.model.stimulus import stimulus_from_json, stimulus_to_json
from dfc.cardiac.sim.archive import Archive, write_archive
from dfc.cardiac.sim.compressed import CompressedTraces
from dfc.cardiac.sim.conditions import Conditions, Unfinished
from dfc.cardiac.sim.provenance import as_text
from dfc.cardiac.sim.result import Result, Snapshot
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import REAL, Format
from dfc.ir.serial import format_from_json, format_to_json
from dfc.util.checks import not_negative, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

FORMAT = 1
ABOUT, PROBES, STATE = "dfc/about", "dfc/probes", "dfc/state/"
PARAMETER, INPUT = "dfc/parameter/", "dfc/input/"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # zipfile's
    *(SyntaxError, TokenError),  # NumPy's, from an array's header
    *(LookupError, TypeError, ValueError, DfcError),
)


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    held = result.snapshot
    own = {
        f"{STATE}{number}": _to_words(values, held.formats[name])
        for number, (name, values) in enumerate(held.values.items())
    }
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
        members.append([name, member])
    about = {
        "format": FORMAT,
        "time": held.time,
        "shape": held.shape,
        "states": [[name, format_to_json(held.formats[name])] for name in held.values],
        "traces": members,
        "voltage": result.voltage_name,
        "dt": result.dt,
        "method": result.method,
        "dx": result.dx,
        "saturated": result.saturated,
        "clocks": result.clocks,
        "grid": result.grid and result.grid.to_json(),
    }
    if kept := result.conditions:
        about["provenance"] = kept.described()
        about["kept"] = {
            "parameters": list(kept.parameters),
            "inputs": list(kept.inputs),
            "stimuli": kept.stimuli and [*map(stimulus_to_json, kept.stimuli)],
            "unfinished": kept.unfinished and asdict(kept.unfinished),
        }
        for prefix, values in ((PARAMETER, kept.parameters), (INPUT, kept.inputs)):
            own |= {f"{prefix}{number}": x for number, x in enumerate(values.values())}
    write_archive(path, arrays | {ABOUT: np.array(json.dumps(about).encode())} | own)


@suggests_keywords
def load_result(path: str | os.PathLike[str]) -> Result:
    """A result that `result.save` or the command line wrote. A long recording stays on disk."""
    try:
        with Path(path).open("rb") as file:
            return _result(Archive(file), path)
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _Unsuitable:
        raise
    except _DAMAGE as error:
        raise DfcError(
            f"{path} is damaged, or is not an .npz file ({error}). Copy or save it again."
        ) from error


class _Unsuitable(DfcError):
    """A sound file that this release cannot use."""


def _result(archive: Archive, path: Any) -> Result:
    if ABOUT not in archive:
        raise _Unsuitable(
            f"{path} holds arrays, but not a run of a model or tissue. Read it with numpy.load."
        )
    about = json.loads(archive.read(ABOUT).item())
    if about["format"] != FORMAT:
        raise _Unsuitable(
            f"{path} has format {about['format']}, and this dfc reads {FORMAT}. Update dfc."
        )
    shape, t = tuple(about["shape"]), archive.read("t")
    formats = {name: format_from_json(format) for name, format in about["states"]}
    values = {
        name: _from_words(archive.read(f"{STATE}{number}"), format, math.prod(shape))
        for number, (name, format) in enumerate(formats.items())
    }
    grid = Grid.from_json({**about["grid"], "shape": shape}) if about.get("grid") else None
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
        tuple(about["saturated"]),
        about["clocks"],
        grid,
        _conditions(archive, about) if "kept" in about else None,
        CompressedTraces.from_archive(archive, shape),
    )


def _conditions(archive: Archive, about: dict[str, Any]) -> Conditions:
    kept, provenance = about["kept"], about["provenance"]
    if missing := {"model", "tissue", "design", "options"} - {*provenance}:
        raise ValueError(f"its provenance has no {min(missing)}")

    def arrays(prefix: str, names: list[str]) -> dict[str, NDArray[np.float64]]:
        return {x: archive.read(f"{prefix}{number}") for number, x in enumerate(names)}

    return Conditions(
        as_text(provenance),
        arrays(PARAMETER, kept["parameters"]),
        arrays(INPUT, kept["inputs"]),
        None if kept["stimuli"] is None else tuple(map(stimulus_from_json, kept["stimuli"])),
        kept["unfinished"] and Unfinished(**kept["unfinished"]),
    )


def _to_words(values: Values, format: Format) -> NDArray[Any]:
    """A pattern of over 64 bits becomes a row of words, the lowest first."""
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
    return words
