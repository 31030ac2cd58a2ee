"""Turns Verilog into C++ with Verilator, and C++ into programs.

The compiler is called directly: make would cost time, and cannot take spaces in paths.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from dfc.sim.verilator.install import find_verilator
from dfc.util.cache import cached_build
from dfc.util.errors import DfcError, ToolError

_VERILATE = [
    *("--cc", "--Mdir", ".", "--no-timing", "--quiet", "-Wno-fatal", "--timescale", "1ns/1ns"),
    *("-O3", "--x-assign", "fast", "--x-initial", "unique", "--no-decoration"),
    *("--output-split", "0", "--output-split-cfuncs", "2000", "-fno-dfg", "--prefix", "Vtop"),
]
_COMPILE = ["-std=gnu++17", "-O1", "-w", "-fPIC", "-pipe", "-pthread", "-DVL_USER_FATAL"]
# conda-forge's C++ library is newer than the one that Python has loaded.
_OWN_LIBRARIES = ["-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL,--gc-sections,-s"]
SHARED_LIBRARY = ["-shared", *(_OWN_LIBRARIES if sys.platform == "linux" else [])]

# Verilator writes a block's code once, not for each instance, if it has to keep the block's ports.
_SETTINGS = """\
`verilator_config
no_inline -module "{top}__*"
public_flat_rd -module "{top}__*" -var "in_*"
public_flat_rd -module "{top}__*" -var "out_*"
public_flat_rd -module "{top}__*" -var "enable"
public_flat_rd -module "{top}__*" -var "clear"
"""

# Code that runs once, such as the filling of tables, is not worth optimising.
_ONE_UNIT = """\
{fast}
#pragma GCC push_options
#pragma GCC optimize("O0")
{slow}
#pragma GCC pop_options
"""

# System tasks, macros and DPI would let a file run programs, or read and write others.
_BEYOND_LOGIC = re.compile(r"\$(?!signed\b|unsigned\b)\w*|`\w*|\b(?:import|export)\b")


class Tools:
    """Verilator, and the compiler that it was configured with."""

    def __init__(self) -> None:
        self._verilator = found = find_verilator()
        self._include = found.root / "include"
        # All that decides a build, apart from its own sources: of C++, and of Verilog.
        self.key = repr([found.version, str(found.root), _COMPILE])
        self.verilog_key = repr([self.key, _VERILATE, _SETTINGS, _ONE_UNIT])

    def verilate(self, folder: Path, verilog: str, top: str, *options: str) -> None:
        """Writes the class `Vtop` into a folder. `Vtop.inc` includes all its sources."""
        (folder / "design.v").write_text(verilog, encoding="utf-8")
        (folder / "blocks.vlt").write_text(_SETTINGS.format(top=top))
        command = [*_VERILATE, "--top-module", top, *options, "blocks.vlt", "design.v"]
        remedy = "If the Verilog was edited or damaged, compile the design again."
        self._run(folder, [self._verilator.executable, *command], remedy)
        lines = [f'#include "{path.name}"' for path in sorted(folder.glob("Vtop*.cpp"))]
        slow = [line for line in lines if "__Slow" in line]
        fast = [line for line in lines if line not in slow]
        text = _ONE_UNIT.format(fast="\n".join(fast), slow="\n".join(slow))
        (folder / "Vtop.inc").write_text(text)

    def compile(self, folder: Path, *arguments: str | Path) -> None:
        includes = [f"-I{self._include}", f"-I{self._include / 'vltstd'}"]
        remedy = "It needs a C++17 compiler, and Verilog that has the ports the design lists."
        self._run(folder, [*self._verilator.compiler, *_COMPILE, *includes, *arguments], remedy)

    def link(self, folder: Path, output: str, *arguments: str | Path) -> None:
        """Compiles and links, and leaves nothing in the folder but `output`."""
        self.compile(folder, *arguments, "-o", output)
        for path in folder.iterdir():
            if path.name != output:
                path.unlink()

    def runtime(self, *parts: str, visible: bool = False) -> Path:
        """An object file of parts of Verilator's library, which all cores share."""
        # Little of a simulation's time goes here, and optimising would double the first build's.
        options = ["-O0", "-ffunction-sections", *([] if visible else ["-fvisibility=hidden"])]

        def build(folder: Path) -> None:
            (folder / "runtime.cpp").write_text("".join(f'#include "{p}.cpp"\n' for p in parts))
            self.compile(folder, "-c", *options, "runtime.cpp")

        key = [self.key, *parts, *options]
        return cached_build("runtimes", key, "Building Verilator's library", build) / "runtime.o"

    def runtimes(self, *, trace: bool) -> list[Path]:
        """The object files that every program with a core in it needs."""
        basic = self.runtime("verilated", "verilated_threads")
        return [basic, self.runtime("verilated_vcd_c")] if trace else [basic]

    def _run(self, folder: Path, command: list[str | Path], remedy: str) -> None:
        tool = Path(command[0]).name
        try:
            done = subprocess.run(
                command, cwd=folder, env=self._verilator.environment, capture_output=True
            )
        except OSError as error:
            raise ToolError(f"Cannot run {tool}: {error.strerror}. {remedy}") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            errors = [line for line in lines if re.search("(?i)error|ld:|undefined", line)] or lines
            raise ToolError("\n".join([f"{tool} failed:", *errors[:5], remedy]))


def check_harmless(verilog: str, names: Iterable[str]) -> None:
    """Refuses what a saved design could use to do more than compute."""
    for name in names:
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise DfcError(f"{name!r} is not a name that dfc writes. Compile the design again.")
    if found := _BEYOND_LOGIC.search(verilog):
        line = verilog.count("\n", 0, found.start()) + 1
        raise DfcError(
            f"Line {line} of the Verilog has {found[0]!r}, which dfc never writes and will not "
            "run. Compile the design again."
        )
