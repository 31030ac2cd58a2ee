import numpy as np
import pytest

import dfc
from tests.cardiac.model.making import LEAKY, LEAKY_MMT, cellml, component, observe

PACING = dfc.Stimulus(20, start=10, duration=2, period=50)


def assert_is_leaky(model):
    """-80 mV, a time constant of 5 ms, and 20 mV/ms from 10 to 12 ms."""
    result = dfc.simulate(model, duration=17, dt=0.1, method="rk4")
    assert result.voltage[[0, 120, 170]] + 80 == pytest.approx(
        100 * -np.expm1(-0.4) * np.array([0, 1, np.exp(-1)])
    )


def mmt(folder, text):
    (folder / "model.mmt").write_text(text)
    return folder / "model.mmt"


@pytest.mark.parametrize("version", ["1.0", "1.1", "2.0"])
def test_each_version_of_cellml(tmp_path, version):
    model = dfc.load(cellml(tmp_path / "leaky.cellml", LEAKY, version))
    assert (model.voltage, list(model.initial)) == ("membrane.V", ["membrane.V"])
    assert model.stimuli == (PACING,)
    assert_is_leaky(model)


def test_the_pacing_follows_its_parameters(tmp_path):
    model = dfc.load(cellml(tmp_path / "leaky.cellml", LEAKY))
    assert model.with_parameters({"size": -7}).stimuli[0].amplitude == 7
    assert model.stimuli == (PACING,)


def test_an_mmt_file_with_its_protocol(tmp_path):
    model = dfc.load(mmt(tmp_path, LEAKY_MMT))
    assert model.stimuli == (PACING,)
    assert_is_leaky(model)


def test_a_users_stimulus_enters_through_the_files_variable(tmp_path):
    path, pulse = mmt(tmp_path, LEAKY_MMT), dfc.Stimulus(5, duration=2)
    through, beside = (
        dfc.simulate(model, duration=3, dt=0.1, stimuli=[pulse]).final
        for model in (dfc.load(path), dfc.load(path, stimulus=None))
    )
    assert through["V"] == pytest.approx(beside["V"])
    assert (through["K"], beside["K"]) == pytest.approx((140.01, 140), abs=1e-9)


def test_a_pulse_shorter_than_dt_and_between_steps_keeps_its_charge(tmp_path):
    model = dfc.load(mmt(tmp_path, LEAKY_MMT.replace("1.0 10 2 50", "1.0 1.03 0.02 50")))
    final = dfc.simulate(model, duration=2, dt=0.1).final
    assert final["K"] - 140 == pytest.approx(0.001 * 20 * 0.02)


def test_a_component_is_swapped_like_a_part(tmp_path):
    text = LEAKY_MMT.replace("tau = 5\n", "").replace("/ tau", "/ leak.tau")
    model = dfc.load(mmt(tmp_path, text.replace("[cell]", "[leak]\ntau = 1\n[cell]")))
    assert_is_leaky(model.with_part("leak", lambda part: part.parameter("tau", 5)))
    with pytest.raises(dfc.DfcError, match="must define it"):
        model.with_part("cell", lambda part: None)
    with pytest.raises(dfc.DfcError, match="is the stimulus"):
        model.scaled("i_stim", by=2)


def test_a_label_names_the_voltage(tmp_path):
    text = LEAKY_MMT.replace("-0.001 * i_stim", "-0.001 * i_stim label membrane_potential")
    assert dfc.load(mmt(tmp_path, text)).voltage == "cell.K"


def test_a_script_never_runs(tmp_path):
    script = f"\n[[script]]\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    assert_is_leaky(dfc.load(mmt(tmp_path, LEAKY_MMT + script)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["leaky.CELLML", "leaky.MMT"])
def test_a_file_saved_on_windows(tmp_path, name):
    text = LEAKY_MMT if "MMT" in name else cellml(tmp_path / name, LEAKY).read_text()
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_is_leaky(dfc.load(tmp_path / name))


def test_seconds_and_volts_with_a_derivative_on_a_right_hand_side(tmp_path):
    body = component(
        ["t second", "V volt -0.08", "i_stim dimensionless", "q dimensionless 0"],
        [
            "dot(V) = (-0.08 - V) / 0.005 + i_stim",
            "i_stim = Piecewise((20, (t >= 0.01) & (t < 0.012)), (0, True))",
            "dot(q) = 3 * dot(V)",
        ],
    )
    model = dfc.load(cellml(tmp_path / "si.cellml", body))
    assert_is_leaky(model)
    final = dfc.simulate(model, duration=15, dt=0.1).final
    assert final["q"] == pytest.approx(3 * (final["V"] + 80) / 1000)


@pytest.mark.parametrize("version", ["1.1", "2.0"])
def test_an_initial_value_given_by_another_variable(tmp_path, version):
    body = component(["t ms", "V mV rest", "rest mV -70"], ["dot(V) = rest - V"])
    model = dfc.load(cellml(tmp_path / "start.cellml", body, version))
    assert model.initial == {"membrane.V": -70}
    assert model.with_parameters({"rest": -60}).initial == {"membrane.V": -60}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(("last", "values"), [("(2, V > 0)", [1, 2, 2]), ("(0, True)", [1, 0, 0])])
def test_a_missing_otherwise_is_not_a_zero(tmp_path, version, last, values):
    equations = ["dot(V) = y", f"y = Piecewise((1, V < 0), {last})"]
    body = component(["t ms", "V mV 0", "y dimensionless"], equations)
    model = dfc.load(cellml(tmp_path / "pieces.cellml", body, version))
    assert list(observe(model, "membrane.y", **{"membrane.V": [-1, 0, 1]})) == values


def test_the_user_names_the_voltage_and_the_stimulus(tmp_path):
    variables = ["t ms", "a dimensionless 0", "b dimensionless 0", "push dimensionless 0"]
    body = component(variables, ["dot(a) = push", "dot(b) = 4 * push"], name="main")
    path = cellml(tmp_path / "plain.cellml", body)
    assert dfc.load(path).voltage is None
    model = dfc.load(path, voltage="b", stimulus="push")
    final = dfc.simulate(model, duration=1, dt=0.1, stimuli=dfc.Stimulus(2, duration=1)).final
    assert dict(final) == pytest.approx({"main.a": 0.5, "main.b": 2})
    with pytest.raises(dfc.DfcError, match="There is no state 'c'"):
        dfc.load(path, voltage="c")


def importing(address, name="membrane"):
    wanted = f'<component name="{name}" component_ref="membrane"/>'
    return f'<import xlink:href="{address}">{wanted}</import>'


@pytest.mark.parametrize("version", ["1.1", "2.0"])
def test_imports_through_folders(tmp_path, version):
    (tmp_path / "the parts").mkdir()
    cellml(tmp_path / "the parts" / "leaky.cellml", LEAKY, version)
    cellml(tmp_path / "the parts" / "middle.cellml", importing("leaky.cellml"), version)
    top = importing("the%20parts/middle.cellml", "cell")
    model = dfc.load(cellml(tmp_path / "top.cellml", top, version))
    assert model.voltage == "cell.V"
    assert_is_leaky(model)


def written(path, text):
    path.write_text(text)
    return path


def bomb(path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    model = '<model xmlns="http://www.cellml.org/cellml/1.0#" name="m">&e10;</model>'
    return written(path, f'<!DOCTYPE model [<!ENTITY e0 "lol">{entities}]>{model}')


def cycle(path):
    cellml(path.with_name("other.cellml"), importing(path.name), "1.1")
    return cellml(path, importing("other.cellml"), "1.1")


def nested(depth):
    def write(path):
        body = component(["t ms", "V mV 0"], ["dot(V) = t"])
        deep = "<apply><exp/>" * depth + "<ci>V</ci>" + "</apply>" * depth
        return cellml(path, body.replace("</apply><ci>t</ci>", f"</apply>{deep}"))

    return write


def equations(*texts):
    variables = ["t ms", "V mV 0", "a mV", "b mV"]
    return lambda path: cellml(path, component(variables, texts))


def deep_mmt(depth):
    deep = "exp(" * depth + "1" + ")" * depth
    return lambda path: mmt(path.parent, LEAKY_MMT.replace("tau = 5", f"tau = V * {deep}"))


REFUSALS = {
    "missing": (lambda path: path, "There is no file"),
    "empty": (lambda path: written(path, ""), "not whole, well-formed XML"),
    "truncated": (lambda p: written(p, cellml(p, LEAKY).read_text()[:700]), "may be cut short"),
    "web page": (lambda path: written(path, "<html><body>Sign in</body></html>"), "is a web page"),
    "loose web page": (lambda path: written(path, "<!doctype html><p>Hi<br>"), "web page"),
    "other suffix": (
        lambda p: written(p.with_suffix(".txt"), "x"),
        r"a \.txt file, which dfc does",
    ),
    "other format": (lambda p: written(p.with_suffix(".ODE"), "x"), "XPPAUT.* does not read"),
    "other XML": (lambda p: written(p.with_suffix(".xml"), "<neuroml/>"), "NeuroML, which dfc"),
    "loop": (equations("dot(V) = a", "a = b + V", "b = 2 * a"), "algebraic loop"),
    "loop by a rate": (equations("dot(V) = a", "a = dot(V) + 1", "b = 1"), "algebraic loop"),
    "undefined": (equations("dot(V) = a", "b = 1"), r"membrane\.a has no value"),
    "entity bomb": (bomb, "entit"),
    "cycle": (cycle, r"cycle: bad\.cellml imports other\.cellml imports bad\.cellml"),
    "address": (lambda p: cellml(p, importing("https://models.invalid/a"), "1.1"), "disk only"),
    "lost import": (lambda p: cellml(p, importing("gone.cellml"), "1.1"), "no file .*gone"),
    "nested": (nested(120), "nested more than 100"),
    "nested far": (nested(50_000), "nested more than 100"),
    "nested mmt": (deep_mmt(120), "nested more than 100"),
    "nested mmt far": (deep_mmt(50_000), "nested more than 100"),
    "truncated mmt": (lambda path: mmt(path.parent, LEAKY_MMT[:170]), r"line \d+"),
    "protocol alone": (lambda p: mmt(p.parent, "[[protocol]]\n1 1 1 0 0\n"), r"no \[\[model"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_file_is_refused_by_name(tmp_path, name):
    write, message = REFUSALS[name]
    path = write(tmp_path / "bad.cellml")
    with pytest.raises(dfc.DfcError, match=message) as refusal:
        dfc.load(path)
    assert path.name in str(refusal.value)
    assert len(str(refusal.value)) < 800


def test_nesting_within_the_limit_loads(tmp_path):
    assert dfc.load(nested(90)(tmp_path / "deep.cellml")).voltage == "membrane.V"
