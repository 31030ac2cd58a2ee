"""Flattens a CellML document by copying in what it imports. Imports are read from disk only."""

import copy
from pathlib import Path
from urllib.parse import unquote, urlsplit

import networkx as nx
from lxml import etree
from myokit.formats import cellml

from dfc.cardiac.model.importing.cellml_metadata import strip_metadata
from dfc.cardiac.model.importing.unread_formats import BY_ROOT, not_read
from dfc.cardiac.model.importing.xml_files import (
    DOWNLOAD_HINT,
    MAX_ELEMENTS,
    Element,
    parsed,
)
from dfc.util.errors import ModelError

MAX_IMPORTS = 500  # counted each time that one is followed
_VERSIONS = (cellml.NS_CELLML_1_0, cellml.NS_CELLML_1_1, cellml.NS_CELLML_2_0)
_HREF = "{http://www.w3.org/1999/xlink}href"


def flattened(path: Path, root: Element) -> Element:
    """The root of an equal document that imports nothing, given that of the file at `path`."""
    return _Importer().flatten(path, root, ())


def _check_is_cellml(path: Path, root: Element) -> None:
    tag = etree.QName(root)
    if tag.localname.lower() == "html":
        raise ModelError(f"{path.name} is a web page, not a model. {DOWNLOAD_HINT}")
    if tag.localname != "model" or tag.namespace not in _VERSIONS:
        kind = BY_ROOT.get(tag.localname.lower(), f"XML with the root {tag.text[:100]}")
        raise not_read(f"{path.name} is {kind}")


class _Importer:
    """Follows imports recursively, and counts them and their elements against the limits."""

    def __init__(self) -> None:
        self.imports = 0
        self.elements = 0

    def flatten(self, path: Path, root: Element, importers: tuple[Path, ...]) -> Element:
        """Copies a document's imports into it. `importers` are the files that led here."""
        if path.resolve() in importers:
            names = " imports ".join(file.name for file in (*importers, path))
            raise ModelError(f"Its imports form a cycle: {names}. Remove one of them.")
        _check_is_cellml(path, root)
        strip_metadata(root)
        for request in root.findall(_tag(root, "import")):
            self.imports += 1
            self._check_size()
            prefix = f"import{self.imports}_"
            location = _location(path, request)
            source = self.flatten(location, parsed(location), (*importers, path.resolve()))
            root.remove(request)
            _copy_in(root, request, _adopted(source, root, prefix), prefix)
        self.elements += sum(1 for _ in root.iter())
        self._check_size()
        return root

    def _check_size(self) -> None:
        if self.imports > MAX_IMPORTS or self.elements > MAX_ELEMENTS:
            raise ModelError(
                f"It is past the limit of {MAX_IMPORTS} imports and {MAX_ELEMENTS:,} XML elements."
            )


def _tag(root: Element, name: str) -> str:
    return f"{{{etree.QName(root).namespace}}}{name}"


def _location(path: Path, request: Element) -> Path:
    address = request.get(_HREF, "")
    if urlsplit(address).scheme or address.startswith(("//", "\\\\")):
        raise ModelError(
            f"Line {request.sourceline} of {path.name} imports {address}, and dfc reads imports "
            "from disk only. Save that file beside this one, and import it by its name."
        )
    return path.parent / unquote(address)


def _adopted(source: Element, root: Element, prefix: str) -> Element:
    """An imported document in the root's version of CellML, with units that cannot clash."""
    old, new = (f"{{{etree.QName(model).namespace}}}" for model in (source, root))
    defined = {units.get("name") for units in source.iter(f"{old}units")}
    for element in source.iter(etree.Element):
        for key in ("units", f"{old}units", *(["name"] if element.tag == f"{old}units" else [])):
            if (name := element.attrib.pop(key, None)) is not None:
                element.set(key.replace(old, new), prefix + name if name in defined else name)
        element.tag = element.tag.replace(old, new)
    return source


def _copy_in(root: Element, request: Element, source: Element, prefix: str) -> None:
    root.extend(source.findall(_tag(root, "units")))
    for units in request.iterchildren(_tag(root, "units")):
        alias = etree.SubElement(root, units.tag, name=units.get("name", ""))
        etree.SubElement(alias, _tag(root, "unit"), units=prefix + units.get("units_ref", ""))
    for wanted in request.iterchildren(_tag(root, "component")):
        _copy_component(root, source, wanted.get("component_ref", ""), wanted.get("name", ""))


def _copy_component(root: Element, source: Element, top: str, new_name: str) -> None:
    """Copies a component, all that it encapsulates, and the connections among them."""
    components = {c.get("name"): c for c in source.iterchildren(_tag(root, "component"))}
    family = _encapsulation(source)
    family.add_node(top)
    taken = {c.get("name") for c in root.iter(_tag(root, "component"))} | {new_name}
    inner = sorted(nx.descendants(family, top))
    names = {name: f"{new_name}_{name}" if name in taken else name for name in inner}
    names[top] = new_name
    for name, renamed in names.items():
        if name not in components:
            raise ModelError(f"It imports the component {name!r} from a file that has none such.")
        root.append(copy.deepcopy(components[name]))
        root[-1].set("name", renamed)
    for parent, child in family.edges([top, *inner]):
        _encapsulate(root, names[parent], names[child])
    for connection in map(copy.deepcopy, source.iterchildren(_tag(root, "connection"))):
        ends = next(connection.iterchildren(_tag(root, "map_components")), connection)
        pair = {key: names.get(ends.get(key)) for key in ("component_1", "component_2")}
        if all(pair.values()):
            ends.attrib.update(pair)
            root.append(connection)


def _encapsulation(root: Element) -> nx.DiGraph:
    groups = root.findall("{*}group/{*}relationship_ref[@relationship='encapsulation']/..")
    return nx.DiGraph(
        (parent.get("component"), child.get("component"))
        for group in [*groups, *root.findall("{*}encapsulation")]
        for parent in group.iter("{*}component_ref")
        for child in parent.iterchildren("{*}component_ref")
    )


def _encapsulate(root: Element, parent: str, child: str) -> None:
    if etree.QName(root).namespace == cellml.NS_CELLML_2_0:  # which allows just one hierarchy
        group = root.find(_tag(root, "encapsulation"))
        group = etree.SubElement(root, _tag(root, "encapsulation")) if group is None else group
    else:
        group = etree.SubElement(root, _tag(root, "group"))
        etree.SubElement(group, _tag(root, "relationship_ref"), relationship="encapsulation")
    reference = _tag(root, "component_ref")
    holder = next((r for r in group.iter(reference) if r.get("component") == parent), None)
    holder = etree.SubElement(group, reference, component=parent) if holder is None else holder
    etree.SubElement(holder, reference, component=child)
