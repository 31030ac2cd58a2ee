"""Runs the Python examples of the last release's manual, as git has them, on today's code."""

import re
import runpy
import subprocess

import pytest

from tests.paths import ROOT

RELEASE = "ea9b1ff"
# Each edit is an upgrade step of CHANGELOG.md.
UPGRADES = {"extending": {"dfc.graph": "dfc.ir"}}
PAGES = """analysis arithmetic automaton boards compiling engines explore extending hardware kernels
    maxj memory models numerics running scheduling tissue tolerance tuning tutorial-hardware
    tutorial-modellers"""


def released(page):
    path = "README.md" if page == "README" else f"docs/{page}.md"
    shown = subprocess.run(
        ["git", "show", f"{RELEASE}:{path}"], cwd=ROOT, capture_output=True, encoding="utf-8"
    )
    if shown.returncode:
        pytest.skip(f"this checkout lacks the release's history: {shown.stderr.strip()}")
    return shown.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README", *PAGES.split()])
def test_a_released_example_still_runs(page, tmp_path, monkeypatch):
    script = "\n".join(re.findall(r"^```python\n(.*?)^```", released(page), re.DOTALL | re.M))
    assert script
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    for old, new in UPGRADES.get(page, {}).items():
        assert f"`{old}`" in changelog and f"`{new}`" in changelog
        script = script.replace(old, new)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(script, encoding="utf-8")
    runpy.run_path("example.py", run_name="__main__")
