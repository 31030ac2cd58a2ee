"""The rules of the layout that import-linter's `layers` contract does not state."""

import ast
import re
import tomllib
from collections import Counter, defaultdict

import grimp
import networkx as nx
import pytest

from tests.paths import ROOT

SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
(CONTRACT,) = (x for x in SETTINGS["tool"]["importlinter"]["contracts"] if x["type"] == "layers")
LAYERS = [name.strip() for layer in CONTRACT["layers"] for name in layer.split("|")]
SOURCES = sorted((ROOT / "dfc").rglob("*.py"))
# Vivado's CONFIG_VOLTAGE is that of a supply.
CARDIOLOGY = re.compile(
    r"\b(cardi\w*|hearts?|tissues?|(?<!config )voltages?"
    r"|stimul(us|i)|pac(e|ed|es|ing)|apd|markov)\b"
)


@pytest.fixture(scope="module")
def imports():
    """Every import, inside functions and under TYPE_CHECKING too."""
    return grimp.build_graph("dfc", cache_dir=None)


def test_every_module_is_in_a_layer(imports):
    placed = {x for x in imports.modules if any(f"{x}.".startswith(f"{y}.") for y in LAYERS)}
    assert imports.modules - placed == {"dfc", "dfc.__main__", "dfc.cardiac"}


def test_no_layer_imports_the_top_package(imports):
    """Its names load lazily, which would hide an upward import from the contract."""
    assert imports.find_modules_that_directly_import("dfc") == set()


def test_no_siblings_import_each_other_in_a_circle(imports):
    siblings = nx.DiGraph()
    for importer in imports.modules:
        for imported in imports.find_modules_directly_imported_by(importer):
            one, other = importer.split("."), imported.split(".")
            for depth, (a, b) in enumerate(zip(one, other, strict=False), 1):
                if a != b:
                    siblings.add_edge(".".join(one[:depth]), ".".join(other[:depth]))
                    break
    assert siblings.has_edge("dfc.schedule", "dfc.ir")
    assert [x for x in nx.strongly_connected_components(siblings) if len(x) > 1] == []


def test_no_package_imports_a_module_that_imports_the_package(imports):
    modules = nx.DiGraph(
        (a, b) for a in imports.modules for b in imports.find_modules_directly_imported_by(a)
    )
    assert [x for x in nx.strongly_connected_components(modules) if len(x) > 1] == []


def test_nothing_below_the_cardiac_layer_speaks_of_cardiology():
    lower = LAYERS[LAYERS.index("dfc.cardiac.model") + 1 :]
    found = defaultdict(set)
    for path in SOURCES:
        if f"dfc.{path.relative_to(ROOT).parts[1]}" in lower:
            words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", path.read_text(encoding="utf-8"))
            for match in CARDIOLOGY.finditer(words.lower()):
                found[str(path.relative_to(ROOT))].add(match[0])
    assert "dfc.fpga" in lower and found == {}


def test_no_class_name_is_defined_twice():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in SOURCES)
    names = Counter(x.name for tree in trees for x in tree.body if isinstance(x, ast.ClassDef))
    assert names["Graph"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_the_tests_mirror_the_source():
    whole_program = {"examples", "format1", "fuzz"}
    folders = {
        path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")
    }
    strays = (x for x in folders if not (ROOT / "dfc" / x).is_dir())
    assert {str(x) for x in strays} == whole_program
