"""Whether a design's area fits its device, or a budget within it."""

import numbers
from collections.abc import Mapping
from dataclasses import asdict, replace

from dfc.driver.report.summary import RESOURCES
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.util.checks import positive
from dfc.util.errors import DfcError, unknown_name

ROUTABLE = 0.85  # a share of the logic and the flip-flops: a fuller device may not route at all


def room_in(device: Device, budget: object = None, share: float = ROUTABLE) -> Resources:
    """What a design may fill: `share` of the logic and flip-flops, and no more than the budget.

    `budget` is the user's option: a share of the device, or counts by the kind of resource.
    """
    whole = device.capacity
    room = replace(whole, logic=int(share * whole.logic), ff=int(share * whole.ff))
    if budget is None:
        return room
    if isinstance(budget, numbers.Real) and 0 < float(budget) <= 1:
        budget = {kind: float(budget) * count for kind, count in asdict(whole).items()}
    if not isinstance(budget, Mapping):
        raise DfcError(
            'budget must be a share of the device, such as 0.5, or counts, such as {"dsp": 40}, '
            f"not {budget!r}."
        )
    for kind, count in budget.items():
        if kind not in RESOURCES:
            raise DfcError(unknown_name("resource", kind, RESOURCES))
        allowed = 0 if count == 0 else int(positive(count, f"The budget for {kind}"))
        room = replace(room, **{kind: min(allowed, getattr(room, kind))})
    return room


def shortage(area: Resources, room: Resources) -> str:
    """The resources of which an area needs more than there is room for, in words."""
    wanted, has = asdict(area), asdict(room)
    short = (kind for kind in RESOURCES if wanted[kind] > has[kind])
    return " and ".join(f"{wanted[x]:,} {RESOURCES[x]} where there are {has[x]:,}" for x in short)
