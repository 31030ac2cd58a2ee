"""The host's end of the link: requests that are repeated until they are answered."""

import os
import struct
import time
from collections.abc import Sequence
from contextlib import suppress

import serial
from serial.tools.list_ports import comports

from dfc.backends.verilog.ports import Register
from dfc.fpga.transport import protocol
from dfc.fpga.transport.link import Link
from dfc.fpga.transport.protocol import COMMAND, END, OVERHEAD, Operation
from dfc.sim.registers import read_order
from dfc.util.errors import BoardError

PORT_VARIABLE = "DFC_PORT"
QUIET_SECONDS = 0.25  # of silence, after which a request is sent again
TIMEOUT_SECONDS = 4.0  # with no good answer, after which the host gives up
BUSY_SECONDS = 120.0  # for which a slow board, such as an emulated one, can ask for more patience
REMINDER = bytes([END]) * 3  # how it asks: between two real frames there are only two


def command(operation: Operation, address: int = 0, value: int = 0) -> bytes:
    return COMMAND.pack(operation, address, value)


def reads(register: Register) -> list[bytes]:
    return [command(Operation.READ, address) for address in read_order(register)]


def find_port(given: str | os.PathLike[str] | None, link: Link) -> str:
    if chosen := given or os.environ.get(PORT_VARIABLE):
        return os.fspath(chosen)
    found = [port for port in sorted(comports()) if (port.vid, port.pid) == link.usb]
    # An adapter with two channels uses its first for programming.
    devices = list({port.serial_number: port.device for port in found}.values())
    if len(devices) != 1:
        cause = f"There are several boards: {', '.join(devices)}" if devices else "No board found"
        raise BoardError(f"{cause}. Plug one in, or name its serial port with port= or --port.")
    return devices[0]


class Connection:
    def __init__(self, port: str, link: Link) -> None:
        self.port = port
        self.room = link.buffer_bytes - OVERHEAD - 1  # for a request's body
        self._sequence = 0
        try:
            self._serial = serial.Serial(
                port,
                link.baud,
                timeout=QUIET_SECONDS,
                write_timeout=TIMEOUT_SECONDS,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            raise BoardError(
                f"Cannot open {port}: {error}. Check the cable, that no other program has it open, "
                "and that you may use serial ports."
            ) from error
        # Otherwise an FTDI adapter holds the end of each frame for 16 ms. Only Linux can say so.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)

    def close(self) -> None:
        self._serial.close()

    def greet(self) -> None:
        """The board may take a first request for a repeat of an earlier host's, so it is empty."""
        self.ask(b"")

    def ask(self, body: bytes) -> bytes:
        """Has the board carry out some commands, exactly once."""
        self._sequence = (self._sequence + 1) % 256
        try:
            return self._repeat(protocol.frame(self._sequence, body))
        except OSError as error:
            raise BoardError(f"The link to {self.port} broke: {error}. Check the cable.") from error

    def _repeat(self, request: bytes) -> bytes:
        """Sends a request, and again whenever the line goes quiet, until its answer comes."""
        asked = reminded = time.monotonic()
        heard, unread = bytearray(), 0  # all that has come, and where its last frame starts
        self._serial.write(request)
        while time.monotonic() < min(reminded + TIMEOUT_SECONDS, asked + BUSY_SECONDS):
            if not (data := self._serial.read(self._serial.in_waiting or 1)):
                self._serial.write(request)
                continue
            heard += data
            if heard.endswith(REMINDER):
                reminded = time.monotonic()
            *frames, partial = bytes(heard[unread:]).split(bytes([END]))
            unread = len(heard) - len(partial)
            for sequence, body in filter(None, map(protocol.unframe, frames)):
                if sequence == self._sequence:
                    return body
        if heard.strip(bytes([END])):
            raise BoardError(
                f"What comes from {self.port} is garbled. Check the cable and the port, and load "
                "the design with `dfc program`."
            )
        raise BoardError(
            f"The board on {self.port} does not answer. Load the design with `dfc program`, and "
            "check that this is its serial port."
        )

    def carry_out(self, commands: Sequence[bytes]) -> list[int]:
        """Any number of commands, but no PUSH or PULL. Gives the words that they read."""
        most = self.room // COMMAND.size
        batches = (commands[first : first + most] for first in range(0, len(commands), most))
        answer = b"".join(self.ask(b"".join(batch)) for batch in batches)
        return words_in(answer, sum(x[0] in (Operation.READ, Operation.GET) for x in commands))


def words_in(answer: bytes, asked: int) -> list[int]:
    if len(answer) != 4 * asked:
        raise BoardError(
            f"The board answered with {len(answer)} bytes where {4 * asked} were due. Load the "
            "design with `dfc program`."
        )
    return [word for (word,) in struct.iter_unpack("<I", answer)]
