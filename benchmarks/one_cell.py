"""How soon one TP06 cell starts in software, and how fast it then runs, in CPU time.

The baseline is the float64 reference. A start leaves out `dfc.compile`.
"""

import time
from functools import partial

from result_tables import Table, significant

import dfc

DT = 0.02
BEAT = 1000  # ms
TABLE = Table(
    "one-cell",
    "python benchmarks/one_cell.py",
    "measured",
    {"precision": "Precision", "start": "Start, s", "step": "µs per step", "beats": "600 beats, s"},
)


def main() -> None:
    model, stepping = dfc.models.tp06("epi"), {"dt": DT, "method": "rush-larsen"}
    cases = [(None, 20), (dfc.dfeFloat(8, 24), 2), (dfc.dfeFloat(11, 53), 1), ("auto", 20)]
    for precision, beats in cases:
        if precision is None:
            run = partial(dfc.simulate, model, **stepping)
        else:
            design = dfc.compile(model, precision=precision, target="vu9p", **stepping)
            run = partial(design.run, check=False)
        seconds = []
        for duration in (DT, beats * BEAT):
            start = time.process_time()
            run(duration=duration, sample=None)
            seconds.append(time.process_time() - start)
        beat = seconds[1] / beats
        TABLE.record(
            precision=str(precision or "float64 reference"),
            start=round(seconds[0], 1),
            step=significant(beat * DT / BEAT * 1e6, 2),
            beats=round(600 * beat),
        )


if __name__ == "__main__":
    main()
