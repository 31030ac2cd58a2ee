"""Rewrites a CellML document, with the same meaning, in the forms that Myokit reads rightly."""

from typing import Any

from lxml import etree

from dfc.cardiac.model.importing.mathml import MATHML, apply, make, normalise_expression, refusal
from dfc.cardiac.model.importing.xml_files import (
    Element,
)

Scale = tuple[Any, ...]  # the factors and offsets in a unit's definition


def normalise(root: Element) -> None:
    """Rewrites a flattened CellML document in place."""
    for element in root.iter(f"{{{etree.QName(root).namespace}}}*", f"{MATHML}math"):
        element.text = element.tail = None
    _join_connections(root)
    _remove_offsets(root)
    etree.strip_tags(root, f"{MATHML}semantics")
    for component in root.iterchildren("{*}component"):
        _use_initial_values(component)
        for equation in component.iterfind(f"{MATHML}math/{MATHML}apply"):
            for side in equation[1:]:
                normalise_expression(side)
    # The unit of a number converts nothing, so it need not be known.
    for number in root.iter(f"{MATHML}cn"):
        number.set(f"{{{etree.QName(root).namespace}}}units", "dimensionless")


def _join_connections(root: Element) -> None:
    """Joins the connections between two components, of which Myokit allows just one."""
    first: dict[tuple[str, str], Element] = {}
    for connection in root.findall("{*}connection"):
        ends = next(connection.iterchildren("{*}map_components"), connection)
        pair = ends.get("component_1"), ends.get("component_2")
        links = connection.findall("{*}map_variables")
        if pair[::-1] in first:
            pair = pair[::-1]
            for link in links:
                one, other = (link.get(f"variable_{end}", "") for end in (1, 2))
                link.attrib.update({"variable_1": other, "variable_2": one})
        if first.setdefault(pair, connection) is not connection:
            first[pair].extend(links)
            root.remove(connection)


def _use_initial_values(component: Element) -> None:
    """Makes an equation use each variable that is another's initial value.

    Myokit converts the unit of a variable from another component only if an equation uses it.
    """
    variables = {v.get("name"): v for v in component.iterchildren("{*}variable")}
    for name, variable in variables.items():
        given, alias = variables.get(variable.get("initial_value", "")), f"{name}_initial_value"
        if given is not None and given.get("initial_value") is None and alias not in variables:
            etree.SubElement(component, variable.tag, name=alias, units=given.get("units", ""))
            component.append(make.math(apply("eq", make.ci(alias), make.ci(given.get("name")))))


def _remove_offsets(root: Element) -> None:
    """Removes the offsets of units such as celsius, since Myokit converts only by factors.

    A connection that needs an offset is refused. Without one, offsets change no number.
    """
    if root.find(".//{*}unit[@offset]") is None and root.find(".//*[@units='celsius']") is None:
        return
    components = {each.get("name"): each for each in root.iterchildren("{*}component")}
    for link in root.iterfind("{*}connection/{*}map_variables"):
        ends = next(link.getparent().iterchildren("{*}map_components"), link.getparent())
        owners = {n: components.get(ends.get(f"component_{n}")) for n in (1, 2)}
        variables = [_named(x, "variable", link.get(f"variable_{n}")) for n, x in owners.items()]
        if None not in variables and len({_offset_scale(each) for each in variables}) > 1:
            one, other = map(_described, variables)
            raise refusal(
                link,
                f"It connects {one} to {other}, and dfc does not convert units with an offset. "
                "Give both the same units, and write the conversion as an equation.",
            )
    for element in root.iter("{*}unit", "{*}variable"):
        element.attrib.pop("offset", None)
        if element.get("units") == "celsius":
            element.set("units", "kelvin")


def _described(variable: Element) -> str:
    return f"{variable.getparent().get('name')}.{variable.get('name')} in {variable.get('units')}"


def _offset_scale(variable: Element) -> Scale:
    """The definition of a variable's units, or () if they have no offset."""
    name, scope, seen = variable.get("units"), variable.getparent(), set()
    steps: list[tuple[str, str, str]] = []
    while (units := _definition(scope, name)) is not None and name not in seen:
        seen.add(name)
        rows = units.findall("{*}unit")
        if len(rows) != 1 or not _is(rows[0].get("exponent", "1"), 1):
            return ()  # a product or a power measures differences
        prefix, factor, offset = (rows[0].get(key) for key in ("prefix", "multiplier", "offset"))
        if prefix or not _is(factor or "1", 1) or not _is(offset or "0", 0):
            steps.append((prefix, factor, offset))
        name, scope = rows[0].get("units"), units.getparent()
    shifted = name == "celsius" or any(not _is(offset or "0", 0) for *_, offset in steps)
    return (*steps, name) if shifted else ()


def _definition(scope: Element, name: str) -> Element:
    """The element that defines some units. A component's own units hide the model's."""
    own = _named(scope, "units", name)
    return _named(scope.getparent(), "units", name) if own is None else own


def _named(parent: Element, kind: str, name: str) -> Element:
    children = () if parent is None else parent.iterchildren(f"{{*}}{kind}")
    return next((child for child in children if child.get("name") == name), None)


def _is(text: str, value: float) -> bool:
    try:
        return float(text) == value
    except ValueError:
        return False
