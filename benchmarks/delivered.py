"""The time from a call to its result, for one second of the Minimal cable on each board.

    python benchmarks/delivered.py [TARGET ...] [--ms 5]

Each row has `design.run_time` for the whole second. Emulating that would take hours, so the clocks
are counted for two short runs, of `--ms` and of twice that, sampled as the whole second is. The
line through them is extended to one second. The clock is the one that the design was scheduled for.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.targets import SerialLink, find_target

CELLS, DT, DURATION = 8192, 0.0125, 1000
TIMERS = {"activation": 0.5, "repolarisation": 0.13}
# The tissue's timers, and the run's options. The first has the sample that a whole second gets.
RUNS = {
    "Every cell": ({}, {"sample": 0.5}),
    "One probe": ({}, {"sample": 0.1, "probes": [80]}),
    "Activation and APD maps": (TIMERS, {"sample": None}),
}
TABLE = Table(
    "delivered",
    "python benchmarks/delivered.py",
    "estimated",
    {
        "board": "Board",
        "run": "Recorded",
        "pipes": "Pipes",
        "mhz": "MHz",
        "predicted": "`run_time`, s",
        "counted": "From counted clocks, s",
        "emulated": "Emulated, ms",
    },
    keys=2,
)


def with_timed_emulator(name: str):
    """The target, with an emulator that counts the board's time."""
    target = find_target(name)
    if not isinstance(link := target.board.link, SerialLink):
        return target
    return replace(target, board=replace(target.board, link=replace(link, timed=True)))


def compiled(target: str, timers: dict):
    pulse = dfc.Stimulus(amplitude=0.66, duration=1, region=np.s_[:5])
    geometry = {"dx": 0.25, "diffusion": 0.1171}
    cable = dfc.Tissue(dfc.models.minimal(), CELLS, stimuli=[pulse], **geometry, **timers)
    return dfc.compile(cable, dt=DT, pipes="auto", target=with_timed_emulator(target))


def counted_seconds(design, run: dict, ms: float) -> float:
    """The board's time for the whole duration, extended from two short runs."""
    seconds = []
    with design.emulate() as port, warnings.catch_warnings(action="ignore"):
        for duration in (ms, 2 * ms):
            design.run(engine="board", port=port, duration=duration, check=False, **run)
            seconds.append(port.seconds())
    return seconds[0] + (seconds[1] - seconds[0]) * (DURATION - ms) / ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["ecpix5-85f", "ulx3s-85f", "arty-a7-100t"])
    parser.add_argument("--ms", type=float, default=5, help="0 gives only the predictions")
    options = parser.parse_args()
    for target in options.targets:
        for name, (timers, run) in RUNS.items():
            design = compiled(target, timers)
            counted = options.ms and counted_seconds(design, run, options.ms)
            TABLE.record(
                board=target,
                run=name,
                pipes=design.pipes,
                mhz=design.hardware.running_mhz,
                predicted=significant(design.run_time(duration=DURATION, **run)),
                counted=significant(counted) if counted else None,
                emulated=3 * options.ms or None,
            )


if __name__ == "__main__":
    main()
