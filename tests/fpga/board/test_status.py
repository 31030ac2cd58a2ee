"""The LEDs, and the signal of no lock, in simulation."""

from fractions import Fraction
from itertools import groupby

import pytest
from amaranth.sim import Simulator
from amaranth_boards.ulx3s import ULX3S_85F_Platform

import dfc
from dfc.fpga.board.status import StatusLeds
from dfc.targets import find_target
from tests.fpga.board.test_board import ECPIX5, on_platform
from tests.fpga.flow.test_build import tiny

HERTZ = 600
ULX3S, ICEBREAKER = find_target("ulx3s-85f").board, find_target("icebreaker").board
RGB = on_platform(ECPIX5).board


class Dark(ULX3S_85F_Platform):
    resources = tuple(x for x in ULX3S_85F_Platform.resources if x.name != "led")


def levels(board, locked, traffic):
    """Each LED's pin on every clock of three seconds."""
    leds, seen = StatusLeds(board.leds, 2, Fraction(HERTZ)), []

    async def bench(sim):
        for clock in range(3 * HERTZ):
            sim.set(leds.locked, locked(clock))
            sim.set(leds.traffic, traffic(clock))
            seen.append(list(map(sim.get, leds.pins)))
            await sim.tick()

    simulator = Simulator(leds)
    simulator.add_clock(1 / HERTZ)
    simulator.add_testbench(bench)
    simulator.run()
    return list(zip(*seen, strict=True))


def stretches(level):
    return [(value, len(list(run)) / HERTZ) for value, run in groupby(level)]


@pytest.mark.parametrize(("board", "on"), [(ULX3S, 1), (RGB, 0)])
@pytest.mark.parametrize("transport", [0, 1])
def test_the_heartbeat_needs_no_lock_and_one_edge_of_traffic_can_be_seen(board, on, transport):
    heartbeat, lock, traffic = levels(
        board, lambda clock: clock >= 2 * HERTZ, lambda clock: (clock >= HERTZ) << transport
    )
    assert len(stretches(heartbeat)) > 4
    assert all(0.3 < seconds < 0.7 for _, seconds in stretches(heartbeat)[:-1])
    assert stretches(lock) == [(1 - on, 2), (on, 1)]
    (_, dark), (level, lit), _ = stretches(traffic)
    assert level == on and 1 <= dark < 1.01 and 0.04 < lit < 0.2


def test_the_leds_are_the_boards_first():
    """The sites are from litex-boards' platforms."""
    sites = [[led.site for led in board.leds] for board in (ULX3S, ICEBREAKER)]
    assert sites == [["B2", "C2", "C1"], ["11", "37"]]
    assert 'LOCATE COMP "led[2]" SITE "C1"' in ULX3S.constraints([])
    assert [led.name for led in RGB.leds] == ["RGB LED 0", "RGB LED 1", "RGB LED 2"]


def test_a_board_with_two_leds_shows_the_heartbeat_and_the_lock():
    heartbeat, lock = levels(ICEBREAKER, lambda clock: 1, lambda clock: 0)
    assert set(heartbeat) == {0, 1} and set(lock) == {0}


def test_a_board_without_leds_has_no_pin_for_them():
    board = on_platform(f"{__name__}:Dark").board
    files = board.files(dfc.compile(tiny).hardware, board.clock(100))
    assert "led" not in files["board/top.v"] + files["board/pins.lpf"]
