"""Pipes share dual-port ROMs when block RAM is short, and only then."""

import pytest

import dfc
from dfc.fpga.synthesis import synthesise
from tests.designs import cable, stepping

pytestmark = pytest.mark.slow


def three_pipes():
    return dfc.compile(cable("minimal", 64), pipes=3, max_stimuli=1, **stepping("minimal"))


def test_a_roomy_device_gives_each_pipe_its_own_tables():
    assert not three_pipes().hardware.pipeline.rom_pairs


def test_two_pipes_read_one_table_with_the_same_bits(monkeypatch):
    apart = three_pipes().report["estimate"]["bram"]
    monkeypatch.setattr("dfc.schedule.rom_sharing.BRAM_PRESSURE", 0)
    design = three_pipes()
    report = design.report
    assert len(design.hardware.pipeline.rom_pairs) == 1  # the third pipe is on its own
    assert report["estimate"]["bram"] < apart
    assert synthesise(design.verilog, report["top"], "ulx3s-85f").bram == report["estimate"]["bram"]
    design.cosim(duration=10)
