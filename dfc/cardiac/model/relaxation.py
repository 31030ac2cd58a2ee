"""Recognises rates that are linear in their own state, as those of Hodgkin-Huxley gates are."""

from dataclasses import dataclass

from dfc.ir import Node
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import ancestors


@dataclass(frozen=True)
class Relaxation:
    """A linear function of x, as gain - rate × x and as rate × (target - x).

    The three are nodes that do not depend on x. For a gate, `target` is its steady state and `rate`
    is 1 / τ.
    """

    gain: int
    rate: int
    target: int
    divided: bool = False  # whether the target is a quotient by a rate, which might be zero


def relaxation(a: Algebra, value: int, x: int) -> Relaxation | None:
    """A value as a linear function of x. None if it is not linear in x, or is free of x."""
    zero = a.number(0)
    forms = {x: Relaxation(zero, a.number(-1), zero)}
    for index in ancestors(a.nodes, [value]):
        node = a[index]
        if any(arg in forms for arg in node.args):
            a.origin = node.origin
            form = _combined(a, node, [forms.get(arg) for arg in node.args])
            if form is None:
                return None
            forms[index] = form
    return forms.get(value)


def _combined(a: Algebra, node: Node, forms: list[Relaxation | None]) -> Relaxation | None:
    match node.op, forms:
        case "neg", [Relaxation() as form]:
            return _scaled(a, form, "mul", a.number(-1))
        case "mul" | "div", [Relaxation() as form, None]:
            return _scaled(a, form, node.op, node.args[1])
        case "mul", [None, Relaxation() as form]:
            return _scaled(a, form, "mul", node.args[0])
        case ("add" | "sub", _) | ("select", _):
            return _joined(a, node, forms[-2:])
    return None


def _scaled(a: Algebra, form: Relaxation, op: str, by: int) -> Relaxation:
    gain, rate = (a.apply(op, part, by) for part in (form.gain, form.rate))
    return Relaxation(gain, rate, form.target, form.divided)


def _joined(a: Algebra, node: Node, forms: list[Relaxation | None]) -> Relaxation:
    """The linear form of a sum or a choice of two values, of which one may be free of x."""
    zero = a.number(0)
    condition, operands = node.args[:-2], node.args[-2:]
    gains = [f.gain if f else operand for f, operand in zip(forms, operands, strict=True)]
    gain = a.apply(node.op, *condition, *gains)
    rate = a.apply(node.op, *condition, *(f.rate if f else zero for f in forms))
    linear = [f for f, operand in zip(forms, operands, strict=True) if f or operand != zero]
    targets = [f.target for f in linear if f]
    if len(targets) == len(linear) and (condition or targets[0] == targets[-1]):
        if condition and len(targets) == 1 and a.value(targets[0]) is None:
            # Where its piece is not chosen, a target may be undefined.
            targets = [f.target if f else zero for f in forms]
        target = a.select(condition[0], targets[0], targets[-1]) if condition else targets[0]
        return Relaxation(gain, rate, target, any(f and f.divided for f in linear))
    return Relaxation(gain, rate, a.over(gain, rate), not a.value(rate))
