"""Small designs for a board, and a serial line that misbehaves."""

import os
import select
import threading
import tty
from contextlib import contextmanager
from functools import cache

import numpy as np

import dfc
from tests.designs import SMALL, leaky_cell


@cache
def cable():
    pulse = dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, region=np.s_[:3])
    tissue = dfc.Tissue(leaky_cell(), shape=(11,), dx=1, diffusion=1, stimuli=[pulse])
    return dfc.compile(tissue, pipes=2, max_stimuli=2, runtime={"leak": (0.1, 1)}, **SMALL)


@dfc.kernel
def mixer(k):
    a, b = k.input("a", dfc.dfeUInt(8)), k.input("b", dfc.dfeUInt(72))
    table = k.host_rom("table", dfc.dfeUInt(40), 4)
    total = a.cast(b.format) + b + table[a.cast(dfc.dfeUInt(2))].cast(b.format)
    k.output("total", total + k.scalar("bias", b.format))
    k.output("large", a, enable=a > 200)
    k.scalar_output("last", a)
    k.print("a is {}", a, when=a == 192)


@contextmanager
def noisy_line(port, spoil):
    """Yields a port that leads to `port`. `spoil(data, towards_board)` changes what passes."""
    near, own = os.openpty()
    tty.setraw(own)
    far, stop = os.open(port, os.O_RDWR | os.O_NOCTTY), threading.Event()

    def relay():
        while not stop.is_set():
            for source in select.select([near, far], [], [], 0.05)[0]:
                data = spoil(os.read(source, 4096), source == near)
                os.write(far if source == near else near, data)

    thread = threading.Thread(target=relay)
    thread.start()
    try:
        yield os.ttyname(own)
    finally:
        stop.set()
        thread.join()
        for end in (near, own, far):
            os.close(end)


@cache
def long_cable(target="ulx3s-85f", clock_mhz=32, **timers):
    """A cable in fixed point that is long enough for its states to stay on the board."""
    pulse = dfc.Stimulus(amplitude=1, start=0.25, duration=0.5, period=2, region=np.s_[:3])
    model = dfc.Model("driven")
    v, w = model.state("v", 0.0), model.state("w", 0.25)
    model.ode(v, model.parameter("drive", 0.0) - v / 2 - w / 8)
    model.ode(w, (v - w) / 4)
    tissue = dfc.Tissue(model, shape=(399,), dx=1, diffusion=1, stimuli=[pulse], **timers)
    options = SMALL | {"precision": "auto", "runtime": {"drive": (0, 0.5)}}
    return dfc.compile(
        tissue, pipes=2, max_stimuli=1, target=target, clock_mhz=clock_mhz, **options
    )
