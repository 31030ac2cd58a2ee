import numpy as np
import pytest

from examples import defibrillation, virtual_electrodes


@pytest.mark.ci
def test_only_unequal_anisotropy_gives_a_dog_bone(tmp_path):
    media = virtual_electrodes.EXTRACELLULAR.items()
    results = {name: virtual_electrodes.run(rates, dx=0.1) for name, rates in media}
    # In the 4 mm along the fibres and the 3 mm across them, on one side of the cathode.
    measured, equal = (result.voltage[-1, 60:100, 40:70] for result in results.values())
    along, across = np.unravel_index(measured.argmin(), measured.shape)
    assert measured.min() < -0.5 and 10 < along < 30 and across == 0
    widths = (measured > 0.2).sum(axis=0)
    assert widths.argmax() > 5 and np.count_nonzero(widths) > widths.max()
    widths = (equal > 0.2).sum(axis=0)
    assert equal.min() > -0.01 and widths.argmax() == 0
    assert widths[0] / np.count_nonzero(widths) == pytest.approx((0.174 / 0.019) ** 0.5, rel=0.15)
    virtual_electrodes.draw(results, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").stat().st_size > 20_000


@pytest.mark.ci
def test_only_the_strong_shock_ends_the_spiral(tmp_path):
    results = defibrillation.run()
    weak, strong = results.values()
    assert defibrillation.excited(weak) > 0.2 and strong.voltage[-1].max() < 0.01
    defibrillation.draw(results, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").stat().st_size > 20_000
