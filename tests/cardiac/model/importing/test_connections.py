"""CellML files of several components: units that differ between them, and metadata."""

import pytest

import dfc
from tests.cardiac.model.making import cellml, component, connection, observe, shared_variable

VERSIONS = pytest.mark.parametrize("version", ["1.0", "2.0"])
OXFORD = "https://chaste.comlab.ox.ac.uk/cellml/ns/oxford-metadata#"


def two_components(path, version, given, taken, giver, taker):
    """`a` hands the variables `given` to `b`, which declares them as `taken`."""
    parts = [
        component([*(shared_variable(x, way, version) for x in shared), *own], equations, name)
        for name, way, shared, (own, equations) in (
            ("a", "out", given, giver),
            ("b", "in", taken, taker),
        )
    ]
    link = connection("a", "b", [text.split()[0] for text in given], version)
    return cellml(path / "two.cellml", "".join([*parts, link]), version)


@VERSIONS
def test_a_value_is_converted_on_its_way_to_a_component_with_another_unit(tmp_path, version):
    giver, taker = ([], ["dot(V) = 0"]), (["x dimensionless 0"], ["dot(x) = V * t"])
    path = two_components(
        tmp_path, version, ["t ms", "V mV 2000"], ["t second", "V volt"], giver, taker
    )
    final = dfc.simulate(dfc.load(path), duration=500, dt=10, method="rk4").final
    assert final["x"] == pytest.approx(0.25)  # 2 V × (0.5 s)² / 2


@VERSIONS
@pytest.mark.parametrize(
    ("taken", "slope"), [(["t ms", "V volt"], 0.003), (["t second", "V mV"], 3000)]
)
def test_a_derivative_is_in_the_units_of_the_component_that_uses_it(
    tmp_path, version, taken, slope
):
    giver, taker = ([], ["dot(V) = 3"]), (["y dimensionless"], ["y = dot(V)"])
    path = two_components(tmp_path, version, ["t ms", "V mV 0"], taken, giver, taker)
    assert observe(dfc.load(path), "b.y") == pytest.approx(slope)


@pytest.mark.parametrize("version", ["1.1", "2.0"])
def test_an_initial_value_from_a_component_with_another_unit(tmp_path, version):
    giver, taker = ([], []), (["V mV rest"], ["dot(V) = 0"])
    given, taken = ["t ms", "rest volt -0.07"], ["t ms", "rest mV"]
    path = two_components(tmp_path, version, given, taken, giver, taker)
    assert dfc.load(path).initial == {"b.V": pytest.approx(-70)}


@VERSIONS
def test_a_connected_variable_that_nothing_defines_is_refused(tmp_path, version):
    giver, taker = ([], []), (["V mV 0"], ["dot(V) = k"])
    path = two_components(tmp_path, version, ["t ms", "k mV"], ["t ms", "k volt"], giver, taker)
    with pytest.raises(dfc.DfcError, match=r"[ab]\.k has no value"):
        dfc.load(path)


def test_two_connections_between_the_same_components(tmp_path):
    giver, taker = ([], []), (["V mV 0"], ["dot(V) = k"])
    path = two_components(tmp_path, "1.0", ["t ms", "k mV 4"], ["t ms", "k mV"], giver, taker)
    apart = connection("a", "b", ["t"]) + connection("b", "a", ["k"])
    path.write_text(path.read_text().replace(connection("a", "b", ["t", "k"]), apart))
    assert dfc.simulate(dfc.load(path), duration=1, dt=1).final["V"] == 4


TEMPERATURES = """
<units name="degrees"><unit units="celsius"/></units>
<units name="shifted"><unit units="kelvin" offset="-273.15"/></units>
<units name="per_degree"><unit units="celsius" exponent="-1"/></units>
<units name="per_mK"><unit units="kelvin" prefix="milli" exponent="-1"/></units>"""


def passed_on(path, given, taken):
    giver, taker = ([], []), (["x dimensionless 0"], ["dot(x) = temp"])
    ends = ["t ms", f"temp {given} 37"], ["t ms", f"temp {taken}"]
    path = two_components(path, "1.0", *ends, giver, taker)
    path.write_text(path.read_text().replace("<component ", f"{TEMPERATURES}<component ", 1))
    return dfc.simulate(dfc.load(path), duration=1, dt=1, method="euler").final["x"]


@pytest.mark.parametrize(
    "units", [("celsius", "kelvin"), ("kelvin", "shifted"), ("shifted", "dimensionless")]
)
def test_a_conversion_with_an_offset_is_refused(tmp_path, units):
    with pytest.raises(dfc.DfcError, match=r"line \d+.*a\.temp in .* units with an offset"):
        passed_on(tmp_path, *units)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("given", "taken", "value"),
    [("celsius", "degrees", 37), ("shifted", "shifted", 37), ("per_degree", "per_mK", 0.037)],
)
def test_an_offset_that_no_conversion_needs(tmp_path, given, taken, value):
    assert passed_on(tmp_path, given, taken) == pytest.approx(value)


def annotated(text, term):
    """As in the Chaste collection, where the annotation lies inside the variable."""
    name, unit, start = text.split()
    return (
        f'<variable name="{name}" units="{unit}" initial_value="{start}" cmeta:id="id_{name}" '
        'xmlns:cmeta="http://www.cellml.org/metadata/1.0#">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        'xmlns:bqbiol="http://biomodels.net/biology-qualifiers/">'
        f'<rdf:Description rdf:about="#id_{name}"><bqbiol:is rdf:resource="{OXFORD}{term}"/>'
        "</rdf:Description></rdf:RDF></variable>"
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("imported", [False, True])
def test_the_files_annotations_choose_between_two_voltages(tmp_path, imported):
    variables = [
        "t ms",
        "V mV -80",
        annotated("surface mV -80", "membrane_voltage"),
        annotated("push dimensionless 0", "membrane_stimulus_current"),
    ]
    body = component(variables, ["dot(V) = surface - V", "dot(surface) = V - surface - push"])
    path = cellml(tmp_path / "tubules.cellml", body, "1.1")
    if imported:
        wanted = '<component name="membrane" component_ref="membrane"/>'
        body = f'<import xlink:href="{path.name}">{wanted}</import>'
        path = cellml(tmp_path / "top.cellml", body, "1.1")
    model = dfc.load(path)
    assert (model.voltage, model.stimulus_variable) == ("membrane.surface", "membrane.push")


def test_a_volume_named_v_is_not_the_voltage(tmp_path):
    body = component(["t ms", "V litre 1"], ["dot(V) = -V"], "ventricle")
    assert dfc.load(cellml(tmp_path / "pump.cellml", body)).voltage is None
