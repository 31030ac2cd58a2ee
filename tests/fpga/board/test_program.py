"""The real openFPGALoader, on a simulated board that takes the place of its USB library."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dfc.fpga.board.program import LOADER, program
from dfc.targets import find_target
from dfc.util.errors import BoardError

pytestmark = pytest.mark.skipif(
    not (sys.platform == "linux" and shutil.which(LOADER) and shutil.which("gcc")),
    reason=f"needs {LOADER} and gcc, on Linux",
)

BOARD = find_target("icebreaker").board
BITS = bytes.fromhex("ff0000ff7eaa997e") + random.Random(0).randbytes(3000)
EARLIER = random.Random(1).randbytes(1 << 20)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("usb") / "board.so"
    source = Path(__file__).with_name("icebreaker.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", built, source], check=True)
    return built


@pytest.fixture
def plug(library, tmp_path, monkeypatch):
    """Gives the bitstream's file and the flash's."""

    def plug(kind):
        bitstream, flash = tmp_path / "no FAIL é.bit", tmp_path / "flash"
        bitstream.write_bytes(BITS)
        flash.write_bytes(EARLIER)
        for name, value in {"LD_PRELOAD": library, "FLASH": flash, "BOARD": kind}.items():
            monkeypatch.setenv(name, str(value))
        return bitstream, flash

    return plug


def test_the_flash_is_written_only_when_asked(plug, capsys):
    bitstream, flash = plug("sram")
    program(bitstream, BOARD, flash=False)
    assert flash.read_bytes() == EARLIER and "CDONE" in capsys.readouterr().out
    program(bitstream, BOARD, flash=True)
    assert flash.read_bytes().startswith(BITS)


def test_left_to_itself_the_loader_overwrites_the_flash(plug):
    bitstream, flash = plug("")
    subprocess.run([LOADER, *BOARD.loader, bitstream], capture_output=True)
    assert flash.read_bytes().startswith(BITS)


def test_a_board_that_loads_only_from_its_flash_is_explained(plug):
    bitstream, flash = plug("")
    with pytest.raises(BoardError, match=r"CDONE stayed low.*Add --flash"):
        program(bitstream, BOARD, flash=False)
    assert flash.read_bytes() == EARLIER


@pytest.mark.parametrize("kind", ["dead", "protected"])
def test_a_flash_that_does_not_start_the_design_is_an_error(plug, kind):
    with pytest.raises(BoardError, match="failed, as it says above"):
        program(plug(kind)[0], BOARD, flash=True)
