"""docs/reference/api.md against the code: every public name, and every argument that it lists."""

import inspect
import re
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name

import dfc
import dfc.targets
import dfc.testing

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/api.md"
# What the page's words before a dot stand for.
OWNERS = {
    "dfc": "dfc",
    "automaton": "dfc:Automaton",
    "beat": "dfc.analysis:Beat",
    "bench": "dfc.testing:Testbench",
    "channel": "dfc.lang.manager.manager:Channel",
    "counter": "dfc.lang.stream.state:Counter",
    "design": "dfc.driver.designs.tissue:TissueDesign",
    "exploration": "dfc.tools.explore.exploration:Exploration",
    "feedback": "dfc.lang.stream.state:Feedback",
    "found": "dfc.cardiac.checking.report:Check",
    "heart": "dfc.automaton.runs:LiveAutomaton",
    "instance": "dfc.lang.manager.manager:Instance",
    "k": "dfc.lang.stream.scope:Scope",
    "kernel_design": "dfc.driver.designs.kernel:KernelDesign",
    "live": "dfc.cardiac.sim.running.live:LiveRun",
    "manager": "dfc:Manager",
    "mesh": "dfc:Mesh",
    "model": "dfc:Model",
    "offset": "dfc.lang.stream.offsets:Offset",
    "outputs": "dfc.driver.running.kernel_result:KernelResult",
    "part": "dfc.cardiac.model.model:Part",
    "ram": "dfc.lang.stream.state:Ram",
    "result": "dfc.cardiac.sim.results.result:Result",
    "tissue": "dfc:Tissue",
    "vector": "dfc:Vector",
    "x": "dfc.lang.stream.streams:Stream",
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
    public = {*exported(dfc), *exported(dfc.targets), *exported(dfc.testing)}
    assert public - listed().keys() == set()


def test_what_is_listed_is_there_with_those_arguments():
    found = {}
    for name, written in listed().items():
        first, *path = name.split(".")
        owner = resolve_name(OWNERS[first])
        if written:
            found[name] = arguments(reduce(getattr, path, owner))
        elif len(path) > 1:
            reduce(getattr, path, owner)
            found[name] = ""
        elif hasattr(owner, path[0]) or re.search(rf"\b{path[0]}\b", inspect.getsource(owner)):
            found[name] = ""  # the class itself lacks the attributes that its instances are given
    assert found == listed()
