"""A design's MaxCompiler project, with a first job to run on the card."""

from dataclasses import replace
from functools import partial

import numpy as np

from dfc.backends import maxj
from dfc.cardiac.jobs.interface import Job, States
from dfc.cardiac.kernel.external_memory_host import ExternalMemoryHost
from dfc.cardiac.kernel.host import TissueHost
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import PASS
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.running import options
from dfc.cardiac.sim.running.pacing import Pacer
from dfc.cardiac.sim.running.per_cell_conditions import scaled_pacing
from dfc.cardiac.sim.setup import Setup
from dfc.driver.hardware import Hardware
from dfc.driver.running.random_data import random_inputs
from dfc.ir import REAL, Graph
from dfc.sim import golden

KERNEL_TICKS = 16
TISSUE_MS = 100
TISSUE_SAMPLES = 10


def kernel_project(hardware: Hardware) -> dict[str, str]:
    """The files of a kernel's or a manager's project, whose job is a few ticks of random tokens."""
    ports = hardware.maxj_ports()
    job = maxj.job_text(ports, random_inputs(hardware.graph, KERNEL_TICKS, seed=0))
    return _project(hardware, ports, f"# {KERNEL_TICKS} ticks of random numbers.\n{job}")


def tissue_project(hardware: Hardware, setup: Setup, layout: Layout, cell: Graph) -> dict[str, str]:
    """The files of a tissue's project, whose job is a short run from rest."""
    kind = ExternalMemoryHost if layout.cascade else TissueHost
    host = kind(cell, layout, hardware.graph, partial(golden.run, hardware.graph))
    ports, job = hardware.maxj_ports(), _first_job(setup, layout, host)
    states = options.first_state(setup, host.formats, None, None)
    heading = f"# {job.steps} steps of {setup.dt:g} ms from rest, with the tissue's own stimuli.\n"
    return _project(hardware, ports, heading + tissue_job_text(ports, layout, host, states, job))


def tissue_job_text(
    ports: maxj.MaxjPorts, layout: Layout, host: TissueHost, states: States, job: Job
) -> str:
    """A tissue's job, in the text form that the project's host program reads."""
    if isinstance(host, ExternalMemoryHost):
        # LMem does not order a read after a write, so each memory pass is a run of its own.
        runs = (
            maxj.job_text(ports, inputs, rooms=rooms)
            for inputs, rooms in host.each_pass(states, job)
        )
        return "next\n".join(runs)
    tokens = (len(job.samples) + 1) * layout.slots
    inputs = replace(host.feed(states, job), ticks=layout.slots)
    rooms = dict.fromkeys(ports.outputs, tokens)
    return maxj.job_text(ports, inputs, laps={PASS: job.steps}, rooms=rooms)


def _first_job(setup: Setup, layout: Layout, host: TissueHost) -> Job:
    formats, stimulus = host.formats, Port.stimulus()
    stimuli, scale = scaled_pacing(setup, formats, None)
    pacer = Pacer(stimuli, setup.grid, setup.dt, formats.get(stimulus, REAL), 0)
    pacing, steps = pacer.take(max(round(TISSUE_MS / setup.dt), 1))
    nearest_zero = {name: np.clip(0.0, *(ends or (0, 0))) for name, ends in setup.inputs.items()}
    return Job(
        steps,
        layout.arrange(pacing, formats[stimulus]) if stimulus in formats else pacing,
        samples=range(0, steps + 1, max(steps // TISSUE_SAMPLES, 1)),
        inputs=options.input_values(setup, formats, nearest_zero, steps),
        parameters=options.parameter_values(setup, formats, None) | scale,
    )


def _project(hardware: Hardware, ports: maxj.MaxjPorts, job: str) -> dict[str, str]:
    return maxj.project_files(hardware.name, ports, hardware.clock_mhz, job)
