"""docs/reference.md against the code: every public name, and every argument of what it lists."""

import inspect
import re
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name

import dfc
import dfc.testing

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
# What the page's words before a dot stand for.
OWNERS = {
    "dfc": "dfc",
    "automaton": "dfc:Automaton",
    "beat": "dfc.analysis:Beat",
    "bench": "dfc.testing:Testbench",
    "channel": "dfc.manager.manager:Channel",
    "counter": "dfc.stream.state:Counter",
    "design": "dfc.design.tissues:TissueDesign",
    "feedback": "dfc.stream.state:Feedback",
    "heart": "dfc.automaton.live:Live",
    "instance": "dfc.manager.manager:Instance",
    "k": "dfc.stream.scope:Scope",
    "kernel_design": "dfc.design.kernels:KernelDesign",
    "live": "dfc.runs.live:LiveRun",
    "manager": "dfc:Manager",
    "mesh": "dfc:Mesh",
    "model": "dfc:Model",
    "offset": "dfc.stream.offsets:Offset",
    "outputs": "dfc.design.results:KernelResult",
    "part": "dfc.cells.parts:Part",
    "ram": "dfc.stream.state:Ram",
    "result": "dfc.runs.result:Result",
    "sweep": "dfc.explore.exploration:Exploration",
    "vector": "dfc:Vector",
    "x": "dfc.stream.streams:Stream",
}


def listed():
    """Each name in the first column of a table, with its arguments in brackets if it has any."""
    columns = re.findall(r"^\| (`.*?) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return dict(re.findall(r"`(\w+\.[\w.]+)([^`]*)`", " ".join(columns)))


def exported(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield from exported(value) if inspect.ismodule(value) else [f"{module.__name__}.{name}"]


def arguments(function):
    """As the page writes them: with no types, and no default that only means "left out"."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))
    return re.sub(r"(?<==)(None|Ellipsis|<factory>)", "", text).replace("'", '"')


def test_every_public_name_is_listed():
    assert {*exported(dfc), *exported(dfc.testing)} - listed().keys() == set()


def test_what_is_listed_is_there_with_those_arguments():
    found = {}
    for name, written in listed().items():
        first, *path = name.split(".")
        owner = resolve_name(OWNERS[first])
        if written:
            found[name] = arguments(reduce(getattr, path, owner))
        elif hasattr(owner, path[0]) or re.search(rf"\b{path[0]}\b", inspect.getsource(owner)):
            found[name] = ""  # the class itself lacks the attributes that its instances are given
    assert found == listed()
