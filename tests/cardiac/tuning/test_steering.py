from dfc.cardiac.tuning.goals import BACKGROUND, SHAPE, SPEED, STATES, STRESS
from dfc.cardiac.tuning.steering import AIM, FIRST_BUDGETS, Steering, shares_of
from dfc.cardiac.tuning.tolerance import APD, VELOCITY, Errors, Row


def changed(budgets):
    return {name for name, budget in budgets.items() if budget != FIRST_BUDGETS.get(name)}


def test_each_measure_steers_its_own_budget():
    rows = [Row("", APD, 1, 4), Row("", VELOCITY, 0.1, 1), Row("", APD, 0.3, 1, stress=True)]
    shares = shares_of(Errors((*rows, Row("", "resting calcium", 0.2, 1))))
    assert (shares[SPEED], shares[STRESS]) == (0.1, 0.3)
    assert shares.keys() == {SHAPE, SPEED, STRESS, STATES, "calcium"}


def test_a_miss_tightens_only_its_budget_and_from_the_harm_that_was_predicted():
    harms = {**FIRST_BUDGETS, SHAPE: 0.1}
    budgets = Steering().tightened(FIRST_BUDGETS, harms, {SHAPE: 4 * AIM})
    assert changed(budgets) == {SHAPE} and budgets[SHAPE] == 0.025


def test_a_state_gets_a_budget_of_its_own_before_all_states_pay():
    steering, harms = Steering(), {**FIRST_BUDGETS, "calcium": 0.2}
    first = steering.tightened(FIRST_BUDGETS, harms, {STATES: 4, "calcium": 4})
    assert changed(first) == {"calcium"}
    assert STATES in changed(steering.tightened(first, harms, {STATES: 1, "calcium": 1}))


def test_an_error_that_does_not_answer_brings_the_unseen_values_under_suspicion():
    steering = Steering()
    first = steering.tightened(FIRST_BUDGETS, FIRST_BUDGETS, {SHAPE: 2})
    second = steering.tightened(first, first, {SHAPE: 2})
    assert changed(second) == {SHAPE, BACKGROUND}
    assert {BACKGROUND} in map(changed, steering.single_suspects(second))


def test_loosening_stops_short_of_a_budget_that_missed():
    steering = Steering()
    budgets = steering.tightened(FIRST_BUDGETS, FIRST_BUDGETS, {SHAPE: 16 * AIM})
    for _ in range(4):
        looser = steering.loosened(budgets, {SHAPE: 0.001})
        assert budgets[SHAPE] < looser[SHAPE] < FIRST_BUDGETS[SHAPE]
        budgets = looser
