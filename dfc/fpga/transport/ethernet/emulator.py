"""A board's whole design in Verilator, behind a UDP socket on the loopback interface."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from importlib.resources import files
from pathlib import Path

from dfc.fpga.transport.base import EmulatedPort
from dfc.fpga.transport.ethernet.phy import Phy, Rgmii
from dfc.util.cache import cached_build
from dfc.util.errors import ToolError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, kw_only=True)
class NetworkConditions:
    """The network round a board: its delay, and the faults that an emulated one has.

    Each fault is the chance that it befalls a datagram. Damage is a wrong bit in a frame on its way
    to the board, since a host's own MAC turns the other way's into losses.
    """

    round_trip_seconds: float = 100e-6  # through the host's drivers and any switch; an assumption
    seed: int = 0
    lost: float = 0
    repeated: float = 0
    reordered: float = 0
    damaged: float = 0


@dataclass(frozen=True, kw_only=True)
class EmulatedBoard:
    """What the emulator must know of a board beyond its Verilog."""

    oscillator_mhz: float
    clock_mhz: float  # the core's. Zero stands for a PLL with no lock
    ip: int
    udp_port: int


@contextmanager
def behind_udp_socket(
    verilog: str, top: str, phy: Phy, board: EmulatedBoard, network: NetworkConditions
) -> Iterator[EmulatedPort]:
    """Runs the wrapper `top`, and yields a port on the loopback interface that leads to its PHY."""
    program = _build(verilog, top, phy)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind((LOOPBACK, 0))
        port = f"udp://{LOOPBACK}:{udp.getsockname()[1]}"
        settings = [udp.fileno(), *astuple(board), *astuple(network)]  # as `Settings` has them
        process = subprocess.Popen(
            [program, *map(str, settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            pass_fds=[udp.fileno()],
        )

    def seconds() -> float:
        assert process.stdin and process.stdout
        if process.poll() is not None:
            raise ToolError("The emulated board has stopped. Emulate it again.")
        process.stdin.write(b"?")
        return int(process.stdout.readline()) / 1e12

    with process, closing(EmulatedPort(port, seconds)) as emulated:
        try:
            yield emulated
        finally:
            process.kill()


def _build(verilog: str, top: str, phy: Phy) -> Path:
    from dfc.sim.verilator.toolchain import Tools

    tools, source = Tools(), files(__package__).joinpath("emulator.cpp").read_text()
    define = f"-DRGMII={isinstance(phy, Rgmii):d}"

    def build(folder: Path) -> None:
        tools.verilate(folder, verilog, top)
        (folder / "emulator.cpp").write_text(source)
        libraries = ["-static-libstdc++", "-static-libgcc"]
        tools.link(
            folder, "board", define, "emulator.cpp", *tools.runtimes(trace=False), *libraries
        )

    key = [tools.key, source, verilog, top, define]
    return cached_build("boards", key, f"Building {top} for Verilator", build) / "board"
