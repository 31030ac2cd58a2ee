import numpy as np
import pytest

import dfc
from dfc.analysis import activation_times, apd, beats, conduction_velocity

T = np.arange(1001) / 2


def triangle(start, fall=100):
    """From -80 up to 20 in 2 ms, and down again in `fall`."""
    return np.interp(T, [start, start + 2, start + 2 + fall], [-80, 20, -80])


def test_beats_are_measured_between_samples():
    found = beats(T, np.maximum(triangle(10), triangle(300, fall=50)))
    assert [(b.activation, b.rest, b.peak) for b in found] == [(11, -80, 20), (301, -80, 20)]
    assert [beat.apd() for beat in found] == pytest.approx([0.9 * 102, 0.9 * 52])
    assert found[0].apd(50) == pytest.approx(51)
    assert found[0].time_above(-5) == pytest.approx(0.25 * 102)


def test_a_notch_is_not_a_second_beat():
    trace = np.interp(T, [10, 12, 20, 40, 200], [-80, 20, -35, 10, -80])
    assert len(beats(T, trace)) == 1


def test_no_beat_and_an_unfinished_one():
    assert beats(T, np.zeros_like(T)) == []
    assert np.isnan(apd(T, triangle(450)))


def test_maps_have_the_tissues_shape_and_nan_where_no_wave_came():
    sheet = np.stack([triangle(10), triangle(20, 50), triangle(30), np.full_like(T, -80)], axis=1)
    sheet = sheet.reshape(-1, 2, 2)
    np.testing.assert_allclose(activation_times(T, sheet), [[11, 21], [31, np.nan]])
    np.testing.assert_allclose(apd(T, sheet, 50, beat=-1), [[51, 26], [51, np.nan]])
    np.testing.assert_allclose(apd(T, sheet, threshold=-55), [[76.5, 39], [76.5, np.nan]])


def test_velocity():
    line = np.stack([triangle(10 + 0.5 * cell) for cell in range(20)], axis=1)
    assert conduction_velocity(T, line, 0.25) == pytest.approx(0.5)
    assert conduction_velocity(T, line[:, ::-1], 0.25) == pytest.approx(0.5)
    assert conduction_velocity(T, line[:, [2, 12]], 2.5) == pytest.approx(0.5)
    assert np.isnan(conduction_velocity(T, np.maximum(line, line[:, ::-1]), 0.25))


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: beats(T, np.zeros((len(T), 2))), "one cell's trace"),
        (lambda: beats(T[1:], T), "time on the first axis"),
        (lambda: beats(T[::-1], T), "times that increase"),
        (lambda: beats(T, T * np.nan), "finite"),
        (lambda: apd(T, triangle(10), 100), "between 1 and 100"),
        (lambda: apd(T, triangle(10), 90, threshold=0), "only one"),
        (lambda: apd(T, triangle(10), beat=0.5), "whole number"),
        (lambda: conduction_velocity(T, triangle(10), 1), "a line of two cells"),
    ],
)
def test_bad_input(measure, message):
    with pytest.raises(dfc.DfcError, match=message):
        measure()
