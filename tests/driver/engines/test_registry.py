"""An engine is one file and one registration, and what it cannot do is refused by name."""

import numpy as np
import pytest

import dfc
from dfc.driver.engines.engine import Capability, Engine
from dfc.driver.engines.registry import engine_names, find_engine
from dfc.tools.cli import main
from tests.designs import bits, small_design

ENTRY_POINTS = """\
[dfc.engines]
ticking = tests.driver.engines.ticking_engine:ENGINE
misnamed = tests.driver.engines.ticking_engine:ENGINE
unmade = tests.driver.engines.ticking_engine:Ticking
missing = tests.driver.engines.absent:ENGINE
failing = failing_engine:ENGINE
nameless = nameless_engine:ENGINE
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """What pip leaves of a package with those entry points."""
    folder = tmp_path / "site" / "ticking-1.0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Name: ticking\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(ENTRY_POINTS)
    (folder.parent / "failing_engine.py").write_text("raise OSError('no driver')")
    nameless = "from dfc.driver.engines.engine import Engine\nENGINE = Engine()"
    (folder.parent / "nameless_engine.py").write_text(nameless)
    monkeypatch.syspath_prepend(folder.parent)


@dfc.kernel
def pairs(k):
    x = k.input("x", dfc.dfeInt(16))
    k.output("y", x + x.offset(-1))


def test_a_registered_engine_runs_a_kernel():
    design, streams = dfc.compile(pairs), {"x": [1, 2, 4, 8]}
    for engine in ("golden", "ticking"):
        assert design.run(streams, engine=engine)["y"].tolist() == [1, 3, 6, 12]
    assert engine_names()[:4] == ["golden", "native", "verilator", "board"]
    assert "ticking" in engine_names()


def test_it_gets_tissues_through_the_host(tmp_path):
    design = small_design()
    expected = design.run(duration=2, engine="golden")
    actual = design.run(duration=2, engine="ticking")
    assert np.ptp(expected.voltage) > 0.2 and np.array_equal(actual.voltage, expected.voltage)
    assert actual.provenance["options"]["engine"] == "ticking"
    with design.open("ticking") as live:
        live.advance(0.5)
        assert bits(live.advance(1.5)) == bits(expected)
    folder, out = design.save(tmp_path / "design"), tmp_path / "run.npz"
    with pytest.raises(SystemExit) as stop:
        main(["run", str(folder), "--engine", "ticking", "--duration", "2", "--out", str(out)])
    assert stop.value.code == 0 and bits(dfc.load_result(out)) == bits(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "tickling"}, "no engine 'tickling'.*ticking"),
        ({"engine": "reference"}, "use dfc.simulate"),
        ({"engine": ["native"]}, "no engine"),
        ({"engine": "misnamed"}, "not an instance of Engine with that name"),
        ({"engine": "unmade"}, "not an instance of Engine"),
        ({"engine": "missing"}, "cannot be imported"),
        ({"engine": "failing"}, r"failing_engine:ENGINE, .*imported \(OSError: no driver"),
        ({"engine": "nameless"}, "not an instance of Engine with that name"),
        ({"engine": "ticking", "waveform": "a.vcd"}, 'cannot write a waveform. Choose "verilator"'),
        ({"port": "COM3"}, '"native" cannot connect to a port. Choose "board"'),
    ],
)
def test_a_wrong_engine_or_option_is_named_for_kernels_and_tissues(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.compile(pairs).run({"x": [1]}, **options)
    with pytest.raises(dfc.DfcError, match=message):
        small_design().run(duration=1, **options)


def test_an_engine_does_only_what_it_declares():
    class OnlyTissues(Engine):
        name, capabilities = "tissues", frozenset({Capability.TISSUES})

    design = dfc.compile(pairs)
    with pytest.raises(dfc.DfcError, match='"tissues" cannot run a kernel'):
        design.run({"x": [1]}, engine=OnlyTissues())
    with pytest.raises(dfc.DfcError, match=r'arithmetic wraps\. Choose "golden" or "native"'):
        design.run({"x": [1]}, engine="ticking", on_overflow="flag")


@pytest.mark.parametrize(("stalls", "seeds"), [({Capability.STALLS}, [7]), (set(), [None])])
def test_a_cosimulation_asks_for_stalls_of_any_engine_that_declares_them(stalls, seeds):
    asked = []

    class Recording(Engine):
        name, capabilities = "recording", Engine.capabilities | stalls

        def kernel(self, parts, options):
            asked.append(options.stall_seed)
            return find_engine("golden").kernel(parts, options)

    assert dfc.compile(pairs).cosim(ticks=10, seed=7, engine=Recording()) >= 10
    assert asked == seeds
