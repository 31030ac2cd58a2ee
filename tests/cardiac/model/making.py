"""Small models and model files for the tests."""

import numpy as np
import sympy as sp

import dfc
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.model.integrators.step_equations import sampled_variables
from dfc.ir.reals.evaluate import evaluate

MATHML = "http://www.w3.org/1998/Math/MathML"
_OPERATORS = {sp.Add: "plus", sp.Mul: "times", sp.Pow: "power", sp.exp: "exp", sp.floor: "floor"}
_OPERATORS |= {sp.Lt: "lt", sp.Le: "leq", sp.Gt: "gt", sp.Ge: "geq", sp.And: "and"}
UNITS = """
<units name="ms"><unit units="second" prefix="milli"/></units>
<units name="mV"><unit units="volt" prefix="milli"/></units>"""


def function_of(build, start=-80.0):
    """A model with one state, the voltage, and the output y = build(V)."""
    model = dfc.Model("function")
    v = model.state("V", start)
    model.ode(v, 0)
    model.output("y", build(v))
    return model


def observe(model, name="y", **states):
    given = {"state:" + key: value for key, value in (model.initial | states).items()}
    observer = sampled_variables(model, (), 0, False)
    return evaluate(observer, given | _stimulus(model), ["output:" + name])[0]


def one_step(model, dt, method, **states):
    graph = make_step(model, dt=dt, method=method).graph
    given = {"state:" + key: value for key, value in (model.initial | states).items()}
    values = evaluate(graph, given | _stimulus(model), ["next:" + name for name in model.initial])
    return dict(zip(model.initial, map(np.array, values), strict=True))


def _stimulus(model):
    return {} if model.voltage is None else {"stimulus": 0}


def mathml(e):
    """dot(x) stands for the derivative by t."""
    if e.is_Symbol:
        return f"<ci>{e}</ci>"
    if e.is_Number:
        return f'<cn cellml:units="dimensionless">{float(e):.12f}</cn>'
    if e.func.__name__ == "dot":
        return f"<apply><diff/><bvar><ci>t</ci></bvar>{mathml(e.args[0])}</apply>"
    if isinstance(e, sp.Piecewise):
        pieces = (
            f"<otherwise>{mathml(x)}</otherwise>"
            if holds == sp.true
            else f"<piece>{mathml(x)}{mathml(holds)}</piece>"
            for x, holds in e.args
        )
        return f"<piecewise>{''.join(pieces)}</piecewise>"
    return f"<apply><{_OPERATORS[e.func]}/>{''.join(map(mathml, e.args))}</apply>"


def component(variables, equations, name="membrane"):
    """Variables are "name unit [initial]", or raw XML; equations are "left = right"."""
    declared = []
    for text in variables:
        variable, unit, *initial = text.split()
        start = "".join(f' initial_value="{value}"' for value in initial)
        declared.append(
            text if "<" in text else f'<variable name="{variable}" units="{unit}"{start}/>'
        )
    sides = ([mathml(sp.sympify(side)) for side in e.split(" = ")] for e in equations)
    maths = "".join(f"<apply><eq/>{left}{right}</apply>\n" for left, right in sides)
    body = "\n".join([*declared, f'<math xmlns="{MATHML}">\n{maths}</math>'])
    return f'<component name="{name}">\n{body}\n</component>'


def shared_variable(text, way, version):
    """A variable, as for `component`, that goes "in" or "out" of its component."""
    name, unit, *initial = text.split()
    start = "".join(f' initial_value="{value}"' for value in initial)
    interface = 'interface="public"' if version == "2.0" else f'public_interface="{way}"'
    return f'<variable name="{name}" units="{unit}"{start} {interface}/>'


def connection(one, other, names, version="1.0"):
    ends = f'component_1="{one}" component_2="{other}"'
    head = f"<connection {ends}>" if version == "2.0" else f"<connection><map_components {ends}/>"
    maps = "".join(f'<map_variables variable_1="{name}" variable_2="{name}"/>' for name in names)
    return f"{head}{maps}</connection>"


def load_mmt(folder, text):
    (folder / "model.mmt").write_text(text)
    return dfc.load(folder / "model.mmt")


def cellml(path, body, version="1.0"):
    space = f"http://www.cellml.org/cellml/{version}#"
    path.write_text(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<model name="test" xmlns="{space}" '
        f'xmlns:cellml="{space}" xmlns:xlink="http://www.w3.org/1999/xlink">{UNITS}\n{body}\n</model>\n'
    )
    return path


LEAKY = component(
    ["t ms", "V mV -80", "tau ms 5", "size dimensionless -20", "i_stim dimensionless"],
    [
        "dot(V) = (-80 - V) / tau - i_stim",
        "i_stim = Piecewise((size, (t - 50 * floor(t / 50) >= 10) & (t - 50 * floor(t / 50) < 12)),"
        " (0, True))",
    ],
)

LEAKY_MMT = """[[model]]
name: leaky
cell.V = -80
cell.K = 140

[engine]
time = 0 [ms] in [ms] bind time
pace = 0 bind pace

[cell]
tau = 5
i_stim = -20 * engine.pace
dot(V) = (-80 - V) / tau - i_stim
    in [mV]
dot(K) = -0.001 * i_stim

[[protocol]]
# Level Start Length Period Multiplier
1.0 10 2 50 0
"""
