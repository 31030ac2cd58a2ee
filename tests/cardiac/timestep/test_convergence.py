"""Comparing two results, on traces whose differences are known."""

from dataclasses import replace

import numpy as np
import pytest

from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep.convergence import (
    Difference,
    differences,
    has_afterdepolarisation,
    predictable,
    worst_by_measure,
)

T = np.arange(20_001) / 10


def paced(lengths=(300, 300), calcium=1.0, hump=0.0):
    """Triangular beats, one a second, whose APD90 is nine tenths of their length."""
    t, v = [0], [-80]
    for number, length in enumerate(lengths):
        t += list(
            1000 * number + np.array([10, 11, 10 + 0.6 * length, 10 + 0.7 * length, 10 + length])
        )
        v += [-80, 20, -40, -50 + hump, -80]
    voltage = np.interp(T, t, v)
    return Result(
        T, {"V": voltage, "Ca": calcium * (voltage + 90)}, None, 0.1, "euler", "V", 1, None
    )


def missed(result, reference):
    worst = worst_by_measure(differences(result, reference))
    return {name: x.error for name, x in worst.items() if x.share > 1}


def test_each_measure_is_told_apart():
    assert missed(paced(), paced()) == {}
    assert missed(paced((300, 306)), paced()) == {"APD90": pytest.approx(0.02, rel=0.01)}
    assert missed(paced(calcium=1.015), paced()) == {"peak of Ca": pytest.approx(0.015)}
    assert missed(paced((300,)), paced())["beats"] == 1
    assert missed(paced((300, 1500)), paced())["APD90"] == np.inf


def test_a_path_is_judged_by_its_range():
    def wave(offset):
        return replace(paced(), traces={"x": 2 * np.sin(T / 1000) + offset}, voltage_name=None)

    assert missed(wave(0.003), wave(0)) == {}
    assert missed(wave(0.01), wave(0)) == {"path of x": pytest.approx(0.005)}


def test_an_afterdepolarisation_is_sensitive():
    assert has_afterdepolarisation(paced(hump=20)) and not has_afterdepolarisation(paced())


def test_only_what_a_tiny_push_moves_is_excused():
    def rows(measure, *errors):
        return [Difference(measure, error, 1, time) for time, error in enumerate(errors)]

    found = rows("APD90", 5, 5, 5) + rows("peak", 5, 5, 5)
    assert predictable(found, rows("APD90", 0, 0.5, 0.9)) == found
    assert predictable(found, rows("APD90", 0, 0.5, 2)) == found[:1] + found[3:]
