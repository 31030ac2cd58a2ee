"""How an error is carried across one stretch of a path."""

import numpy as np
import pytest

from dfc.wordlength.sensitivity import _stretches


def gain(per_step, steps):
    carried, _ = _stretches(np.array([[[per_step]]]), np.array([float(steps)]), np.ones((1, 1, 1)))
    return carried.item()


@pytest.mark.parametrize("per_step", [0.99, 1.0, 1.01])
def test_slow_growth_and_decay_compound(per_step):
    assert gain(per_step, 50) == pytest.approx(per_step**50, rel=0.02)


@pytest.mark.parametrize("steps", [8, 13, 100])
def test_an_instant_of_runaway_is_not_held_for_the_whole_stretch(steps):
    """Calcium release can double an error in one step, and be over in the next few."""
    assert 2.2**3 < gain(2.2, steps) < 2.2**5
