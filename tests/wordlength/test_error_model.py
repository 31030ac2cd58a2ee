"""The predicted effect of rounding, against rounding for real."""

import numpy as np
import pytest

from dfc.wordlength.constants import UNCANCELLED_BIAS
from dfc.wordlength.error_model import Effects, GoalLayout

ROWS, STEPS = 400, 50


def effects(weights):
    return Effects(
        weights[None], GoalLayout(np.zeros((1, 1), int), 1, np.full((1, ROWS), float(STEPS)))
    )


def test_a_bias_adds_up_with_the_signs_of_the_weights():
    same, opposed = np.ones(ROWS), np.resize([1.0, -1.0], ROWS)
    assert effects(same).bias(same[None])[0, 0] == ROWS
    assert effects(opposed).bias(same[None])[0, 0] == pytest.approx(UNCANCELLED_BIAS * ROWS)


@pytest.mark.parametrize("bins", [0.01, 30, 300])
def test_noise_is_that_of_a_table_with_random_errors(bins):
    x = np.linspace(0, bins, ROWS * STEPS, endpoint=False)
    entries = np.random.default_rng(0).normal(size=(2000, int(bins) + 1))
    measured = (entries @ np.bincount(x.astype(int), minlength=int(bins) + 1) / STEPS).std()
    noise = effects(np.ones(ROWS)).noise(x[::STEPS])
    assert 0.9 * measured < noise.predicted_error(np.ones((1, ROWS)), 1.0)[0, 0] < 1.8 * measured
