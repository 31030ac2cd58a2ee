"""The mesh that `--mesh`, `--scale` and `--helix` describe."""

from pathlib import Path
from typing import Any

from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.cardiac.tissue.meshes.to_tissue import tissue_arguments
from dfc.tools.cli import parsing
from dfc.util.checks import positive
from dfc.util.errors import DfcError

BUILT_IN = Path("ventricles")


def named_mesh(path: Path, scale: float | None, helix: str | None = None) -> Mesh:
    """The mesh in a file, or the built-in ventricles."""
    mesh = Mesh.ventricles() if path == BUILT_IN else Mesh.read(path)
    mesh = mesh if scale is None else mesh.scaled(positive(scale, "--scale"))
    if helix is None:
        return mesh
    endo, epi = parsing.helix(helix)
    return mesh.with_fibres(endo=endo, epi=epi)


def mesh_arguments(
    path: Path, scale: float | None, helix: str | None, dx: float | None
) -> dict[str, Any]:
    """The arguments of `Tissue` that such a mesh gives."""
    if dx is None:
        raise DfcError("--mesh needs --dx, the distance between cells in mm.")
    return tissue_arguments(named_mesh(path, scale, helix), positive(dx, "--dx"), 0, {})
