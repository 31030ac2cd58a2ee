"""Budget steering: moves each budget by how far its measured error is from the aim."""

import math
from collections.abc import Iterable, Mapping

from dfc.wordlength import constants
from dfc.wordlength.measure import (
    BACKGROUND,
    Budgets,
    Constraint,
    Group,
    LocalConstraint,
    Measurement,
)

Ratios = Mapping[Constraint, float]  # the worst measured error over its bound


def worst_ratios(measurements: Iterable[Measurement]) -> dict[Constraint, float]:
    """For each constraint, the worst of the ratios that steer it. None is quite zero."""
    ratios: dict[Constraint, float] = {}
    for each in measurements:
        ratio = each.ratio if each.steering_ratio is None else each.steering_ratio
        for name in each.constraints:
            ratios[name] = max(ratios.get(name, 1e-9), ratio)
    return ratios


class Steering:
    """Proposes the next budgets, and remembers which ones have failed."""

    def __init__(self, budgets: Mapping[Group, float]) -> None:
        self.first: dict[Constraint, float] = dict(
            [*budgets.items(), (BACKGROUND, constants.BACKGROUND_BUDGET)]
        )
        self._stalls = 0  # how often a tighter budget has not helped
        self._missed_by: dict[Constraint, float] = {}  # the ratio at each one's last miss
        self._too_loose: dict[Constraint, float] = {}  # the least budget at which each has missed

    def is_hopeless(self, budgets: Budgets) -> bool:
        """Whether all budgets are so tight that a lack of bits cannot be what fails."""
        return all(budgets[name] < constants.HOPELESS * x for name, x in self.first.items())

    def tightened(self, budgets: Budgets, predicted: Budgets, missed: Ratios) -> Budgets:
        """The budgets after a failure. One that was slack shrinks from its predicted error."""
        used = {name: min(error, budgets.get(name, error)) for name, error in predicted.items()}
        missed, tighter = self._blamed(missed, budgets), dict(budgets)
        stalled = [
            name
            for name, ratio in missed.items()
            if ratio > constants.STALL_RATIO * self._missed_by.get(name, math.inf)
        ]
        self._stalls += bool(stalled)
        # The adjoint does not see jumps, so the values that it finds harmless are suspected first.
        suspects = list(self.first) if stalled and self._stalls > 1 else [BACKGROUND]
        for name in suspects if self._stalls and missed else ():
            tighter[name] = used[name] / constants.STALL_TIGHTENING
        for name, ratio in missed.items():
            gently = name in stalled or (isinstance(name, Group) and name.erratic)
            most = constants.MOST_LOOSENING if gently else constants.MOST_TIGHTENING
            wanted = used[name] / min(ratio / constants.AIM, most)
            tighter[name] = min(wanted, tighter.get(name, math.inf))
            self._too_loose[name] = used[name]
        self._missed_by |= missed
        return tighter

    def single_suspects(self, budgets: Budgets) -> list[Budgets]:
        """After a stall, the budgets in which only one group, or only the local ones, are tight."""
        local = {name: x for name, x in budgets.items() if name not in self.first}
        kept = [{name: budgets[name]} for name in self.first] + ([local] if local else [])
        return [{**self.first, **each} for each in kept] if self._stalls else []

    def loosened(self, budgets: Budgets, ratios: Ratios) -> Budgets:
        """The budgets after a pass: bisected where one has missed, and else in proportion."""
        looser, most, luck = {}, constants.MOST_LOOSENING, constants.LUCK
        for name, budget in budgets.items():
            first = self.first.get(name, math.inf)
            spare = constants.AIM / ratios.get(name, constants.AIM)
            wanted = min(budget * min(spare, most), most * first)
            if self._too_loose.get(name, 0) > budget:
                halfway = math.sqrt(budget * self._too_loose[name])
                ample = name not in ratios or spare > constants.AMPLE_ROOM
                wanted = halfway if ample else min(wanted, halfway)
            elif budget < first < math.inf:  # only a stall tightened it
                wanted = min(first, budget * constants.STALL_TIGHTENING)
            else:  # a prediction can be far too large
                wanted = max(wanted, budget * min(spare / luck, luck * most))
            looser[name] = max(budget, wanted)
        return looser

    def overshot(self, passed: Budgets, failed: Budgets, missed: Ratios) -> None:
        """Notes which of the budgets that were loosened went too far."""
        loosened = [name for name in failed if failed[name] > passed[name]]
        causes = [name for name in loosened if name in missed or name == BACKGROUND]
        self._too_loose |= {name: failed[name] for name in causes or loosened}

    def _blamed(self, missed: Ratios, budgets: Budgets) -> Ratios:
        """The misses to act on. The first time that local constraints miss, their group waits."""
        local = [name for name in missed if isinstance(name, LocalConstraint)]
        if len(local) > constants.MOST_LOCAL_BUDGETS:
            return {name: x for name, x in missed.items() if name in budgets}
        if any(isinstance(name, LocalConstraint) for name in self._missed_by):
            return missed
        waiting = {name.group for name in local}
        return {name: x for name, x in missed.items() if name not in waiting}
