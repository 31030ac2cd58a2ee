"""A board's whole design in Verilator, behind a pseudo-terminal that stands for its serial port."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from dfc.fpga.transport.link import Link
from dfc.sim.verilator.compiling import Tools
from dfc.util.cache import cached_build

CLOCKS_A_CYCLE = 2  # of the oscillator, which keeps the link quick to simulate


@contextmanager
def virtual_board(
    verilog: str, top: str, link: Link, clocks_a_cycle: int = CLOCKS_A_CYCLE
) -> Iterator[str]:
    """Yields the serial port's name. `verilog` holds the wrapper `top` and its core."""
    import tty  # only POSIX has it

    program = _build(verilog, top)
    adapter, port = os.openpty()
    tty.setraw(port)
    bit = float(link.oscillator_mhz) * 1e6 / link.baud
    try:
        with subprocess.Popen([program, str(bit), str(clocks_a_cycle)], stdin=adapter) as board:
            try:
                yield os.ttyname(port)
            finally:
                board.kill()
    finally:
        os.close(adapter)
        os.close(port)


def _build(verilog: str, top: str) -> Path:
    tools, source = Tools(), files(__package__).joinpath("emulator.cpp").read_text()

    def build(folder: Path) -> None:
        tools.verilate(folder, verilog, top)
        (folder / "emulator.cpp").write_text(source)
        libraries = ["-static-libstdc++", "-static-libgcc"]
        tools.link(folder, "board", "emulator.cpp", *tools.runtimes(trace=False), *libraries)

    key = [tools.key, source, verilog, top]
    return cached_build("boards", key, f"Building {top} for Verilator", build) / "board"
