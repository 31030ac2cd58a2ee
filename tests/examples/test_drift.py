import numpy as np
import pytest

from examples.drift import BOUNDS, draw, drifts


@pytest.mark.slow
def test_potassium_drifts_further_in_binary32_than_tuned(tmp_path):
    found = drifts(beats=8, every=4)
    assert (np.abs(found["tuned"]) < list(BOUNDS.values())).all()
    assert abs(found["tuned"][-1, -1]) < abs(found["binary32"][-1, -1])
    draw(found, 8, tmp_path / "drift.png")
    assert (tmp_path / "drift.png").stat().st_size > 5000
