"""Rewrites MathML, with the same meaning, in the forms that Myokit reads rightly."""

import copy
from functools import reduce
from itertools import pairwise

from lxml.builder import ElementMaker
from myokit.formats import cellml

from dfc.cardiac.model.importing.xml_files import (
    Element,
)
from dfc.util.errors import ModelError

MATHML = f"{{{cellml.NS_MATHML}}}"
make = ElementMaker(namespace=cellml.NS_MATHML)

# Myokit lacks these operators, gives them another meaning, or expands them to formulas that
# overflow or cancel. They pass through it as quotient(operands joined by rem, place in this list).
CARRIED = (
    *("rem", "quotient", "min", "max", "root", "logbase", "factorial"),
    *(f"{arc}{x}h" for arc in ("", "arc") for x in ("sin", "cos", "tan", "sec", "csc", "cot")),
)
_OPERANDS = {"rem": 2, "quotient": 2, "root": 2, "logbase": 2, "implies": 2}  # else 1
_COMPARISONS = ("eq", "equivalent", "neq", "lt", "leq", "gt", "geq")
_LOGIC = ("and", "or", "xor", "not", "implies")
_OF_NOTHING = {"plus": 0, "times": 1, "and": 1, "or": 0, "xor": 0}


def normalise_expression(e: Element) -> None:
    """Replaces a number-valued expression in its parent by one that Myokit reads rightly."""
    put(e, _as_number(_plain(e)))


def apply(operator: str, *operands: Element) -> Element:
    """The MathML element that applies an operator to operands."""
    return make.apply(make(operator), *operands)


def put(old: Element, new: Element) -> None:
    """Replaces an element in its parent."""
    if new is not old:
        old.getparent().replace(old, new)


def refusal(e: Element, text: str) -> ModelError:
    """An error that names the line of an element."""
    return ModelError(f"Error on line {e.sourceline}. {text}")


def _plain(e: Element) -> Element:
    """An expression in which no condition stands for a number, nor a number for a condition."""
    kind, operator = _kind(e), _operator(e)
    if kind in ("true", "false"):
        return apply("eq", make.cn("1"), make.cn(str(int(kind == "true"))))
    if kind == "cn":
        return _number(e)
    if kind == "piecewise":
        return _piecewise(e)
    if operator is None:
        return e
    if operator == "diff":
        if any(_kind(part) == "degree" and "".join(part.itertext()).strip() != "1" for part in e):
            raise refusal(e, "Only first derivatives are read. Give the first a state of its own.")
        return e
    if len(e) == 1:  # some tools wrap a value in an apply
        return make.cn(str(_OF_NOTHING[operator])) if operator in _OF_NOTHING else _plain(e[0])
    if len(e) > 2 and _kind(e[1]) in ("degree", "logbase") and len(e[1]) == 1:
        e = _qualified(e)
    elif operator == "root":
        e = apply("power", *e[1:], make.cn("0.5"))
    for operand in e[1:]:
        put(operand, (_as_condition if operator in _LOGIC else _as_number)(_plain(operand)))
    return _readable(e)


def _number(e: Element) -> Element:
    kind = e.get("type", "real")
    if e.get("base", "10").strip() != "10" and kind != "integer":
        raise refusal(e, f"A number of the type {kind} must be in base 10.")
    if kind == "rational" and len(e) == 1:  # a third stays exact
        return apply("divide", make.cn(e.text or ""), make.cn(e[0].tail or ""))
    return e


def _piecewise(e: Element) -> Element:
    for piece in e:
        for part, coerce in zip(list(piece), (_as_number, _as_condition), strict=False):
            put(part, coerce(_plain(part)))
    if [(_kind(piece), len(piece)) for piece in e] == [("otherwise", 1)]:
        return e[0][0]
    if e.find(f"{MATHML}otherwise") is None:
        # Myokit would make it a 0, just like one that was meant.
        e.append(make.otherwise(make.notanumber()))
    return e


def _qualified(e: Element) -> Element:
    """A root of some degree, or a logarithm to some base, with that as an operand."""
    operator, (qualifier,), operands = _operator(e), e[1], e[2:]
    if operator == "root":
        return apply("root", *operands, qualifier)
    if operator == "log":
        return apply("logbase", *operands, qualifier)
    return e


def _readable(e: Element) -> Element:
    """An application of an operator that Myokit has, with as many operands as it allows."""
    operator, operands = str(_operator(e)), e[1:]
    if len(operands) == 1 and operator in ("times", "and", "or", "xor", "min", "max"):
        return operands[0]
    if len(operands) > 2 and operator in _COMPARISONS:
        pairs = (map(copy.deepcopy, pair) for pair in pairwise(operands))
        return apply("and", *(apply(operator, *pair) for pair in pairs))
    if len(operands) > 2 and operator == "xor":
        halves = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        return apply(operator, *(_readable(apply(operator, *half)) for half in halves))
    if operator not in (*CARRIED, "implies"):
        return e
    if operator not in ("min", "max") and len(operands) != (count := _OPERANDS.get(operator, 1)):
        raise refusal(e, f"<{operator}> takes {count} operand(s), not {len(operands)}.")
    if operator == "implies":
        return apply("or", apply("not", operands[0]), operands[1])
    joined = reduce(lambda left, right: apply("rem", left, right), operands)
    return apply("quotient", joined, make.cn(str(CARRIED.index(operator))))


def _as_number(e: Element) -> Element:
    if _operator(e) not in _COMPARISONS + _LOGIC:
        return e
    piece = make.piece(make.cn("1"), copy.deepcopy(e))
    return make.piecewise(piece, make.otherwise(make.cn("0")))


def _as_condition(e: Element) -> Element:
    if _operator(e) in _COMPARISONS + _LOGIC:
        return e
    return apply("neq", copy.deepcopy(e), make.cn("0"))


def _kind(e: Element) -> str:
    return e.tag.removeprefix(MATHML)


def _operator(e: Element) -> str | None:
    return _kind(e[0]) if _kind(e) == "apply" and len(e) else None
