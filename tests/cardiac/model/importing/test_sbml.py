"""SBML files, against solutions in closed form."""

import math
import warnings

import myokit
import numpy as np
import pytest
from myokit.formats import exporter

import dfc
from tests.cardiac.model.making import MATHML

pytestmark = pytest.mark.filterwarnings("error")

SPACES = {2: "level2/version4", 3: "level3/version2/core"}
SYMBOL = '<csymbol definitionURL="http://www.sbml.org/sbml/symbols/{}">s</csymbol>'.format


def apply(operator, *operands):
    head = operator if "<" in operator else f"<{operator}/>"
    return f"<apply>{head}{''.join(map(term, operands))}</apply>"


def term(x):
    return f"<cn>{x}</cn>" if not isinstance(x, str) else x if "<" in x else f"<ci> {x} </ci>"


def with_math(tag, attributes, x, more=""):
    return f'<{tag} {attributes}><math xmlns="{MATHML}">{term(x)}</math>{more}</{tag}>'


def rate(name, x):
    return with_math("rateRule", f'variable="{name}"', x)


def assigned(name, x):
    return with_math("assignmentRule", f'variable="{name}"', x)


def initially(name, x):
    return with_math("initialAssignment", f'symbol="{name}"', x)


def parameters(**values):
    attributes = {x: "" if v is None else f' value="{v}"' for x, v in values.items()}
    return "".join(f'<parameter id="{name}"{value}/>' for name, value in attributes.items())


def species(name, attributes):
    return f'<species id="{name}" compartment="cell" {attributes}/>'


def load(folder, level=3, top="", name="model.xml", **lists):
    body = "\n".join(f"<listOf{kind}>{text}</listOf{kind}>" for kind, text in lists.items())
    space = f'xmlns="http://www.sbml.org/sbml/{SPACES.get(level)}" level="{level}" {top}'
    (folder / name).write_text(f'<sbml {space}>\n<model id="test">\n{body}</model></sbml>')
    return dfc.load(folder / name)


def end(model, duration, **options):
    result = dfc.simulate(model, duration=duration, dt=duration / 200, method="rk4", **options)
    return dict(result.final) | {name: trace[-1] for name, trace in result.traces.items()}


CELL = '<compartment id="cell" size="2"/>'


def decay(level, law):
    """A gives two B."""
    group, kind = (
        ("Parameters", "parameter") if level == 2 else ("LocalParameters", "localParameter")
    )
    own = f'<listOf{group}><{kind} id="k" value="0.5"/></listOf{group}>'
    return (
        '<reaction id="decay"><listOfReactants><speciesReference species="A"/></listOfReactants>'
        '<listOfProducts><speciesReference species="B" stoichiometry="2"/></listOfProducts>'
        f"{with_math('kineticLaw', '', law, own)}</reaction>"
    )


@pytest.mark.parametrize(("level", "unit"), [(2, 1000), (3, 1)], ids=["seconds", "no unit"])
def test_a_reaction_with_a_function_and_a_local_parameter(tmp_path, level, unit):
    arguments = "".join(f"<bvar><ci>{name}</ci></bvar>" for name in ("A", "k"))
    product = f"<lambda>{arguments}{apply('times', 'A', 'k')}</lambda>"
    model = load(
        tmp_path,
        level,
        name="model.SBML",
        FunctionDefinitions=with_math("functionDefinition", 'id="product"', product),
        Compartments=CELL.replace("/>", ' units="volume"/>'),
        Species=species("A", 'initialConcentration="3"')
        + species("B", 'initialAmount="1" hasOnlySubstanceUnits="1"'),
        Parameters=parameters(k=99),
        Reactions=decay(level, apply("times", "cell", apply(term("product"), "k", "A"))),
    )
    final = end(model, 2 * unit, record=["A_concentration", "decay"])
    assert final["cell.A_concentration"] == pytest.approx(3 / math.e)
    assert final["cell.B_amount"] == pytest.approx(1 + 2 * 6 * (1 - 1 / math.e))
    assert final["global.decay"] == pytest.approx(2 * 0.5 * 3 / math.e)


def test_initial_assignments_hold_at_the_start_only_and_follow_parameters(tmp_path):
    model = load(
        tmp_path,
        Compartments=CELL,
        Species=species("A", ""),
        Parameters=parameters(x=None, frozen=None, twice=None, y=0, k=-7),
        InitialAssignments=initially("frozen", apply("plus", "twice", SYMBOL("time")))
        + initially("x", apply("rem", "k", 4))
        + initially("A", apply("abs", "x")),
        Rules=rate("x", 1)
        + assigned("twice", apply("times", 2, "x"))
        + rate("y", "frozen")
        + rate("A", 1),
    )
    assert end(model, 1) == pytest.approx({"global.x": -2, "global.y": -6, "cell.A_amount": 8})
    assert end(model, 1, parameters={"k": 1})["global.y"] == pytest.approx(2)


def test_a_reaction_in_a_compartment_that_grows(tmp_path):
    model = load(
        tmp_path,
        Compartments=CELL,
        Species=species("A", 'initialConcentration="3"') + species("B", 'initialAmount="0"'),
        Rules=assigned("cell", apply("plus", 1, SYMBOL("time"))),
        Reactions=decay(3, apply("times", "k", "A")),
    )
    assert end(model, 3)["cell.A_amount"] == pytest.approx(3 / math.sqrt(4))


@pytest.mark.slow
def test_a_published_model_that_myokit_exports(shared, tmp_path):
    original = shared / "models" / "files" / "beeler-1977.mmt"
    with warnings.catch_warnings(action="ignore"):
        exporter("sbml").model(str(tmp_path / "br.xml"), myokit.load_model(str(original)))
    run = {"duration": 400, "dt": 0.02, "stimuli": dfc.Stimulus(30, start=5, duration=2)}
    expected, actual = (dfc.simulate(dfc.load(x), **run) for x in (original, tmp_path / "br.xml"))
    assert expected.voltage.max() > 20
    np.testing.assert_allclose(actual.voltage, expected.voltage, atol=1e-6)


RISING = {"Parameters": parameters(x=0), "Rules": rate("x", 1)}
ENDLESS = f"<lambda><bvar><ci>a</ci></bvar>{apply(term('f'), 'a')}</lambda>"
REFUSALS = {
    "line 5. It has an event": RISING | {"Events": "<event/>"},
    "a delay": RISING | {"Rules": rate("x", apply(SYMBOL("delay"), "x", 1))},
    "an algebraic rule": RISING | {"Rules": with_math("algebraicRule", "", "x")},
    "a fast reaction": RISING | {"Reactions": '<reaction id="r" fast="1"/>'},
    "no kinetic law": RISING | {"Reactions": '<reaction id="r"/>'},
    "level 1": RISING | {"level": 1},
    "package urn:comp": RISING | {"top": 'xmlns:comp="urn:comp" comp:required="true"'},
    "x_initial has no value": RISING | {"Parameters": parameters(x=None)},
    "k has no value": {"Parameters": parameters(x=0, k=None), "Rules": rate("x", "k")},
    "Unknown.*nothing": RISING | {"Rules": rate("x", "nothing")},
    "whose size has a rule": {
        "Compartments": CELL,
        "Species": species("A", 'initialConcentration="3"'),
        "Rules": rate("cell", 1) + rate("A", 1),
    },
    "nested more than": RISING
    | {
        "FunctionDefinitions": with_math("functionDefinition", 'id="f"', ENDLESS),
        "Rules": rate("x", apply(term("f"), "x")),
    },
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_is_not_read_is_refused_by_name(tmp_path, message):
    with pytest.raises(dfc.DfcError, match=message):
        load(tmp_path, **REFUSALS[message])
