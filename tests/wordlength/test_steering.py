from dfc.wordlength.constants import AIM
from dfc.wordlength.measure import BACKGROUND, Group, LocalConstraint
from dfc.wordlength.steering import Steering

GAIN, OFFSET, PEAKS = Group("gain"), Group("offset"), Group("peaks", erratic=True)
GROUPS = {GAIN: 0.3, OFFSET: 0.5, PEAKS: 0.4}
FIRST = Steering(GROUPS).first


def changed(budgets):
    return {name for name, budget in budgets.items() if budget != FIRST.get(name)}


def test_a_miss_tightens_only_its_budget_and_from_the_error_that_was_predicted():
    budgets = Steering(GROUPS).tightened(FIRST, {**FIRST, GAIN: 0.1}, {GAIN: 4 * AIM})
    assert changed(budgets) == {GAIN} and budgets[GAIN] == 0.025


def test_an_erratic_group_is_tightened_gently():
    budgets = Steering(GROUPS).tightened(FIRST, FIRST, {GAIN: 10 * AIM, PEAKS: 10 * AIM})
    assert (budgets[GAIN], budgets[PEAKS]) == (0.03, 0.2)


def test_a_local_constraint_gets_a_budget_of_its_own_before_its_whole_group_pays():
    local = LocalConstraint(OFFSET, "y")
    steering, predicted = Steering(GROUPS), {**FIRST, local: 0.2}
    first = steering.tightened(FIRST, predicted, {OFFSET: 4, local: 4})
    assert changed(first) == {local}
    assert OFFSET in changed(steering.tightened(first, predicted, {OFFSET: 1, local: 1}))


def test_an_error_that_does_not_shrink_tightens_the_background():
    steering = Steering(GROUPS)
    first = steering.tightened(FIRST, FIRST, {GAIN: 2})
    second = steering.tightened(first, first, {GAIN: 2})
    assert changed(second) == {GAIN, BACKGROUND}
    assert {BACKGROUND} in map(changed, steering.single_suspects(second))


def test_loosening_stops_short_of_a_budget_that_missed():
    steering = Steering(GROUPS)
    budgets = steering.tightened(FIRST, FIRST, {GAIN: 16 * AIM})
    for _ in range(4):
        looser = steering.loosened(budgets, {GAIN: 0.001})
        assert budgets[GAIN] < looser[GAIN] < FIRST[GAIN]
        budgets = looser
