"""Parses a model file of any format into Myokit's form of a model."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import myokit
from lxml import etree
from myokit.formats import cellml
from myokit.formats.cellml import v1, v2

from dfc.cardiac.model.expressions import too_deep
from dfc.cardiac.model.importing.cellml_imports import flattened
from dfc.cardiac.model.importing.cellml_metadata import take_terms
from dfc.cardiac.model.importing.cellml_normal_form import normalise
from dfc.cardiac.model.importing.sbml import read_sbml
from dfc.cardiac.model.importing.unread_formats import by_suffix, not_read
from dfc.cardiac.model.importing.xml_files import (
    Element,
    parsed,
    read_bytes,
)
from dfc.util.errors import ModelError, warn


@dataclass(frozen=True)
class ParsedFile:
    """A file's model as Myokit holds it, with what Myokit's form leaves out."""

    model: Any  # a myokit.Model
    events: tuple[Any, ...] = ()  # of its protocol
    undefined: frozenset[str] = frozenset()  # what Myokit sets to 0 for want of a value
    time_units: dict[str, Any] = field(default_factory=dict)  # by component, where it has its own
    from_mathml: bool = True


def read(path: Path) -> ParsedFile:
    """Parses a file by its suffix. Nothing in the file is executed."""
    readers = {".cellml": _xml, ".sbml": _xml, ".xml": _xml, ".mmt": _mmt}
    if path.suffix.lower() not in readers:
        read_bytes(path)
        raise not_read(f"It is {by_suffix(path)}")
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        try:
            source = readers[path.suffix.lower()](path)
        except RecursionError:
            raise too_deep("the file") from None
        except (myokit.MyokitError, ArithmeticError) as error:
            raise ModelError(_explained(error)) from error
    # Its other remarks are about metadata, or about faults that get an error of their own.
    for text in dict.fromkeys(str(remark.message) for remark in remarks):
        if "unit conversion" in text:
            warn(f"{path}: {text} The number is passed on as it is.")
    return source


def _explained(error: Exception) -> str:
    text = str(error).rstrip(".")
    if isinstance(error, myokit.ParseError):
        text = f"Error on line {error.line}. {error.name}: {error.desc}".rstrip(".")
    if "Cyclical reference" in text:
        return (
            f"There is an algebraic loop. {text}. Solve it for one variable, or make one a state."
        )
    return f"{text}. Mend the file, or fetch it again."


def _mmt(path: Path) -> ParsedFile:
    # Only comments and descriptions can hold anything but ASCII. The script stays unread text.
    model, protocol, _ = myokit.parse(read_bytes(path).decode("utf-8-sig", errors="replace"))
    if model is None:
        raise ModelError("It has no [[model]] section. Give the file that holds the equations.")
    paced = protocol is not None and model.binding("pace") is not None
    return ParsedFile(model, tuple(protocol) if paced else (), from_mathml=False)


def _xml(path: Path) -> ParsedFile:
    root = parsed(path)
    if etree.QName(root).localname != "sbml":
        return _cellml(flattened(path, root))
    model, undefined = read_sbml(root)
    return ParsedFile(model, (), undefined)


def _cellml(root: Element) -> ParsedFile:
    terms, name = take_terms(root), root.get("name")
    normalise(root)
    root.set("name", "model")  # the file's own need not be an identifier
    second = root.tag == f"{{{cellml.NS_CELLML_2_0}}}model"
    document = (v2 if second else v1).CellMLParser().parse(root)
    for (component, variable), term in terms.items():
        document[component][variable].meta["oxmeta"] = term
    model = document.myokit_model()
    model.set_name(name)
    return ParsedFile(model, (), _undefined(document, model), _time_units(root, document))


def _undefined(document: Any, model: Any) -> frozenset[str]:
    """The names of the variables to which a CellML document gives no value."""

    def has_no_value(variable: Any) -> bool:
        written = document[variable.parent().name()][variable.name()]
        # One that only converts another's unit has no value in the file either.
        lacking = variable.is_state() or (written.rhs() is None and variable.rhs().is_literal())
        return lacking and written.initial_value() is None and variable is not model.time()

    return frozenset(variable.qname() for variable in filter(has_no_value, model.variables()))


def _time_units(root: Element, document: Any) -> dict[str, Any]:
    """The unit of time of each component's derivatives, which Myokit takes to be the model's."""
    units = {}
    for component in root.iterchildren("{*}component"):
        for by in component.iterfind(".//{*}bvar/{*}ci"):
            name = component.get("name")
            units[name] = document[name][by.text.strip()].units().myokit_unit()
    return units
