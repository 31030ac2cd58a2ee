"""Cancels the removable singularities (0/0 points) that come from a factor e^u - 1.

Nearly all do, as in the Goldman-Hodgkin-Katz current. The cancellation is exact and leaves u /
expm1(u), which is accurate at any distance from the point, in any format. `polynomial_patches.py`
takes the other singularities.
"""

from fractions import Fraction

from dfc.cardiac.model.rewrites.singularity_guards import guarded_choice
from dfc.ir import Graph, Level, Node, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import ONE, Form, Forms
from dfc.ir.reals.evaluate import ancestors

# Floats in sympy move a root by a few units in the last place: exp(x + 4.7) becomes 109.9 exp(x).
_SAME = 1e-11


@compiler_pass(Level.STEP)
def take_limits(graph: Graph) -> Graph:
    """The block, with its limit at each removable singularity of this kind."""
    a = Algebra(graph.name)
    moved: list[int] = []
    for node in graph.nodes:
        args = [moved[arg] for arg in node.args]
        a.origin = node.origin
        better = _as_expm1(a, node.op, args)
        moved.append(a.rebuild(node, args) if better is None else a.give_name(better, node.name))
    results = {node["label"]: moved[index] for index, node in graph.find("ret")}
    forms = Forms(a)
    for factor in _vanishing_factors(a, forms, list(results.values())):
        cancelled = _Cancellation(a, forms, factor).run(list(results.values()))
        results = dict(zip(results, cancelled, strict=True))
    for label, value in results.items():
        a.ret(label, value)
    return a.finish()


def _as_expm1(a: Algebra, op: str, args: list[int]) -> int | None:
    """Writes c e^u - k as k expm1(u + log(c / k)), if c and k have one sign."""
    if op not in ("add", "sub"):
        return None
    signs = (1, 1 if op == "add" else -1)
    for i in (0, 1):
        term, constant = args[i], a.value(args[1 - i])
        factor = Fraction(signs[i])
        if a[term].op == "mul" and a.value(a[term].args[1]) is not None:
            term, factor = a[term].args[0], factor * a.value(a[term].args[1])
        if constant and a[term].op == "exp" and (k := -signs[1 - i] * constant) * factor > 0:
            shifted = a.plus(a[term].args[0], a.apply("log", a.number(factor / k)))
            return a.scale(k, a.apply("expm1", shifted))
    return None


def _vanishing_factors(a: Algebra, forms: Forms, results: list[int]) -> list[int]:
    """The factors of each expm1's argument, one from each set of multiples."""
    found: list[int] = []
    pending = [a[i].args[0] for i in ancestors(a.nodes, results) if a[i].op == "expm1"]
    seen = set(pending)
    while pending:
        index = pending.pop()
        node = a[index]
        if node.op in ("mul", "div", "neg"):
            factors = [arg for arg in node.args[: 1 + (node.op == "mul")] if arg not in seen]
            pending += factors
            seen.update(factors)
        elif node.op != "const" and all(_ratio(forms[index], forms[f]) is None for f in found):
            found.append(index)
    return found


def _ratio(form: Form, other: Form) -> Fraction | None:
    """The constant that is form / other, if there is one."""
    key = max(other, default=ONE)
    if key == ONE or form.keys() != other.keys():
        return None
    ratio = form[key] / other[key]
    same = all(abs(form[k] / (ratio * other[k]) - 1) < _SAME for k in form)
    return ratio if same else None


class _Cancellation:
    """Writes nodes as rest × w^order for one factor w, and uses the rest where orders cancel."""

    def __init__(self, a: Algebra, forms: Forms, w: int) -> None:
        self.a, self.forms, self.w = a, forms, w
        self.split: dict[int, tuple[int, int]] = {}  # old node: (order, rest)
        self.repaired: set[int] = set()  # old nodes that had the point, or use one that had
        self.exponents: set[int] = set()  # the new arguments of expm1 that vanish with w

    def run(self, results: list[int]) -> list[int]:
        """The nodes that replace the results, once the factor is cancelled."""
        a = self.a
        moved: dict[int, int] = {}
        for index in ancestors(a.nodes, results):
            node = a[index]
            args = [moved[arg] for arg in node.args]
            a.origin = node.origin
            split = self._split(index, node, args)
            if split is not None and split[0] == 0:
                moved[index] = a.give_name(split[1], node.name)
                self.repaired.add(index)
                continue
            if split is not None:
                self.split[index] = split
            moved[index] = index
            if not self.repaired.isdisjoint(node.args):
                self.repaired.add(index)
                kept = self._unguarded(node, args) if node.op == "select" else None
                new = a.rebuild(node, args) if kept is None else kept
                moved[index] = a.give_name(new, node.name)
        return [moved[index] for index in results]

    def _split(self, index: int, node: Node, args: list[int]) -> tuple[int, int] | None:
        a = self.a
        ratio = _ratio(self.forms[index], self.forms[self.w])
        if ratio is not None:
            return 1, a.number(ratio)
        if self.split.keys().isdisjoint(node.args):
            return None
        parts = [self.split.get(old, (0, new)) for old, new in zip(node.args, args, strict=True)]
        orders, rests = zip(*parts, strict=True)
        match node.op, orders:
            case "mul", (left, right):
                return left + right, a.times(*rests)
            case "div", (left, right):
                return left - right, a.over(*rests)
            case ("neg", _) | ("add" | "sub", _) if len(set(orders)) == 1:
                return orders[0], a.apply(node.op, *rests)
            case "select", (0, yes, no) if yes == no:
                return yes, a.select(*rests)
            case "expm1", (1,):
                self.exponents.add(args[0])
                return 1, a.over(rests[0], a.bernoulli(args[0]))
        return None

    def _unguarded(self, select: Node, args: list[int]) -> int | None:
        """The operand that a select gives away from the singularity, if it is a guard."""
        form = self.forms[self.w]
        x = max(form)
        if form.keys() - {ONE} != {x}:
            return None
        root = float(-form.get(ONE, 0) / form[x])
        choice = guarded_choice(self.a.nodes, args, x, root, self.exponents)
        return args[choice] if choice and select.args[choice] in self.repaired else None
