"""A board's whole design in Verilator, behind a pseudo-terminal that stands for its serial port."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from dfc.fpga.pins import Pin
from dfc.sim.verilator.toolchain import Tools
from dfc.util.cache import cached_build

CLOCKS_A_CYCLE = 2  # of the oscillator, which keeps the link quick to simulate


@contextmanager
def behind_pseudo_terminal(
    verilog: str, top: str, pins: Sequence[Pin], cycles_a_bit: float
) -> Iterator[str]:
    """Runs the wrapper `top`, and yields the name of a serial port that leads to its UART.

    `pins` are the UART's input and output, and a bit lasts so many cycles of the oscillator.
    """
    import tty  # only POSIX has it

    command = [str(_build(verilog, top, pins)), str(cycles_a_bit), str(CLOCKS_A_CYCLE)]
    adapter, port = os.openpty()
    tty.setraw(port)
    try:
        with subprocess.Popen(command, stdin=adapter) as board:
            try:
                yield os.ttyname(port)
            finally:
                board.kill()
    finally:
        os.close(adapter)
        os.close(port)


def _build(verilog: str, top: str, pins: Sequence[Pin]) -> Path:
    tools, source = Tools(), files(__package__).joinpath("emulator.cpp").read_text()
    rx, tx = pins
    defines = [f"-DRX_PIN={rx.name}", f"-DTX_PIN={tx.name}"]

    def build(folder: Path) -> None:
        tools.verilate(folder, verilog, top)
        (folder / "emulator.cpp").write_text(source)
        libraries = ["-static-libstdc++", "-static-libgcc"]
        tools.link(
            folder, "board", *defines, "emulator.cpp", *tools.runtimes(trace=False), *libraries
        )

    key = [tools.key, source, verilog, top, *defines]
    return cached_build("boards", key, f"Building {top} for Verilator", build) / "board"
