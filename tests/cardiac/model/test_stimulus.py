import numpy as np
import pytest

import dfc
from dfc import Stimulus
from tests.cardiac.sim.small import bucket


def levels(*stimuli, duration=8, dt=1):
    """What each step added to dV/dt."""
    result = dfc.simulate(
        bucket(), duration=duration, dt=dt, sample=dt, method="euler", stimuli=stimuli
    )
    return np.diff(result.voltage) / dt


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"duration": 2}, [4, 4, 0, 0, 0, 0, 0, 0]),
        ({"duration": 1, "start": (5, 1)}, [0, 4, 0, 0, 0, 4, 0, 0]),
        ({"duration": 1, "start": 1, "period": 3}, [0, 4, 0, 0, 4, 0, 0, 4]),
        ({"duration": 1, "start": 1, "period": 3, "count": 2}, [0, 4, 0, 0, 4, 0, 0, 0]),
        ({"duration": 1, "start": (0, 1), "period": 4}, [4, 4, 0, 0, 4, 4, 0, 0]),
        ({"duration": 2, "start": (1, 2)}, [0, 4, 8, 4, 0, 0, 0, 0]),
        ({"duration": 1, "start": 100}, [0] * 8),
    ],
)
def test_pulses(options, expected):
    assert levels(Stimulus(4, **options)).tolist() == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start": 0.75, "duration": 2}, [1, 4, 3, 0]),
        ({"start": 1.25, "duration": 0.5}, [0, 2, 0, 0]),
        ({"start": 0, "duration": 0.5, "period": 1.75}, [2, 1, 1, 2]),
    ],
)
def test_a_step_partly_covered_gets_that_fraction(options, expected):
    assert levels(Stimulus(4, **options), duration=4).tolist() == expected


def test_times_count_as_the_decimals_they_were_written_as():
    found = levels(Stimulus(1, start=3 * 0.1, duration=0.3), duration=1, dt=0.1)
    assert np.flatnonzero(found).tolist() == [3, 4, 5]


def test_stimuli_add_up_and_may_be_negative():
    found = levels(Stimulus(4, duration=2), Stimulus(-1, start=1, duration=2), duration=4)
    assert found.tolist() == [4, 3, -1, 0]


def test_a_train_of_more_pulses_than_one_table_holds_loses_none():
    found = levels(Stimulus(1, duration=1, period=2), duration=2000)
    assert found.tolist() == [1, 0] * 1000


def test_a_period_shorter_than_dt_is_refused():
    with pytest.raises(dfc.DfcError, match="shorter than dt"):
        levels(Stimulus(1, duration=0.1, period=0.5))


def test_a_mask_is_copied():
    mask = np.array([True, False])
    stimulus = Stimulus(1, duration=1, region=mask)
    mask[1] = True
    assert stimulus == Stimulus(1, duration=1, region=[True, False])
    assert stimulus != Stimulus(1, duration=1, region=mask)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"amplitude": np.nan}, "amplitude must be a finite"),
        ({"amplitude": "1"}, "amplitude must be a finite"),
        ({"duration": 0}, "duration must be greater than 0"),
        ({"start": -1}, "start must be 0 or more"),
        ({"start": ()}, "at least one start"),
        ({"start": "10"}, "start must be a finite"),
        ({"period": 0.5}, "swapped"),
        ({"count": 2}, "needs a period"),
        ({"period": 2, "count": 1.5}, "whole number"),
        ({"region": np.s_[:2.5]}, "slices of whole numbers"),
        ({"region": np.s_[::0]}, "slices of whole numbers"),
        ({"region": np.array([0, 1])}, "an array of int64"),
        ({"region": [1, 2]}, "boolean mask"),
        ({"region": 2.5}, "a tag or a dfc.Near, not 2.5"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        Stimulus(**{"amplitude": 1, "duration": 1, **options})


def test_a_name_is_refused_where_the_tissue_has_no_tags():
    pulse = dfc.Stimulus(1, duration=1, region="left")
    with pytest.raises(dfc.DfcError, match="'left' is a tag, but the tissue has none"):
        dfc.Tissue(dfc.models.minimal(), 8, stimuli=pulse)
