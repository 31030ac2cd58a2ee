"""Two ways to start a spiral wave."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.protocols import constants, excitation
from dfc.cardiac.protocols.excitation import (
    PacedCable,
    mean_coupling,
    occupied,
    paced_cable,
    protocol_stepping,
)
from dfc.cardiac.protocols.trains import checked_pulse, train
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.checks import finite, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords


@suggests_keywords
def cross_field(
    tissue: Tissue,
    *,
    pulse: Stimulus | None = None,
    coupling: float | None = None,
    dt: float | None = None,
    method: str | None = None,
) -> list[Stimulus]:
    """S1 sends a plane wave along the first axis, and S2 falls across its tail.

    S2 covers the lower half of the second axis, `coupling` ms after S1: by default when the middle
    of the tissue has just recovered. `pulse` gives the amplitude, the duration and S1's start.
    """
    tensor = _sheet_coupling(tissue, "Cross-field stimulation")
    dt, method = protocol_stepping(tissue, dt, method)
    cable = paced_cable(tissue.model, float(tensor[0, 0]), dt, method)
    if cable.cell.kind == "spontaneous":
        raise DfcError(f"{tissue.model.name} beats by itself, so S1 starts no wave. Use spiral.")
    along, across = occupied(tissue, 0), occupied(tissue, 1)
    given = excitation.pulse(tissue, dt=dt, method=method) if pulse is None else pulse
    start, middle = checked_pulse(given).start[0], len(along) / 2
    once = replace(given, period=None, count=None)
    if coupling is None:
        coupling = math.ceil(cable.arrival(middle) + cable.refractory)
    coupling = positive(coupling, "coupling")
    # S2 stops in the back of S1's wave. Further on it would meet the front, and make a second tip.
    age = constants.S2_REACH * min(cable.cell.apd, cable.refractory)
    reach = (coupling - age - cable.arrival(0)) / cable.delay
    strong = once.amplitude
    if pulse is None:
        push = constants.S2_PUSH * cable.cell.span / abs(strong * once.duration)
        strong = excitation.rounded(strong * max(push, 1))
    end = min(along.start + math.ceil(max(reach, middle)), along.stop)
    half = np.s_[along.start : end, across.start : across.start + len(across) // 2]
    return [
        replace(once, start=start, region=np.s_[along.start : along.start + cable.strip]),
        replace(once, amplitude=strong, start=start + coupling, region=half),
    ]


@suggests_keywords
def spiral(
    tissue: Tissue,
    *,
    centre: Any = None,
    clockwise: bool = False,
    dt: float | None = None,
    method: str | None = None,
) -> dict[str, NDArray[np.float64]]:
    """States for `initial=`: one beat of a fast-paced cable, wound round `centre`, in mm.

    The spiral lies in the first two axes. On a ring it is a wave that goes round.
    """
    ring = isinstance(tissue, Tissue) and len(tissue.shape) == 1 and tissue.grid.periodic
    if ring and tissue.grid.weights:
        tensor = mean_coupling(tissue.monodomain())
    else:
        tensor = _sheet_coupling(tissue, "A spiral")
    if ring and centre is not None:
        raise DfcError("A wave on a ring has no centre. Leave it out.")
    offsets = None if ring else _from_centre(tissue, centre)
    rates, axes = np.linalg.eigh(tensor)
    cycle = _fast_cycle(
        paced_cable(tissue.model, float(rates[-1]), *protocol_stepping(tissue, dt, method))
    )
    turn = -1 if clockwise else 1
    if offsets is None:
        phase = -turn * (np.arange(tissue.shape[0]) / tissue.shape[0] - 0.5)
    else:  # in these coordinates waves are as fast one way as another
        x, y = np.moveaxis(offsets @ (axes * np.sqrt(rates[-1] / rates)) @ axes.T, -1, 0)
        phase = -turn * np.arctan2(y, x) / (2 * np.pi) - np.hypot(x, y) / cycle.wavelength
    phase = phase.reshape(*phase.shape, *[1] * (len(tissue.shape) - phase.ndim))
    inside, rest = tissue.grid.inside, tissue.model.initial
    return {
        name: np.where(inside, values[(phase * len(values)).astype(int) % len(values)], rest[name])
        for name, values in cycle.states.items()
    }


@dataclass(frozen=True)
class _Cycle:
    """One beat of a travelling wave."""

    states: dict[str, NDArray[np.float64]]  # from one take-off until the next
    wavelength: float  # in cells


def _fast_cycle(cable: PacedCable) -> _Cycle:
    """A beat from ever faster pacing of a cable, shortly before block."""
    cell = cable.cell
    if cell.kind == "spontaneous":  # its neighbours need not excite it, so the arms start straight
        result = cable.run([], cell.horizon, record=cell.rest)
        return _cycle(result, cable.beats(result)[0][-2], math.inf)
    shares = constants.FIRST_PERIOD * constants.PERIOD_RATIO ** np.arange(constants.PERIODS)
    pacing = train(cable.pulse, period=cable.refractory * shares, beats=2)
    result = cable.run([pacing], pacing.start[-1] + cable.refractory, record=cell.rest)
    near, far = cable.beats(result)
    limits = np.add(pacing.start[1:], cable.arrival(cable.far))  # when the next wave is due
    kept = 0
    while kept < min(len(near), len(far), len(limits)) and far[kept].activation < limits[kept]:
        kept += 1
    last = max(kept - 1 - constants.BLOCK_MARGIN, 0)
    # Where beats alternate, the short ones may not travel far.
    best = max({max(last - 1, 0), last}, key=lambda beat: np.sum(near[beat].voltage > cell.level))
    speed = (cable.far - cable.near) / (far[best].activation - near[best].activation)
    return _cycle(result, near[best], speed * np.ptp(near[best].t))


def _cycle(result: Result, beat: Beat, wavelength: float) -> _Cycle:
    samples = slice(*np.searchsorted(result.t, beat.t[[0, -1]]))
    return _Cycle({name: result[name][samples, 0] for name in result.final}, float(wavelength))


def _sheet_coupling(tissue: Any, what: str) -> NDArray[np.float64]:
    """The mean tensor D / dx² in the first two axes. A tissue that is no sheet is an error."""
    if isinstance(tissue, Tissue) and len(tissue.shape) > 1:
        tensor = mean_coupling(tissue.monodomain())[:2, :2]
        if np.linalg.det(tensor) > 0:
            return tensor
    raise DfcError(
        f"{what} needs a Tissue with diffusion along its first two axes, not {tissue!r}."
    )


def _from_centre(tissue: Tissue, centre: Any) -> NDArray[np.float64]:
    """Each cell's offset from the centre in the first two axes, in cells."""
    assert tissue.dx
    spans = occupied(tissue, 0), occupied(tissue, 1)
    middle = np.array([(cells[0] + cells[-1]) / 2 for cells in spans])
    if centre is not None:
        given = [finite(x, "Each part of centre") for x in np.array(centre, object).flat]
        low = np.array(tissue.origin[:2])
        high = low + (np.array(tissue.shape[:2]) - 1) * tissue.dx
        if len(given) != 2 or not np.all((low <= given) & (given <= high)):
            raise DfcError(
                f"centre must be (x, y) in mm, from ({low[0]:g}, {low[1]:g}) to "
                f"({high[0]:g}, {high[1]:g}), not {centre!r}."
            )
        middle = (given - low) / tissue.dx
    return np.moveaxis(np.indices(tissue.shape[:2]), 0, -1) - middle
