from dataclasses import replace

import numpy as np
import pytest

from dfc.cardiac.jobs.compressor import Compressor
from dfc.cardiac.jobs.interface import Job
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.encoding import from_engine, to_engine
from dfc.cardiac.sim.engines.compiled import temporal_blocking
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.tissue.grid import Grid, Mask
from dfc.ir import REAL, Builder, Fix, Float
from tests.cardiac.sim.engines.jobs import UNPACED
from tests.cardiac.sim.small import tissue_engine

STEPS = 40
V = Port.state("v")
SOME = np.r_[0, 3:73, 75, 93:98, 99]  # spans for each width of vector, with short and long gaps


def accumulator(format, coupled=False):
    """v gains the input on every step, or an eighth of its second difference."""
    b = Builder("cell")
    v, gain = (b.add("arg", [], format, label=label) for label in ("state:v", "input:gain"))
    if coupled:
        flow = b.add("arg", [], format, label="coupling:0")
        gain = b.add("mul", [flow, b.constant(0.125, format)], format)
    b.ret("next:v", b.add("add", [v, gain], format))
    return b.finish()


def compressor(cells=SOME, rows=12):
    return Compressor(V, cells, np.zeros((rows, len(cells)), np.uint64), 1, 1.0, wait=3)


def run(engine, format, cells, kept):
    """Two jobs, of odd lengths. Gives the voltage on every step."""
    random = np.random.default_rng(0)
    state = {"v": to_engine(random.uniform(1, 5, cells) * (1 - 2 * signed(format)), format, "")}
    gains = to_engine(np.cumsum(random.normal(0, 0.02, STEPS + 1)) % 0.1, format, "")
    job = Job(17, UNPACED, range(17), (V,), None, {"gain": gains}, {}, kept)
    rest = replace(job, steps=STEPS - 17, samples=range(STEPS - 16))
    session = engine.open()
    session.load(state)
    samples = [session.advance(each).samples[V] for each in (job, rest)]
    return from_engine(np.concatenate(samples), format)


def signed(format):
    return getattr(format, "signed", True)


def by_definition(voltage, kept):
    kept.skip(3)
    kept.start(voltage[3])
    for frame in voltage[4:]:
        kept.step(frame)
    return kept


@pytest.mark.parametrize(
    "format",
    [Fix(6, 20), Fix(4, 28, False), Fix(8, 40), Fix(8, 70), Float(5, 11), Float(11, 53)],
    ids=str,
)
def test_native_and_golden_keep_the_same_points(format):
    native, golden = compressor(), compressor()
    for name, kept in (("native", native), ("golden", golden)):
        voltage = run(
            tissue_engine(accumulator(format), Grid((100,)), "v", name), format, 100, kept
        )
    assert golden.counts.max() > len(golden.points)  # so the ring is used
    assert np.array_equal(native.points, golden.points)
    assert np.array_equal(golden.points, by_definition(voltage, compressor()).points)


@pytest.mark.parametrize("masked", [False, True])
def test_threads_and_tiles_change_no_point(masked, monkeypatch):
    monkeypatch.setenv("DFC_THREADS", "3")
    monkeypatch.setattr(temporal_blocking, "THREAD_WORK", 1)
    monkeypatch.setattr(temporal_blocking, "START_WORK", 1)
    inside = np.arange(3001) % 70 < (43 if masked else 70)
    cells = np.flatnonzero(inside & (np.arange(3001) % 700 != 5))
    grid = Grid((3001,), ((0, 0.125),), mask=Mask.of(inside) if masked else None)
    engine = Reference(accumulator(REAL, coupled=True), grid, "v")
    kept = compressor(cells, STEPS)
    expected = by_definition(run(engine, REAL, 3001, kept), compressor(cells, STEPS))
    assert np.array_equal(kept.points, expected.points) and kept.steps == STEPS - 3
