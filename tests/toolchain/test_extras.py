from dataclasses import replace
from importlib.metadata import version

import pytest

from dfc.errors import ToolError
from dfc.schedule.target import find_target
from dfc.toolchain import synthesis


def test_missing_yosys_gives_the_command(monkeypatch):
    monkeypatch.setattr(synthesis, "version", lambda name: version(f"absent-{name}"))
    with pytest.raises(ToolError, match=r"Run `pip install '\.\[synthesis\]'` in dfc's folder"):
        synthesis.run_yosys("", "top", "")


def test_a_missing_platform_gives_the_command():
    board = replace(find_target("icebreaker").board, platform="absent:Platform")
    with pytest.raises(ToolError, match=r"Run `pip install '\.\[boards\]'` in dfc's folder"):
        board.pads([])
