"""Finds why a serial port does not lead to a core, from how it opens and what comes from it."""

import errno
import time
from collections.abc import Callable
from contextlib import closing

import serial

from dfc.fpga.transport import records
from dfc.fpga.transport.faults import Cause, Fault
from dfc.fpga.transport.serial import protocol

LISTEN_SECONDS = 0.5
ENOUGH_BYTES = 4096
NO_LOCK_BYTE = b"U"  # a square wave at the baud rate, as a UART reads it
# It changes nothing on a board, and its answer differs from it.
_PROBE = protocol.frame(0, protocol.command(protocol.Operation.GET, records.IDENTITY))


def examine_line(open_line: Callable[[], serial.SerialBase], port: str, baud: int) -> Fault | None:
    """Opens a port, sends one request and listens. It gives nothing if a whole frame answers."""
    try:
        with closing(open_line()) as line:
            line.timeout, line.write_timeout = LISTEN_SECONDS / 10, LISTEN_SECONDS
            line.reset_input_buffer()
            line.write(_PROBE)
            heard, deadline = b"", time.monotonic() + LISTEN_SECONDS
            while time.monotonic() < deadline and len(heard) < ENOUGH_BYTES:
                heard += line.read(ENOUGH_BYTES)
    except (OSError, ValueError) as error:
        return _unusable(port, error)
    return _judged(heard, port, baud)


def _unusable(port: str, error: OSError | ValueError) -> Fault:
    """The fault of a port that cannot be opened, or that breaks."""
    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.EACCES, errno.EPERM):
        return Fault(
            Cause.NO_PERMISSION,
            f"You may not open {port}. Join the group that owns it (dialout or uucp, as `ls -l` "
            "shows), and log in again.",
        )
    if number in (errno.EBUSY, errno.EAGAIN):
        return Fault(
            Cause.BUSY,
            f"Another program has {port} open: a terminal, another run, or ModemManager just after "
            "the board is plugged in. Close it, or wait for it.",
        )
    return Fault(
        Cause.NO_ADAPTER,
        f"{port} is not a serial adapter that works ({error}). Check its name, and that the cable "
        "carries data and not only power.",
    )


def _judged(heard: bytes, port: str, baud: int) -> Fault | None:
    end = bytes([protocol.END])
    if not heard.strip(end):
        return Fault(Cause.NO_ANSWER, f"{port} opens, and nothing comes from it.")
    if _PROBE in heard:
        return Fault(
            Cause.ECHO,
            f"{port} gives back the bytes that are sent to it. Its two wires are joined, or the "
            "FPGA holds a design that echoes. Load this one with `dfc program`.",
        )
    if any(map(protocol.unframe, heard.split(end))):
        return None
    if NO_LOCK_BYTE * 32 in heard:
        return Fault(
            Cause.NO_LOCK,
            "The board says that its PLL has no lock, so the core has no clock. A bitstream is "
            "loaded and the oscillator runs. Check the power supply, and build for another "
            "--clock-mhz.",
        )
    return Fault(
        Cause.GARBLED,
        f"What comes from {port} makes no sense at {baud:,} baud. It begins {heard[:16]!r}. "
        "Another design or another device is talking, perhaps at another baud rate; or the board's "
        "oscillator is not the target's. Check the port, and load the design with `dfc program`.",
    )
