"""The time from a call to its result, for one second of the Minimal cable on each board.

    python benchmarks/delivered.py [CASE ...] [--ms 2] [--unrouted]

Each design is built as `hardware.py` builds it, which the cache then spares. Each row has
`design.run_time` for the whole second. Emulating that would take hours, so clocks are counted in
the emulated board for `--ms` and for twice that, sampled as the whole second is, and the line
through them is extended. The case `cpu` times dfc's own engines on one thread of this machine.
"""

import argparse
import os
import time
import warnings
from dataclasses import replace
from functools import partial

from hardware import CASES, counted_clocks, tissue_of
from result_tables import Table, significant

import dfc
from dfc.targets import SerialLink, find_target

CABLE, DURATION = CASES["minimal"], 1000
MAPS = "Activation and APD maps"
MAP_PIPES = 8  # more would fit, but a third of the time is the link's, and these route quickly
TIMERS = {"activation": 0.5, "repolarisation": 0.13}
# The first has the sample that a whole second gets by default.
RUNS = {
    "Every cell": {"sample": 0.5},
    "One probe": {"sample": 0.1, "probes": [80]},
    MAPS: {"sample": None},
}
# The target, and what is recorded.
BOARD_CASES = {
    "ecpix5": ("ecpix5-85f", ["Every cell", "One probe"]),
    "ulx3s": ("ulx3s-85f", ["Every cell", "One probe"]),
    "ulx3s-maps": ("ulx3s-85f", [MAPS]),
    "arty": ("arty-a7-100t", ["Every cell", "One probe"]),
}
MOST_EMULATED_SECONDS = 0.5  # of the board's own time, which is a thousand times that here
BOARDS = Table(
    "delivered",
    "python benchmarks/delivered.py",
    "estimated",
    {
        "board": "Board",
        "run": "Recorded",
        "pipes": "Pipes",
        "mhz": "MHz",
        "clock": "Clock is",
        "predicted": "`run_time`, s",
        "counted": "From counted clocks, s",
    },
    keys=2,
)
CPU = Table(
    "delivered-cpu",
    "python benchmarks/delivered.py cpu",
    "measured",
    {"engine": "Engine", "first": "First call, s", "seconds": "Later calls, s"},
)


def with_timed_emulator(name: str):
    """The target, with an emulator that counts the board's time."""
    target = find_target(name)
    if not isinstance(link := target.board.link, SerialLink):
        return target
    return replace(target, board=replace(target.board, link=replace(link, timed=True)))


def counted_seconds(design, run: dict, ms: float) -> float | None:
    """The board's time for the whole duration, unless even a short run takes too long."""
    if design.run_time(duration=2 * ms, **run) > MOST_EMULATED_SECONDS:
        return None
    with design.emulate() as port, warnings.catch_warnings(action="ignore"):

        def seconds(duration: float) -> float:
            design.run(engine="board", port=port, duration=duration, check=False, **run)
            return port.seconds()

        short = seconds(ms)
        if run["sample"]:
            slope = (seconds(2 * ms) - short) / ms
        else:  # only the core works during the run, and the maps are slow to emulate twice
            slope = counted_clocks(design) / design.dt / (design.hardware.running_mhz * 1e6)
    return short + slope * (DURATION - ms)


def measure_board(case: str, ms: float, routed: bool) -> None:
    target, names = BOARD_CASES[case]
    tissue = tissue_of(CABLE, **(TIMERS if MAPS in names else {}))
    options = CABLE.options | ({"pipes": MAP_PIPES} if MAPS in names else {})
    design = dfc.compile(tissue, **options, target=with_timed_emulator(target))
    if routed and case != "arty":  # no open tool routes it
        design = design.build(attempts=1, fastest=True)
    for name in names:
        counted = ms and counted_seconds(design, RUNS[name], ms)
        BOARDS.record(
            board=target,
            run=name,
            pipes=design.pipes,
            mhz=round(design.hardware.running_mhz, 1),
            clock="routed" if "placed" in design.report else "asked for",
            predicted=significant(design.run_time(duration=DURATION, **RUNS[name])),
            counted=significant(counted) if counted else None,
        )


def measure_cpu() -> None:
    """Times the default run, which records every cell, by the wall clock."""
    os.environ["DFC_THREADS"] = "1"
    tissue = tissue_of(CABLE)
    stepping = {name: CABLE.options[name] for name in ("dt", "method")}
    engines = {
        "float64": partial(dfc.simulate, tissue, **stepping),
        "tuned": dfc.compile(tissue, **stepping).run,
    }
    for name, run in engines.items():
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            run(duration=DURATION)
            seconds.append(significant(time.perf_counter() - start, 2))
        CPU.record(engine=name, first=seconds[0], seconds=min(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    cases = [*BOARD_CASES, "cpu"]
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(cases))
    parser.add_argument("--ms", type=float, default=2, help="0 gives only the predictions")
    parser.add_argument("--unrouted", action="store_true", help="keep the clock that is asked for")
    options = parser.parse_args()
    for case in options.cases or cases:
        if case == "cpu":
            measure_cpu()
        else:
            measure_board(case, options.ms, routed=not options.unrouted)


if __name__ == "__main__":
    main()
