"""A block prepared for NumPy: a list of array operations, made once and run many times."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from dfc.ir import Builder, Fix, Format, Graph, Node
from dfc.ir.values import Patterns, pattern_dtype
from dfc.sim.golden.operators import operator_for
from dfc.sim.golden.views import Array, View, from_patterns, to_patterns

BATCH = 1 << 14  # values in one array operation: enough to hide its overhead, and within the cache


class BlockProgram:
    """A block as a straight-line list of array operations on numbered slots.

    A node has a slot for each view that something wants. A constant is an array of one value, and
    so is whatever depends on constants alone.
    """

    def __init__(self, block: Graph) -> None:
        self._formats = [node.format for node in block.nodes]
        self._slots: list[dict[View, int]] = [{} for _ in block.nodes]
        self._native: list[View] = [View.PATTERNS] * len(block.nodes)  # the view that is computed
        self._initial: list[Any] = []
        self._steps: list[tuple[Callable[..., Any], list[int], int]] = []
        self._args = [self._hold(index, View.PATTERNS) for index, _ in block.find("arg")]
        for nodes, calls in _stages(block):
            for index in nodes:
                self._add(index, block[index])
            for callee, indices in calls.items():
                self._add_calls(prepared(callee), {index: block[index] for index in indices})
        self._rets = [self._slot(node.args[0], View.PATTERNS) for _, node in block.find("ret")]
        self._spent = self._last_uses()

    def __call__(self, args: Sequence[Patterns], count: int) -> list[Patterns]:
        """Runs on arguments of `count` values each. The caller silences NumPy's warnings."""
        held = self._initial.copy()
        for slot, arg in zip(self._args, args, strict=True):
            held[slot] = arg
        for (compute, operands, result), spent in zip(self._steps, self._spent, strict=True):
            held[result] = compute(*[held[slot] for slot in operands])
            for slot in spent:
                held[slot] = None
        return [_stretched(held[slot], count) for slot in self._rets]

    def _add(self, index: int, node: Node) -> None:
        if node.op == "const":
            value: Patterns = np.array([node["value"]], dtype=pattern_dtype(node.format))
            self._initial[self._hold(index, View.PATTERNS)] = value
        elif node.op == "pick":
            batch, which = self._slots[node.args[0]][View.PATTERNS], node["index"]
            self._compute(index, View.PATTERNS, lambda results: results[which], [batch])
        elif node.op == "select":
            condition, *choices = node.args
            view = self._view_for_choice(choices)
            operands = [
                self._slot(condition, View.INTEGERS),
                *(self._slot(c, view) for c in choices),
            ]
            self._compute(index, view, np.where, operands)
        elif node.op not in ("arg", "ret"):
            operator = operator_for(node, [self._formats[arg] for arg in node.args])
            operands = [
                self._slot(*wanted) for wanted in zip(node.args, operator.takes, strict=True)
            ]
            self._compute(index, operator.gives, operator.compute, operands)

    @property
    def arity(self) -> int:
        """The number of the block's arguments."""
        return len(self._args)

    def _view_for_choice(self, choices: Sequence[int]) -> View:
        """The one that saves conversions, provided that it loses no bits."""
        if isinstance(self._formats[choices[0]], Fix):
            return View.INTEGERS
        views = {self._native[choice] for choice in choices}
        return views.pop() if len(views) == 1 else View.PATTERNS

    def _add_calls(self, callee: "BlockProgram", calls: dict[int, Node]) -> None:
        """Runs the callee once, on the arguments of all these calls end to end."""
        ways, arity = len(calls), callee.arity

        def compute(*operands: Patterns) -> list[list[Patterns]]:
            count = max(map(len, operands), default=1)
            parts = [_stretched(operand, count) for operand in operands]
            results = callee([np.concatenate(parts[i::arity]) for i in range(arity)], ways * count)
            return [[r[way * count : (way + 1) * count] for r in results] for way in range(ways)]

        slots = [self._slot(arg, View.PATTERNS) for node in calls.values() for arg in node.args]
        batch = self._step(compute, slots)
        for way, index in enumerate(calls):
            self._compute(index, View.PATTERNS, itemgetter(way), [batch])

    def _hold(self, index: int, view: View) -> int:
        self._slots[index][view] = len(self._initial)
        self._initial.append(None)
        return self._slots[index][view]

    def _compute(
        self, index: int, view: View, compute: Callable[..., Any], slots: list[int]
    ) -> None:
        self._native[index] = view
        self._slots[index][view] = self._step(compute, slots)

    def _step(self, compute: Callable[..., Any], operands: list[int]) -> int:
        """Gives the slot of the result, which is worked out at once if it is constant."""
        known = [self._initial[slot] for slot in operands]
        if all(value is not None for value in known):
            self._initial.append(compute(*known))
        else:
            self._steps.append((compute, operands, len(self._initial)))
            self._initial.append(None)
        return len(self._initial) - 1

    def _slot(self, index: int, view: View) -> int:
        slots, native, format = self._slots[index], self._native[index], self._formats[index]
        if view not in slots and view == View.PATTERNS:
            slots[view] = self._step(to_patterns(native, format), [slots[native]])
        elif view not in slots:
            slots[view] = self._step(
                from_patterns(view, format), [self._slot(index, View.PATTERNS)]
            )
        return slots[view]

    def _last_uses(self) -> list[list[int]]:
        """For each step, the slots that nothing reads after it."""
        last = {slot: at for at, (_, operands, _) in enumerate(self._steps) for slot in operands}
        spent: list[list[int]] = [[] for _ in self._steps]
        for slot in last.keys() - set(self._rets):
            spent[last[slot]].append(slot)
        return spent


def _stretched(values: Array, count: int) -> Array:
    return values if len(values) == count else values.repeat(count)


def _stages(block: Graph) -> list[tuple[list[int], dict[Graph, list[int]]]]:
    """The nodes by how many calls precede them: the plain ones, then the calls by callee."""
    stages: list[tuple[list[int], dict[Graph, list[int]]]] = []
    ready: list[int] = []  # the first stage that can use each node
    for index, node in enumerate(block.nodes):
        stage = max((ready[arg] for arg in node.args), default=0)
        if stage == len(stages):
            stages.append(([], defaultdict(list)))
        nodes, calls = stages[stage]
        (calls[node["block"]] if node.op == "call" else nodes).append(index)
        ready.append(stage + (node.op == "call"))
    return stages


_programs: WeakKeyDictionary[Graph, BlockProgram] = WeakKeyDictionary()


def prepared(block: Graph) -> BlockProgram:
    """A block's program, which is made once."""
    if block not in _programs:
        with np.errstate(all="ignore"):
            _programs[block] = BlockProgram(block)
    return _programs[block]


def evaluate(block: Graph, args: Sequence[ArrayLike]) -> list[Patterns]:
    """A block's results, for arrays of patterns that broadcast together."""
    program = prepared(block)
    dtypes = [pattern_dtype(node.format) for _, node in block.find("arg")]
    arrays = np.broadcast_arrays(*[np.asarray(*pair) for pair in zip(args, dtypes, strict=True)])
    shape = arrays[0].shape if arrays else (1,)
    flat, count = [array.ravel() for array in arrays], math.prod(shape)
    with np.errstate(all="ignore"):
        batches = [
            program([x[start : start + BATCH] for x in flat], min(BATCH, count - start))
            for start in range(0, count, BATCH)
        ]
    results: list[Patterns] = [np.empty(0, pattern_dtype(n.format)) for _, n in block.find("ret")]
    return [np.concatenate(parts).reshape(shape) for parts in zip(results, *batches, strict=True)]


def apply(
    op: str,
    operands: Sequence[ArrayLike],
    operand_formats: Sequence[Format],
    format: Format,
    **attrs: Any,
) -> Patterns:
    """One pure operation, on arrays of patterns."""
    builder = Builder(op)
    args = [builder.add("arg", (), f, label=str(i)) for i, f in enumerate(operand_formats)]
    builder.ret("result", builder.add(op, args, format, **attrs))
    return evaluate(builder.finish(), operands)[0]
