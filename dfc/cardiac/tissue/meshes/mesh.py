"""A tetrahedral mesh."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.tissue.meshes import array_checks, geometry
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.units import warn_if_not_mm
from dfc.cardiac.tissue.meshes.ventricles import REGIONS, ventricles
from dfc.cardiac.tissue.meshes.voxels import rounding_of, voxelise
from dfc.util.checks import not_negative, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords


@suggests_keywords
class Mesh:
    """`points`, rows of x, y and z in mm, and `tetrahedra`, rows of four indices into them.

    Points keep their numbers. Those at exactly one place act as one, unless `weld` is false.
    `tags` is a whole number for each point, its region, and `tag_names` says what they mean.
    """

    def __init__(
        self,
        points: Any,
        tetrahedra: Any,
        *,
        tags: Any = None,
        tag_names: Mapping[int, str] | None = None,
        weld: bool = True,
    ) -> None:
        self.points = array_checks.points(points)
        corners = array_checks.tetrahedra(tetrahedra, len(self.points))
        self.tags = None if tags is None else array_checks.tags(tags, len(self.points))
        self.tag_names = dict(tag_names or {})
        self._weld = bool(weld)
        self._surely_mm = False
        # `first_copy` gives, for each point, the first point that it is welded to.
        if weld:
            rank, first = geometry.ranks(self.points)
            self.first_copy = first[rank]
        else:
            self.first_copy = np.arange(len(self.points), dtype=np.int32)
        self.tetrahedra = array_checks.frozen(self.first_copy[corners])

    def __repr__(self) -> str:
        box = " × ".join(f"{side:.3g}" for side in np.ptp(self._bounds, axis=0))
        return f"<Mesh: {len(self.points):,} points, {len(self.tetrahedra):,} tetrahedra, {box} mm>"

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], *, tags: str | None = None, weld: bool = True
    ) -> "Mesh":
        """Reads a mesh file. docs/reference/files.md#mesh-files lists the formats.

        `tags` names the file's array of regions, if it is not one of the usual ones.
        """
        from dfc.cardiac.tissue.meshes.reading import read_mesh

        points, tetrahedra, regions, names = read_mesh(Path(path), tags)
        return cls(points, tetrahedra, tags=regions, tag_names=names, weld=weld)

    @classmethod
    def ventricles(cls, *, spacing: float = 2.0) -> "Mesh":
        """Two ventricles of human size, with a point for each cube of side `spacing` mm."""
        points, tetrahedra, tags = ventricles(positive(spacing, "spacing"))
        return cls(points, tetrahedra, tags=tags, tag_names=REGIONS)

    @cached_property
    def surface(self) -> Array:
        """The boundary's triangles, as rows of three points, anticlockwise from outside."""
        return array_checks.frozen(geometry.boundary(self.points, self.tetrahedra))

    @cached_property
    def edges(self) -> Array:
        """Each pair of neighbouring points, once."""
        return array_checks.frozen(geometry.edges(self.tetrahedra))

    def near(self, place: Any, *, radius: float = 0.0) -> Array:
        """The tissue's point nearest to `place`, then any others within `radius` mm of `place`."""
        distance = np.linalg.norm(self.points - array_checks.place(place), axis=1)
        distance[~self.used] = np.inf
        within = np.flatnonzero(distance <= not_negative(radius, "radius"))
        if not within.size:
            return distance.argmin(keepdims=True)
        return within[np.argsort(distance[within], kind="stable")]

    def refined(self) -> "Mesh":
        """A copy with each tetrahedron cut into eight. The added points follow the others."""
        array_checks.size(8 * len(self.tetrahedra), "The refined mesh", "Refine it fewer times.")
        points, tetrahedra, ends = geometry.subdivide(self.points, self.tetrahedra)
        tags = self.tags
        if tags is not None:
            # Between two regions the larger wins, so that a tagged surface stays thin.
            values, region, sizes = np.unique(tags, return_inverse=True, return_counts=True)
            by_size = np.argsort(sizes, kind="stable")
            larger = by_size[np.argsort(by_size)[region][ends].max(axis=1)]
            tags = np.r_[tags, values[larger]]
        return self._like(points, tetrahedra, tags)

    def scaled(self, by: float) -> "Mesh":
        """A copy with every coordinate multiplied: by 10 for a file in centimetres.

        Scaling by 1 says that the mesh is in mm, however odd its size.
        """
        by = positive(by, "by")
        mesh: Mesh = self._like(self.points * by, self.tetrahedra, self.tags)
        mesh._surely_mm, mesh._rounding = by == 1, self._rounding * by
        return mesh

    def voxelise(self, dx: float) -> Array:
        """A mask for a Tissue: whether `origin + dx * (i, j, k)` is in the mesh."""
        dx = positive(dx, "dx")
        self.check_units()
        mask = voxelise(self.points - self.origin, self.tetrahedra, dx, self._rounding)
        if not mask.any():
            raise DfcError(f"At dx = {dx:g} mm, no cell is inside {self!r}. Use a smaller dx.")
        return mask

    def plot(
        self,
        values: Any = None,
        *,
        ax: Any = None,
        view: tuple[float, float] = (-100, 30),
        cmap: Any = "viridis",
        limits: tuple[float, float] | None = None,
        label: str | None = None,
    ) -> Any:
        """Draws the surface, coloured by a value for each point or by the tags. Gives the axes.

        `view` is the azimuth and the elevation in degrees. With a `label` there is a colour bar.
        """
        from dfc.cardiac.tissue.meshes.plotting import draw

        if values is None:
            values = np.full(len(self.points), np.nan) if self.tags is None else self.tags
        values = array_checks.values(values, len(self.points), "values").astype(float)
        options: dict[str, Any] = {"view": view, "cmap": cmap, "limits": limits, "label": label}
        return draw(self.points, self.surface, values, ax=ax, **options)

    def save(
        self, path: str | os.PathLike[str], *, values: Mapping[str, Any] | None = None
    ) -> None:
        """Writes a .vtu file, with the tags and any arrays of `values` for the points."""
        from dfc.cardiac.tissue.meshes.writing import write_mesh

        arrays = {**({} if self.tags is None else {"tags": self.tags}), **(values or {})}
        write_mesh(Path(path), self.points, self.tetrahedra, arrays)

    @property
    def origin(self) -> Array:
        """The least x, y and z of the tissue."""
        return self._bounds[0]

    @cached_property
    def used(self) -> Array:
        """Whether each point is a corner of some tetrahedron."""
        used = np.zeros(len(self.points), bool)
        used[self.tetrahedra] = True
        return used

    @cached_property
    def _bounds(self) -> Array:
        points = self.points[self.used]
        return array_checks.frozen(np.array([points.min(axis=0), points.max(axis=0)]))

    @cached_property
    def _rounding(self) -> float:
        return rounding_of(self.points)

    def _like(self, points: Array, tetrahedra: Array, tags: Array | None) -> "Mesh":
        mesh = Mesh(points, tetrahedra, tags=tags, tag_names=self.tag_names, weld=self._weld)
        mesh._surely_mm, mesh._rounding = self._surely_mm, self._rounding
        return mesh

    def check_units(self) -> None:
        """Warns if the mesh's size suggests that it is not in mm.

        It is called where the size is first used, and not on reading, after which the mesh may yet
        be scaled.
        """
        if not self._surely_mm:
            warn_if_not_mm(self.points, self.tetrahedra)
