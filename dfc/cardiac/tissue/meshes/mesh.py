"""A tetrahedral mesh."""

import copy
import math
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dfc.cardiac.tissue.meshes import array_checks, geometry
from dfc.cardiac.tissue.meshes.fibre_rule import FibreRule
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.units import warn_if_not_mm
from dfc.cardiac.tissue.meshes.ventricles import REGIONS, ventricles
from dfc.cardiac.tissue.meshes.voxels import CellsInMesh, rounding_of, voxelise
from dfc.util.checks import decimal, finite, not_negative, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress


@suggests_keywords
class Mesh:
    """`points`, rows of x, y and z in mm, and `tetrahedra`, rows of four indices into them.

    Points keep their numbers. Those at exactly one place act as one, unless `weld` is false.
    `tags` is a whole number for each point, its region, and `tag_names` says what they mean.
    `element_tags` is one for each tetrahedron, and `surfaces` lists points by name. `fibres` and
    `sheets` have a vector for each tetrahedron, or else for each point.
    """

    def __init__(
        self,
        points: Any,
        tetrahedra: Any,
        *,
        tags: Any = None,
        tag_names: Mapping[int, str] | None = None,
        element_tags: Any = None,
        surfaces: Mapping[str, Any] | None = None,
        fibres: Any = None,
        sheets: Any = None,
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
        self.element_tags: Array | None = None
        if element_tags is not None:
            self.element_tags = array_checks.tags(
                element_tags, len(corners), "element_tags", "tetrahedra"
            )
        if not isinstance(surfaces, Mapping | None):
            raise DfcError('surfaces must be a dict of points by name, as in {"base": [0, 1, 2]}.')
        self.surfaces = {str(x): self._welded(y, str(x)) for x, y in (surfaces or {}).items()}
        if sheets is not None and fibres is None:
            raise DfcError("Sheets lie along fibres. Give fibres= too.")
        self.fibres, self.sheets = (
            None if x is None else array_checks.directions(x, len(self.points), len(corners), what)
            for what, x in (("fibres", fibres), ("sheets", sheets))
        )
        self.rule: FibreRule | None = None  # which gave the fibres, and gives them between points
        self._cells: CellsInMesh | None = None

    def __repr__(self) -> str:
        box = " × ".join(f"{side:.3g}" for side in np.ptp(self._bounds, axis=0))
        return f"<Mesh: {len(self.points):,} points, {len(self.tetrahedra):,} tetrahedra, {box} mm>"

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        tags: str | None = None,
        fibres: str | os.PathLike[str] | Literal[False] | None = None,
        sheets: str | None = None,
        weld: bool = True,
    ) -> "Mesh":
        """Reads a mesh file. docs/reference/files.md#mesh-files lists the formats.

        `tags`, `fibres` and `sheets` name the file's arrays, if they are not the usual ones. For a
        .pts file, `fibres` is the path of a .lon file. `fibres=False` reads none.
        """
        from dfc.cardiac.tissue.meshes.reading import read_mesh

        return cls(**read_mesh(Path(path), tags, fibres, sheets), weld=weld)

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

    @property
    def depth(self) -> Array:
        """Each point's place through the wall: 0 at the endocardium, and 1 at the epicardium."""
        if self.rule is None:
            raise DfcError("A mesh's depth comes with rule-based fibres. Use mesh.with_fibres().")
        return array_checks.frozen(self.rule.depth[self.first_copy])

    def with_fibres(
        self, *, endo: float = 60, epi: float = -60, surfaces: Mapping[str, Any] | None = None
    ) -> "Mesh":
        """A copy with rule-based fibres, whose helix angle in degrees goes from `endo` to `epi`.

        `surfaces` maps "endocardium", "epicardium" and "base" to tags, or to a flag for each point.
        Without it they are found by the tags' names, or else by the mesh's shape.
        """
        from dfc.cardiac.tissue.meshes.ventricle_surfaces import LEFT, RIGHT, find_surfaces
        from dfc.cardiac.tissue.meshes.wall_frame import wall_frame

        angles, mesh = (finite(endo, "endo"), finite(epi, "epi")), copy.copy(self)
        with progress("Finding the fibres"):
            found = find_surfaces(self.points, self.surface, self._tagged_surfaces(), surfaces)
            others = {x: y for x, y in self.surfaces.items() if x not in (LEFT, RIGHT)}
            mesh.surfaces = others | {name: array_checks.frozen(x) for name, x in found.items()}
            mesh.rule = FibreRule(*wall_frame(self.points, self.tetrahedra, found), *angles)
            mesh.fibres, mesh.sheets = mesh.rule.in_middles(self.tetrahedra)
        return mesh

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
        on_surface = np.isin(
            geometry.edge_keys(ends).ravel(),
            geometry.edge_keys(self.surface) if self.surfaces else [],
        )
        surfaces = {
            name: np.r_[
                x, len(self.points) + np.flatnonzero(on_surface & geometry.faces_in(ends, x))
            ]
            for name, x in self.surfaces.items()
        }

        def inherited(rows: Array) -> Array:
            if len(rows) == len(self.tetrahedra):
                return np.repeat(rows, 8, axis=0)
            return np.vstack([rows, geometry.mean_axis(rows, ends, np.ones(ends.shape))])

        own = {name: inherited(rows) for name, rows in self._own_arrays().items()}
        mesh = self._like(points, tetrahedra, tags=tags, surfaces=surfaces, **own)
        if self.rule:
            mesh.rule = self.rule.refined(ends)
            mesh.fibres, mesh.sheets = mesh.rule.in_middles(mesh.tetrahedra)
        return mesh

    def scaled(self, by: float) -> "Mesh":
        """A copy with every coordinate multiplied: by 10 for a file in centimetres.

        Scaling by 1 says that the mesh is in mm, however odd its size.
        """
        by = positive(by, "by")
        own = {"tags": self.tags, "surfaces": self.surfaces, **self._own_arrays()}
        mesh: Mesh = self._like(self.points * by, self.tetrahedra, **own)
        mesh.rule = self.rule
        mesh._surely_mm, mesh._rounding = by == 1, self._rounding * by
        return mesh

    def voxelise(self, dx: float) -> Array:
        """A mask for a Tissue: whether `origin + dx * (i, j, k)` is in the mesh."""
        dx = positive(dx, "dx")
        self.check_units()
        mask = voxelise(self.points - self.origin, self.tetrahedra, dx, self._rounding)
        self._check_has_cells(mask, dx)
        return mask

    def cells(self, dx: float, margin: float = 0.0) -> CellsInMesh:
        """The cells of `Tissue.from_mesh`, and where each lies in the mesh. The last are kept."""
        dx = positive(dx, "dx")
        spare = math.ceil(decimal(not_negative(margin, "margin")) / decimal(dx))
        if self._cells is None or (self._cells.dx, self._cells.margin) != (dx, spare):
            self.check_units()
            points = self.points - self.origin
            self._cells = CellsInMesh(points, self.tetrahedra, dx, self._rounding, spare)
        self._check_has_cells(self._cells.inside, dx)
        return self._cells

    def to_grid(self, values: Any, *, dx: float, margin: float = 0.0) -> Array:
        """A value for each point, interpolated at the cells of `Tissue.from_mesh`; NaN outside."""
        given = array_checks.values(values, len(self.points), "values").astype(float)
        cells = self.cells(dx, margin)
        parts = [geometry.interpolated(given, *place) for _, *place in cells.batches()]
        on_grid = np.full(cells.inside.shape, np.nan)
        on_grid[cells.inside] = np.concatenate(parts)
        return on_grid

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
        """Writes a .vtu file, with the tags, the fibres, and any `values` for the points."""
        from dfc.cardiac.tissue.meshes.writing import write_mesh

        arrays = {**({} if self.tags is None else {"tags": self.tags}), **(values or {})}
        arrays = {"depth": self.depth, **arrays} if self.rule else arrays
        write_mesh(Path(path), self.points, self.tetrahedra, arrays, self._own_arrays())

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

    def _own_arrays(self) -> dict[str, Array]:
        """Those that may have a row for each tetrahedron, by the name of their argument."""
        own = {"element_tags": self.element_tags, "fibres": self.fibres, "sheets": self.sheets}
        return {name: rows for name, rows in own.items() if rows is not None}

    def _welded(self, points: Any, name: str) -> Array:
        listed = array_checks.some_points(points, len(self.points), f"The surface {name!r}")
        return array_checks.frozen(np.unique(self.first_copy[listed]))

    def _tagged_surfaces(self) -> dict[str, Array]:
        """The mesh's surfaces, and the boundary's points of each other tag."""
        known: dict[str, Array] = {}
        if self.tags is not None:
            outer = np.unique(self.surface)
            for tag in np.unique(self.tags[outer]).tolist():
                points = outer[self.tags[outer] == tag]
                known |= dict.fromkeys((str(tag), self.tag_names.get(tag, str(tag))), points)
        return known | self.surfaces

    def _check_has_cells(self, mask: Array, dx: float) -> None:
        if not mask.any():
            raise DfcError(f"At dx = {dx:g} mm, no cell is inside {self!r}. Use a smaller dx.")

    def _like(self, points: Array, tetrahedra: Array, **arrays: Any) -> "Mesh":
        mesh = Mesh(points, tetrahedra, tag_names=self.tag_names, weld=self._weld, **arrays)
        mesh._surely_mm, mesh._rounding = self._surely_mm, self._rounding
        return mesh

    def check_units(self) -> None:
        """Warns if the mesh's size suggests that it is not in mm.

        It is called where the size is first used, and not on reading, after which the mesh may yet
        be scaled.
        """
        if not self._surely_mm:
            warn_if_not_mm(self.points, self.tetrahedra)
