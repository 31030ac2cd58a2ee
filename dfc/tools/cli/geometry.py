"""From the options that shape a tissue to the arguments of `Tissue`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dfc.tools.cli import parsing
from dfc.tools.cli.arrays import read_array
from dfc.tools.cli.running import given
from dfc.util.checks import positive
from dfc.util.errors import DfcError


def geometry(
    base: Mapping[str, Any],
    *,
    shape: str | None,
    dx: float | None,
    diffusion: str | None,
    fibres: str | None,
    mask: Path | None,
    mesh: Path | None,
    scale: float | None,
    periodic: str | None,
) -> dict[str, Any]:
    """Only what the options change. `base` has the shape and the dx that hold without them."""
    if mask and mesh:
        raise DfcError("--mask and --mesh both say which cells are tissue. Keep one.")
    if scale is not None and not mesh:
        raise DfcError("--scale multiplies the coordinates of a --mesh. Leave it out.")
    sizes = tuple(base["shape"]) if shape is None else parsing.shape(shape)
    inside = _voxels(mesh, scale, dx or base["dx"]) if mesh else None
    inside = read_array(mask, sizes) if mask else inside
    if shape is None and inside is not None:
        sizes = inside.shape
    for name in (
        () if sizes else given(dx=dx, diffusion=diffusion, fibres=fibres, periodic=periodic)
    ):
        raise DfcError(f"--{name} needs more than one cell. Give --shape too.")
    return given(
        shape=sizes,
        dx=dx,
        mask=inside,
        diffusion=None if diffusion is None else parsing.diffusion(diffusion, sizes),
        fibres=None if fibres is None else parsing.fibres(fibres, sizes),
        periodic=None if periodic is None else parsing.periodic(periodic, len(sizes)),
    )


def _voxels(path: Path, scale: float | None, dx: float | None) -> np.ndarray:
    from dfc.cardiac.tissue.meshes.mesh import Mesh

    if dx is None:
        raise DfcError("--mesh needs --dx, the distance between cells in mm.")
    mesh = Mesh.read(path)
    return (mesh if scale is None else mesh.scaled(positive(scale, "--scale"))).voxelise(dx)
