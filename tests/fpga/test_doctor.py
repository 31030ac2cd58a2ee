"""Each diagnosis, on a pseudo-terminal or on an emulated board with that fault."""

import errno
import itertools
import os
import random
import re
import select
import socket
import threading
import tty
from contextlib import contextmanager
from functools import cache

import pytest
import serial

import dfc
from dfc.fpga.board.board import wrapper_name
from dfc.fpga.doctor import diagnose, led_guide
from dfc.fpga.transport.faults import Cause
from dfc.fpga.transport.serial import connection, diagnosis, link
from dfc.targets import find_target
from dfc.tools.cli import main
from tests.fpga.boards import cable, noisy_line
from tests.fpga.flow.test_build import tiny

pytestmark = pytest.mark.xdist_group("board")


@cache
def design():
    return dfc.compile(tiny)


def examined(port, of=None):
    hardware = (of or design()).hardware
    return diagnose(hardware.board, hardware.ports, port)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(link, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(diagnosis, "LISTEN_SECONDS", 0.3)


@pytest.fixture(autouse=True)
def no_adapters(monkeypatch):
    monkeypatch.delenv("DFC_PORT", raising=False)
    monkeypatch.setattr(link, "comports", list)


@contextmanager
def terminal(answer):
    """Yields a port whose other end gives `answer(data)` for all that it is sent."""
    far, own = os.openpty()
    tty.setraw(own)
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            if select.select([far], [], [], 0.02)[0]:
                os.write(far, answer(os.read(far, 4096)))

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield os.ttyname(own)
    finally:
        stop.set()
        thread.join()
        os.close(far)
        os.close(own)


@pytest.fixture(scope="module")
def port():
    with cable().emulate() as name:
        yield name


def doctor(folder, capsys, *options):
    with pytest.raises(SystemExit) as stop:
        main(["doctor", str(folder), *options])
    return stop.value.code, "".join(capsys.readouterr())


@pytest.mark.slow
@pytest.mark.ci
def test_a_sound_board_is_measured_and_still_runs(port, tmp_path, capsys):
    status, said = doctor(cable().save(tmp_path), capsys, "--port", port)
    topics = [line[:10].strip() for line in said.splitlines()[:-1]]
    assert topics == ["Port", "Design", "Core", "Round trip", "Throughput", "Errors"]
    assert status == 0 and "The board is ready" in said
    board, golden = (
        cable().run(duration=1, inputs={"drive": 1}, **how)["v"]
        for how in ({"engine": "board", "port": port}, {})
    )
    assert (board == golden).all()


@pytest.mark.slow
@pytest.mark.ci
def test_another_design_is_told_from_this_one(port):
    assert examined(port).fault.cause is Cause.OTHER_DESIGN


@pytest.mark.slow
@pytest.mark.ci
def test_the_error_rate_is_that_of_the_line(port, monkeypatch):
    monkeypatch.setattr("dfc.fpga.doctor.ROUND_TRIPS", 8)
    monkeypatch.setattr("dfc.fpga.doctor.LEAST_SECONDS", 0)
    monkeypatch.setattr("dfc.fpga.doctor.LEAST_BURSTS", 1)
    requests = itertools.count(1)

    def lose_every_third(data, towards_board):
        return b"" if towards_board and next(requests) % 3 == 0 else data

    with noisy_line(port, lose_every_third) as line:
        found = examined(line, cable())
    assert found.fault.cause is Cause.UNRELIABLE
    assert 0.25 <= found.measurement.repeats / found.measurement.packets <= 0.5


@pytest.mark.slow
@pytest.mark.ci
def test_cosim_checks_a_tissue_on_the_board(port, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("dfc.driver.running.cosim.RANDOM_ROUNDS", (2, 2))
    line = ["cosim", str(cable().save(tmp_path)), "--engine", "board", "--port", port]
    with pytest.raises(SystemExit) as stop:
        main([*line, "--duration", "1", "--input", "drive=0.5"])
    said = "".join(capsys.readouterr())
    # Eight steps and two from random states, of eleven cells with two states and an output.
    assert stop.value.code == 0 and "warning" not in said
    assert f"The board and golden agree in every bit of {10 * 11 * 3} values" in said


@pytest.mark.slow
def test_cosim_finds_a_board_that_computes_wrongly():
    def adding(k):
        k.output("y", k.input("a", dfc.dfeUInt(13)) + k.input("b", dfc.dfeUInt(13)))

    sound, broken = (dfc.compile(dfc.kernel(adding)) for _ in range(2))
    broken.hardware.verilog, edits = re.subn(r"(= \w*a\w*) \+ (\w*b)", r"\1 | \2", sound.verilog)
    assert edits == 1
    with broken.emulate() as port, pytest.raises(dfc.DfcError, match=r"board differs.*of 'y'"):
        sound.cosim(ticks=50, engine="board", port=port)
    with sound.emulate() as port:
        assert sound.cosim(ticks=50, engine="board", port=port) == 50


def test_cosim_takes_any_engine_and_a_port_only_for_the_board():
    assert design().cosim(ticks=20, engine="golden") > 0
    with pytest.raises(dfc.DfcError, match='"verilator" cannot connect to a port'):
        design().cosim(port="/dev/ttyUSB0")
    with pytest.raises(dfc.DfcError, match="No board found"):
        design().cosim(engine="board")


@pytest.mark.usefixtures("quick")
@pytest.mark.parametrize(
    ("answer", "cause", "words"),
    [
        (lambda data: b"", Cause.NO_ANSWER, "LED 1 (pin C2), the lock, is lit"),
        (lambda data: data, Cause.ECHO, "gives back the bytes"),
        # A slower UART's bits are several bytes long, and so are read as runs of zeros and ones.
        (lambda data: b"\x00\xf0\x00\x80\xfe" * 3, Cause.GARBLED, "no sense at 3,000,000 baud"),
        (lambda data: random.Random(0).randbytes(500), Cause.GARBLED, "another baud rate"),
        (lambda data: b"U" * 500, Cause.NO_LOCK, "PLL has no lock"),
    ],
)
def test_what_comes_from_the_port_is_judged(answer, cause, words):
    with terminal(answer) as port:
        fault = examined(port).fault
    assert fault.cause is cause and words in fault.message


def test_a_port_that_cannot_be_opened_is_explained(tmp_path, monkeypatch):
    assert examined(None).fault.cause is Cause.NO_ADAPTER
    assert examined(tmp_path / "ttyUSB9").fault.cause is Cause.NO_ADAPTER
    (tmp_path / "notes").write_text("kept")
    assert examined(tmp_path / "notes").fault.cause is Cause.NO_ADAPTER
    assert (tmp_path / "notes").read_text() == "kept"
    with terminal(bytes) as port:
        with serial.Serial(port, exclusive=True):
            assert examined(port).fault.cause is Cause.BUSY
        opened = os.open

        def forbidden(path, *rest):  # chmod would not stop root
            if path == port:
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            return opened(path, *rest)

        monkeypatch.setattr(os, "open", forbidden)
        assert examined(port).fault.cause is Cause.NO_PERMISSION


def test_a_silent_udp_port_is_explained(monkeypatch):
    monkeypatch.setattr("dfc.fpga.transport.ethernet.channel.TIMEOUT_SECONDS", 0.2)
    board, ports = find_target("arty-a7-100t").board, design().hardware.ports
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        fault = diagnose(board, ports, f"udp://127.0.0.1:{silent.getsockname()[1]}").fault
    assert fault.cause is Cause.NO_ANSWER and "LED 2 (pin T9), the traffic" in fault.message


def test_a_fault_exits_with_1_and_a_mistake_with_2(tmp_path, capsys):
    folder = design().save(tmp_path / "board")
    status, said = doctor(folder, capsys)
    assert status == 1 and "No USB adapter" in said
    assert doctor(folder, capsys, "--port", "nonsense://here")[0] == 2
    status, said = doctor(dfc.compile(tiny, target="generic").save(tmp_path / "none"), capsys)
    assert status == 2 and "knows no board" in said


def test_the_guide_names_only_the_leds_that_a_board_has():
    guide = led_guide(find_target("icebreaker").board)
    assert "(pin 37), the lock" in guide and "traffic" not in guide


# The environment says which fault a simulation has, so that one build serves for both.
UNLESS_SET = '  reg {0};\n  initial {0} = $c1("getenv(\\"{1}\\") == nullptr");\n'


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("fault", "cause"), [("NO_LOCK", Cause.NO_LOCK), ("NO_CLOCK", Cause.CORE_STOPPED)]
)
def test_a_board_without_a_clock_is_diagnosed(monkeypatch, fault, cause):
    core = design().hardware
    board, top = core.board, wrapper_name(core)
    wrapper = board.wrapper_verilog(core)
    has_lock = UNLESS_SET.format("has_lock", "NO_LOCK") + "  wire seen = locked & has_lock;\n"
    header, declared, rest = wrapper.partition("  input locked;\n  wire locked;\n")
    own, end, rest = rest.partition("endmodule")
    wrapper = (
        header + declared + has_lock + re.sub(r"(?<![.\\\w])locked\b", "seen", own) + end + rest
    )
    wrapper, gated = re.subn(
        rf"(  {core.top} core \(\s+\.clk\(\w+)",
        lambda found: UNLESS_SET.format("has_clock", "NO_CLOCK") + f"{found[1]} & has_clock",
        wrapper,
    )
    assert declared and gated == 1
    monkeypatch.setenv(fault, "1")
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 2.0)
    monkeypatch.setattr(connection, "BUSY_SECONDS", 2.0)
    monkeypatch.setattr(diagnosis, "LISTEN_SECONDS", 2.0)
    with board.link.emulate(core.verilog + wrapper, top, board.timebase, core.clock_mhz) as port:
        assert examined(port).fault.cause is cause
