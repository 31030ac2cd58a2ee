"""The real host driver against the whole board design, through its serial pins in Verilator."""

import os
import re
import struct
import warnings
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from serial.tools.list_ports_common import ListPortInfo

import dfc
from dfc.fpga.transport.serial import connection, link, protocol
from dfc.ir.kernel_io import KernelInputs, Wanted
from hw_targets.ulx3s import target as ULX3S
from tests.designs import SMALL, bits, leaky_cell
from tests.fpga.boards import cable, mixer, noisy_line
from tests.lang.manager.test_manager import tangle

pytestmark = pytest.mark.xdist_group("board")

RUN = {"duration": 4, "sample": 0.5, "inputs": {"drive": np.sin(np.arange(33))}}


@pytest.fixture(scope="module")
def port():
    with cable().emulate() as name:
        yield name


def assert_same(actual, expected):
    assert bits(actual) == bits(expected)
    assert actual.traces.keys() == expected.traces.keys()
    for name, trace in expected.traces.items():
        np.testing.assert_array_equal(actual[name], trace)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"probes": [9, 2], "record": ["w"], "record_from": 1, "parameters": {"leak": 0.9}},
        {"sample": None, "initial": {"v": np.linspace(-1, 1, 11)}},
    ],
)
def test_the_board_gives_goldens_bits(port, options):
    actual = cable().run(engine="board", port=port, **RUN | options)
    assert_same(actual, cable().run(engine="golden", **RUN | options))


def test_one_bitstream_runs_a_shorter_cable(port, monkeypatch):
    monkeypatch.setenv("DFC_PORT", port)
    short = cable().resized(4)
    assert_same(short.run(engine="board", **RUN), short.run(engine="golden", **RUN))


def test_overflow_flags_come_back(port):
    options = RUN | {"initial": {"v": (-1.0) ** np.arange(11) * 4e9}, "on_overflow": "flag"}
    actual = cable().run(engine="board", port=port, **options)
    assert "v" in actual.saturated
    assert actual.saturated == cable().run(engine="golden", **options).saturated


@pytest.mark.parametrize(
    "name", ["board", *(pytest.param(x, marks=pytest.mark.slow) for x in ("native", "verilator"))]
)
def test_a_live_run_is_steered(port, name):
    def steer(**engine):
        with cable().open(inputs={"drive": 0.25}, **engine) as live:
            live.advance(1)
            live.set(parameters={"leak": 0.2})
            live.stimulate(dfc.Stimulus(amplitude=1, duration=0.5, region=np.s_[8:]))
            return live.advance(1, sample=0.5)

    actual = steer(engine=name, port=port if name == "board" else None)
    assert_same(actual, steer(engine="golden"))


def test_corrupted_and_lost_bytes_change_nothing(port):
    random, spoilt = np.random.default_rng(0), {True: 0, False: 0}

    def spoil(data, towards_board):
        chance = 2e-3 if towards_board else 3e-3
        changed = np.frombuffer(data, np.uint8) ^ (random.random(len(data)) < chance)
        changed = changed[random.random(len(data)) > chance].astype(np.uint8).tobytes()
        spoilt[towards_board] += changed != data
        return changed

    with noisy_line(port, spoil) as line:
        actual = cable().run(engine="board", port=line, **RUN)
    assert min(spoilt.values()) > 0
    assert_same(actual, cable().run(engine="golden", **RUN))


def test_a_request_whose_answer_is_lost_is_carried_out_once(port):
    asked = []

    def lose_each_first_answer(data, towards_board):
        if towards_board:
            asked.append(data)
        again = not towards_board and (asked[-1] in asked[:-1] or asked[-1][1] & protocol.PIECE)
        return data if towards_board or again else b""

    with noisy_line(port, lose_each_first_answer) as line:
        actual = cable().run(engine="board", port=line, **RUN)
    assert_same(actual, cable().run(engine="golden", **RUN))


@pytest.mark.slow
@pytest.mark.parametrize("towards", [True, pytest.param(False, marks=pytest.mark.ci)])
def test_frames_shrink_until_they_cross_a_noisy_line_and_grow_again(port, towards):
    """In one direction, the line damages the first two frames of over 300 bytes."""
    frames, unfinished = [], [b""]

    def spoil(data, towards_board):
        if towards_board != towards:
            return data
        *whole, unfinished[0] = (unfinished[0] + data).split(b"\xc0")
        passed = b""
        for frame in whole:
            frames.extend([len(frame)] if len(frame) > 300 else [])
            passed += (frame[1:] if len(frame) > 300 and len(frames) <= 2 else frame) + b"\xc0"
        return passed

    steps = 700 if towards else 80
    run = {"duration": steps / 8, "inputs": {"drive": np.sin(np.arange(steps + 1))}}
    run["sample"] = None if towards else 0.125
    with noisy_line(port, spoil) as line, warnings.catch_warnings():
        warnings.simplefilter("ignore", dfc.DfcWarning)
        actual = cable().run(engine="board", port=line, **run)
    assert_same(actual, cable().run(engine="golden", **run))
    ratios = np.divide(frames[1:5], [2048, *frames[1:4]])
    assert ratios == pytest.approx([0.5, 0.5, 1.125, 1.125], abs=0.06)


def test_a_bitstream_with_the_first_protocol_must_be_built_again():
    ports = cable().hardware.ports

    class FirstVersion:
        in_waiting, unread = 0, b""

        def write(self, request):
            frame = protocol.unframe(request[1:-1])
            word = zlib.crc32(struct.pack("<II", 1, ports.identity)).to_bytes(4, "little")
            self.unread = protocol.frame(frame[0], word if frame[1:] == b"\4" + bytes(8) else b"")

        def read(self, size):
            data, self.unread = self.unread, b""
            return data

    with pytest.raises(dfc.DfcError, match=r"an earlier dfc built it.*`dfc build`.*`dfc program`"):
        connection.SerialConnection(FirstVersion(), "a stand-in", ports, 2048).holds_core()


def test_too_many_samples_give_a_warning_with_the_slowdown():
    # 1600 samples of six slots: two states and two outputs, and an eighth more for their tags.
    # Each step's input is a repeat, which takes one byte.
    slot = sum(2 * x.fields[0].format.width for x in cable().hardware.ports.outputs.values()) / 8
    seconds = 1600 * (6 * slot * 9 / 8 + 1) * (10 / 3e6 + 0.002 / 2048)
    slowdown = seconds / (1600 * cable().report["cycles_per_step"] / 100e6)
    with pytest.warns(dfc.DfcWarning) as said, pytest.raises(dfc.DfcError, match="Cannot open"):
        cable().run(engine="board", port="unused", duration=200, sample=0.125, inputs={"drive": 0})
    told = re.search(r"makes it (\d+) times slower", str(said[0].message))
    assert int(told[1]) == pytest.approx(slowdown, rel=0.01)


def test_inputs_that_outrun_the_link_give_a_warning():
    run = {"duration": 5000, "sample": None, "inputs": {"drive": np.sin(np.arange(40_001))}}
    with (
        pytest.warns(dfc.DfcWarning, match="times slower.*the model's inputs"),
        pytest.raises(dfc.DfcError, match="Cannot open"),
    ):
        cable().run(engine="board", port="unused", **run)


@pytest.mark.slow
def test_a_masked_sheet_on_the_icebreaker_takes_its_diffusion_at_run_time():
    mask = np.arange(20).reshape(4, 5) != 7
    pulse = dfc.Stimulus(amplitude=1, duration=0.5, region=np.s_[:1])
    sheet = dfc.Tissue(leaky_cell(), (4, 5), dx=1, diffusion=1, mask=mask, stimuli=[pulse])
    design = dfc.compile(sheet, runtime={"diffusion": (0.1, 1)}, **SMALL | {"target": "icebreaker"})
    slower = RUN | {"parameters": {"diffusion": 0.25}}
    with design.emulate() as port:
        actual = design.run(engine="board", port=port, **slower)
    assert_same(actual, design.run(engine="golden", **slower))
    assert bits(actual) != bits(design.run(engine="golden", **RUN))


@pytest.mark.slow
def test_a_wide_kernel_warns_as_it_goes_and_forgets_earlier_runs():
    @dfc.kernel
    def wide(k):
        count = k.counter(format=dfc.dfeUInt(8))
        k.output("y", [count ^ n for n in range(70)])

    design = dfc.compile(wide)
    with design.emulate() as port:
        engine = design.hardware.board_engine(port)
        for fields in (range(70), [1]):
            thinned = engine(KernelInputs({}, ticks=3, wanted={"y": Wanted(2, [fields])})).streams[
                "y"
            ]
        assert (thinned[1].tolist(), thinned[69].tolist()) == ([1, 0, 3], [0, 0, 69 ^ 2])
        with pytest.warns(dfc.DfcWarning, match="cannot keep up"):
            assert len(design.run(ticks=350, engine="board", port=port)["y"]) == 350


def test_a_design_is_known_by_its_tables_too():
    def identity(entry):
        def lookup(k):
            k.output("y", k.rom([*range(99), entry], dfc.dfeUInt(8))[k.counter(100)])

        return dfc.compile(dfc.kernel(lookup)).hardware.ports.identity

    assert identity(1) == identity(1) != identity(2)


def test_a_kernels_streams_memories_and_prints():
    design, random = dfc.compile(mixer), np.random.default_rng(0)
    # More than the queues hold, with the bytes that frames must escape.
    a = [0xC0, 0xDB, 0xDC, 0xDC, *random.integers(256, size=400)]
    options = {
        "streams": {"a": a, "b": [int(x) << 62 | 0xC0DBDC for x in a[:-5]]},
        "scalars": {"bias": 1 << 70},
        "memories": {"table": [1, 1 << 39, 3]},
        "ticks": 399,
    }
    with design.emulate() as port:
        actual = design.run(engine="board", port=port, **options)
        with pytest.raises(dfc.DfcError, match="holds another design"):
            cable().run(engine="board", port=port, **RUN)
    expected = design.run(engine="golden", **options)
    for name in ("total", "large", "last"):
        np.testing.assert_array_equal(actual[name], expected[name])
    assert actual.prints == expected.prints != []


@pytest.mark.slow
def test_a_kernel_with_no_output_stream_takes_its_tokens_slowly():
    @dfc.kernel
    def sip(k):
        k.scalar_output("last", k.input("x", dfc.dfeUInt(8), enable=k.counter(2048) == 0))

    design = dfc.compile(sip)
    # All are sent at once, and the kernel then takes three times its idle timeout over them.
    inputs = KernelInputs({"x": [np.arange(90, dtype=np.uint64)]}, idle_timeout_ticks=30 * 2048)
    with design.emulate() as port:
        outputs = design.hardware.board_engine(port)(inputs)
    assert (outputs.status, outputs.taken, outputs.ticks) == ({"last": 89}, {"x": 90}, 90 * 2048)


@pytest.mark.slow
def test_a_manager_runs_and_its_deadlock_is_named(monkeypatch):
    def run(wait):
        scalars = {"scale.by": 1, "echo.by": 1, "late.hold": 2, "accumulate.wait": wait}
        return tangle().run({"x": range(10)}, scalars=scalars, engine="board", port=port)

    with tangle().emulate() as port:
        assert run(wait=1)["y"].tolist() == np.cumsum(np.arange(8) + np.arange(2, 10)).tolist()
        monkeypatch.setattr("dfc.fpga.engine.TIMEOUT_SECONDS", 0.5)
        with pytest.raises(dfc.DfcError, match=r"deadlocked.*echo.y -> accumulate.back.*golden"):
            run(wait=0)


def test_more_ticks_than_a_core_counts_are_refused():
    ports = cable().hardware.ports
    board = cable().hardware.board_engine("unused")
    streams = {x: [np.zeros(0, np.uint64)] * len(s.fields) for x, s in ports.inputs.items()}
    with pytest.raises(dfc.DfcError, match=r"fewer than 2\*\*48 ticks"):
        board(KernelInputs(streams, ticks=1 << 48))


def test_damaged_frames_do_not_pass_for_a_board_that_is_busy(monkeypatch):
    class Damaging:
        """Each answer fails its checksum, and comes a byte at a time. A request takes a second."""

        in_waiting, seconds, unread = 0, 0, b""

        def write(self, request):
            self.seconds, self.unread = self.seconds + 1, request[:-2] + request[-1:]

        def read(self, size):
            data, self.unread = self.unread[:size], self.unread[size:]
            return data

    line = Damaging()
    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: line.seconds))
    with pytest.raises(dfc.DfcError, match="is garbled"):
        connection.SerialConnection(line, "a stand-in", cable().hardware.ports, 2048).holds_core()
    assert line.seconds <= 5


def test_a_board_is_found_by_its_adapter(monkeypatch):
    def adapter(device, serial_number, usb=ULX3S.board.link.usb):
        found = ListPortInfo(device, skip_link_detection=True)
        found.serial_number, (found.vid, found.pid) = serial_number, usb
        return found

    # One board, whose adapter has a first channel for programming, beside another device.
    plugged = [adapter("usb10", "A"), adapter("usb9", "A"), adapter("usb11", "B", (1, 2))]
    monkeypatch.delenv("DFC_PORT", raising=False)
    monkeypatch.setattr(link, "comports", lambda: plugged)
    assert ULX3S.board.find_transport(None) == (ULX3S.board.link, "usb10")
    plugged.append(adapter("usb12", "C"))
    with pytest.raises(dfc.DfcError, match="several boards: usb10, usb12"):
        ULX3S.board.find_transport(None)


@pytest.mark.parametrize(("noise", "message"), [(b"", "does not answer"), (b"?", "is garbled")])
def test_a_silent_or_garbled_board_is_reported(port, monkeypatch, noise, message):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 1.0)
    with (
        noisy_line(port, lambda data, towards_board: data if towards_board else noise) as line,
        pytest.raises(dfc.DfcError, match=message),
    ):
        cable().run(engine="board", port=line, **RUN)


def test_a_missing_board_is_reported(tmp_path, monkeypatch):
    with pytest.raises(dfc.DfcError, match="Cannot open"):
        cable().run(engine="board", port=os.fspath(tmp_path / "ttyUSB9"), **RUN)
    monkeypatch.delenv("DFC_PORT", raising=False)
    monkeypatch.setattr(link, "comports", list)
    with pytest.raises(dfc.DfcError, match="No board found"):
        cable().run(engine="board", **RUN)


def test_a_port_of_no_transport_is_refused():
    with pytest.raises(dfc.DfcError, match=r"cannot be reached at 'udp://.*Give a serial port"):
        cable().run(engine="board", port="udp://127.0.0.1:9", **RUN)
