"""The mesh automaton on about 150,000 points: CPU time a step, and the kernel's clocks and size.

The baseline is the rules in plain NumPy, and both must end with the same timers.
Each time is the least of three. With --hardware, the first case is also run in Verilator and
synthesised. With --growth, it times the setting up of meshes of three sizes instead.
"""

import resource
import sys
import time

import numpy as np
from result_tables import Table, significant
from scipy.sparse import coo_array
from scipy.spatial import KDTree

import dfc

STEPS = 1000
SPACING = 1.14
SHORT_SPAN = 80
SPEED = Table(
    "automaton",
    "python benchmarks/automaton.py",
    "measured",
    {
        "case": "Case",
        "firing": "Points firing",
        "run": "`run`, ms",
        "advance": "`advance(1)`, ms",
        "numpy": "NumPy, ms",
        "clocks": "Kernel ticks",
        "kernel": "At 250 MHz, ms",
        "bram": "Block RAM, estimated",
    },
)
HARDWARE = Table(
    "automaton-hardware",
    "python benchmarks/automaton.py --hardware",
    "synthesised",
    {
        "case": "Case",
        "ticks": "Ticks in 100 steps",
        "clocks": "Clocks in Verilator",
        "estimated": "Logic, estimated",
        "logic": "Logic",
        "ff": "FF",
        "dsp": "DSP",
        "bram": "Block RAM",
    },
)
GROWTH = Table(
    "automaton-growth",
    "python benchmarks/automaton.py --growth",
    "measured",
    {
        "points": "Points",
        "generate": "Generate, s",
        "automaton": "`Automaton`, s",
        "surface": "`.surface`, s",
        "step": "Step, ms",
        "peak": "Peak memory, MB",
    },
)


def with_thirty_neighbours(mesh: dfc.Mesh) -> dfc.Mesh:
    """A copy with about 30 neighbours a point, and over 200 at a few, as the original mesh had."""
    tree, rows = KDTree(mesh.points), [mesh.tetrahedra]
    for step, nearest in ((1, 30), (10_000, 241)):
        centres = np.arange(0, len(mesh.points), step)
        near = tree.query(mesh.points[centres], k=nearest)[1][:, 1:]
        a, b = np.repeat(centres, nearest - 1), near.ravel()
        rows.append(np.stack([a, b, b, b], axis=1))
    return dfc.Mesh(mesh.points, np.vstack(rows))


def plain_numpy(automaton: dfc.Automaton, excite: dict) -> tuple[float, np.ndarray]:
    mesh, span = automaton.mesh, automaton.span
    a, b = np.vstack([mesh.edges, mesh.edges[:, ::-1]]).T
    length = np.linalg.norm(mesh.points[a] - mesh.points[b], axis=1)
    offers = coo_array((np.floor(-automaton.delay_per_mm * length).astype(np.int16), (a, b)))
    offers = offers.tocsr()
    timers = np.full(len(mesh.points), 5000, np.int16)
    start = time.process_time()
    for step in range(STEPS):
        timers[excite.get(step, [])] = 0
        made = offers[np.flatnonzero(timers == 0)]
        timers[made.indices[timers[made.indices] > span]] = -32768
        waiting = timers[made.indices] < 0
        np.maximum.at(timers, made.indices[waiting], made.data[waiting])
        timers = np.minimum(timers + 1, 5000)
    return time.process_time() - start, timers


def whole(automaton: dfc.Automaton, excite: dict) -> tuple[float, np.ndarray]:
    start = time.process_time()
    timers = automaton.run(steps=STEPS, excite=excite).timers
    return time.process_time() - start, timers


def stepwise(automaton: dfc.Automaton, excite: dict) -> tuple[float, np.ndarray]:
    live = automaton.open()
    start = time.process_time()
    for step in range(STEPS):
        if step in excite:
            live.excite(excite[step])
        live.advance()
    return time.process_time() - start, live.timers


def measure(title: str, automaton: dfc.Automaton, excite: dict, hardware: bool) -> None:
    design = automaton.compile(target="vu9p")
    counted = design.run(**automaton.inputs(design, steps=STEPS, excite=excite))
    times = []
    for way in (whole, stepwise, plain_numpy):
        seconds, timers = min((way(automaton, excite) for _ in range(3)), key=lambda run: run[0])
        assert (counted["timers"].ravel()[: len(timers)] == timers).all()
        times.append(1000 * seconds / STEPS)

    firings = np.bitwise_count(counted["fired"][:, 2].astype(np.uint64)).sum() / STEPS
    report, clocks = design.report, counted.ticks / (STEPS + 1)
    SPEED.record(
        case=title,
        firing=round(firings),
        **{way: round(ms, 3) for way, ms in zip(("run", "advance", "numpy"), times, strict=True)},
        clocks=round(clocks),
        kernel=round(clocks / report["clock_mhz"] / 1000, 3),
        bram=report["estimate"]["bram"],
    )
    if hardware:
        job = automaton.inputs(design, steps=100, excite={0: excite[0]})
        simulated, native = design.run(**job, engine="verilator"), design.run(**job)
        assert all((simulated[name] == native[name]).all() for name in native)
        synthesised = design.build().report["synthesised"]
        HARDWARE.record(
            case=title,
            ticks=native.ticks,
            clocks=simulated.clocks,
            estimated=report["estimate"]["logic"],
            **{kind: synthesised[kind] for kind in report["estimate"]},
        )


def growth() -> None:
    for spacing in (SPACING, 0.76, 0.51):
        clock = [time.process_time()]
        mesh = dfc.Mesh.ventricles(spacing=spacing)
        clock.append(time.process_time())
        automaton = dfc.Automaton(mesh)
        clock.append(time.process_time())
        assert len(mesh.surface)
        clock.append(time.process_time())
        step = min(whole(automaton, {0: [0], 500: [0]})[0] for _ in range(3)) * 1000 / STEPS
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        stages = zip(("generate", "automaton", "surface"), np.diff(clock), strict=True)
        GROWTH.record(
            points=len(mesh.points),
            **{stage: round(seconds, 1) for stage, seconds in stages},
            step=significant(step, 2),
            peak=round(peak),
        )


def main() -> None:
    lattice = dfc.Mesh.ventricles(spacing=SPACING)
    apex, side = lattice.near((0, 0, -85), radius=5), lattice.near((0, -32, -40), radius=18)
    meshes = (lattice, with_thirty_neighbours(lattice))
    for mesh in meshes:
        degrees = np.bincount(mesh.edges.ravel())
        print(f"{len(degrees):,} points, {degrees.mean():.1f} neighbours, at most {degrees.max()}")
    for mesh in meshes:
        neighbours = f"{2 * len(mesh.edges) / len(mesh.points):.0f} neighbours"
        beats = dict.fromkeys(range(0, STEPS, 500), apex)
        hardware = "--hardware" in sys.argv and mesh is lattice
        measure(f"Two beats, {neighbours}", dfc.Automaton(mesh), beats, hardware)
        arrival = dfc.Automaton(mesh).run(steps=STEPS, excite={0: apex}).arrival
        spiral = {0: apex, int(arrival[side[0]]) + SHORT_SPAN // 2: side}
        measure(f"Re-entry, {neighbours}", dfc.Automaton(mesh, span=SHORT_SPAN), spiral, False)


if __name__ == "__main__":
    (growth if "--growth" in sys.argv else main)()
