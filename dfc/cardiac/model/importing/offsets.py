"""Units with an offset, such as celsius, in CellML 1.0 and 1.1. Myokit converts only by factors."""

from typing import Any

from dfc.cardiac.model.importing.mathml import refusal

Element = Any
Scale = tuple[Any, ...]  # the steps of a unit's definition


def remove_offsets(root: Element) -> None:
    """Refuses a connection that needs an offset. Without one, offsets change no number."""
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
    """How its units are defined, or nothing if they have no offset."""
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
    """A component's own units hide the model's."""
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
