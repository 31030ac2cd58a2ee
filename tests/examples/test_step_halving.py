import runpy

import pytest

from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "step_halving.py"
# Table 4.1 of the thesis: Karma, Minimal, Beeler-Reuter.
PUBLISHED = {
    0.1: (2.16981e-4, 1.40867e-4, None),
    0.05: (2.73066e-5, 1.48384e-5, None),
    0.025: (3.40385e-6, 1.70065e-6, 0.35568),
    0.0125: (4.27584e-7, 2.03606e-7, 0.0225861),
    0.00625: (5.32403e-8, 2.49297e-8, 2.67601e-3),
    0.003125: (6.68467e-9, 3.0784e-9, 3.26343e-4),
    0.0015625: (8.35661e-10, 3.82951e-10, 4.03099e-5),
}


def test_it_prints_the_published_table(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [float(row[0]) for row in rows] == list(PUBLISHED)
    for (_, *printed), published in zip(rows, PUBLISHED.values(), strict=True):
        for text, value, within in zip(printed, published, (1e-5, 1e-5, 0.02), strict=True):
            if value is None:
                assert text == "diverges"
            else:
                assert float(text) == pytest.approx(value, rel=within, abs=0)
