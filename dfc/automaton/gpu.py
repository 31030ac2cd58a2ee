"""The automaton's reference on a GPU. `gpu.c` has its kernels."""

from importlib.resources import files

import numpy as np

from dfc.automaton.rules import REST, AutomatonJob, Neighbours
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.sim.gpu.device import Gpu, GpuBuffer

THREADS = 256
WORK_A_JOB = 1 << 34  # points times steps; between jobs, Python sees Ctrl-C
MOST_STEPS = 1 << 14


def automaton_source() -> str:
    constants = f"#define REST {REST}\n#define THREADS {THREADS}\n"
    return constants + files(__package__).joinpath("gpu.c").read_text()


class GpuAutomaton:
    """Keeps the mesh on the device, and the timers too for as long as a job lasts."""

    def __init__(self, gpu: Gpu, neighbours: Neighbours) -> None:
        self._gpu, self._points = gpu, len(neighbours.starts) - 1
        self.most_steps = max(1, min(MOST_STEPS, WORK_A_JOB // max(self._points, 1)))
        self._step, self._excite = (
            gpu.kernel(automaton_source(), x) for x in ("take_step", "excite")
        )
        self._starts = self._upload(neighbours.starts, np.int64)
        self._neighbours = self._upload(neighbours.points, np.int32)
        self._delays: tuple[Array, GpuBuffer] | None = None

    def __call__(self, job: AutomatonJob, arrival: Array) -> Array:
        if self._delays is None or self._delays[0] is not job.rules.delays:
            self._delays = job.rules.delays, self._upload(job.rules.delays, np.int16)
        points, stops = self._points, sorted({*job.excite, job.steps})
        timers, fired = np.array(job.timers, np.int16), np.zeros(points, np.uint32)
        held, first_fired = self._upload(timers, np.int16), self._upload(fired, np.uint32)
        offers = [self._upload(fired, np.uint32) for _ in range(2)]
        lists = [np.asarray(job.excite.get(stop, ()), np.int32) for stop in stops]
        listed = self._upload(np.concatenate(lists), np.int32)
        fixed = first_fired, self._starts, self._neighbours, self._delays[1], points, job.rules.span
        now = done = 0
        for stop, excited in zip(stops, lists, strict=True):
            for step in range(now, stop + 1) if stop > now else ():
                halves = int(step > now), step + 1 if step < stop else 0
                self._step(_groups(points), THREADS, held, *offers, *fixed, *halves)
                offers.reverse()
            if count := len(excited):
                self._excite(_groups(count), THREADS, held, listed, done, done + count)
            now, done = stop, done + count
        held.read(timers)
        first_fired.read(fired)
        np.minimum(arrival, np.where(fired, fired + (job.first - 1.0), np.inf), out=arrival)
        return timers

    def _upload(self, array: Array, dtype: type[np.integer]) -> GpuBuffer:
        remedy = 'Use a coarser mesh, or device="cpu".'
        return self._gpu.upload(np.asarray(array, dtype), "the automaton's mesh", remedy)


def _groups(threads: int) -> int:
    return -(-threads // THREADS)
