"""The Java expression for each operation that has no state."""

from collections.abc import Sequence

from dfc.backends.maxj.literals import java_type
from dfc.ir import Fix, Float, Format, Node, Raw
from dfc.ir.operator_table import BITWISE, COMPARISONS
from dfc.ir.values import as_fix

_METHODS = {"le": "lte", "not": "complement", "shl": "shiftLeft", "shr": "shiftRight"}
_FITS = {
    ("floor", "wrap"): "FLOOR",
    ("nearest", "wrap"): "NEAREST",
    ("floor", "saturate"): "FLOOR_SATURATE",
    ("nearest", "saturate"): "NEAREST_SATURATE",
}


def expression(node: Node, args: Sequence[str], formats: Sequence[Format]) -> str:
    """A pure node in Java: MaxJ's own operator if it means the same, else a support class's."""
    if node.op == "select":
        return _method("ternaryIf", args)
    if node.op in BITWISE:
        return _bitwise(node, args, formats)
    if isinstance(formats[0], Float):
        return _floating(node, args)
    return _fixed(node, args, formats)


def own_function(node: Node, args: Sequence[str]) -> str | None:
    """MaxCompiler's exp or log in place of a call to ours, in the formats known to have them."""
    function = node.attrs.get("function")
    if function not in ("exp", "log"):
        return None
    format = next(node["block"].find("ret"))[1].format
    if not isinstance(format, Float) or format.exponent < 8 or format.mantissa < 12:
        return None
    result_type = [java_type(format)] if function == "log" else []
    return _static(f"KernelMath.{function}", *args, *result_type)


def _method(op: str, args: Sequence[str]) -> str:
    return f"{args[0]}.{_METHODS.get(op, op)}({', '.join(args[1:])})"


def _static(name: str, *args: str) -> str:
    return f"{name}({', '.join(args)})"


def _floating(node: Node, args: Sequence[str]) -> str:
    match node.op:
        case "sqrt" | "abs" | "floor":
            return _static(f"KernelMath.{node.op}", *args)
        case "overflows":
            return _static("Floats.overflows", *args, java_type(node["to"]))
        case "cast" if isinstance(node.format, Fix):
            return _static("Floats.toFixed", *args, java_type(node.format))
        case "cast":
            return _method("cast", [*args, java_type(node.format)])
    return _method(node.op, args)


def _fixed(node: Node, args: Sequence[str], formats: Sequence[Format]) -> str:
    op, result = node.op, node.format
    fit = _FITS[node.attrs.get("rounding", "nearest"), node.attrs.get("overflow", "wrap")]
    helper = f"Fixed.{_METHODS.get(op, op)}"
    if op == "overflows":
        return _static(helper, *args, java_type(node["to"]), fit)
    if op in COMPARISONS:
        return _method(op, args) if formats[0] == formats[1] else _static(helper, *args)
    if op == "cast" and (isinstance(result, Float) or _holds(as_fix(result), as_fix(formats[0]))):
        return _method(op, [*args, java_type(result)])
    exact = op in ("add", "sub") or (op == "mul" and as_fix(result).fraction == 0)
    if exact and set(formats) == {result} and fit in ("FLOOR", "NEAREST"):
        return _method(op, args)
    return _static(helper, *args, java_type(result), fit)


def _holds(wide: Fix, narrow: Fix) -> bool:
    return (
        wide.fraction >= narrow.fraction
        and wide.signed >= narrow.signed
        and wide.integer - wide.signed >= narrow.integer - narrow.signed
    )


def _bitwise(node: Node, args: Sequence[str], formats: Sequence[Format]) -> str:
    result = java_type(node.format)
    match node.op:
        case "slice":
            return _static("Bitwise.slice", *args, str(node["low"]), result)
        case "concat":
            return _static("Bitwise.concat", result, *args)
        case "shl" | "shr":
            return _static(f"Bitwise.{_METHODS[node.op]}", *args, result)
    common = Raw(node.format.width) if isinstance(node.format, Float) else node.format
    operands = [
        arg if format == common else _static("Bitwise.slice", arg, "0", java_type(common))
        for arg, format in zip(args, formats, strict=True)
    ]
    outcome = _method(node.op, operands)
    return outcome if common == node.format else _static("Bitwise.as", outcome, result)
