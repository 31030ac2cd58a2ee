import math

import pytest

from dfc.util.errors import DfcWarning
from dfc.util.plugins import load_plugin, plugin_names


@pytest.mark.parametrize("packages", [("dfc", "ours"), ("ours", "dfc")])
def test_a_name_registered_twice_warns_and_is_the_other_packages(packages, tmp_path, monkeypatch):
    for package in packages:
        folder = tmp_path / package / f"{package}-1.0.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        value = "math:e" if package == "dfc" else "math:pi"
        (folder / "entry_points.txt").write_text(f"[dfc.numbers]\nround = {value}\n")
        monkeypatch.syspath_prepend(folder.parent)
    assert plugin_names("dfc.numbers") == ["round"]
    with pytest.warns(DfcWarning, match="math:pi, which is used, and also as math:e"):
        assert load_plugin("dfc.numbers", "round", "number")[0] == math.pi
