"""Chooses the operator for a pure node."""

from collections.abc import Sequence

import numpy as np

from dfc.ir.formats import Float, Format
from dfc.ir.nodes import Node
from dfc.ir.operator_table import ARITHMETIC, BITWISE, FUNCTIONS
from dfc.ir.values import Patterns, as_fix, pattern_dtype
from dfc.sim.golden import fixed, floats
from dfc.sim.golden.views import Array, ArrayOperation, View


def operator_for(node: Node, formats: Sequence[Format]) -> ArrayOperation:
    """The array operation for any pure node but `const` and `select`, which work in any view."""
    op, source, result = node.op, formats[0], node.format
    fixes = [as_fix(format) for format in formats]
    if op == "rom":
        table: Patterns = np.array([*node["contents"], 0], dtype=pattern_dtype(result))
        return ArrayOperation(
            lambda at: table[clamped(at, len(table) - 1)], (View.PATTERNS,), View.PATTERNS
        )
    if op in BITWISE:
        return fixed.bitwise(op, fixes, as_fix(result), node.attrs)
    if op == "overflows":
        if isinstance(source, Float):
            return floats.overflows(source, node["to"])
        return fixed.overflows(fixes[0], node["to"], node.attrs)
    if op in fixed.COMPARISONS:
        if isinstance(source, Float):
            return floats.comparison(op, source)
        return fixed.comparison(op, fixes)
    if op in FUNCTIONS:
        raise ValueError(f"The golden model cannot evaluate {op!r}: expand the functions first.")
    if op not in ARITHMETIC:
        raise ValueError(f"The golden model has no definition of {op}.")
    if isinstance(result, Float):
        if op == "cast":
            return floats.cast_to_float(source, result)
        return floats.arithmetic(op, len(formats), result)
    if isinstance(source, Float):
        return floats.cast_to_fix(source, as_fix(result))
    return fixed.arithmetic(op, fixes, as_fix(result), node.attrs)


def clamped(addresses: Patterns, most: int) -> Array:
    """Unsigned addresses as indices no greater than `most`."""
    return np.minimum(addresses, most).astype(np.intp)
