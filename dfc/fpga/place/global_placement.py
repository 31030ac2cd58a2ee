"""Analytical global placement, by the electrostatic method of ePlace (Lu and others, 2015).

LUTs and flip-flops are two kinds of charge, which repel until each is spread evenly. Nesterov's
method minimises the weighted lengths of the connections plus that energy, whose weight grows.
RAMs and DSPs have few sites, so each is drawn instead to the one that a matching gives it.

`places` has a row and a column for each macro, and after those for each filler.
"""

import numpy as np
from scipy.fft import dctn, idctn
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from dfc.fpga.place.connections import Connections, Reals
from dfc.fpga.place.criticality import Criticality
from dfc.fpga.place.fabric import ROW_SLOTS, TILE_SLOTS, Fabric, Site
from dfc.fpga.place.macros import FLIP_FLOP, LUT, Integers, Macros
from dfc.util.errors import BuildError
from dfc.util.progress import progress

# The share of each tile that is filled: this, or for a fuller device its own share and some spare.
LEAST_DENSITY, SPARE_DENSITY = 0.7, 0.04
# Overflow is the share of the charge that lies beyond its tiles' room. It starts at 1.
DONE_OVERFLOW = 0.12
TIMED_OVERFLOW = 0.6  # above this, lengths say too little of the delays
MOST_ITERATIONS = 1200
FIRST_STRENGTH, GROWTH = 0.1, 1.015  # of the repulsion, beside the connections' pull
STEP, MOMENTUM = 0.6, 0.95
FINAL_SMOOTHING = 0.6  # in tiles: below this a length counts as its square. It starts 10 times that
BLOCK_PULL = 0.3  # of a RAM or DSP to its site, at the end, beside its connections' pull
ANALYSE_EVERY, SLOPE_MEMORY = 5, 0.85  # iterations, and the share of the old weights that is kept


class _Charges:
    """The LUTs or the flip-flops, with fillers that stand for the room left empty."""

    def __init__(self, macros: Macros, part: int, fabric: Fabric, first_filler: int) -> None:
        owners, (offsets, parts, _, _) = macros.owners, macros.members.T
        chosen = (parts & part > 0) & (macros.sites[owners] == Site.LOGIC)
        # The members of one macro in one tile are one charge.
        pairs = np.column_stack([owners[chosen], offsets[chosen] // TILE_SLOTS])
        pairs, counts = np.unique(pairs, axis=0, return_counts=True)
        rows, columns = np.nonzero(fabric.sites == Site.LOGIC)
        self.corner = np.array([[rows.min()], [columns.min()]], np.float32)
        self.shape = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1

        self._total, slots = max(int(counts.sum()), 1), len(rows) * TILE_SLOTS
        room = min(max(LEAST_DENSITY * slots, self._total + SPARE_DENSITY * slots), slots)
        self._tile_room = room / np.prod(self.shape)
        self.fillers = max(int((room - self._total) / self._tile_room), 0)
        self.owners = np.append(pairs[:, 0], first_filler + np.arange(self.fillers))
        self.sizes = np.append(counts, [self._tile_room] * self.fillers).astype(np.float32)
        self.columns = np.pad(pairs[:, 1], (0, self.fillers)).astype(np.float32)  # in its macro
        is_real = np.arange(len(self.owners)) < len(counts)
        self._kinds = np.column_stack([is_real, ~is_real]).astype(np.float32)
        self.overflow = 1.0

        down, across = (np.pi * np.arange(size) / size for size in self.shape)
        self._inverse_laplacian = 1 / np.maximum(down[:, None] ** 2 + across**2, 1e-9)
        self._inverse_laplacian[0, 0] = 0

    def gradient(self, places: Reals) -> Reals:
        """The energy's gradient at each place. It also updates `overflow`."""
        spread = self._shares(places)
        real, filled = (spread.T @ self._kinds).T
        self.overflow = float(np.maximum(real - self._tile_room, 0).sum()) / self._total
        density = (real + filled).reshape(self.shape) / self._tile_room
        potential = idctn(dctn(density) * self._inverse_laplacian)  # Poisson's equation
        field = np.stack(np.gradient(potential), axis=-1).reshape(-1, 2).astype(np.float32)
        forces = [np.bincount(self.owners, x, places.shape[1]) for x in (spread @ field).T]
        return np.array(forces, np.float32)

    def _shares(self, places: Reals) -> csr_array:
        """How much of each charge is in each tile. It is shared among the four round it."""
        at, (height, width) = places[:, self.owners] - self.corner, self.shape
        at[1] += self.columns
        low = np.minimum(at.astype(np.int32), np.array([[height - 2], [width - 2]], np.int32))
        down, across = at - low.astype(np.float32)
        tiles = (low[0] * width + low[1])[:, None] + np.array([0, 1, width, width + 1], np.int32)
        upper, lower = self.sizes * (1 - down), self.sizes * down
        shares = [upper * (1 - across), upper * across, lower * (1 - across), lower * across]
        starts = np.arange(0, tiles.size + 1, 4, dtype=np.int32)
        entries = np.column_stack(shares).ravel(), tiles.ravel(), starts
        return csr_array(entries, (len(tiles), height * width))


class _Blocks:
    """The RAMs or the DSPs, and the sites that they are drawn to."""

    def __init__(self, macros: Macros, site: Site, fabric: Fabric) -> None:
        self.macros = np.flatnonzero(macros.sites == site)
        self._sites = np.array(np.nonzero(fabric.sites == site), np.float32)
        if len(self.macros) > self._sites.shape[1]:
            raise BuildError(
                f"The design has {len(self.macros)} {site.name}s, and the device has only "
                f"{self._sites.shape[1]}. Correct the target's capacity, and use fewer pipes."
            )
        self.matched = self._sites[:, : len(self.macros)]

    def match(self, places: Reals) -> None:
        """Gives each a site, with the least sum of squared distances."""
        gaps = places[:, self.macros, None] - self._sites[:, None, :]
        self.matched = self._sites[:, linear_sum_assignment((gaps**2).sum(axis=0))[1]]


class _Wires:
    """The connections between macros, which pull them together."""

    def __init__(self, connections: Connections, criticality: Criticality, places: int) -> None:
        self._criticality, self._count = criticality, len(connections)
        self._outer = np.flatnonzero(connections.ends[:, 0] != connections.ends[:, 2])
        drivers, driver_offsets, sinks, sink_offsets = connections.ends[self._outer].T
        ends = np.column_stack([sinks, drivers]).ravel()
        signs = np.tile(np.array([1, -1], np.float32), len(sinks))
        entries = signs, ends, np.arange(0, len(ends) + 1, 2)
        self._difference = csr_array(entries, (len(sinks), places))
        self._gather = csr_array(self._difference.T)
        columns = sink_offsets // TILE_SLOTS - driver_offsets // TILE_SLOTS
        self._columns = columns.astype(np.float32)
        self._weigh(criticality.slopes[self._outer])

    def _weigh(self, weights: Reals) -> None:
        self._weights = weights
        self.stiffness: Reals = abs(self._gather) @ weights

    def _gaps(self, places: Reals) -> Reals:
        rows, columns = (self._difference @ axis for axis in places)
        return np.array([rows, columns + self._columns])

    def analyse(self, places: Reals) -> None:
        """Moves the weights towards those that the timing of these places gives."""
        crossed = np.zeros((2, self._count), np.int32)
        crossed[:, self._outer] = np.abs(self._gaps(places)) + 0.5
        self._criticality.update(*crossed)
        slopes = self._criticality.slopes[self._outer]
        self._weigh(SLOPE_MEMORY * self._weights + (1 - SLOPE_MEMORY) * slopes)

    def gradient(self, places: Reals, smoothing: float) -> Reals:
        """The gradient of the weighted lengths at each place."""
        gaps = self._gaps(places)
        tension = self._weights * gaps / np.sqrt(gaps * gaps + smoothing * smoothing)
        return np.array([self._gather @ axis for axis in tension])


def spread_macros(
    fabric: Fabric, macros: Macros, connections: Connections, criticality: Criticality, seed: int
) -> Integers:
    """A slot for each macro, such that few overlap."""
    count = len(macros)
    luts = _Charges(macros, LUT, fabric, count)
    flip_flops = _Charges(macros, FLIP_FLOP, fabric, count + luts.fillers)
    total = count + luts.fillers + flip_flops.fillers
    sizes = sum(np.bincount(x.owners, x.sizes, total) for x in (luts, flip_flops))
    wires = _Wires(connections, criticality, total)
    blocks = [_Blocks(macros, site, fabric) for site in (Site.RAM, Site.DSP)]

    low, high = _bounds(macros, luts, total)
    places = np.random.default_rng(seed).uniform(low, high).astype(np.float32)
    places[:, :count] += 0.98 * ((low + high) / 2 - places)[:, :count]  # all start in the middle
    settled, strength = places, 0.0
    with progress("Spreading the logic") as advance:
        for iteration in range(MOST_ITERATIONS):
            repulsion = luts.gradient(places) + flip_flops.gradient(places)
            if (overflow := max(luts.overflow, flip_flops.overflow)) < DONE_OVERFLOW:
                break
            if iteration % ANALYSE_EVERY == 0:
                for each in blocks:
                    each.match(places)
                if overflow < TIMED_OVERFLOW:
                    wires.analyse(places)
            smoothing = FINAL_SMOOTHING * 10**overflow
            gradient, curvature = wires.gradient(places, smoothing), wires.stiffness / smoothing
            if not strength:
                pulls = np.abs(gradient).sum() / np.abs(repulsion[:, :count]).sum()
                strength = FIRST_STRENGTH * float(pulls)
            for each in blocks:
                spring = BLOCK_PULL * (1 - overflow) ** 3 * curvature[each.macros]
                gradient[:, each.macros] += spring * (places[:, each.macros] - each.matched)
            gradient += strength * repulsion
            curvature += strength * sizes + 1e-9

            stepped = np.clip(places - STEP * gradient / curvature, low, high)
            momentum = min(iteration / (iteration + 3), MOMENTUM)
            places, settled = np.clip(stepped + momentum * (stepped - settled), low, high), stepped
            strength *= GROWTH
            advance(0)
    for each in blocks:
        each.match(places)
        places[:, each.macros] = each.matched
    rows, columns = np.rint(places[:, :count]).astype(np.int32)
    slots = rows * ROW_SLOTS + columns * TILE_SLOTS
    return np.where(macros.sites == Site.NONE, macros.slots, slots)


def _bounds(macros: Macros, charges: _Charges, total: int) -> tuple[Reals, Reals]:
    """The least and the greatest row and column of each place."""
    low = np.repeat(charges.corner, total, axis=1)
    high = low + np.array(charges.shape, np.float32)[:, None] - 1
    np.minimum.at(high[1], charges.owners, high[1, charges.owners] - charges.columns)
    fixed = np.flatnonzero(macros.sites == Site.NONE)
    rows, rest = np.divmod(macros.slots[fixed], ROW_SLOTS)
    low[:, fixed] = high[:, fixed] = rows, rest // TILE_SLOTS
    return low, high
