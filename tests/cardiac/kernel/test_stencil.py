"""Each stencil in hardware and in the engines, against the reference."""

import numpy as np
import pytest
from scipy import sparse

import dfc
from dfc.cardiac.sim.engines.compiled import temporal_blocking
from dfc.cardiac.sim.running.activation_timers import activation_times
from dfc.cardiac.tissue.laplacian import diffusion_matrix, volumes
from tests.cardiac.kernel.test_on_chip import WIDE, run_kernel
from tests.cardiac.sim.small import bucket
from tests.cardiac.tissue import media
from tests.designs import SMALL, bits

slow = pytest.mark.slow
LINK_ERROR = 2**-13  # the relative rounding of a link, and the voltages span 1
QUICK = [("masked ring", (2, 5), 2), ("everything", (7,), 3), ("fibres", (3, 5), 2)]
SHAPES = [((2,), 1), ((7,), 3), ((3, 5), 2), ((2, 2), 1), ((1, 4), 4), ((4, 1), 2), ((2, 3, 4), 3)]
CASES = [
    pytest.param(kind, *case, id=f"{kind}-{case}", marks=[] if (kind, *case) in QUICK else slow)
    for kind, *case in dict.fromkeys([*QUICK, *((k, *s) for k in media.KINDS for s in SHAPES)])
]


def check(tissue, design, atol, kernel=run_kernel):
    options = {"duration": 2, "sample": 0.25, "initial": media.start(tissue.shape)}
    expected = dfc.simulate(tissue, dt=0.125, method="euler", **options)
    actual = kernel(design, **options)
    np.testing.assert_allclose(actual.voltage, expected.voltage, atol=atol)
    for engine in ("golden", "native"):
        assert bits(design.run(engine=engine, **options)) == bits(actual)
    return actual, expected


@pytest.mark.parametrize(("kind", "shape", "pipes"), CASES)
def test_every_stencil_finds_its_neighbours_in_fixed_point(kind, shape, pipes, monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    tissue = media.tissue(kind, shape)
    design = dfc.compile(tissue, dt=0.125, method="euler", pipes=pipes, target="generic")
    check(tissue, design, atol=LINK_ERROR if tissue.grid.medium else 1e-6)


@pytest.mark.parametrize(
    ("kind", "shape", "pipes"),
    [("tube", (3, 3), 1), pytest.param("everything", (3, 2, 3), 2, marks=slow)],
)
def test_a_medium_in_floats(kind, shape, pipes):
    tissue = media.tissue(kind, shape)
    check(tissue, dfc.compile(tissue, pipes=pipes, target="generic", **WIDE), atol=1e-6)


@slow
@pytest.mark.parametrize("memory", ["chip", "external"])
@pytest.mark.parametrize("precision", [SMALL["precision"], "auto"], ids=str)
def test_a_saved_design_with_everything_matches_golden_in_verilator(precision, memory, tmp_path):
    tissue = media.tissue("everything", (4, 5), activation=0.6)
    options = {"precision": precision, "pipes": 2, "target": "generic", "memory": memory}
    design = dfc.load_design(dfc.compile(tissue, **SMALL | options).save(tmp_path))
    actual, expected = check(tissue, design, 3e-3, lambda x, **o: x.run(engine="verilator", **o))
    times = activation_times(actual)
    np.testing.assert_allclose(times, activation_times(expected), atol=0.125)
    assert 0 < np.isnan(times).sum() < times.size
    assert design.cosim(duration=1) > 0


def test_fixed_point_keeps_the_charge_in_a_mask_to_within_its_rounding(monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    tissue = dfc.Tissue(bucket(), (9, 11), **media.options("everything", (9, 11)))
    design = dfc.compile(tissue, dt=0.125, method="euler", target="generic")
    result = design.run(duration=12.5, sample=12.5, initial=media.start((9, 11)))
    before, after = (np.sum(v * volumes(tissue.grid)) for v in result.voltage)
    assert np.ptp(result.voltage[1] - result.voltage[0]) > 0.5
    assert abs(after - before) < 100 * 99 * float(media.FIXED.ulp) / 2


@pytest.mark.parametrize("kind", ["masked", "fibres", "tube"])
def test_a_sheet_takes_one_clock_for_each_slot(kind, monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    design = dfc.compile(media.tissue(kind, (20, 21)), dt=0.125, method="euler", pipes=2)
    assert design.report["cycles_per_step"] == 20 * 11


def test_a_small_torus_whose_look_ahead_is_longer_than_its_slots(monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    tissue = media.tissue("everything", (4, 5))
    design = dfc.compile(tissue, dt=0.125, method="euler", pipes=2, target="generic")
    check(tissue, design, atol=LINK_ERROR)


def test_links_are_as_fine_as_the_tolerance_needs(monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    tissue = media.tissue("varying", (7,))
    check(tissue, dfc.compile(tissue, dt=0.125, method="euler", tolerance=1e-6), atol=1e-6)


def test_a_ring_cannot_be_shortened():
    with pytest.raises(dfc.DfcError, match="two ends"):
        dfc.compile(media.tissue("periodic", (7,)), **SMALL).resized(5)


@pytest.mark.parametrize("kind", ["masked", "everything", pytest.param("tube", marks=slow)])
def test_threads_and_cache_blocks_change_no_bit(kind, monkeypatch):
    monkeypatch.setattr("dfc.driver.compiler.cached_precision", media.in_fixed_point)
    options = media.options(kind, (90, 23))
    options["mask"] = np.ones((90, 23), bool) & options.get("mask", True)
    options["mask"][40:45] = False  # whole vectors, which are passed over
    tissue = dfc.Tissue(bucket(), (90, 23), **options)
    step = sparse.eye_array(90 * 23) + diffusion_matrix(tissue.grid) / 8
    expected = media.start((90, 23))["v"].ravel()
    for _ in range(41):
        expected = step @ expected
    design = dfc.compile(tissue, dt=0.125, method="euler", target="generic")
    given = {"duration": 41 / 8, "sample": None, "initial": media.start((90, 23))}
    alone = bits(design.run(**given))
    for name in ("THREAD_WORK", "START_WORK"):
        monkeypatch.setattr(temporal_blocking, name, 1)
    for threads in "13":
        monkeypatch.setenv("DFC_THREADS", threads)
        actual = dfc.simulate(tissue, dt=0.125, method="euler", **given).final["v"]
        np.testing.assert_allclose(actual.ravel(), expected, atol=1e-13)
        assert bits(design.run(**given)) == alone


@slow
def test_a_tuned_wave_keeps_its_times_through_fibres_a_slow_zone_and_round_a_scar():
    y, x = np.indices((40, 41))
    sheet = dfc.Tissue(
        dfc.models.minimal(),
        (40, 41),
        dx=0.25,
        diffusion=[rate * np.where(x > 30, 0.3, 1) for rate in (0.1171, 0.04)],
        fibres=(np.cos(np.pi / 6), np.sin(np.pi / 6)),
        mask=np.hypot(x - 18, y - 18) > 6,
        stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:6, :6]),
    )
    design = dfc.compile(sheet, dt=0.05, method="euler")
    runs = design.run(duration=70), dfc.simulate(sheet, duration=70, dt=0.05, method="euler")
    actual, expected = (dfc.analysis.activation_times(r.t, r.voltage) for r in runs)
    assert np.array_equal(np.isfinite(expected), sheet.grid.inside)
    np.testing.assert_allclose(actual, expected, rtol=0.002, atol=0.005)
    assert design.report["cycles_per_step"] == 40 * 41
    assert design.cosim(duration=1) > 0
