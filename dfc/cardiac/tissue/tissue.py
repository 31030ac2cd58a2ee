"""`Tissue`: many cells on a grid, coupled as in the monodomain or the bidomain equations."""

import copy
import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfc.cardiac.model.model import Model
from dfc.cardiac.model.pacing.formulas import Formulas
from dfc.cardiac.model.pacing.settable_parameters import formulas, with_settable_parameters
from dfc.cardiac.model.step import CELL_TYPE, POTENTIAL
from dfc.cardiac.model.stimulus import Shock, Stimulus, as_stimuli, refuse_shocks
from dfc.cardiac.tissue import anatomy, laplacian, option_checks
from dfc.cardiac.tissue.cell_types import counting_alike, merged, placed_types, with_their_pacing
from dfc.cardiac.tissue.conduction import conducting, follows_fibres
from dfc.cardiac.tissue.extracellular import Extracellular
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.memory_use import bytes_a_cell
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.cardiac.tissue.meshes.to_tissue import tissue_arguments
from dfc.cardiac.tissue.per_cell_pacing import PerCellPacing
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.sampling import nearest_cells
from dfc.util.checks import finite, is_whole, number_array, positive, require_memory, round_down
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.names import Named, by_full_name, full_name

MAX_AXES = 3
BOX_WORDS = 8  # for a cell outside the mask, in the few arrays that span the whole grid


@suggests_keywords
class Tissue:
    """Cells on one to three axes, `dx` mm apart, in NumPy's order. See docs/guides/tissue.md.

    `diffusion`, in mm²/ms, is one value, one for each axis, or with `fibres` one along them and one
    across; with `sheets` too it is (along, sheet, normal). Without it the cells are independent.
    Such a value, and each of `parameters`, is a number or an array of the tissue's shape. Only the
    cells in `mask` are tissue. `origin` is the first cell's place in mm, and `tags` names regions.
    `cell_types` maps other models to their regions. Each cell keeps the time at which its voltage
    first rises through `activation`, and at which it then falls through `repolarisation`. Without
    `stimuli`, every cell gets its own model's.

    With `extracellular`, which takes the forms of `diffusion`, it is a bidomain tissue: `diffusion`
    is intracellular, and `bath` is that of what lies outside the mask.
    """

    def __init__(
        self,
        model: Model,
        shape: int | Sequence[int],
        *,
        dx: float | None = None,
        diffusion: ArrayLike | Sequence[ArrayLike] | None = None,
        extracellular: ArrayLike | Sequence[ArrayLike] | None = None,
        bath: ArrayLike | None = None,
        fibres: ArrayLike | None = None,
        sheets: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        tags: Mapping[Any, ArrayLike] | None = None,
        periodic: bool | Sequence[bool] = False,
        parameters: Mapping[Any, ArrayLike] | None = None,
        cell_types: Mapping[Model, Any] | None = None,
        activation: float | None = None,
        repolarisation: float | None = None,
        stimuli: Iterable[Stimulus] | Stimulus | None = None,
    ) -> None:
        if not isinstance(model, Model):
            hint = " Call the function, to get its model." if callable(model) else ""
            raise DfcError(f"A Tissue is made of a dfc.Model, not of {model!r}.{hint}")
        self.shape = _shape(shape)
        self.dx = None if dx is None else positive(dx, "dx")
        self.activation = None if activation is None else finite(activation, "activation")
        self.repolarisation = (
            None if repolarisation is None else finite(repolarisation, "repolarisation")
        )
        if repolarisation is not None and activation is None:
            raise DfcError("A cell repolarises after it activates. Give activation= too.")
        self.stimuli = as_stimuli(model.stimuli if stimuli is None else stimuli)
        self.paces_itself = stimuli is None
        self.given: dict[str, Any] = {"model": model, "diffusion": diffusion, "fibres": fibres}
        self.given |= {"sheets": sheets, "mask": mask, "periodic": periodic}
        self.given |= {"origin": origin, "tags": tags, "extracellular": extracellular, "bath": bath}
        self.given |= {"parameters": parameters, "cell_types": cell_types}
        self._require_memory(0 if mask is not None else math.prod(self.shape), links=0)

        grid = Grid(self.shape, periodic=option_checks.periodic_axes(periodic, self.shape))
        grid = replace(grid, mask=option_checks.checked_mask(mask, self.shape))
        grid = anatomy.with_anatomy(grid, self.dx, origin, tags)
        option_checks.check_sheets(fibres, sheets, self.shape)
        self.diffusion = option_checks.diffusion_rates(diffusion, grid, fibres, sheets)
        links = len(self.shape) * any(map(np.ndim, self.diffusion))
        links = len(self.shape) ** 2 if follows_fibres(self.diffusion, fibres) else links
        self._require_memory(grid.live_cells, links)
        self.grid = conducting(grid, self.dx, self.diffusion, fibres, sheets)
        self.extracellular = Extracellular.of(self.grid, self.dx, self.given)
        self.regional: dict[str, NDArray[np.float64]] = {}  # the parameters that vary, flattened
        models = self._placed_types(model, cell_types)
        medians = self._medians(models[0], parameters)
        self._plain_types = [_with_those_it_has(each, medians) for each in models]
        self._overridden, self._settable = set(medians), set(self.regional)
        self._combine_types({})

        if model.voltage is None and (
            self.stimuli or self.most_diffusion or activation is not None
        ):
            raise DfcError(
                f"The model {model.name!r} has no voltage for a stimulus, diffusion or activation "
                "to act on. Name one with voltage=, or leave them out."
            )
        self._check_stimuli()
        names = (*self.model.initial, *self.model.variables, *self.model.outputs)
        if self.extracellular and POTENTIAL in names:
            raise DfcError(
                f"The model {model.name!r} has a variable {POTENTIAL}, which is the name of a "
                "bidomain tissue's extracellular potential. Rename the variable."
            )

    def __repr__(self) -> str:
        return f"<Tissue of {self.model.name}: shape {self.shape}>"

    @classmethod
    def from_mesh(
        cls, model: Model, mesh: Mesh, *, dx: float, margin: float = 0.0, **options: Any
    ) -> "Tissue":
        """The tissue that fills a mesh, with its tags, fibres and sheets, and in its own mm.

        `options` are those of `Tissue`; `mask` may also list the tags to keep. The grid goes on for
        `margin` mm round the mesh, which makes room for a bath.
        """
        return cls(model, **tissue_arguments(mesh, positive(dx, "dx"), margin, options))

    def changed(self, **options: Any) -> "Tissue":
        """A tissue with other values for some of the arguments that this one was made from."""
        kept = {name: getattr(self, name) for name in ("shape", "dx", "activation", "stimuli")}
        kept["repolarisation"] = self.repolarisation
        if self.paces_itself:
            kept["stimuli"] = None
        return Tissue(**self.given | kept | options)

    def monodomain(self) -> "Tissue":
        """The equivalent monodomain tissue, with D_i D_e / (D_i + D_e) and no bath or shocks.

        It is exact if D_e is a multiple of D_i and there is no bath.
        """
        if not self.extracellular:
            return self
        stimuli = [x for x in self.stimuli if not isinstance(x, Shock)]
        return self.changed(
            diffusion=self.extracellular.in_series(self.diffusion),
            extracellular=None,
            bath=None,
            stimuli=None if self.paces_itself else stimuli,
        )

    def require_monodomain(self, reason: str) -> None:
        """Refuses a bidomain tissue, for that reason, and names the equivalent monodomain one."""
        if not self.extracellular:
            return
        rates = self.extracellular.in_series(self.diffusion)
        shown = "D_i D_e / (D_i + D_e)"
        if not any(map(np.ndim, rates)):
            shown = f"({', '.join(f'{x:.6g}' for x in rates)})"
            shown = (
                f"{rates[0]:.6g}" if len({*rates}) == 1 and self.given["fibres"] is None else shown
            )
        raise DfcError(
            f"{reason}, so it cannot take a bidomain tissue. Use tissue.monodomain(), the "
            f"equivalent monodomain tissue: it has diffusion={shown}, and no extracellular space, "
            "bath or shocks. Or run this one with plain dfc.simulate."
        )

    @property
    def origin(self) -> tuple[float, ...]:
        """The place of the first cell, in mm."""
        return self.grid.anatomy.origin if self.grid.anatomy else (0.0,) * len(self.shape)

    @property
    def coordinates(self) -> tuple[NDArray[np.float64], ...]:
        """For each axis, each cell's place along it in mm, as an array of the tissue's shape."""
        if self.dx is None:
            raise DfcError("A tissue has coordinates only if it has dx, the cells' distance in mm.")
        return tuple(
            np.broadcast_to(x, self.shape) for x in anatomy.coordinates(self.grid, self.dx)
        )

    @property
    def tags(self) -> tuple[str, ...]:
        """The names that regions can be given by."""
        return tuple(name for name, _ in self.grid.anatomy.tags) if self.grid.anatomy else ()

    def region(self, region: Any) -> NDArray[np.bool_]:
        """A mask of the tissue's cells in a region: a tag, a `Near`, slices or a mask."""
        checked = Stimulus(1, duration=1, region=region).region
        return place(checked, self.grid).cells(self.grid).reshape(self.shape) & self.grid.inside

    def nearest(self, places: ArrayLike) -> NDArray[np.int64]:
        """The indices of the live cell nearest to each row of mm, as `probes=` takes them."""
        rows = number_array(places, "places")
        if rows.shape[1:] != (len(self.shape),) or not np.isfinite(rows).all() or self.dx is None:
            raise DfcError(
                f"nearest takes rows of {len(self.shape)} finite numbers, for a tissue with a dx."
            )
        numbers, _ = nearest_cells(self.grid.inside, (rows - self.origin) / self.dx)
        return np.transpose(np.unravel_index(numbers, self.shape))

    def with_settable(self, settings: Any) -> "Tissue":
        """The tissue, prepared for runs that set the parameters which a mapping names."""
        first, types = self._plain_types[0], self._plain_types
        if not isinstance(settings, Mapping) or (len(types) == 1 and first.derive is None):
            return self
        known = Named(first.parameters, "parameter")
        given = {full_name(x, [*known], "parameter"): v for x, v in settings.items() if x in known}
        names = set(given)
        if names <= self._settable:
            return self
        tissue: Tissue = copy.copy(self)
        tissue._settable, tissue._overridden = self._settable | names, self._overridden | names
        tissue.regional = dict(self.regional)
        for name in sorted(names - self._overridden):  # each type keeps its value unless one is set
            values = np.array([x.parameters.get(name, first.parameters[name]) for x in types])
            if np.ptp(values):
                tissue.regional[name] = values[self.regional[CELL_TYPE].astype(np.intp)]
        tissue._combine_types({x: float(v) for x, v in given.items() if _is_finite_number(v)})
        return tissue

    def formulas(self, settable: Collection[str]) -> tuple[Formulas, ...]:
        """Each cell type's formulas in these parameters. Empty if nothing depends on them."""
        found = [formulas(x, settable, paced=self.paces_itself) for x in self._types]
        pacings = [as_stimuli(each.stimuli) for each in self._types]
        if self.paces_itself and (len(set(pacings)) > 1 or any(each.paces for each in found)):
            pairs = zip(found, pacings, strict=True)
            return tuple(x if x.paces else replace(x, fixed=stimuli) for x, stimuli in pairs)
        return tuple(found) if any(each.graph.labelled("ret") for each in found) else ()

    @property
    def most_diffusion(self) -> float:
        """The largest diffusion coefficient, in mm²/ms."""
        return float(max(map(np.max, self.diffusion), default=0))

    @cached_property
    def stable_dt(self) -> float:
        """A time step at which explicit diffusion is stable. Without fibres it is the largest."""
        added = self.extracellular.stable_dt if self.extracellular else 0
        if self.grid.medium:
            return 2 / sum(laplacian.greatest_rates(self.grid)) + added
        total = sum(weight for _, weight in self.grid.weights)
        return 1 / (2 * total) + added if total else math.inf

    @cached_property
    def _longest_dt(self) -> float:
        """The stability limit from the largest eigenvalue, which is slow to find.

        With oblique fibres it is longer than `stable_dt`.
        """
        links = self.grid.medium.rows.values() if self.grid.medium else ()
        if not any((conductances < 0).any() for conductances in links):
            return self.stable_dt
        added = self.extracellular.stable_dt if self.extracellular else 0
        return max(self.stable_dt, 2 / laplacian.fastest_decay(self.grid) + added)

    def check_dt(self, dt: Any) -> float:
        """The step as a float, if it is positive and the diffusion is stable with it."""
        least = positive(dt, "dt") / (1 + 1e-12)
        if least > self.stable_dt and least > self._longest_dt:
            raise DfcError(
                f"dt = {dt:g} ms is unstable for diffusion {self.most_diffusion:g} at dx = "
                f"{self.dx:g}. Use dt = {round_down(self._longest_dt):g} or less, or a larger dx."
            )
        return float(dt)

    def _check_stimuli(self) -> None:
        for stimulus in self.stimuli if self.extracellular else refuse_shocks(self.stimuli):
            if self.extracellular and isinstance(stimulus, Shock):
                self.extracellular.electrodes(stimulus)
            else:
                place(stimulus.region, self.grid)

    def _require_memory(self, live: int, links: int) -> None:
        """The states are left to the run, which may divide them among machines."""
        by_region = (self.given[option] for option in ("parameters", "cell_types"))
        states = sum(len(x) for x in by_region if isinstance(x, Mapping))  # stored as states are
        size = bytes_a_cell(states, links) * live + 8 * BOX_WORDS * (math.prod(self.shape) - live)
        require_memory(size, f"A tissue of shape {self.shape}", "Use fewer cells.")

    def _combine_types(self, expected: Mapping[str, float]) -> None:
        """Makes the one model that runs, and gives it each cell's own pacing."""
        types = [
            with_settable_parameters(each, self._settable, expected) for each in self._plain_types
        ]
        self._types = counting_alike(types) if len(types) > 1 else types
        self.model = merged(self._types, self._overridden)
        # Each cell type's initial state.
        self.type_states = tuple(dict(x.initial) for x in self._types) if len(types) > 1 else ()
        if not self.paces_itself:
            return
        self.stimuli = as_stimuli(self._types[0].stimuli)
        found = self.formulas(self.regional) if self.regional else ()
        if any(each.paces for each in found):
            pacing = PerCellPacing(found, self.regional, self.grid)
            # Otherwise they have the greatest amplitudes, and a run scales them for each cell.
            self.stimuli = pacing.stimuli() if pacing.is_simple else pacing.factored()[0]

    def _placed_types(self, model: Model, cell_types: Any) -> list[Model]:
        if cell_types is None:
            return [model]
        models, kinds = placed_types(model, cell_types, self.grid)
        if len(models) > 1:
            self.regional[CELL_TYPE] = kinds.ravel()
        return with_their_pacing(model, models)

    def _medians(self, model: Model, parameters: Any) -> dict[str, float]:
        """The median of each given parameter. It records those that vary in `regional`.

        The model takes the medians, and so trials of one cell use them.
        """
        medians = {}
        for name, x in by_full_name(
            parameters, model.parameters, "parameter", "parameters"
        ).items():
            values = np.ravel(option_checks.per_cell(x, self.grid, f"The parameter {name}"))
            if values.size > 1:
                self.regional[name] = values
                values = values[self.grid.inside.ravel()]
            medians[name] = float(np.quantile(values, 0.5, method="lower"))
        return medians


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _with_those_it_has(model: Model, values: Mapping[str, float]) -> Model:
    own = {name: value for name, value in values.items() if name in model.parameters}
    return model.with_parameters(own) if own else model


def as_tissue(source: Any) -> Tissue:
    """A tissue unchanged, or a model as a tissue of one cell."""
    if isinstance(source, Tissue):
        return source
    if isinstance(source, Model):
        return Tissue(source, ())
    raise DfcError(f"Expected a dfc.Model or a dfc.Tissue, not {source!r}.")


def _shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if np.iterable(shape) else (shape,)
    if len(sizes) > MAX_AXES or not all(is_whole(size) and size > 0 for size in sizes):
        raise DfcError(
            f"shape must be one to three whole numbers from 1 up, such as (256, 256), "
            f"not {shape!r}."
        )
    return tuple(map(int, sizes))
