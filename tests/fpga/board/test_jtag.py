"""The real openFPGALoader, on a simulated Arty that takes the place of its USB library."""

import random
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import dfc
from dfc.fpga.board.program import program
from dfc.fpga.doctor import diagnose
from dfc.fpga.transport.faults import Cause
from dfc.targets import SerialLink
from hw_targets.arty_a7 import target as ARTY
from tests.fpga.board import test_program
from tests.fpga.flow.test_build import tiny
from tests.fpga.test_doctor import quick, terminal  # noqa: F401

pytestmark = test_program.pytestmark

# From UG470, with the revision in the highest four bits.
ARTIX_100T, ARTIX_35T = "13631093", "0362d093"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("usb") / "board.so"
    source = Path(__file__).with_name("arty.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", built, source], check=True)
    return built


@pytest.fixture
def plug(library, tmp_path, monkeypatch):
    """Gives the file of what the FPGA is configured with."""

    def plug(idcode):
        loaded = tmp_path / "configuration"
        for name, value in {"LD_PRELOAD": library, "CONFIGURATION": loaded}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("IDCODE", idcode)
        return loaded

    return plug


def test_a_bitstream_reaches_the_configuration_register(plug, tmp_path):
    bits = bytes.fromhex("ffffffffaa995566") + random.Random(0).randbytes(3000)
    fields = {b"a": b"top;UserID=0XFFFFFFFF;Version=2024.1\0", b"b": b"7a100tcsg324\0"}
    header = bytes.fromhex("00090ff00ff00ff00ff0000001")
    header += b"".join(key + struct.pack(">H", len(x)) + x for key, x in fields.items())
    (tmp_path / "design.bit").write_bytes(header + b"e" + struct.pack(">I", len(bits)) + bits)
    loaded = plug(ARTIX_100T)
    program(tmp_path / "design.bit", ARTY.board, flash=False)
    assert loaded.read_bytes() == bits


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize(
    ("idcode", "adapters", "cause", "found"),
    [
        (ARTIX_100T, 1, Cause.NO_ANSWER, "finds xc7a100 (0x03631093)"),
        (ARTIX_35T, 1, Cause.OTHER_DEVICE, "finds xc7a35 (0x0362d093)"),
        ("ffffffff", 1, Cause.OTHER_DEVICE, "finds no FPGA"),
        (ARTIX_35T, 0, Cause.NO_ANSWER, None),
        (ARTIX_35T, 2, Cause.NO_ANSWER, None),
    ],
)
def test_the_doctor_asks_jtag_about_a_silent_board(
    plug, monkeypatch, idcode, adapters, cause, found
):
    board, ports = ARTY.board, dfc.compile(tiny).hardware.ports
    opened = plug(idcode)
    with terminal(lambda data: b"") as port:
        monkeypatch.setattr(SerialLink, "discover", lambda _: [port] * adapters)
        diagnosis = diagnose(board, ports, port)
    assert diagnosis.fault.cause is cause and opened.exists() == bool(found)
    assert found is None or found in diagnosis.findings["JTAG"]


@pytest.mark.usefixtures("quick")
def test_a_loader_that_fails_or_is_absent_leaves_the_diagnosis_to_the_leds(monkeypatch, plug):
    ports = dfc.compile(tiny).hardware.ports
    board = replace(ARTY.board, loader=("--board", "absent"))
    plug(ARTIX_100T)
    with terminal(lambda data: b"") as port:
        monkeypatch.setattr(SerialLink, "discover", lambda _: [port])
        failed = diagnose(board, ports, port)
        monkeypatch.setenv("PATH", "")
        absent = diagnose(board, ports, port)
    assert "so `dfc program` will too" in failed.findings["JTAG"]
    assert "needs openFPGALoader on PATH" in absent.findings["JTAG"]
    assert failed.fault == absent.fault and "LED 0 (pin H5)" in absent.fault.message
