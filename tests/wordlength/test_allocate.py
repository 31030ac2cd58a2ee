"""The allocator against brute force."""

from itertools import product

import numpy as np
import pytest

from dfc.wordlength.allocate import Allocator, Options
from dfc.wordlength.measure import Group, LocalConstraint
from dfc.wordlength.settings import Key

GROUPS = (Group("a"), Group("b"))
SETTINGS, BITS = 5, 7
EVERY_CHOICE = np.array(list(product(range(BITS), repeat=SETTINGS)))


def random_options(seed):
    """Each bit costs an uneven area and halves the errors."""
    random = np.random.default_rng(seed)
    return {
        Key("fraction", node): Options(
            range(BITS),
            random.uniform(1, 3, BITS).cumsum() * random.uniform(1, 4),
            np.outer(4.0 ** -np.arange(BITS), random.uniform(0.1, 10, len(GROUPS))),
        )
        for node in range(SETTINGS)
    }


def totals(options, choices):
    """The area and the error in each group, for each row of choices."""
    pairs = list(zip(options.values(), np.transpose(choices), strict=True))
    areas = sum(x.areas[i] for x, i in pairs)
    return areas, np.sqrt(sum(x.squared_errors[i] for x, i in pairs))


@pytest.mark.parametrize("seed", range(20))
def test_an_allocation_is_feasible_pareto_optimal_and_near_the_cheapest(seed):
    options, budgets = random_options(seed), np.random.default_rng(seed).uniform(0.25, 1, 2)
    found = Allocator(options, GROUPS, 99).allocate(dict(zip(GROUPS, budgets, strict=True)))
    area, errors = totals(options, list(found.settings.values()))
    assert (found.area, *found.predicted_errors.values()) == pytest.approx((area, *errors))
    assert np.all(errors <= budgets)
    areas, every_error = totals(options, EVERY_CHOICE)
    assert area == areas[np.all(every_error <= errors, axis=1)].min()
    # The duality gap of a knapsack is about one item's step, which is large among so few.
    assert area <= 1.2 * areas[np.all(every_error <= budgets, axis=1)].min()


@pytest.mark.parametrize(("most", "expected"), [(9, 4), (3, 3), (0, 0)])
def test_tables_move_to_logic_until_the_block_rams_fit(most, expected):
    """Each of four tables is either in logic or, far more cheaply, in one block RAM."""
    options = {
        Key("table", node): Options(
            (0, 1), np.array([100.0 * (1 + node), 9]), np.zeros((2, 2)), np.r_[0, 1]
        )
        for node in range(4)
    }
    found = Allocator(options, GROUPS, most).allocate(dict.fromkeys(GROUPS, 1))
    assert list(found.settings.values()) == [0] * (4 - expected) + [1] * expected


def test_a_local_constraint_buys_bits_only_for_its_nodes():
    allocator, local = Allocator(random_options(1), GROUPS, 99), LocalConstraint(GROUPS[0], "y")
    allocator.constrain(local, GROUPS[:1], {2})
    budgets = dict.fromkeys(GROUPS, 100.0)
    found = allocator.allocate({**budgets, local: 0.2})
    assert [key.node for key, bits in found.settings.items() if bits] == [2]
    assert 0.1 < found.predicted_errors[local] <= 0.2


def test_a_budget_out_of_reach_does_not_buy_bits_that_hardly_help():
    options = random_options(2)
    options[Key("fraction", 0)].squared_errors[:] += 1
    found = Allocator(options, GROUPS, 99).allocate(dict.fromkeys(GROUPS, 1e-3))
    assert max(found.settings.values()) < BITS - 1
