"""Myokit's side of `software.py`: its OpenCL solver, in float32, on Intel's CPU runtime.

It is timed between its progress reports, which come every 1000 steps once the device has done them.
The first stretch compiles the kernel and the last copies the states back, so both are left out.
"""

import itertools
import json
import os
import sys
import time

import myokit
import numpy as np


class Stopwatch(myokit.ProgressReporter):
    """Notes the clock and the share of the run that is done, at each report."""

    def __init__(self, clock) -> None:
        self.clock, self.notes = clock, []

    def update(self, progress: float) -> bool:
        self.notes.append((self.clock(), progress))
        return True


def main() -> None:
    sheet = json.loads(sys.argv[1])
    # The runtime starts a thread for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: sheet["threads"]])
    os.environ["OCL_ICD_VENDORS"] = f"{sys.prefix}/etc/OpenCL/vendors"
    myokit.OPENCL_INC, myokit.OPENCL_LIB = [f"{sys.prefix}/include"], [f"{sys.prefix}/lib"]
    model, side = myokit.parse_model(sheet["mmt"]), sheet["side"]
    pulse = myokit.pacing.blocktrain(period=1e6, duration=1)
    simulation = myokit.SimulationOpenCL(model, pulse, ncells=(side, side), rl=True)
    simulation.set_conductance(*[sheet["diffusion"] / sheet["dx"] ** 2] * 2)
    simulation.set_paced_cells(side, sheet["paced"])
    simulation.set_step_size(sheet["dt"])
    simulation.run(sheet["warm_up"], log=myokit.LOG_NONE)
    states = np.reshape(simulation.state(), (side * side, -1))
    voltage = states[:, model.label("membrane_potential").index()]
    watch, duration = Stopwatch(getattr(time, sheet["clock"])), sheet["repeats"] * sheet["timed"]
    simulation.run(duration, log=myokit.LOG_NONE, progress=watch)
    rates = [
        (done - begun) * duration / sheet["dt"] * side**2 / (end - start)
        for (start, begun), (end, done) in itertools.pairwise(watch.notes[:-1])
    ]
    print(json.dumps({"rate": max(rates), "excited": float(np.mean(voltage > sheet["threshold"]))}))


if __name__ == "__main__":
    main()
