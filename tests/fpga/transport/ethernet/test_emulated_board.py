"""The real host driver against the whole board design, LiteEth included, through its PHY's pins."""

import socket
import threading
from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc.fpga.board.board import wrapper_name
from dfc.fpga.transport.ethernet import channel, connection
from dfc.fpga.transport.ethernet.protocol import HOST_HEADER, MAGIC, Request, UdpOperation, command
from dfc.fpga.transport.faults import Cause
from dfc.fpga.transport.records import OutputRecords
from dfc.targets import EthernetLink, Mii, NetworkConditions, SerialLink
from hw_targets.ecpix5 import target as ECPIX5
from tests.designs import SMALL, leaky_cell
from tests.fpga.test_engine import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ethernet")]
ci = pytest.mark.ci

LINK = ECPIX5.board.link
POOR = NetworkConditions(seed=1, lost=0.01, repeated=0.02, reordered=0.05, damaged=0.01)
DREADFUL = NetworkConditions(seed=2, lost=0.15, repeated=0.2, reordered=0.3, damaged=0.15)


@dfc.kernel
def spread(k):
    """Two inputs, and two outputs that are much wider."""
    a, b = k.input("a", dfc.dfeUInt(8)), k.input("b", dfc.dfeUInt(21))
    wide = b.cast(dfc.dfeUInt(61))
    k.output("wide", (wide << 40) + (wide << 19) + k.scalar("bias", wide.format))
    k.output("large", a, enable=a > 200)
    k.scalar_output("last", a)


@cache
def kernel():
    return dfc.compile(spread, target=ECPIX5)


def emulate(design, network=LINK.network, clock_mhz=None):
    """The design's board on that network. All networks and clocks share one Verilator build."""
    core, board = design.hardware, design.hardware.board
    verilog, link = _verilog(design), replace(board.link, network=network)
    clock_mhz = core.clock_mhz if clock_mhz is None else clock_mhz
    return link.emulate(verilog, wrapper_name(core), board.timebase, clock_mhz)


_verilogs = {}


def _verilog(design):
    if id(design) not in _verilogs:
        core = design.hardware
        _verilogs[id(design)] = design, core.verilog + core.board.wrapper_verilog(core)
    return _verilogs[id(design)][1]


@pytest.fixture(scope="module")
def port():
    with kernel().emulate() as name:
        yield name


def assert_runs(port, tokens, design=None):
    """Holds a run to the kernel's arithmetic, done by NumPy."""
    random = np.random.default_rng(tokens)
    a, b = random.integers(256, size=tokens), random.integers(1 << 21, size=tokens)
    got = (design or kernel()).run({"a": a, "b": b}, scalars={"bias": 7}, engine="board", port=port)
    np.testing.assert_array_equal(got["wide"], ((b << 40) + (b << 19) + 7) % (1 << 61))
    np.testing.assert_array_equal(got["large"], a[a > 200])
    assert got["last"] == a[-1]


def connect(port):
    return closing(LINK.connect(port, kernel().hardware.ports))


@ci
@pytest.mark.parametrize("tokens", [1, 1500])
def test_a_kernel_runs(port, tokens):
    assert port.startswith("udp://127.0.0.1:")
    assert_runs(port, tokens)


@ci
@pytest.mark.parametrize(("network", "tokens"), [(POOR, 8000), (DREADFUL, 2500)])
def test_lost_repeated_reordered_and_damaged_packets_change_nothing(network, tokens, monkeypatch):
    opened, connect = [], EthernetLink.connect
    monkeypatch.setattr(
        EthernetLink, "connect", lambda *x: opened.append(connect(*x)) or opened[-1]
    )
    with emulate(kernel(), network) as port:
        assert_runs(port, tokens)
    assert opened[0].counters.repeats > 0


@pytest.mark.parametrize("seed", (3, 5, 8))
def test_other_dreadful_networks_at_other_clocks(seed):
    with emulate(kernel(), replace(DREADFUL, seed=seed), clock_mhz=33 * (seed - 2)) as port:
        assert_runs(port, 4000)
        with connect(port) as link:
            link.exercise()


@ci
def test_a_tissue_gives_goldens_bits_on_a_poor_network():
    pulse = dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[:3])
    tissue = dfc.Tissue(leaky_cell(), shape=(64,), dx=1, diffusion=1, stimuli=[pulse])
    design = dfc.compile(tissue, **SMALL | {"target": ECPIX5})
    run = {"duration": 100, "sample": 0.125, "inputs": {"drive": np.sin(np.arange(801))}}
    with emulate(design, POOR) as port:
        actual = design.run(engine="board", port=port, **run)
    assert_same(actual, design.run(engine="golden", **run))


@ci
def test_the_link_carries_line_rate(port):
    with connect(port) as link:
        port.seconds()
        link.exercise()
        seconds = port.seconds() - LINK.network.round_trip_seconds
    assert 116e6 < connection.EXERCISE_BYTES / seconds < 125e6
    assert seconds == pytest.approx(LINK.seconds_for(connection.EXERCISE_BYTES), rel=0.02)


@ci
def test_a_second_host_is_refused_and_changes_nothing(port):
    """It asks politely, and also sends every request with guessed numbers, during a run."""
    refusals, running, over = [], threading.Event(), threading.Event()
    take = OutputRecords.take

    def intrude():
        running.wait()
        with pytest.raises(dfc.DfcError) as refusal:
            assert_runs(port, 1)
        refusals.append(str(refusal.value))
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
            udp.connect(("127.0.0.1", int(port.rpartition(":")[2])))
            for number in range(40):
                for request in (Request.DATA, Request.ASK, Request.CLOSE):
                    header = HOST_HEADER.pack(MAGIC, request, 255, sessions[0], number, number, 2)
                    udp.send(header + command(UdpOperation.RESET))
            udp.send(HOST_HEADER.pack(MAGIC, Request.OPEN, 0, 5, 0, 0, 0))
            udp.send(b"noise")
        over.set()

    sessions, draw = [], channel.secrets.randbelow
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OutputRecords, "take", lambda *x: (running.set(), take(*x)))
        patch.setattr(
            channel.secrets, "randbelow", lambda n: sessions.append(draw(n) + 1) or sessions[-1] - 1
        )
        thread = threading.Thread(target=intrude)
        thread.start()
        try:
            assert_runs(port, 12_000)
            overlapped = over.is_set()
        finally:
            running.set()
            thread.join()
    assert overlapped
    assert "is in use by the host 192.168.223." in refusals[0]
    assert_runs(port, 2)


@ci
def test_an_abandoned_session_is_taken_over_and_its_host_is_told(port, monkeypatch):
    monkeypatch.setattr(channel, "ABANDONED_PROBES", 3)
    with connect(port) as first:
        # It leaves the board with a full window, in the middle of a command.
        first._channel.send(
            command(UdpOperation.COUNT, 0, 1 << 19) + command(UdpOperation.RESET)[:4]
        )
        assert_runs(port, 100)
        with pytest.raises(dfc.DfcError, match=r"silent for so long that the host .* took it over"):
            first.holds_core()


@ci
def test_a_board_with_no_lock_says_so():
    no_lock = pytest.raises(dfc.DfcError, match="PLL has no lock")
    with emulate(kernel(), clock_mhz=0) as port, no_lock as caught:
        assert_runs(port, 1)
    assert caught.value.fault.cause == Cause.NO_LOCK


@ci
def test_a_board_with_another_design_is_refused(port):
    @dfc.kernel
    def other(k):
        k.output("y", k.input("x", dfc.dfeUInt(8)))

    with pytest.raises(dfc.DfcError, match="holds another design"):
        dfc.compile(other, target=ECPIX5).run({"x": [1]}, engine="board", port=port)


def test_the_serial_link_of_the_same_board_works():
    board = ECPIX5.board
    board = replace(board, link=board.other_links[0], other_links=(LINK,))
    design = dfc.compile(spread, target=replace(ECPIX5, board=board))
    assert isinstance(board.link, SerialLink)
    with design.emulate() as port:
        assert_runs(port, 20, design)


def test_mii_carries_a_tenth_of_the_rate_at_other_addresses():
    link = EthernetLink(
        phy=Mii(), ip="10.1.2.254", mac="02:00:00:aa:bb:cc", udp_port=9, network=POOR
    )
    arty = "amaranth_boards.arty_a7:ArtyA7_100Platform"
    board = replace(ECPIX5.board, platform=arty, link=link, other_links=())
    design = dfc.compile(spread, target=replace(ECPIX5, board=board))
    with design.emulate() as port:
        assert_runs(port, 3000, design)
    with emulate(design) as port, closing(link.connect(port, design.hardware.ports)) as opened:
        port.seconds()
        opened.exercise()
        assert 11.6e6 < connection.EXERCISE_BYTES / port.seconds() < 12.5e6
