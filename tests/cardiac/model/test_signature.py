import gc
import pickle
import re
import weakref

import pytest

import dfc
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.signature import DIFFUSION_TERM, Kind, Port, Signature
from dfc.ir import REAL, Builder
from tests.paths import ROOT


def block(*labels):
    b = Builder("step")
    for label in labels:
        b.add("arg", (), REAL, label=label)
    b.ret("next:u", 0)
    return b.finish()


@pytest.mark.parametrize(
    ("port", "label", "kind", "name"),
    [
        (Port.state("V"), "state:V", Kind.STATE, "V"),
        (Port.input("a b"), "input:a b", Kind.INPUT, "a b"),
        (Port.parameter("link:1,-1"), "parameter:link:1,-1", Kind.PARAMETER, "link:1,-1"),
        (Port.next("V"), "next:V", Kind.NEXT, "V"),
        (Port.output("state:V"), "output:state:V", Kind.OUTPUT, "state:V"),
        (Port.rate("V"), "rate:V", Kind.RATE, "V"),
        (Port.overflow("V"), "overflow:V", Kind.OVERFLOW, "V"),
        (Port.stimulus(), "stimulus", Kind.STIMULUS, ""),
        (Port.coupling(2), "coupling:2", Kind.COUPLING, "2"),
        (DIFFUSION_TERM, "coupling:", Kind.COUPLING, ""),
    ],
)
def test_ports_have_the_labels_of_saved_designs(port, label, kind, name):
    assert {label: 1}[port] == 1
    assert type(port.label) is str
    for same in (port, Port(label), pickle.loads(pickle.dumps(port))):
        assert (same, same.kind, same.name) == (label, kind, name)


def test_another_label_is_no_port():
    with pytest.raises(ValueError, match="'walls' is not the label of a port"):
        Port("walls")


def test_a_kind_converts_between_names_and_ports():
    assert Kind.STATE.by_port({"V": 1}) == {"state:V": 1}
    assert Kind.STATE.by_name({"state:V": 1, "output:state:V": 2, "walls": 3}) == {"V": 1}


def test_the_signature_of_a_step():
    model = dfc.models.beeler_reuter()
    weights = [(0, 1.0), (2, 1.0)]
    step = make_step(model, dt=0.01, method="rush-larsen-2", weights=weights)
    signature = step.signature
    assert signature.states.keys() - signature.history.keys() == set(model.initial)
    assert signature.nexts.keys() == signature.states.keys()
    assert signature.history["last_increment(V)"] == "V"
    assert step.graph[signature.nexts["V"].value].name == "V.next"
    (field,) = signature.fields
    assert (field.state.name, list(field.couplings)) == ("V", [0, 2])
    assert step.graph[field.stimulus.node]["label"] == "stimulus"


def test_a_second_diffusing_state_is_one_more_field():
    graph = block("state:v", "state:u", Port.coupling(1, "v"), "coupling:0", "stimulus")
    u, v = Signature.of(graph, "u").fields
    assert (u.state.node, u.couplings[0].node, u.stimulus.node) == (1, 3, 4)
    assert (v.state.node, v.couplings[1].node, v.stimulus) == (0, 2, None)


def test_fields_are_not_guessed_without_the_voltage():
    assert Signature.of(block("state:u")).fields == ()
    with pytest.raises(ValueError, match="voltage's name"):
        _ = Signature.of(block("state:u", "stimulus")).fields


def test_a_signature_is_read_once_and_keeps_no_graph_alive():
    graph = block("state:u")
    assert Signature.of(graph) is Signature.of(graph)
    alive = weakref.ref(graph)
    del graph
    gc.collect()
    assert alive() is None


def test_no_other_module_spells_a_label():
    spelt = re.compile(rf"""["']({"|".join(kind.value for kind in Kind)}):(?! )""")
    sources = (ROOT / "dfc").rglob("*.py")
    assert [x.name for x in sources if spelt.search(x.read_text("utf-8"))] == ["signature.py"]
