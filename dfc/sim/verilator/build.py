"""Compiles Verilog and the harness into a shared library, cached by content."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from dfc.sim.verilator.toolchain import SHARED_LIBRARY, Tools, check_harmless
from dfc.util.cache import cached_build

_SOURCES = {
    name: files(__package__).joinpath(name).read_text()
    for name in ("model.hpp", "model.cpp", "memory.hpp", "harness.cpp")
}
_HIDDEN = "-fvisibility=hidden"  # so that cores in one process share nothing


def build_library(verilog: str, top: str, pins: Sequence[str], *, trace: bool) -> Path:
    """The harness around `top`, with access to the ports in `pins`."""
    check_harmless(verilog, [top, *pins])
    tools = Tools()

    def build(folder: Path) -> None:
        tools.verilate(folder, verilog, top, *(["--trace"] if trace else []))
        (folder / "pins.inc").write_text("".join(f"PIN({pin})\n" for pin in pins))
        (folder / "model.cpp").write_text(_SOURCES["model.cpp"])
        harness = _harness(tools)
        options = [_HIDDEN, f"-I{harness}", f"-DWAVEFORM={trace:d}", *SHARED_LIBRARY]
        objects = [harness / "harness.o", *tools.runtimes(trace=trace)]
        tools.link(folder, "core.so", *options, "model.cpp", *objects)

    key = [tools.verilog_key, *_SOURCES.values(), verilog, top, *pins, str(trace)]
    return cached_build("cores", key, f"Building {top} for Verilator", build) / "core.so"


def _harness(tools: Tools) -> Path:
    """The harness, and its header precompiled, which halves the time to build a small core."""

    def build(folder: Path) -> None:
        (folder / "memory.hpp").write_text(_SOURCES["memory.hpp"])
        for name in ("model.hpp", "harness.cpp"):
            (folder / name).write_text(_SOURCES[name])
            tools.compile(folder, _HIDDEN, "-c", name)

    return cached_build("runtimes", [tools.key, *_SOURCES.values()], "Building the harness", build)
