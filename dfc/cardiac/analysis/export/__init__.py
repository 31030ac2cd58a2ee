"""Exports results as files for other programs. The suffix chooses the format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from dfc.cardiac.analysis.export.animation import write_gif
from dfc.cardiac.analysis.export.igb import write_igb
from dfc.cardiac.analysis.export.paraview import MAPS, Volume, write_last, write_pvd, write_xdmf
from dfc.cardiac.analysis.export.tables import write_table, write_traces
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

_VOLUMES = {".vti": write_last, ".pvd": write_pvd, ".xdmf": write_xdmf}
_ON_A_MESH = {".vtu": write_last, ".pvd": write_pvd, ".igb": write_igb}
SUFFIXES = (".csv", ".gif", *_VOLUMES | _ON_A_MESH)


@runtime_checkable
class Tabular(Protocol):
    """A measurement that can be written as CSV, such as an ECG or a restitution curve."""

    def table(self) -> Mapping[str, Any]:
        """Its columns, by name."""


@suggests_keywords
def export(
    result: Any,
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    maps: Mapping[str, Any] | None = None,
    origin: Any = None,
    mesh: Mesh | None = None,
) -> None:
    """Writes traces as .csv, an animation as .gif, or for ParaView .xdmf, .pvd or .vti.

    `name` picks one recorded variable, or for ParaView the map "activation", "repolarisation" or
    "apd". Its files also take `maps`, arrays of the tissue's shape by name, and the `origin` of the
    first cell in mm. An ECG, a restitution curve or spiral tips can be written as .csv too.
    With a `mesh`, the values at its points are written as .vtu, .pvd or openCARP's .igb.
    """
    if not isinstance(path, str | os.PathLike):
        raise DfcError("export takes the result first, and then the path.")
    file = Path(path)
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise DfcError(f"Cannot export to {file}. End its name with {', '.join(SUFFIXES)}.")
    if mesh is not None:
        _check_on_a_mesh(suffix, maps, origin)
    elif suffix in _ON_A_MESH.keys() - _VOLUMES.keys():
        raise DfcError(f"A {suffix} file holds values at a mesh's points. Give mesh=, or --mesh.")
    elif suffix not in _VOLUMES and (maps is not None or origin is not None):
        raise DfcError(f"maps and origin are only for {', '.join(_VOLUMES)}. Leave them out.")
    if suffix == ".csv" and isinstance(result, Tabular):
        write_table(file, result.table())
    elif not isinstance(result, Result):
        kind = type(result).__name__
        raise DfcError(f"A {suffix} file is made from the result of a run, not from a {kind}.")
    elif suffix == ".csv":
        write_traces(file, result, name)
    elif suffix == ".gif":
        write_gif(file, result, name)
    else:
        volume = Volume.of(result, name, maps, origin, mesh)
        if suffix == ".igb" and len(volume.t) < len(result.t) and name not in MAPS:
            raise DfcError(
                "This run recorded other cells than the mesh's. Run again without probes, or with "
                "probes=tissue.nearest(mesh.points)."
            )
        (_VOLUMES | _ON_A_MESH)[suffix](file, volume)


def _check_on_a_mesh(suffix: str, maps: Any, origin: Any) -> None:
    if suffix not in _ON_A_MESH:
        raise DfcError(f"mesh is only for {', '.join(_ON_A_MESH)}. Leave it out.")
    if origin is not None:
        raise DfcError("A mesh's points have their own places. Leave out origin.")
    if suffix == ".igb" and maps is not None:
        raise DfcError("An .igb file holds one variable, which name= picks. Leave out maps.")
