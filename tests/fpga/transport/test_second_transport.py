"""A transport from outside dfc, on a board that also has the serial link."""

import re

import pytest

import dfc
from tests.fpga.flow.test_build import tiny
from tests.fpga.transport.serial_over_tcp import over_wifi, target, ulx3s


@pytest.mark.slow
@pytest.mark.ci
def test_it_gives_goldens_bits():
    design = dfc.compile(tiny, target=target)
    with design.emulate() as port:
        assert port.startswith("socket://127.0.0.1:")
        for tokens in ({"x": [1, 0xC0, 0xDB, 4]}, {"x": range(100)}):
            actual = design.run(tokens, engine="board", port=port)
            assert actual["y"].tolist() == design.run(tokens, engine="golden")["y"].tolist()


def test_the_port_chooses_the_transport():
    assert target.board.find_transport("socket://127.0.0.1:23")[0] is over_wifi
    assert target.board.find_transport("/dev/ttyUSB0")[0] is ulx3s.board.link
    with pytest.raises(dfc.DfcError, match="Give socket://HOST:PORT, or a serial port"):
        target.board.find_transport("udp://127.0.0.1:23")


def test_both_have_their_pins_and_their_area():
    sites = dict(re.findall(r'LOCATE COMP "(\w+)" SITE "(\w+)"', target.board.constraints([])))
    # As amaranth-boards lists them.
    assert [sites[x] for x in ("rx", "tx", "esp32_rx", "esp32_tx")] == ["M1", "L4", "K4", "K3"]
    one, two = (dfc.compile(tiny, target=x).hardware.total_area for x in (ulx3s, target))
    assert two.bram == 2 * one.bram > 0
