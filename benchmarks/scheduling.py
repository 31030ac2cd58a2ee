"""CPU time to schedule and to estimate large tissues. The baseline is linear growth in the pipes.

python benchmarks/scheduling.py
"""

import time
from dataclasses import replace

import scipy.optimize  # noqa: F401 (so that the first row does not pay for it)
from result_tables import Table

from dfc import models
from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import make_on_chip_kernel
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tuning.uniform_float import uniform_cell
from dfc.ir import Float
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.targets import find_target

GRID = Grid((1_000_000,), ((0, 1.6),))
DESIGNS = [  # the model, its format, pipes and the interval
    (models.beeler_reuter, Float(11, 53), 1, 1),
    (models.beeler_reuter, Float(11, 53), 1, 8),
    *((models.minimal, Float(8, 24), pipes, 1) for pipes in (1, 16, 64, 256)),
]
TABLE = Table(
    "scheduling",
    "python benchmarks/scheduling.py",
    "measured",
    {
        "cell": "Cell",
        "pipes": "Pipes",
        "interval": "Interval",
        "schedule": "Schedule, s",
        "estimate": "Estimate, s",
    },
    keys=3,
)

if __name__ == "__main__":
    target = find_target("vu9p")
    for model, format, pipes, interval in DESIGNS:
        step = make_step(model(), dt=0.01, method="euler", weights=GRID.weights, runtime=())
        cell = expand_functions(uniform_cell(step.graph, format))
        layout = replace(Layout.of(GRID, [], None), pipes=pipes)
        bits = lower(make_on_chip_kernel(cell, layout, step.voltage, "tissue"))
        began = time.process_time()
        pipeline = schedule(bits, target, interval=interval)
        scheduled = time.process_time()
        estimate(pipeline, target)
        TABLE.record(
            cell=f"{model.__name__}, {format}",
            pipes=pipes,
            interval=interval,
            schedule=round(scheduled - began, 1),
            estimate=round(time.process_time() - scheduled, 2),
        )
