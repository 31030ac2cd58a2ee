"""Tests of a design's Verilog in cocotb. docs/guides/integrating.md shows their use."""

from dfc.util.errors import missing_extra

try:
    from dfc.tools.testing.launch import run_tests
    from dfc.tools.testing.testbench import Testbench
except ModuleNotFoundError as error:
    raise missing_extra(f"dfc.testing needs {error.name}.", "testing") from error

__all__ = ["Testbench", "run_tests"]
