"""Loads a bitstream into a board, through openFPGALoader."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from dfc.fpga.board.board import Board
from dfc.util.errors import BoardError, ToolError

LOADER = "openFPGALoader"
# With an iCE40 it exits with 0 even when the load has failed, and only its words tell.
_NOT_STARTED = re.compile(rb"CDONE.*FAIL")
_FAILED = re.compile(rb"\b(FAIL|Fail|Verification failed)\b")


def program(bitstream: Path, board: Board, *, flash: bool) -> None:
    """Writes a bitstream to the FPGA's SRAM, or with `flash` to the board's flash memory."""
    if not bitstream.is_file():
        raise BoardError(f"There is no {bitstream}. Make it with `dfc build`.")
    loader = shutil.which(LOADER)
    if loader is None:
        raise ToolError(
            f"Programming needs {LOADER} on PATH. Debian, Ubuntu and Homebrew call its package "
            "openfpgaloader."
        )
    # Left to choose, it writes the flash of a board that it reaches through SPI.
    memory = ["--write-flash", "--verify"] if flash else ["--write-sram"]
    path = str(bitstream.absolute())
    status, said = _shown([loader, *board.loader, *memory, path])
    said = said.replace(os.fsencode(path), b"")
    if _NOT_STARTED.search(said) and not flash:
        raise BoardError(
            "The FPGA did not start: CDONE stayed low. Most iCE40 boards are wired to load only "
            "from their flash, which has not been changed. Add --flash to overwrite it, or set "
            "the board's jumpers for SRAM programming."
        )
    if status or _FAILED.search(said):
        raise BoardError(
            f"{LOADER} failed, as it says above. Check the cable and your rights to it, and that "
            "this is the board that the design was built for."
        )


def _shown(command: list[str]) -> tuple[int, bytes]:
    """Runs a command with its output shown as it comes, and gives its status and that output."""
    said = bytearray()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tool:
        assert tool.stdout
        while piece := os.read(tool.stdout.fileno(), 4096):
            print(piece.decode(errors="replace"), end="", flush=True)
            said += piece
    return tool.returncode, bytes(said)
