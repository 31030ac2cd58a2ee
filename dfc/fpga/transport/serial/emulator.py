"""A board's whole design in Verilator, behind a pseudo-terminal that stands for its serial port."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryFile

from dfc.fpga.pins import Pin
from dfc.fpga.transport.base import EmulatedPort
from dfc.sim.verilator.toolchain import Tools
from dfc.util.cache import cached_build
from dfc.util.errors import DfcError

CLOCKS_A_CYCLE = 2  # of the oscillator, which keeps the link quick to simulate


@dataclass(frozen=True)
class Timing:
    """What an emulator needs to keep the time that a real board would take."""

    oscillator_hertz: float
    clock_hertz: float  # the core's
    turnaround_seconds: float  # from the end of an answer to the start of the next request


@contextmanager
def behind_pseudo_terminal(
    verilog: str, top: str, pins: Sequence[Pin], cycles_a_bit: float, timing: Timing | None = None
) -> Iterator[EmulatedPort]:
    """Runs the wrapper `top`, and yields the name of a serial port that leads to its UART.

    `pins` are the UART's input and output, and a bit lasts so many cycles of the oscillator. With
    `timing` the port counts seconds, and the board stands still while it waits for the host.
    """
    import tty  # only POSIX has it

    settings = [cycles_a_bit, CLOCKS_A_CYCLE, 0]
    if timing:
        hertz = timing.oscillator_hertz
        settings[1:] = timing.clock_hertz / hertz, timing.turnaround_seconds * hertz
    command = [str(_build(verilog, top, pins)), *map(str, settings)]
    adapter, port = os.openpty()
    tty.setraw(port)
    counted = 0

    def seconds() -> float:
        nonlocal counted
        if not timing:
            raise DfcError("This emulator keeps no time. Give the board's SerialLink timed=True.")
        earlier, counted = counted, int.from_bytes(os.pread(count.fileno(), 8, 0), sys.byteorder)
        return (counted - earlier) / timing.oscillator_hertz

    try:
        with (
            TemporaryFile() as count,
            subprocess.Popen(command, stdin=adapter, stdout=count) as board,
            closing(EmulatedPort(os.ttyname(port), seconds)) as emulated,
        ):
            try:
                yield emulated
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
