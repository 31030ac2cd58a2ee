"""Loads a bitstream into a board, and finds which FPGA it has, through openFPGALoader."""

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
_DEVICE = re.compile(r"idcode (0x\w+)\n(?:\t.*\n)*?\tmodel +(.*)")
DETECT_SECONDS = 20


def program(bitstream: Path, board: Board, *, flash: bool) -> None:
    """Writes a bitstream to the FPGA's SRAM, or with `flash` to the board's flash memory."""
    if not bitstream.is_file():
        raise BoardError(f"There is no {bitstream}. Make it with `dfc build`.")
    loader = _find_loader("Programming")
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


def detect_devices(board: Board) -> dict[int, str]:
    """The model of each FPGA on the board's JTAG chain, by its IDCODE. Their designs run on."""
    command = [_find_loader("Detection"), *board.loader, "--detect"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=DETECT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise BoardError(f"{LOADER} did not end in {DETECT_SECONDS} s.") from error
    if done.returncode:
        said = "; ".join((done.stdout + done.stderr).strip().splitlines()[-2:])
        raise BoardError(
            f"{LOADER} failed ({said}), so `dfc program` will too. Check the board's power, and "
            "your rights to its USB device, which the loader's udev rules give."
        )
    return {int(idcode, 16): model.strip() for idcode, model in _DEVICE.findall(done.stdout)}


def is_device(idcode: int, board: Board) -> bool:
    """Whether it is the board's FPGA. Some releases of the loader drop the highest four bits."""
    return board.idcode is not None and idcode in (board.idcode, board.idcode & 0x0FFF_FFFF)


def _find_loader(purpose: str) -> str:
    if loader := shutil.which(LOADER):
        return loader
    raise ToolError(
        f"{purpose} needs {LOADER} on PATH. Debian, Ubuntu and Homebrew call its package "
        "openfpgaloader."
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
