"""Moves the budget of each constraint by how far its measured error is from the aim.

A constraint is a group of goals, by its number, or the equation of one state, by its name.
"""

import math
from collections.abc import Hashable, Mapping

from dfc.cardiac.tuning.goals import BACKGROUND, SHAPE, SPEED, STATES, STRESS
from dfc.cardiac.tuning.tolerance import APD, TIMING, VELOCITY, Errors, state_of
from dfc.cardiac.tuning.watches import LOST
from dfc.wordlength.allocate import Budgets

# The predicted harm that the first attempt allows each group, in bounds.
FIRST_BUDGETS: Budgets = {SHAPE: 0.3, SPEED: 0.4, STRESS: 0.4, STATES: 0.5, BACKGROUND: 2.0}
AIM = 0.4  # of a bound, on the calibration. The rest is left for the runs that it has not seen.
MOST_LOOSENING, MOST_TIGHTENING = 2, 16  # of a budget, from one attempt to the next
STATE_DISCOUNT = 0.75  # a state's error differs little from run to run, so it needs less room
LUCK = 4  # how many times smaller than predicted an error may be by chance
UNMOVED = 0.7  # an error that keeps this share of its size has not answered to its budget
NEAR_MISS = 1.25  # bounds: a smaller error may keep its size by chance
ON_SUSPICION = 4  # how many times the other budgets then shrink
MOST_OWN_BUDGETS = 6  # if more states than this miss at once, the cause is common to them

Shares = Mapping[Hashable, float]  # the worst error over its bound, by constraint


def shares_of(errors: Errors) -> dict[Hashable, float]:
    shares: dict[Hashable, float] = {}
    for row in errors.rows:
        state = state_of(row.measure)
        group = SPEED if row.measure in (VELOCITY, TIMING) else SHAPE
        # A lost beat says little about how far off the precision is.
        lost = row.error >= LOST and row.measure == APD
        share = max(3 * AIM if lost else row.error / row.bound, 1e-9)
        share *= STATE_DISCOUNT if state else 1
        for name in [STRESS] if row.stress else [STATES, state] if state else [group]:
            shares[name] = max(shares.get(name, 0), share)
    return shares


class Steering:
    def __init__(self) -> None:
        self.stalls = 0  # how often a tighter budget has not helped
        self._missed_by: dict[Hashable, float] = {}  # the share at each one's last miss
        self._too_loose: dict[Hashable, float] = {}  # the least budget at which each has missed

    def tightened(self, budgets: Budgets, harms: Budgets, missed: Shares) -> Budgets:
        """`harms` are as predicted under those budgets. A slack budget shrinks from its harm."""
        harms = {name: min(harm, budgets.get(name, harm)) for name, harm in harms.items()}
        missed, tighter = self._blamed(missed, budgets), dict(budgets)
        stalled = [
            name
            for name, share in missed.items()
            if share > max(UNMOVED * self._missed_by.get(name, math.inf), NEAR_MISS)
        ]
        self.stalls += bool(stalled)
        # The adjoint does not see jumps, so the values that it finds harmless are suspected first.
        suspects = FIRST_BUDGETS if stalled and self.stalls > 1 else [BACKGROUND]
        for name in suspects if self.stalls and missed else ():
            tighter[name] = harms[name] / ON_SUSPICION
        for name, share in missed.items():
            # In sustained pacing the worst beat is a matter of luck.
            most = MOST_LOOSENING if name in (STRESS, *stalled) else MOST_TIGHTENING
            tighter[name] = min(harms[name] / min(share / AIM, most), tighter.get(name, math.inf))
            self._too_loose[name] = harms[name]
        self._missed_by |= missed
        return tighter

    def single_suspects(self, budgets: Budgets) -> list[Budgets]:
        """After a stall: the first budgets, but for one group or for the states' own."""
        own = {name: x for name, x in budgets.items() if name not in FIRST_BUDGETS}
        kept = [{name: budgets[name]} for name in FIRST_BUDGETS] + ([own] if own else [])
        return [{**FIRST_BUDGETS, **each} for each in kept] if self.stalls else []

    def loosened(self, budgets: Budgets, shares: Shares) -> Budgets:
        """After a pass: by bisection where a budget has missed, and else in proportion."""
        looser = {}
        for name, budget in budgets.items():
            first, spare = FIRST_BUDGETS.get(name, math.inf), AIM / shares.get(name, AIM)
            wanted = min(budget * min(spare, MOST_LOOSENING), MOST_LOOSENING * first)
            if self._too_loose.get(name, 0) > budget:
                halfway = math.sqrt(budget * self._too_loose[name])
                wanted = halfway if name not in shares or spare > 2 else min(wanted, halfway)
            elif budget < first < math.inf:  # it was tightened only on suspicion
                wanted = min(first, budget * ON_SUSPICION)
            else:  # a prediction can be far too large
                wanted = max(wanted, budget * min(spare / LUCK, LUCK * MOST_LOOSENING))
            looser[name] = max(budget, wanted)
        return looser

    def overshot(self, passed: Budgets, failed: Budgets, missed: Shares) -> None:
        """Notes which of the budgets that were loosened went too far."""
        loosened = [name for name in failed if failed[name] > passed[name]]
        causes = [name for name in loosened if name in missed or name == BACKGROUND]
        self._too_loose |= {name: failed[name] for name in causes or loosened}

    def _blamed(self, missed: Shares, budgets: Budgets) -> Shares:
        """When states first miss, their own equations are the likeliest cause."""
        states = [name for name in missed if isinstance(name, str)]
        if len(states) > MOST_OWN_BUDGETS:
            return {name: x for name, x in missed.items() if name in budgets}
        first = not any(isinstance(name, str) for name in self._missed_by)
        return {name: x for name, x in missed.items() if not (first and name == STATES)}
