"""Rewrites a CellML document, with the same meaning, in the forms that Myokit reads rightly."""

import copy
from itertools import pairwise
from typing import Any

from lxml import etree
from lxml.builder import ElementMaker
from myokit.formats import cellml

_MATHML = f"{{{cellml.NS_MATHML}}}"
_COMPARISONS = ("eq", "equivalent", "neq", "lt", "leq", "gt", "geq")
_LOGIC = ("and", "or", "xor", "not")
_make = ElementMaker(namespace=cellml.NS_MATHML)

Element = Any


def tidy(root: Element) -> None:
    for element in root.iter(f"{{{etree.QName(root).namespace}}}*", f"{_MATHML}math"):
        element.text = element.tail = None
    _join_connections(root)
    etree.strip_tags(root, f"{_MATHML}semantics")
    for component in root.iterchildren("{*}component"):
        _use_initial_values(component)
        for equation in component.iterfind(f"{_MATHML}math/{_MATHML}apply"):
            for side in equation[1:]:
                _put(side, _as_number(_plain(side)))
    # The unit of a number converts nothing, so it need not be known.
    for number in root.iter(f"{_MATHML}cn"):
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
            component.append(_make.math(_apply("eq", _make.ci(alias), _make.ci(given.get("name")))))


def _plain(e: Element) -> Element:
    """An expression in which no condition stands for a number, nor a number for a condition."""
    kind, operator = _kind(e), _operator(e)
    if kind in ("true", "false"):
        return _apply("eq", _make.cn("1"), _make.cn(str(int(kind == "true"))))
    if kind == "piecewise":
        for piece in e:
            for part, coerce in zip(list(piece), (_as_number, _as_condition), strict=False):
                _put(part, coerce(_plain(part)))
        if e.find(f"{_MATHML}otherwise") is None:
            # Myokit would make it a 0, just like one that was meant.
            e.append(_make.otherwise(_make.notanumber()))
    if operator is None:
        return e
    if len(e) == 1:  # some tools wrap a value in an apply
        return _plain(e[0])
    for operand in e[1:]:
        _put(operand, (_as_condition if operator in _LOGIC else _as_number)(_plain(operand)))
    return _binary(e)


def _binary(e: Element) -> Element:
    """An application with as many operands as Myokit allows its operator."""
    operator, operands = _operator(e), e[1:]
    if len(operands) == 1 and operator in ("times", "and", "or", "xor", "min", "max"):
        return operands[0]
    if len(operands) > 2 and operator in _COMPARISONS:
        pairs = (map(copy.deepcopy, pair) for pair in pairwise(operands))
        return _apply("and", *(_apply(operator, *pair) for pair in pairs))
    if len(operands) > 2 and operator in ("xor", "min", "max"):
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        return _apply(operator, *(_binary(_apply(operator, *half)) for half in halves))
    return e


def _as_number(e: Element) -> Element:
    if _operator(e) not in _COMPARISONS + _LOGIC:
        return e
    piece = _make.piece(_make.cn("1"), copy.deepcopy(e))
    return _make.piecewise(piece, _make.otherwise(_make.cn("0")))


def _as_condition(e: Element) -> Element:
    if _operator(e) in _COMPARISONS + _LOGIC:
        return e
    return _apply("neq", copy.deepcopy(e), _make.cn("0"))


def _kind(e: Element) -> str:
    return e.tag.removeprefix(_MATHML)


def _operator(e: Element) -> str | None:
    return _kind(e[0]) if _kind(e) == "apply" and len(e) else None


def _apply(operator: str, *operands: Element) -> Element:
    return _make.apply(_make(operator), *operands)


def _put(old: Element, new: Element) -> None:
    if new is not old:
        old.getparent().replace(old, new)
