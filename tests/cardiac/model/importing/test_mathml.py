"""The rarer parts of MathML, and the slips in published files that change no number."""

import math
from fractions import Fraction

import mpmath
import pytest

import dfc
from tests.cardiac.model.making import LEAKY, cellml, component, load_mmt, observe, one_step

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
    "rational": (apply("times", 3, number("1<sep/>3", 'type="rational"')), 1),
    "integer in a base": (number("101", 'type="integer" base="2"'), 5),
    "variable logbase": (apply("log", f"<logbase>{V}</logbase>", 64), 2),
    "variable degree": (apply("root", f"<degree>{V}</degree>", 256), 2),
    "choice in a condition": (choice(apply("lt", V, choice(apply("lt", 3, -9), number(9)))), 0),
    "only an otherwise": (f"<piecewise><otherwise>{V}</otherwise></piecewise>", 8),
    "implies": (choice(apply("implies", ABOVE, BELOW)), 0),
    "sum of nothing": (apply("plus"), 0),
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
        (apply("gcd", V, 2), r"line \d+.*gcd"),
        (apply("rem", V), r"line \d+.*<rem> takes 2"),
        (number("1<sep/>1", 'type="e-notation" base="2"'), r"line \d+.*base 10"),
        (apply("diff", "<bvar><ci>t</ci></bvar>", f"<degree>{number(2)}</degree>", V), "first"),
        (apply("diff", "<bvar><ci>t</ci></bvar>", "<ci>y</ci>"), "no differential equation"),
    ],
)
def test_what_cannot_be_computed_is_refused_with_its_place(tmp_path, right, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.load(with_equation(tmp_path, right))


def truncated(x, y):
    return int(Fraction(str(x)) / Fraction(str(y)))


def each_of(*values):
    return [(x,) for x in values]


ANY, BEYOND_ONE = each_of(-1e9, -700, -2.5, -1e-12, 0.3, 40), each_of(-1e9, -1.5, 1.25, 1e200)
WITHIN_ONE, MODEST = each_of(-0.9, -1e-12, 0.5), each_of(-700, -2.5, -1e-12, 0.3, 40)
PAIRS = [(7, 3), (-7, 3), (7, -3), (-7, -3), (-6, 3), (0, 3), (-7.5, 2), (-(10**15) - 1, 7)]
PAIRS += [(49, 49), (-98, 49)]  # in float64, 49 × (1 / 49) is below 1
TRIPLES = [(-7, 3, -9), (-7, -7, -7), (-9, -7, 3), (3, -7, -9), (1e300, -1e300, 0), (0, 0, 2)]
SPECIFIED = {  # by MathML 2, section 4.4, or else as mpmath has it: each with operands to try
    "rem": (lambda x, y: x - y * truncated(x, y), PAIRS),
    "quotient": (truncated, PAIRS),
    "divide": (lambda x, y: x / y, PAIRS),
    "minus": (lambda x, y=None: -x if y is None else x - y, [*PAIRS[:4], (-3,)]),
    "plus": (lambda *xs: sum(xs), TRIPLES),
    "times": (lambda *xs: math.prod(xs), TRIPLES[:4]),
    "power": (pow, [(-2, 3), (-2, -2), (0, 0), (-1.5, 101), (2, -0.5), (1e100, 2.5)]),
    "root": (
        lambda n, x: math.copysign(abs(x) ** (1 / n), x),
        [(3, -8), (5, 32), (2, 1e300), (4, 81), (-3, -8), (3, 0), (2.5, 3)],
    ),
    "log": (lambda base, x: math.log(x, base), [(2, 1e300), (10, 1e-3), (0.5, 8)]),
    "min": (min, [*TRIPLES, *PAIRS[:2]]),
    "max": (max, [*TRIPLES, *PAIRS[:2]]),
    "eq": (lambda x, y, z: x == y == z, TRIPLES),
    "lt": (lambda x, y, z: x < y < z, TRIPLES),
    "leq": (lambda x, y, z: x <= y <= z, TRIPLES),
    "gt": (lambda x, y, z: x > y > z, TRIPLES),
    "geq": (lambda x, y, z: x >= y >= z, TRIPLES),
    "neq": (lambda x, y: x != y, [(-7, 7), (-7, -7)]),
    "and": (lambda *xs: all(xs), TRIPLES),
    "or": (lambda *xs: any(xs), [*TRIPLES, (0, 0, 0)]),
    "xor": (lambda *xs: sum(map(bool, xs)) % 2, TRIPLES),
    "not": (lambda x: not x, each_of(0, -2)),
    "factorial": (math.factorial, each_of(0, 5, 170)),
    "abs": (abs, ANY),
    "floor": (math.floor, ANY),
    "ceiling": (math.ceil, ANY),
    "exp": (mpmath.exp, MODEST),
    "ln": (mpmath.log, each_of(1e-300, 0.3, 1e300)),
    **{x: (getattr(mpmath, x), ANY) for x in ("sin", "cos", "tan", "sec", "csc", "cot")},
    **{x: (getattr(mpmath, x), ANY) for x in ("tanh", "coth")},
    **{x: (getattr(mpmath, x), MODEST) for x in ("sinh", "cosh", "sech", "csch")},
    **{f"arc{x}": (getattr(mpmath, f"a{x}"), ANY) for x in ("tan", "cot", "sinh", "csch")},
    **{f"arc{x}": (getattr(mpmath, f"a{x}"), WITHIN_ONE) for x in ("sin", "cos", "tanh")},
    **{f"arc{x}": (getattr(mpmath, f"a{x}"), BEYOND_ONE[:2]) for x in ("sec", "csc")},
    "arccoth": (mpmath.acoth, BEYOND_ONE),
    "arccosh": (mpmath.acosh, each_of(1, 1.5, 1e200)),
    "arcsech": (mpmath.asech, each_of(1e-200, 0.5, 1)),
}
QUALIFIERS = {"root": "degree", "log": "logbase"}


@pytest.mark.parametrize(
    "operator",
    [pytest.param(x, marks=[pytest.mark.slow] * (x in ("arcsec", "arccsc"))) for x in SPECIFIED],
)
def test_each_operator_on_states_parameters_and_numbers(tmp_path, operator):
    function, cases = SPECIFIED[operator]
    variables, maths, rates, expected = ["t ms"], [], [], {}
    for case, operands in enumerate(cases):
        for kind in ("state", "parameter", "number"):
            names = [f"{kind}{case}_{n}" for n in range(len(operands))]
            parts = [number(x) for x in operands]
            if kind != "number":
                variables += (
                    f"{x} dimensionless {v}" for x, v in zip(names, operands, strict=True)
                )
                rates += [f"dot({name}) = 0" for name in names if kind == "state"]
                parts = [f"<ci>{name}</ci>" for name in names]
            if qualifier := QUALIFIERS.get(operator):
                parts[0] = f"<{qualifier}>{parts[0]}</{qualifier}>"
            variables.append(f"{kind}{case} dimensionless")
            maths.append(apply("eq", f"<ci>{kind}{case}</ci>", apply(operator, *parts)))
            expected[f"c.{kind}{case}"] = float(function(*operands))
    body = component(variables, rates, "c").replace("</math>", f"{''.join(maths)}</math>")
    model = dfc.load(cellml(tmp_path / "maths.cellml", body, "2.0"))
    found = {
        name: model.parameters[name] if name in model.parameters else float(observe(model, name))
        for name in expected
    }
    assert found == pytest.approx(expected, rel=1e-12, abs=0)


def test_the_factorial_of_a_fraction_stops_the_run(tmp_path):
    model = dfc.load(with_equation(tmp_path, apply("factorial", apply("divide", V, 3))))
    with pytest.raises(dfc.DfcError, match="not finite"):
        dfc.simulate(model, duration=1, dt=1, method="euler")


def test_a_logarithm_of_a_power_of_its_base_is_whole(tmp_path):
    digits = apply("floor", apply("log", f"<logbase>{number(10)}</logbase>", number(1000)))
    body = component(["t ms", "x dimensionless 0", "n dimensionless"], ["dot(x) = 0"], "c")
    body = body.replace("</math>", f"{apply('eq', '<ci>n</ci>', digits)}</math>")
    model = dfc.load(cellml(tmp_path / "maths.cellml", body, "2.0"))
    assert model.parameters["c.n"] == 3


def test_pulses_that_are_written_with_rem(tmp_path):
    on = apply("lt", apply("rem", apply("minus", "<ci>t</ci>", 10), 50), 2)
    right = choice(apply("and", apply("geq", "<ci>t</ci>", 10), on))
    model = dfc.load(with_equation(tmp_path, right, "2.0"))
    assert model.stimuli == (dfc.Stimulus(1, start=10, duration=2, period=50),)


def test_myokits_own_remainder_and_quotient_round_down(tmp_path):
    text = "[[model]]\nc.x = -7\n[c]\nt = 0 bind time\ndot(x) = 0\n"
    choices = "inner = if(x < if(3 < -9, 3, -9), 1, 2)\n"
    model = load_mmt(tmp_path, f"{text}r = x % 3\nq = x // 3\nk = -7 % 3\n{choices}")
    assert [observe(model, f"c.{name}") for name in ("r", "q", "inner")] == [2, -3, 2]
    assert model.parameters["c.k"] == 2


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
