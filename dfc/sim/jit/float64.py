"""Rewrites a real block for speed in float64, which changes only the last bits of its results.

Every choice is made here, on the graph, so each processor and each GPU computes the same bits.
"""

import sys
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from dfc.ir import REAL, Builder, Graph, Level, compiler_pass
from dfc.ir.operator_table import COMPARISONS
from dfc.ir.reals.evaluate import ancestors
from dfc.ir.reals.fewer_divisions import DivisionCutter
from dfc.ir.reals.shared_exponentials import raised, shared_powers

# Two operators that only this pass makes, and that the operator table does not have.
FMA = "fma"  # a × b + c with one rounding
EXP2 = "exp2"

_LOG2_E = Fraction("1.44269504088896340735992468100189")
_JUMPS = (*COMPARISONS, "floor", "rom")
_PASSING_SIGNS = ("mul", "div", "neg", "select")


@lru_cache(maxsize=8)  # a model keeps its step from one run to the next
def for_float64(block: Graph, carried: tuple[str, ...] = ()) -> Graph:
    """The block with shared exponentials, fewer divisions and fused multiply-adds.

    What leads to a comparison, a `floor` or a table stays as written, since there a last bit can
    decide. The `carried` results, which become arguments of the next call, are exempt: whether
    something watches them must not change them.
    """
    for rewrite in (_share_exponentials, _cut_divisions, _in_base_two, _fuse):
        ends = {node.args[0] for _, node in block.find("ret") if node["label"] in carried}
        deciding = (arg for _, node in block.find(*_JUMPS) for arg in node.args)
        block = rewrite(block, set(ancestors(block.nodes, deciding, ends)) - ends)
    return block


@compiler_pass(Level.STEP)
def _share_exponentials(block: Graph, kept: set[int]) -> Graph:
    b, moved, powers = Builder(block.name), dict[int, int](), shared_powers(block, kept)

    def rebuilt(index: int) -> int | None:
        if index not in powers:
            return None
        base = powers[index].base
        for earlier in ancestors(block.nodes, [base], moved):  # a base may come later
            _copy(block, b, moved, earlier, rebuilt)
        return raised(b, moved[base], powers[index])

    return _rewritten(block, b, moved, rebuilt)


@compiler_pass(Level.STEP)
def _cut_divisions(block: Graph, kept: set[int]) -> Graph:
    b, moved = Builder(block.name), dict[int, int]()
    cutter = DivisionCutter(block, b, moved)
    return _rewritten(block, b, moved, lambda i: None if i in kept else cutter.rebuilt(i))


def _in_base_two(block: Graph, kept: set[int]) -> Graph:
    """Turns exp(a x + b) into a power of two, whose factor costs nothing more in a and b."""
    b, moved = Builder(block.name), dict[int, int]()

    def over_ln2(index: int) -> int | None:
        node = block[index]
        if node.op not in ("add", "mul") or block[node.args[1]].op != "const":
            return None
        x = moved[node.args[0]] if node.op == "mul" else over_ln2(node.args[0])
        constant = Fraction(block[node.args[1]]["value"]) * _LOG2_E
        if x is None or abs(constant) > sys.float_info.max:
            return None
        return b.add(node.op, [x, b.constant(constant, REAL)], REAL)

    def rebuilt(index: int) -> int | None:
        if block[index].op != "exp" or index in kept:
            return None
        power = over_ln2(block[index].args[0])
        return None if power is None else b.add(EXP2, [power], REAL)

    return _rewritten(block, b, moved, rebuilt)


def _fuse(block: Graph, kept: set[int]) -> Graph:
    """Fuses each product with the sum that is its only reader."""
    b, moved = Builder(block.name), dict[int, int]()
    uses = Counter(arg for node in block.nodes for arg in node.args)
    # With only one product rounded, the root of k (a b - c d) could be that of a negative number.
    bases = {node.args[0] for _, node in block.find("sqrt", "log", "pow")}
    for index, node in reversed(list(enumerate(block.nodes))):
        if index in bases and node.op in _PASSING_SIGNS:
            bases.update(node.args)

    def rebuilt(index: int) -> int | None:
        node = block[index]
        if node.op not in ("add", "sub") or index in kept or index in bases:
            return None
        for place, (product, term) in enumerate((node.args, node.args[::-1])):
            if block[product].op == "mul" and uses[product] == 1:
                args = [*(moved[arg] for arg in block[product].args), moved[term]]
                if node.op == "sub":
                    negated = 0 if place else 2
                    args[negated] = b.add("neg", [args[negated]], REAL)
                return b.add(FMA, args, REAL)
        return None

    return _rewritten(block, b, moved, rebuilt)


Rule = Callable[[int], int | None]  # builds a node's replacement, or gives None to copy it


def _rewritten(block: Graph, b: Builder, moved: dict[int, int], rule: Rule) -> Graph:
    for index in range(len(block.nodes)):
        _copy(block, b, moved, index, rule)
    return b.finish()


def _copy(block: Graph, b: Builder, moved: dict[int, int], index: int, rule: Rule) -> None:
    if index not in moved:
        node, new = block[index], rule(index)
        moved[index] = b.copy(node, [moved[arg] for arg in node.args]) if new is None else new
