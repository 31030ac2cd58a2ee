"""The rarer parts of MathML, and the slips in published files that change no number."""

import math

import pytest

import dfc
from tests.cells.making import LEAKY, cellml, component, one_step

V = "<ci>V</ci>"


def number(text, attributes='cellml:units="dimensionless"'):
    return f"<cn {attributes}>{text}</cn>"


def apply(operator, *operands):
    parts = (x if isinstance(x, str) else number(x) for x in operands)
    return f"<apply><{operator}/>{''.join(parts)}</apply>"


def choice(condition, yes=None):
    piece = f"<piece>{yes or number(1)}{condition}</piece>"
    return f"<piecewise>{piece}<otherwise>{number(0)}</otherwise></piecewise>"


ABOVE, BELOW = apply("gt", V, 0), apply("lt", V, 0)
AT_EIGHT = {  # each with its value at V = 8
    "rem": (apply("rem", V, 3), 2),
    "quotient": (apply("quotient", V, 3), 2),
    "ceiling": (apply("ceiling", apply("divide", V, 3)), 3),
    "root": (apply("root", f"<degree>{number(3)}</degree>", V), 2),
    "logbase": (apply("log", f"<logbase>{number(2)}</logbase>", V), 3),
    "log": (apply("log", V), math.log10(8)),
    "constants": (apply("times", "<pi/>", "<exponentiale/>"), math.pi * math.e),
    "e-notation": (number(" 2.5 <sep/> -3 ", 'cellml:units="mV" type="e-notation"'), 0.0025),
    "coth": (apply("coth", apply("times", 100, V)), 1),
    "min of three": (apply("min", 9, V, 7), 7),
    "max of three": (apply("max", 1, V, 7), 8),
    "max in a condition": (choice(apply("and", ABOVE, apply("gt", apply("max", V, 9), 8.5))), 1),
    "xor": (choice(apply("xor", ABOVE, BELOW)), 1),
    "xor of three": (choice(apply("xor", ABOVE, ABOVE, BELOW)), 0),
    "chained comparison": (choice(apply("lt", 1, V, 7)), 0),
    "constant conditions": (choice(apply("and", apply("eq", 1, 1), apply("not", BELOW))), 1),
    "and of one": (choice(apply("and", ABOVE)), 1),
    "product of one": (apply("times", V), 8),
    "true": (choice("<true/>"), 1),
    "false": (choice(apply("or", "<false/>", BELOW)), 0),
    "condition as a number": (apply("times", V, ABOVE), 8),
    "condition as a value": (ABOVE, 1),
    "number as a condition": (choice(V), 1),
    "wrapped": (f"<apply>{choice(ABOVE)}</apply>", 1),
    "semantics": (f"<semantics>{V}<annotation>volts</annotation></semantics>", 8),
    "number without units": (number(3, ""), 3),
    "number in unknown units": (number(3, 'cellml:units="per_furlong"'), 3),
}


def with_equation(path, right, version="1.0"):
    body = component(["t ms", "V mV 8", "y dimensionless"], ["dot(V) = y"])
    body = body.replace("</math>", f"{apply('eq', '<ci>y</ci>', right)}</math>")
    return cellml(path / "maths.cellml", body, version)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("name", AT_EIGHT)
def test_each_has_its_value(tmp_path, name, version):
    right, value = AT_EIGHT[name]
    model = dfc.load(with_equation(tmp_path, right, version))
    assert one_step(model, 1, "euler")["membrane.V"] - 8 == pytest.approx(value)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (apply("min", V, "<infinity/>"), r"membrane\.y uses inf"),
        (apply("factorial", V), r"line \d+.*factorial"),
        (apply("diff", "<bvar><ci>t</ci></bvar>", "<ci>y</ci>"), "no differential equation"),
    ],
)
def test_what_cannot_be_computed_is_refused_with_its_place(tmp_path, right, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.load(with_equation(tmp_path, right))


ID = 'xmlns:cmeta="http://www.cellml.org/metadata/1.0#" cmeta:id="same"'
SLIPS = {
    "an id used twice": ("<variable ", f"<variable {ID} "),
    "a model's name that is no identifier": ('name="test"', 'name="1991-model"'),
    "documentation": ("</component>", '<p xmlns="http://www.w3.org/1999/xhtml"/></component>'),
    "stray text": ("</component>", "> </component>"),
}


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_that_changes_no_number_is_forgiven(tmp_path, name):
    path = cellml(tmp_path / "leaky.cellml", LEAKY)
    clean = dfc.load(path)
    path.write_text(path.read_text().replace(*SLIPS[name]))
    model = dfc.load(path)
    assert (model.rates, model.stimuli) == (clean.rates, clean.stimuli)


@pytest.mark.parametrize(
    ("version", "element", "message"),
    [("1.0", "<reaction/>", "line 5. Reactions"), ("2.0", "<reset/>", "line 5. Resets")],
)
def test_what_is_no_equation_is_refused_with_its_line(tmp_path, version, element, message):
    body = LEAKY.replace('<component name="membrane">', f'<component name="membrane">{element}')
    with pytest.raises(dfc.DfcError, match=message):
        dfc.load(cellml(tmp_path / "bad.cellml", body, version))
