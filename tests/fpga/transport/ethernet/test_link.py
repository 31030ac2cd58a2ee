"""The Ethernet link's settings, ports and pins, and the host's end against a scripted board."""

import json
import re
import socket
import struct
from dataclasses import replace
from types import SimpleNamespace

import pytest

import dfc
from dfc.fpga.flow.trellis_routing import PackedDesign
from dfc.fpga.transport.ethernet import channel, liteeth_core
from dfc.fpga.transport.ethernet.channel import UdpChannel
from dfc.fpga.transport.ethernet.connection import EthernetConnection
from dfc.fpga.transport.faults import Cause
from dfc.fpga.transport.records import OutputRecords
from dfc.targets import EthernetLink, Mii, Platform, Rgmii
from hw_targets.ecpix5 import target as ECPIX5

LINK = ECPIX5.board.link


@dfc.kernel
def double(k):
    x = k.input("x", dfc.dfeUInt(16))
    k.output("y", x + x)


@pytest.fixture
def silent():
    """A socket on the loopback interface, which answers nothing unless the test does."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(10)
        yield udp


@pytest.fixture
def no_sockets(monkeypatch):
    for name in ("socket", "gethostbyname"):
        monkeypatch.setattr(socket, name, lambda *x: pytest.fail(f"The network was used: {x}"))


@pytest.mark.parametrize(
    "port",
    [
        *("udp://", "udp://:5", "udp://127.0.0.1", "udp://127.0.0.1:", "udp:127.0.0.1:5"),
        *("udp://127.0.0.1:0", "udp://127.0.0.1:65536", "udp://127.0.0.1:5/x", "UDP://127.0.0.1:5"),
        *("udp://[::1]:5", "udp://me@127.0.0.1:5", "udp://127.0.0.1:5\n"),
    ],
)
def test_a_port_of_another_form_is_refused(port, no_sockets):
    transport, _ = ECPIX5.board.find_transport(port)
    with pytest.raises(dfc.DfcError, match=r"Give udp://HOST:PORT.*udp://192\.168\.223\.2:57280"):
        transport.connect(port, None)


@pytest.mark.parametrize("host", ["0.0.0.0", "255.255.255.255", "224.0.0.1", "127.1", "1.2.3.256"])
def test_a_port_names_one_host(host, no_sockets):
    with pytest.raises(dfc.DfcError, match="not the IPv4 address of one host"):
        LINK.connect(f"udp://{host}:5", None)


def test_no_board_is_searched_for(no_sockets):
    assert LINK.discover() == []


@pytest.mark.parametrize(
    "setting",
    [
        *({"ip": x} for x in ("board", "0.0.0.0", "239.1.1.1", 5)),
        *({"mac": x} for x in ("01:00:00:00:00:01", "02:00:00:00:00", 2)),
        *({"udp_port": x} for x in (0, 65536, "80")),
        *({"window_bytes": 20_000}, {"window_bytes": 4096}, {"buffer_bytes": 1024}),
    ],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(dfc.DfcError, match=f"{next(iter(setting))} must be"):
        replace(LINK, **setting)


def test_the_pins_are_those_of_litex_boards():
    text = ECPIX5.board.constraints([])
    sites = dict(re.findall(r'LOCATE COMP "(eth_\S+)" SITE "(\w+)"', text))
    assert " ".join(sites.values()) == "C13 E11 A11 B11 A10 B10 A9 A12 C9 D8 C8 B8 A8"
    assert re.findall(r'FREQUENCY PORT "(eth\w+)" (\d+)', text) == [("eth_rx_clk", "125")]
    assert len(re.findall(r'"eth_rx_data\[\d\]".*PULLMODE=UP', text)) == 4


def test_mii_has_two_clocks_and_gives_its_phy_a_reference():
    arty = Platform("amaranth_boards.arty_a7:ArtyA7_100Platform")
    pads = {pad.port: pad for pad in EthernetLink(phy=Mii()).pads(arty)}
    assert pads["eth_reference_clk"].site == "G18"
    clocks = {port: pad.clock_mhz for port, pad in pads.items() if pad.clock_mhz}
    assert clocks == {"eth_rx_clk": 25, "eth_tx_clk": 25}
    with pytest.raises(dfc.DfcError, match="no resource 'eth_rgmii'"):
        EthernetLink(phy=Rgmii()).pads(arty)


def test_without_liteeth_the_extra_is_named(monkeypatch):
    def missing(package):
        raise liteeth_core.PackageNotFoundError(package)

    monkeypatch.setattr(liteeth_core, "version", missing)
    with pytest.raises(dfc.DfcError, match=r"pip install '\.\[ethernet\]'"):
        LINK.instantiated_verilog()


@pytest.mark.slow
@pytest.mark.ci
def test_liteeths_core_is_the_same_whenever_and_wherever_it_is_made(tmp_path, monkeypatch):
    first = LINK.instantiated_verilog()
    monkeypatch.setenv("DFC_CACHE", str(tmp_path))
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    monkeypatch.chdir(tmp_path)
    assert LINK.instantiated_verilog() == first
    assert [path.name for path in tmp_path.iterdir()] == ["liteeth"]
    assert not re.search(r"\d\d:\d\d:\d\d|/\w+/", first)
    # The clock's output is delayed by 2 ns, and no input is.
    assert sorted(set(re.findall(r"DEL_VALUE\s*\(\d+'d(\d+)\)", first))) == ["0", "80"]


def test_silence_is_an_error(silent, monkeypatch):
    monkeypatch.setattr(channel, "TIMEOUT_SECONDS", 0.05)
    port = f"udp://127.0.0.1:{silent.getsockname()[1]}"
    with pytest.raises(dfc.DfcError, match=f"{port} does not answer") as caught:
        LINK.connect(port, None)
    assert caught.value.fault.cause == Cause.NO_ANSWER


@pytest.mark.parametrize("first", [0, 2**32 - 2])
def test_a_gap_is_asked_for_and_the_records_come_in_order(silent, first, monkeypatch):
    monkeypatch.setattr(channel, "RETRY_SECONDS", 10)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.connect(silent.getsockname())
        host, got = UdpChannel(udp, "here", 4096), bytearray()
        host.take_records, host._expected = got.extend, first

        def send(*numbers, session=host._session):
            for n in numbers:
                header = struct.pack("<HBBIII", 0x01DF, 1, 0, session, (first + n) % 2**32, 0)
                silent.sendto(header + bytes([n] * 4), udp.getsockname())
                host.wait()

        send(0, 3, 0, 5)
        _, _, lacking, _, _, acknowledged, _ = struct.unpack("<HBBIIII", silent.recv(99))
        assert (acknowledged, lacking) == (first + 1, 2)
        send(1, session=0)
        assert got[::4] == bytes([0])
        send(2, 1, 3, 4)
        assert got[::4] == bytes(range(6))


def test_a_run_ends_if_the_serial_link_takes_the_core():
    """The wrapper's arbiter then gives zeros for every read."""
    ports = dfc.compile(double).hardware.ports
    zeros = SimpleNamespace(send=len, answers=bytearray(400))
    link = EthernetConnection(zeros, "here", ports, 4096)
    link.start([], OutputRecords(ports.outputs, {}, 4))
    with pytest.raises(dfc.DfcError, match="another of its links reset the core"):
        link.read([4])


@pytest.mark.slow
def test_a_small_design_meets_timing_in_every_clock_domain(monkeypatch):
    routes, route = [], PackedDesign.route
    monkeypatch.setattr(PackedDesign, "route", lambda *x: routes.append(route(*x)) or routes[-1])
    design = dfc.compile(double, target=ECPIX5)
    report = design.build(attempts=1, workers=1).report
    [(folder, clocks)] = routes
    assert sorted(round(x.needed_mhz) for x in clocks.values()) == [50, 100, 125, ECPIX5.clock_mhz]
    theirs = json.loads((folder / "report.json").read_text())["fmax"]
    assert theirs.keys() == clocks.keys()
    assert all(theirs[name]["achieved"] > x.needed_mhz for name, x in clocks.items())
    links = ECPIX5.board.area(design.hardware.ports)
    assert links.logic == pytest.approx(report["synthesised"]["logic"], rel=0.15)
    assert links.bram == report["synthesised"]["bram"]
