from importlib.metadata import version

import pytest

from dfc.fpga.flow import yosys
from dfc.util.errors import ToolError


def test_missing_yosys_gives_the_command(monkeypatch):
    monkeypatch.setattr(yosys, "version", lambda name: version(f"absent-{name}"))
    with pytest.raises(ToolError, match=r"Run `pip install '\.\[synthesis\]'` in dfc's folder"):
        yosys.run_yosys("", "top", "")
