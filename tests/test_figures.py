"""The benchmarks' saved figures: their wiring, and the manual that is written from them."""

import importlib
import json
import re

import pytest

from tests.paths import ROOT

BENCHMARKS = ROOT / "benchmarks"
RESULTS = BENCHMARKS / "results"


@pytest.fixture
def script(monkeypatch):
    """Imports a benchmark as running it does, with its folder on the path."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.fixture
def declared(script):
    """Each table of each benchmark that `run_all.py` runs, with that benchmark's name."""
    table_class = script("result_tables").Table
    return [
        (name, value)
        for name in script("run_all").RUNS
        for value in vars(script(name)).values()
        if isinstance(value, table_class)
    ]


def test_the_manual_has_the_saved_figures_and_listings(script):
    rendered = script("figures").rendered()
    stale = [path for path, text in rendered.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make figures`."


def test_each_benchmark_declares_what_its_file_holds(script, declared):
    assert declared
    for name, table in declared:
        saved = script("result_tables").load(table.name)
        assert f"benchmarks/{name}.py" in table.command
        assert (saved["command"], saved["label"]) == (table.command, table.label)
        assert list(saved["columns"].items()) == list(table.columns.items())
        assert {frozenset(row) for row in saved["rows"]} == {
            frozenset([*table.columns, "hardware", "dfc"])
        }


def test_each_table_stands_once_in_the_manual(declared):
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    shown = re.findall(r"<!-- figures: (\S+) -->", text)
    assert len(shown) == len(set(shown))
    assert {table.name for _, table in declared} <= set(shown)


def test_outside_figures_fit_their_tables(script):
    tables = script("result_tables")
    named = json.loads((BENCHMARKS / "baselines.json").read_text(encoding="utf-8"))["tables"]
    for name in named.keys() - {"headline"}:
        for row in tables.baselines(name):
            assert row.keys() - tables.load(name)["columns"].keys() == {"source"}


def test_a_row_replaces_the_one_with_its_keys(script, tmp_path, monkeypatch):
    monkeypatch.setenv("DFC_RESULTS", str(tmp_path))
    columns = {"model": "Model", "pipes": "Pipes", "logic": "Logic"}
    table = script("result_tables").Table("sizes", "a command", "estimated", columns, keys=2)
    for pipes, logic in ((1, 100), (2, 200), (1, 150)):
        table.record(model="m", pipes=pipes, logic=logic)
    rows = json.loads((tmp_path / "sizes.json").read_text(encoding="utf-8"))["rows"]
    assert [(row["pipes"], row["logic"]) for row in rows] == [(1, 150), (2, 200)]
    with pytest.raises(ValueError, match="has the columns"):
        table.record(model="m", pipes=1)


def test_a_table_cites_its_sources_and_omits_empty_columns(script):
    rows = [{"name": "ours", "size": 12345, "ff": None}, {"name": "theirs", "source": "A book."}]
    text = script("figures").markdown({"name": "Name", "size": "Size", "ff": "FF"}, rows, "How.")
    assert text.splitlines() == [
        "| Name | Size |",
        "|---|---:|",
        "| ours | 12,345 |",
        "| theirs¹ |  |",
        "",
        "How.",
        "¹A book.",
    ]


def test_the_architecture_page_places_every_layer(script):
    page = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    modules = [module for layer in script("layers").layers() for module in layer]
    assert "dfc.ir" in modules
    assert [module for module in modules if f"`{module}`" not in page] == []
