"""Reads SBML levels 2 and 3, through Myokit.

The document is first rewritten without functions, local parameters and initial assignments, which
Myokit refuses or misreads. What it would pass over in silence is refused.
"""

import copy
from typing import Any

import myokit
from lxml import etree
from myokit.formats import sbml

from dfc.cardiac.model.importing.mathml import (
    MATHML,
    apply,
    make,
    normalise_expression,
    put,
    refusal,
)
from dfc.cardiac.model.importing.xml_files import (
    MAX_ELEMENTS,
    Element,
)
from dfc.util.errors import ModelError

_SYMBOLS = "http://www.sbml.org/sbml/symbols/"
_AVOGADRO = "6.02214179e23"  # as level 3 defines it
_UNREAD = {
    "{*}event": "an event",
    "{*}algebraicRule": "an algebraic rule",
    "{*}reaction[@fast='true']": "a fast reaction",
    "{*}stoichiometryMath": "a stoichiometry that is a formula",
    f"{MATHML}csymbol[@definitionURL='{_SYMBOLS}delay']": "a delay",
    f"{MATHML}csymbol[@definitionURL='{_SYMBOLS}rateOf']": "rateOf",
}
_UNIT_ATTRIBUTES = {
    "units",
    *(f"{x}Units" for x in ("substance", "time", "volume", "area", "length", "extent")),
}
_REMEDY = "dfc reads differential equations and assignments only. Write it as those."


def read_sbml(root: Element) -> tuple[Any, frozenset[str]]:
    """The document as a myokit.Model, and the names of the variables that it gives no value."""
    etree.strip_elements(root, "{*}notes", "{*}annotation", "{*}annotation-xml", with_tail=False)
    etree.strip_tags(root, f"{MATHML}semantics")
    _check_readable(root)
    document = _Document(root.find("{*}model"))
    starts = document.take_starts()
    _settle_units(document.model, root.get("level"))
    for expression in document.model.findall(f".//{MATHML}math/*"):
        normalise_expression(expression)
    model = sbml.SBMLParser().parse(root).myokit_model()
    variables = document.variables_in(model)
    for state, start in starts.items():
        variables[state].set_initial_value(myokit.Name(variables[start]))
    undefined = [variable for variable in model.variables() if variable.rhs() is None]
    for variable in undefined:
        variable.set_rhs(0)
    return model, frozenset(variable.qname() for variable in undefined)


def _check_readable(root: Element) -> None:
    if root.get("level") not in ("2", "3"):
        raise ModelError(f"It is SBML of level {root.get('level')}. Convert it to level 2 or 3.")
    if root.find("{*}model") is None:
        raise ModelError("It is an SBML document with no model.")
    for key, value in root.attrib.items():
        if key.endswith("}required") and value in ("true", "1"):
            package = etree.QName(key).namespace
            raise ModelError(f"It needs the SBML package {package}. Export it as core SBML.")
    for element in root.iter(etree.Element):  # XML has two spellings of a truth value
        for key in ("fast", "constant", "boundaryCondition", "hasOnlySubstanceUnits"):
            if key in element.attrib:
                element.set(key, str(element.get(key).strip() in ("true", "1")).lower())
    for path, what in _UNREAD.items():
        if (element := root.find(f".//{path}")) is not None:
            raise refusal(element, f"It has {what}, and {_REMEDY}")


def _settle_units(model: Element, level: str) -> None:
    """Leaves out the units that Myokit does not know, which is safe since SBML converts none."""
    known = set(sbml.Model.base_units)
    for definition in model.findall("{*}listOfUnitDefinitions/*"):
        if all(unit.get("kind") in sbml.Model.base_units for unit in definition.iter("{*}unit")):
            known.add(definition.get("id"))
        else:
            definition.getparent().remove(definition)
    if level == "2":
        model.set("timeUnits", "time" if "time" in known else "second")
    for element in model.iter(etree.Element):
        for key, name in element.attrib.items():
            if key in _UNIT_ATTRIBUTES and name not in known:
                del element.attrib[key]


class _Document:
    """An SBML model element, which is rewritten in place."""

    def __init__(self, model: Element) -> None:
        self.model = model
        self._taken = {element.get("id") for element in model.iter(etree.Element)}
        self._inlined = 0  # elements
        self._initials: dict[str, str] = {}
        self._inline_functions()
        for reaction in model.findall("{*}listOfReactions/*"):
            self._name_rate(reaction)
        self._quantities = {
            element.get("id"): element
            for kind in ("Compartments", "Species", "Parameters")
            for element in model.findall(f"{{*}}listOf{kind}/*")
        }
        self._assigned = self._maths("{*}listOfRules/{*}assignmentRule", "variable")
        self._given = self._maths("{*}listOfInitialAssignments/*", "symbol")
        self._integrated = self._maths("{*}listOfRules/{*}rateRule", "variable")
        self._reacting = {
            name
            for reference in model.iterfind("{*}listOfReactions//{*}speciesReference")
            if (species := self._quantities.get(name := reference.get("species"))) is not None
            and "true" not in (species.get("constant"), species.get("boundaryCondition"))
        }
        for name in (self._integrated | self._given).keys() - self._quantities.keys():
            math = self._integrated.get(name, self._given.get(name))
            raise refusal(math, f"{name} is not a compartment, a species or a parameter.")
        for species in model.findall("{*}listOfSpecies/*"):
            self._check_species(species)

    def take_starts(self) -> dict[str, str]:
        """For each state whose initial value is not a plain number, the parameter that holds it."""
        starts = {}
        for name, element in self._quantities.items():
            if name not in self._integrated and name not in self._reacting:
                if name in self._given:  # a constant, from values at the start
                    self._at_start(self._given[name])
            elif element.tag.endswith("species"):
                starts[name] = self._parameter(f"{name}_initial_amount", self._amount(element))
            elif name in self._given or not {"value", "size"} & {*element.attrib}:
                starts[name] = self._initial(name)
        for name in starts:
            if name in self._given:
                assignment = self._given[name].getparent()
                assignment.getparent().remove(assignment)
            attributes = self._quantities[name].attrib
            attributes.pop("initialConcentration", None)
            attributes.update({"initialAmount": "0", "size": "1", "value": "0"})
        return starts

    def variables_in(self, model: Any) -> dict[str, Any]:
        """Myokit's variable for each quantity. It may rename them, but it keeps their order."""
        *compartments, shared = (component.variables() for component in model.components())
        names = [each.get("id") for each in self.model.iterfind("{*}listOfCompartments/*")]
        inside = dict(zip(names, compartments, strict=True))
        found = {name: next(variables) for name, variables in inside.items()}
        for species in self.model.iterfind("{*}listOfSpecies/*"):
            variables = inside[species.get("compartment")]
            found[species.get("id")] = next(variables)  # its amount
            if not _is_amount(species):
                next(variables)
        next(shared)  # the time
        parameters = (each.get("id") for each in self.model.iterfind("{*}listOfParameters/*"))
        return found | dict(zip(parameters, shared, strict=True))

    def _inline_functions(self) -> None:
        functions: dict[str, Element] = {}
        for definitions in self.model.findall("{*}listOfFunctionDefinitions"):
            functions |= {each.get("id"): each.find(f".//{MATHML}lambda") for each in definitions}
            self.model.remove(definitions)

        def inline(e: Element) -> None:
            for part in list(e):
                inline(part)
            if e.get("definitionURL") == f"{_SYMBOLS}avogadro":
                put(e, make.cn(_AVOGADRO))
            is_call = e.tag == f"{MATHML}apply" and len(e) and e[0].tag == f"{MATHML}ci"
            if is_call and (function := functions.get(_name(e[0]))) is not None and len(function):
                put(e, body := self._called(function, e))
                inline(body)

        for math in self.model.findall(f".//{MATHML}math"):
            inline(math)

    def _called(self, function: Element, call: Element) -> Element:
        """A function's body, with the operands of a call in the place of its arguments."""
        names = ["".join(argument.itertext()).strip() for argument in function[:-1]]
        if len(names) != len(call) - 1:
            raise refusal(call, f"The function {_name(call[0])} takes {len(names)} operand(s).")
        operands, holder = dict(zip(names, call[1:], strict=True)), make.math()
        holder.append(copy.deepcopy(function[-1]))
        for reference in [x for x in holder.iter(f"{MATHML}ci") if _name(x) in operands]:
            put(reference, operand := copy.deepcopy(operands[_name(reference)]))
            self._inlined += sum(1 for _ in operand.iter())
        self._inlined += sum(1 for _ in function.iter())
        if self._inlined > MAX_ELEMENTS:
            raise ModelError(f"Its functions expand past the limit of {MAX_ELEMENTS:,} elements.")
        return holder[0]

    def _name_rate(self, reaction: Element) -> None:
        """Makes a reaction's rate a variable with the reaction's name, which equations may read."""
        name, math = reaction.get("id"), reaction.find(f"{{*}}kineticLaw/{MATHML}math")
        if math is None or not len(math):
            raise refusal(reaction, f"The reaction {name} has no kinetic law. Give it one.")
        renamed = {}
        for local in list(math.getparent().iter("{*}parameter", "{*}localParameter")):
            short = local.get("id")
            renamed[short] = self._parameter(f"{name}_{short}", local.get("value"))
            local.getparent().remove(local)
        for reference in math.iter(f"{MATHML}ci"):
            reference.text = renamed.get(_name(reference), reference.text)
        self._taken.discard(name)
        math.append(make.ci(self._parameter(name, math[0])))
        reaction.set("id", self._fresh(f"{name}_reaction"))

    def _check_species(self, species: Element) -> None:
        name, compartment = species.get("id"), species.get("compartment")
        ruled = name in self._assigned or name in self._integrated
        if ruled and name not in self._reacting:
            species.set("boundaryCondition", "true")  # which Myokit asks of a species with a rule
        by_size = not _is_amount(species) or "initialConcentration" in species.attrib
        varies = compartment in self._assigned or compartment in self._integrated
        if varies and by_size and name not in self._reacting and name not in self._assigned:
            raise refusal(
                species,
                f"{name} is a concentration that no reaction changes, in a compartment whose size "
                "has a rule. dfc does not read that. Make it a parameter, or an amount.",
            )

    def _initial(self, name: str) -> str:
        """The name of a constant that holds a quantity's value at the start."""
        element = self._quantities.get(name)
        is_species = element is not None and element.tag.endswith("species")
        if not (is_species or name in self._assigned or name in self._integrated):
            return name
        if name not in self._initials:
            self._initials[name] = fresh = self._fresh(f"{name}_initial")
            self._define(fresh, self._start(name, element))
        return self._initials[name]

    def _start(self, name: str, element: Element) -> Element | str | None:
        if (math := self._assigned.get(name, self._given.get(name))) is not None:
            return self._at_start(copy.deepcopy(math))[0]
        if not element.tag.endswith("species"):
            return element.get("value", element.get("size"))
        wanted, other, operator = "initialConcentration", "initialAmount", "divide"
        if _is_amount(element):
            wanted, other, operator = other, wanted, "times"
        if other not in element.attrib:
            return element.get(wanted)
        size = make.ci(self._initial(element.get("compartment")))
        return apply(operator, make.cn(element.get(other)), size)

    def _amount(self, species: Element) -> Element:
        start = make.ci(self._initial(species.get("id")))
        if _is_amount(species):
            return start
        return apply("times", start, make.ci(self._initial(species.get("compartment"))))

    def _at_start(self, math: Element) -> Element:
        """Changes an expression to its value at the start."""
        for reference in math.findall(f".//{MATHML}ci"):
            reference.text = self._initial(_name(reference))
        for time in math.findall(f".//{MATHML}csymbol"):
            put(time, make.cn("0"))
        return math

    def _maths(self, path: str, key: str) -> dict[str, Element]:
        maths = self.model.iterfind(f"{path}/{MATHML}math")
        return {math.getparent().get(key): math for math in maths if len(math)}

    def _parameter(self, name: str, value: Element | str | None) -> str:
        """Adds a parameter with an unused name like `name`, which it gives back.

        `value` is an expression, or a number's text.
        """
        self._define(fresh := self._fresh(name), value)
        return fresh

    def _define(self, name: str, value: Element | str | None) -> None:
        parameter = self._add("listOfParameters", "parameter", id=name)
        if isinstance(value, str):
            parameter.set("value", value)
        elif value is not None:
            self._add("listOfRules", "assignmentRule", variable=name).append(make.math(value))

    def _add(self, group: str, kind: str, **attributes: str) -> Element:
        space = self.model.tag.removesuffix("model")
        parent = self.model.find(space + group)
        parent = etree.SubElement(self.model, space + group) if parent is None else parent
        return etree.SubElement(parent, space + kind, **attributes)

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _name(reference: Element) -> str:
    return str(reference.text or "").strip()


def _is_amount(species: Element) -> bool:
    return bool(species.get("hasOnlySubstanceUnits") == "true")
