"""`design.run_time`, against the clocks that an emulated board counts."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import dfc
from dfc.driver.report.summary import summary
from dfc.targets import find_target
from tests.designs import bits
from tests.fpga.boards import cable, long_cable

RANDOM = np.random.default_rng(0)
START = {"v": RANDOM.uniform(0, 0.3, 399), "w": RANDOM.uniform(0, 0.2, 399)}


def timed_serial():
    """The ULX3S, with an emulator that keeps time."""
    ulx3s = find_target("ulx3s-85f")
    return replace(ulx3s, board=replace(ulx3s.board, link=replace(ulx3s.board.link, timed=True)))


@dfc.kernel
def sieve(k):
    x = k.input("x", dfc.dfeUInt(19))
    k.output("large", [x, x ^ 1, x ^ 2], enable=x > 100_000)


@cache
def compiled(what, link):
    target, mhz = (timed_serial(), 32) if link == "serial" else ("ecpix5-85f", 100)
    if what == "kernel":
        return dfc.compile(sieve, target=target, clock_mhz=mhz)
    return long_cable.__wrapped__(target, mhz)


@pytest.fixture(scope="module")
def board(request):
    design = compiled(*request.param)
    with design.emulate() as port:
        yield design, port


def case(what, link, name, *marks, **run):
    return pytest.param((what, link), run, id=f"{link} {name}", marks=marks)


CI = pytest.mark.ci
TOKENS = {"x": RANDOM.integers(1 << 19, size=3000)}
CASES = [
    case("tissue", "serial", "computing", CI, duration=2500, sample=None, stimuli=[]),
    case("tissue", "serial", "samples", CI, duration=2, sample=0.125),
    case("tissue", "serial", "loading", CI, duration=1, sample=None, initial=START),
    case("tissue", "serial", "bursts", duration=2400, sample=300, record=["w"], stimuli=[]),
    case("tissue", "serial", "probes", duration=300, sample=0.125, probes=[3, 200]),
    case("kernel", "serial", "streams", streams=TOKENS),
    case("kernel", "serial", "few tokens", streams={"x": [1, 2]}),
    case("tissue", "ethernet", "computing", duration=400, sample=None, stimuli=[]),
    case("tissue", "ethernet", "samples", duration=20, sample=0.125, record=["w"]),
    case("tissue", "ethernet", "loading", duration=1, sample=None, initial=START),
    case("kernel", "ethernet", "streams", streams={"x": np.tile(TOKENS["x"], 8)}),
]


@pytest.mark.slow
@pytest.mark.xdist_group("timed boards")
@pytest.mark.parametrize(("board", "run"), CASES, indirect=["board"], scope="module")
def test_it_is_within_a_tenth_of_the_counted_clocks(board, run):
    design, port = board
    port.seconds()
    with warnings.catch_warnings(action="ignore", category=dfc.DfcWarning):
        design.run(engine="board", port=port, **run)
    assert design.run_time(port=port, **run) == pytest.approx(port.seconds(), rel=0.1)


def test_a_long_run_takes_its_clocks_or_its_bytes():
    design, still = cable(), {"duration": 20_000, "inputs": {"drive": 0}}
    clocks = 160_000 * design.report["cycles_per_step"]
    assert design.run_time(sample=None, **still) > clocks / 100e6
    # Each sample has six slots of two voltages and two outputs, of 18 bits each, and their tags.
    line = 160_000 * (6 * 4 * 18 / 8 * 9 / 8 + 1) * 10 / 3e6
    assert line < design.run_time(sample=0.125, **still) < 1.4 * line


def test_the_report_has_the_default_run_and_the_size_with_the_link():
    design = cable()
    report, seconds = design.report, design.run_time(duration=1000, inputs={"drive": 0})
    assert report["default_run"] == {"ms": 1000, "seconds": seconds, "link": "serial link"}
    assert report["with_link"]["logic"] > report["estimate"]["logic"] + 500
    assert f"{seconds:.3g} s for 1000 ms" in summary(report)
    slower = design.with_build({"placed": {"clock_mhz": 0.1}}, {})
    assert slower.report["default_run"]["seconds"] > seconds


def test_it_needs_a_board():
    with pytest.raises(dfc.DfcError, match="not on the engine 'native'"):
        cable().run_time(duration=1, engine="native")
    with pytest.raises(dfc.DfcError, match="knows no board for the target generic"):
        dfc.compile(sieve, target="generic").run_time({"x": [1]})


@pytest.mark.slow
def test_maps_need_only_the_timers_and_the_other_states_come_when_asked_for():
    design = long_cable.__wrapped__(timed_serial(), activation=0.2, repolarisation=0.1)
    run = {
        "duration": 6,
        "sample": None,
        "stimuli": dfc.Stimulus(1, duration=0.5, region=np.s_[:9]),
    }
    expected = design.run(engine="golden", **run)
    with design.emulate() as port:
        first = design.run(engine="board", port=port, **run)
        assert design.run_time(**run) == pytest.approx(port.seconds(), rel=0.1)
        assert np.isfinite(dfc.analysis.apd(first)).any()
        for measure in (dfc.analysis.activation_times, dfc.analysis.apd):
            np.testing.assert_array_equal(measure(first), measure(expected))
        assert port.seconds() == 0
        # The board no longer has the first run's states, and still has the second's.
        second = design.run(engine="board", port=port, **run | {"duration": 1})
        assert bits(first) == bits(expected)
        port.seconds()
        assert bits(second) == bits(design.run(engine="golden", **run | {"duration": 1}))
        assert port.seconds() > 399 * (2 * 16 + 2 * 27) / 8 * 10 / 3e6
