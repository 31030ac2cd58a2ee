"""Rewrites a CellML document, with the same meaning, in the forms that Myokit reads rightly."""

from typing import Any

from lxml import etree

from dfc.cardiac.model.importing.mathml import MATHML, apply, make, tidy_expression
from dfc.cardiac.model.importing.offsets import remove_offsets

Element = Any


def tidy(root: Element) -> None:
    for element in root.iter(f"{{{etree.QName(root).namespace}}}*", f"{MATHML}math"):
        element.text = element.tail = None
    _join_connections(root)
    remove_offsets(root)
    etree.strip_tags(root, f"{MATHML}semantics")
    for component in root.iterchildren("{*}component"):
        _use_initial_values(component)
        for equation in component.iterfind(f"{MATHML}math/{MATHML}apply"):
            for side in equation[1:]:
                tidy_expression(side)
    # The unit of a number converts nothing, so it need not be known.
    for number in root.iter(f"{MATHML}cn"):
        number.set(f"{{{etree.QName(root).namespace}}}units", "dimensionless")


def _join_connections(root: Element) -> None:
    """Myokit wants just one between two components."""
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
    """Myokit converts the unit of a variable from elsewhere only if an equation uses it."""
    variables = {v.get("name"): v for v in component.iterchildren("{*}variable")}
    for name, variable in variables.items():
        given, alias = variables.get(variable.get("initial_value", "")), f"{name}_initial_value"
        if given is not None and given.get("initial_value") is None and alias not in variables:
            etree.SubElement(component, variable.tag, name=alias, units=given.get("units", ""))
            component.append(make.math(apply("eq", make.ci(alias), make.ci(given.get("name")))))
