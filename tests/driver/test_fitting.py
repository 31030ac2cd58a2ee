import pytest

import dfc
from dfc.driver.fitting import room_in
from dfc.targets import find_target
from tests.designs import BINARY32, SMALL, bits, cable, plain_cell, stepping

pytestmark = pytest.mark.xdist_group("fitting")


def karma(cells=2048, **options):
    return dfc.compile(cable("karma", cells), **stepping("karma"), **options)


@pytest.mark.parametrize("budget", [0.2, {"dsp": 20}])
def test_auto_takes_the_most_pipes_that_fit(budget):
    room = room_in(find_target("ulx3s-85f"), budget)
    design = karma(pipes="auto", budget=budget)
    assert design.pipes > 1 and design.hardware.total_area.fits(room)
    assert not karma(pipes=design.pipes + 1).hardware.total_area.fits(room)


def test_auto_takes_no_pipes_that_would_wait():
    tissue = dfc.Tissue(plain_cell(), shape=(8,))
    assert dfc.compile(tissue, pipes="auto", **SMALL).pipes <= 2


def test_one_pipe_that_is_too_large_shares_as_little_as_it_can():
    options = {"cells": 64, "precision": BINARY32, "budget": {"dsp": 12}}
    design = karma(**options)
    interval = design.report["interval"]
    assert interval > 1 and design.report["estimate"]["dsp"] <= 12
    assert karma(64, precision=BINARY32, interval=interval - 1).report["estimate"]["dsp"] > 12
    assert design.report["cycles_per_step"] == design.autoloops["pass"] * interval
    expected = karma(64, precision=BINARY32).run(duration=2, engine="golden")
    assert bits(design.run(duration=2, engine="verilator")) == bits(expected)


def test_what_cannot_fit_is_refused_with_what_would():
    with pytest.raises(dfc.DfcError, match=r"DSP where there are 8.*\(estimated\). pipes=\d.* fit"):
        karma(256, pipes=8, target="icebreaker").build()
    with pytest.raises(dfc.DfcError, match=r"Not even one pipe fits.*block RAM where there are 30"):
        karma(100_000, pipes="auto", target="icebreaker")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 2}, "share of the device"),
        ({"budget": {"luts": 9}}, "There is no resource 'luts'"),
        ({"budget": 0.5, "pipes": 2}, "Leave out pipes"),
        ({"pipes": "auto", "interval": 2}, "chooses the interval"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        karma(**options)
