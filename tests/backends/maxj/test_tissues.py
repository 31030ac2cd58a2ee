import numpy as np
import pytest

import dfc
from dfc.cardiac.sim.engines.stateless import StatelessEngine
from dfc.cardiac.sim.running import run as driver
from dfc.driver.designs.maxj_project import tissue_job_text
from tests.backends.maxj.card import Card, maxj_files
from tests.cardiac.tissue import media

pytestmark = pytest.mark.xdist_group("maxj")

SINGLE = dfc.dfeFloat(8, 24)
# With MaxCompiler's exp and log, each state stays within this share of its greatest size.
BOUND = 1e-5
# Each model's step, and a stimulus that excites it in 1 ms.
CELLS = {"karma": (0.05, 3.0), "minimal": (0.05, 0.66), "beeler_reuter": (0.05, 50.0)}
slow = pytest.mark.slow


class OnCard(StatelessEngine):
    """A tissue engine. Its jobs count their ticks in passes, however long the card makes those."""

    def __init__(self, card, design):
        self._card, self._layout, self._host = card, design._layout, design.parts.host(None)
        self.formats = self._host.formats

    def run(self, states, job):
        job = self._layout.arranged(job, self.formats)
        text = tissue_job_text(self._card.ports, self._layout, self._host, states, job)
        return self._host.outcome(job, self._card.harvest(text))


def compare(card, design, engine="golden", **options):
    """Checks every state, and gives the expected result."""
    options |= {"record": design.states}
    expected = design.run(engine=engine, **options)
    actual = driver.run(design._setup, OnCard(card, design), **options)
    pairs = [(np.asarray(expected[x]), np.asarray(actual[x])) for x in design.states]
    error = max(np.abs(a - b).max() / (np.abs(a).max() or 1) for a, b in pairs)
    own_functions = any(
        f"KernelMath.{f}(" in x for x in card.files.values() for f in ("exp", "log")
    )
    assert error <= (BOUND if own_functions else 0)
    return expected


def one_cell(name, precision):
    dt, amplitude = CELLS[name]
    pulse = dfc.Stimulus(amplitude=amplitude, start=0.5, duration=1)
    tissue = dfc.Tissue(getattr(dfc.models, name)(), shape=(), stimuli=[pulse])
    return dfc.compile(tissue, dt=dt, method="rush-larsen", precision=precision, target="max5c")


def cable(precision):
    pulse = dfc.Stimulus(amplitude=0.66, start=0, duration=1, region=np.s_[:5])
    tissue = dfc.Tissue(
        dfc.models.minimal(), shape=(31,), dx=0.25, diffusion=0.1171, stimuli=[pulse]
    )
    options = {"dt": 0.05, "method": "rush-larsen", "pipes": 2}
    return dfc.compile(tissue, precision=precision, target="max5c", **options)


@pytest.mark.parametrize("precision", [SINGLE, pytest.param("auto", marks=slow)], ids=str)
@pytest.mark.parametrize("name", CELLS)
def test_a_cell_through_its_upstroke(server, name, precision):
    design = one_cell(name, precision)
    card = Card.of(server, design, slowness=0)
    result = compare(card, design, duration=2.5, sample=0.05)
    assert np.ptp(result.voltage) > CELLS[name][1] / 2
    assert precision != "auto" or "KernelMath.exp" not in "".join(card.files.values())


@slow
@pytest.mark.parametrize("name", CELLS)
def test_a_cell_through_a_whole_beat(server, name):
    design = one_cell(name, SINGLE)
    card = Card.of(server, design, slowness=0)
    result = compare(card, design, "native", duration=400, sample=1)  # golden's bits, sooner
    assert abs(result.voltage[-1] - result.voltage[0]) < np.ptp(result.voltage) / 10


@pytest.mark.parametrize("precision", [pytest.param(SINGLE, marks=slow), "auto"], ids=str)
def test_a_wave_in_the_minimal_cable(server, precision):
    design = cable(precision)
    card = Card.of(server, design)
    result = compare(card, design, duration=6, sample=0.5)
    assert result.voltage[-1, 10] > 1 > 0.1 > result.voltage[-1, -1]
    assert 'makeOffsetAutoLoop("pass", 16, ' in card.files["src/dfe/TissueKernel.java"]
    assert 16 < card.autoloops["pass"] != design.autoloops["pass"]


def plain_model():
    """Only the basic operators, an input, an output and a parameter."""
    model = dfc.Model("class")
    v, h = model.state("τ", 0.0), model.state("a.b", 1.0)
    tau, drive = model.parameter("reg", 0.3), model.input("*/ \\u", range=(0.01, 1))
    model.ode(v, h * v**2 * (1 - v) / tau - v / 6 + drive)
    model.ode(h, (1 - h) / 120 - v * h)
    model.output("flux", h * v)
    return model


def test_a_large_sheet_takes_one_tick_for_each_slot_and_is_exact(server, tmp_path):
    corner = dfc.Stimulus(amplitude=0.5, start=0, duration=1, region=np.s_[:3, :4])
    spots = dfc.Stimulus(amplitude=0.3, start=0.2, duration=1, region=np.eye(20, 35, dtype=bool))
    sheet = dfc.Tissue(
        plain_model(), shape=(20, 35), dx=0.5, diffusion=0.1, stimuli=[corner, spots]
    )
    options = {"precision": dfc.dfeFloat(8, 16), "runtime": {"reg": (0.2, 0.4)}, "pipes": 3}
    compiled = dfc.compile(sheet, dt=0.1, method="euler", target="max5c", **options)
    design = dfc.load_design(compiled.save(tmp_path))
    card = Card.of(server, design)
    assert card.files == maxj_files(compiled)
    assert all((tmp_path / "maxj" / path).read_text() == x for path, x in card.files.items())

    taus = np.linspace(0.2, 0.4, 700).reshape(20, 35)
    given = {"inputs": {"*/ \\u": np.linspace(0.01, 0.1, 10)}, "parameters": {"reg": taus}}
    compare(card, design, duration=1, sample=0.2, probes=[(0, 0), (7, 7), (19, 34)], **given)
    assert card.autoloops == {"pass": 20 * 12}

    job = card.files["job.txt"]
    assert "ticks 1000*pass + 240\n" in job and len(job) < 5000
    brief = job.replace("1000*pass", "2*pass").replace("scalar steps 1000", "scalar steps 2")
    assert len(card.harvest(brief).streams["states"][0]) == 2 * 240


@slow
@pytest.mark.parametrize("precision", [dfc.dfeFloat(8, 16), "auto"], ids=str)
@pytest.mark.parametrize("kind", ["masked ring", "everything"])
def test_masks_fibres_rings_and_timers_are_exact(server, tmp_path, kind, precision):
    sheet = media.tissue(kind, (4, 5), activation=0.6)
    options = {"dt": 0.125, "method": "euler", "precision": precision, "pipes": 2}
    design = dfc.load_design(dfc.compile(sheet, target="max5c", **options).save(tmp_path))
    card = Card.of(server, design)
    result = compare(card, design, duration=1, sample=0.25, initial=media.start(sheet.shape))
    assert result.final["activation"].any()


def test_a_sheet_in_lmem_is_exact(server):
    corner = dfc.Stimulus(amplitude=0.5, start=0.2, duration=0.5, region=np.s_[:3, :4])
    sheet = dfc.Tissue(plain_model(), shape=(9, 11), dx=0.5, diffusion=0.1, stimuli=[corner])
    options = {"precision": dfc.dfeFloat(8, 16), "pipes": 6, "memory": "external"}
    design = dfc.compile(sheet, dt=0.1, method="euler", target="max5c", **options)
    assert design.report["steps_per_pass"] == 2
    card = Card.of(server, design)
    given = {"inputs": {"*/ \\u": 0.05}, "probes": [(0, 0), (4, 4), (8, 10)]}
    result = compare(card, design, duration=1.5, sample=0.5, **given)
    assert np.ptp(result.voltage[-1]) > 0.1
    assert card.files["job.txt"].count("next\n") > 400
