"""A CellML file's metadata. dfc keeps only the Oxford terms that say what a variable is."""

from lxml import etree
from myokit.formats import cellml

from dfc.cardiac.model.importing.xml_files import (
    Element,
)

_TERM = "{dfc}term"
_ID = f"{{{cellml.NS_CMETA}}}id"
_RDF = f"{{{cellml.NS_RDF}}}"


def strip_metadata(root: Element) -> None:
    """Leaves only CellML and MathML. Each variable keeps its term, so that an import carries it."""
    terms = {
        statement.getparent().get(f"{_RDF}about", "").rpartition("#")[2]: term
        for statement in root.iter(f"{{{cellml.NS_BQBIOL}}}is")
        if (term := statement.get(f"{_RDF}resource", "").partition(cellml.NS_OXMETA)[2])
    }
    for variable in root.iterfind("{*}component/{*}variable"):
        if term := terms.get(variable.get(_ID, variable.get("id"))):
            variable.set(_TERM, term)
    kept = (etree.QName(root).namespace, cellml.NS_MATHML)
    tags = {element.tag for element in root.iter(etree.Element)}
    foreign = [tag for tag in tags if etree.QName(tag).namespace not in kept]
    etree.strip_elements(root, *foreign, "{*}annotation", "{*}annotation-xml", with_tail=False)
    etree.strip_attributes(root, "id", _ID)


def take_terms(root: Element) -> dict[tuple[str, str], str]:
    """Removes the terms that `strip_metadata` kept, and gives them by component and variable."""
    return {
        (variable.getparent().get("name"), variable.get("name")): variable.attrib.pop(_TERM)
        for variable in root.findall(f"{{*}}component/{{*}}variable[@{_TERM}]")
    }
