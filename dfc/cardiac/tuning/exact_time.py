"""Keeps time in a cell block as an exact count, whatever the precision of the rest.

In an ordinary format dt is rounded, so edges drift, and the time soon leaves its range. So the
piecewise linear functions of time are cut out of the step, and the rest is given its formats with
arguments in their place. They are joined to it again in fixed point that is wide enough.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import islice

import numpy as np

from dfc.cardiac.bench.constants import FIRST_PULSE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import Lane, on_step
from dfc.cardiac.model.pacing.pulse_trains import NotPulses, stretches
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.model.step import TIME
from dfc.cardiac.tuning import constants
from dfc.ir import (
    BOOL,
    REAL,
    Builder,
    Fix,
    Format,
    Graph,
    Level,
    Node,
    Origin,
    compiler_pass,
    rewrite,
    verify,
)
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.wordlength.fixed import FixedBuilder, FixedValue, ceil_to, ulp
from dfc.wordlength.spans import Array, Points

_SWITCHES = ("lt", "le", "eq", "floor")
_LINEAR = ("add", "sub", "neg", "abs", "and", "or", "not", *_SWITCHES)
_TURN = Fraction(2 * math.pi)
_EXPONENTS = (-96, 710)  # where the exponential underflows in binary32, and overflows in binary64


class ExactTime:
    """Splits a step at its time counters: the states that rise by the same amount in every step.

    `rest` is the step without its functions of them. With no counter it is the step itself.
    """

    def __init__(self, step: Graph) -> None:
        self._rises = _rises(step)  # by state
        self.rest = self._graph = step
        self._cuts: dict[Port, int] = {}  # each function of time, by the argument in its place
        if self._rises:
            self._graph = _with_bounded_operands(step, self._rises)
            self._cut()

    def extended(self, points: Points) -> dict[str, Array]:
        """The values of the arguments of `rest`, from those of the step's."""
        times = {Port.state(name): points[Port.state(name)] for name in self._rises}
        found = evaluate(self._graph, times, self._cuts.values())
        return {**points, **{x: v.astype(float) for x, v in zip(self._cuts, found, strict=True)}}

    def ranges(self, seen: Points) -> dict[Port, tuple[float, float]]:
        """The range of each function of time. A bounded one has that of the longest run."""
        steps, ends = np.geomspace(1, constants.COUNTED_STEPS, constants.TIME_SAMPLES), {}
        rises = {Port.state(name): float(rise) for name, rise in self._rises.items()}
        sampled = self.extended({x: seen[x].min() + rise * steps for x, rise in rises.items()})
        for label, index in self._cuts.items():
            values, tried = sampled[label], seen[label]
            bounded = _is_bounded(values, steps)
            further = (
                values if bounded else values[0] + constants.TIME_HEADROOM * (tried - values[0])
            )
            values = np.append(tried, further)
            margin = (np.ptp(values) or abs(values[0]) or 1) * constants.TIME_MARGIN
            low, high = float(values.min() - margin), float(values.max() + margin)
            ends[label] = (0.0, 1.0) if self._graph[index].format == BOOL else (low, high)
        return ends

    def late_lanes(self, cell: Physiology) -> list[Lane]:
        """Lanes that start just before the first switches which a trial from time 0 never meets."""
        if TIME not in self._rises:
            return []
        graph, edges = self._graph, set[float]()
        time = Signature.of(graph).states[TIME].node
        for index in _piecewise_linear(graph, {TIME: self._rises[TIME]}):
            if graph[index].op in _SWITCHES:
                with suppress(NotPulses):
                    for _, start, _ in islice(
                        stretches(graph, time, index, Fraction(0)), constants.EDGES_MET
                    ):
                        edges.add(float(start))
        starts, last = [0.0], float(self._rises[TIME]) * constants.COUNTED_STEPS - 2 * cell.horizon
        for edge in sorted(edges):
            if starts[-1] + cell.horizon / 2 < edge < last:
                starts.append(on_step(edge - FIRST_PULSE_MS, float(self._rises[TIME])))
        return [
            Lane(f"from {start:g} ms", initial={**cell.rest, TIME: start})
            for start in starts[1 :: math.ceil(len(starts) / constants.MOST_LATE_CELLS)]
        ]

    def joined(self, cell: Graph) -> Graph:
        """A cell block with the step's ports, from one that was made of `rest`."""
        if not self._rises:
            return cell
        exact = _ExactBuilder(cell.name, self._graph, self._rises)
        b, flags, moved = exact.builder, dict(exact.overflows), list[int]()
        counted = {Port.state(x): Signature.of(self._graph).states[x].node for x in self._rises}
        dropped = {kind.port(x) for x in self._rises for kind in (Kind.NEXT, Kind.OVERFLOW)}
        cut_flags = {Port.overflow(port.name) for port in self._cuts}
        raised = []
        for node in cell.nodes:
            label, args = node.attrs.get("label", ""), [moved[arg] for arg in node.args]
            b.origin = node.origin
            if label in self._cuts:
                new, lost = exact.converted(self._cuts[label], node.format)
                raised.append(lost)
            elif label in counted:
                new, _ = exact.converted(counted[label], node.format)
            elif label in dropped:
                new = args[0]
            elif label in cut_flags:
                raised.append(new := args[0])
            else:
                new = b.give_name(b.copy(node, args), node.name)
            moved.append(new)
        owner = Port.overflow(next(iter(self._rises)))  # it takes the flags of the functions
        flags[owner] = reduce(b.either, raised, flags[owner])
        for port, value in (exact.nexts | flags).items():
            b.ret(port.label, value)
        return verify(b.finish(), Level.KERNEL, after="joining exact time")

    def _cut(self) -> None:
        """Makes `rest`, with an input in the place of each function of time that it reads."""
        graph, name = self._graph, next(iter(self._rises))
        timed, b = _needing_width(graph, self._rises), Builder(graph.name)
        results = {Signature.of(graph).nexts[x].node for x in self._rises}
        moved: dict[int, int] = {}
        stand_ins: dict[int, int] = {}

        def stand_in(index: int) -> int:
            if index not in stand_ins:
                port = Port.input(f"{name} {len(self._cuts) + 1}")
                self._cuts[port], value = index, b.add("arg", (), REAL, label=port.label)
                if graph[index].format == BOOL:
                    value = b.add("lt", [b.constant(Fraction(1, 2), REAL), value], BOOL)
                stand_ins[index] = b.give_name(value, graph[index].name)
            return stand_ins[index]

        for index, node in enumerate(graph.nodes):
            b.origin = node.origin
            own = index in timed or index in results
            args = [stand_in(x) if x in timed and not own else moved[x] for x in node.args]
            moved[index] = b.give_name(b.copy(node, args), node.name)
        self.rest = verify(b.finish(), Level.STEP, after="cutting out exact time")


def _rises(step: Graph) -> dict[str, Fraction]:
    """What each counter gains in a step. A state that rises evenly is one if a switch reads it."""
    signature, rises = Signature.of(step), {}
    states = {name: state.node for name, state in signature.states.items()}
    for name, result in signature.nexts.items():
        update = step[result.value]
        if update.op == "add" and update.args[0] == states[name]:
            rise = step[update.args[1]]
            if rise.op == "const" and rise["value"] > 0:
                rises[name] = Fraction(rise["value"])
    switches = [i for i in _piecewise_linear(step, rises) if step[i].op in _SWITCHES]
    read = ancestors(step.nodes, switches)
    return {name: rise for name, rise in rises.items() if name == TIME or states[name] in read}


def _piecewise_linear(graph: Graph, counters: Mapping[str, Fraction]) -> set[int]:
    """The counters, the piecewise linear functions of them alone, and the conditions on those."""
    found = {Signature.of(graph).states[name].node for name in counters}
    for index, node in enumerate(graph.nodes if found else ()):
        varying = [arg for arg in node.args if graph[arg].op != "const"]
        if not varying or not found.issuperset(varying):
            continue
        scales = (
            node.op in ("mul", "div") and varying == [node.args[0]] and graph[node.args[1]]["value"]
        )
        # A choice of constants is left to the rest, which has more use for it.
        if node.op in _LINEAR or scales or (node.op == "select" and len(varying) > 1):
            found.add(index)
    return found


def _growing(graph: Graph, counters: Mapping[str, Fraction]) -> set[int]:
    """The piecewise linear functions of time that seem to grow without bound."""
    steps, nodes = (
        np.geomspace(1, constants.COUNTED_STEPS, constants.GROWTH_SAMPLES),
        sorted(_piecewise_linear(graph, counters)),
    )
    found = evaluate(
        graph, {Port.state(x): float(rise) * steps for x, rise in counters.items()}, nodes
    )
    return {i for i, x in zip(nodes, found, strict=True) if not _is_bounded(x.astype(float), steps)}


def _is_bounded(values: Array, steps: Array) -> bool:
    return bool(
        np.ptp(values)
        <= constants.BOUNDED_GROWTH * np.ptp(values[steps < constants.COUNTED_STEPS / 2])
    )


def _needing_width(graph: Graph, counters: Mapping[str, Fraction]) -> set[int]:
    """The functions of time that a switch reads or that read a growing one, which must be exact."""
    linear, growing = _piecewise_linear(graph, counters), _growing(graph, counters)
    switches = (i for i in linear if graph[i].op == "floor" or graph[i].format == BOOL)
    readers = (i for i in linear if growing.intersection(graph[i].args))
    return linear.intersection(ancestors(graph.nodes, [*switches, *readers]))


@compiler_pass(Level.STEP)
def _with_bounded_operands(step: Graph, counters: Mapping[str, Fraction]) -> Graph:
    """Range reduction for operands that grow with time: angles wrap, and exponents are clamped."""
    growing = _growing(step, counters)

    def rule(b: Builder, node: Node, args: list[int]) -> int | None:
        if node.op not in ("sin", "cos", "exp", "expm1", "tanh") or node.args[0] not in growing:
            return None
        if node.op not in ("sin", "cos"):
            x, (low, high) = args[0], (b.constant(Fraction(end), REAL) for end in _EXPONENTS)
            x = b.add("select", [b.add("lt", [x, low], BOOL), low, x], REAL)
            return b.copy(node, [b.add("select", [b.add("lt", [x, high], BOOL), x, high], REAL)])
        turns = b.add("mul", [args[0], b.constant(1 / _TURN, REAL)], REAL)
        part = b.add("sub", [turns, b.add("floor", [turns], REAL)], REAL)
        return b.copy(node, [b.add("mul", [part, b.constant(_TURN, REAL)], REAL)])

    return rewrite(step, rule)


class _ExactBuilder:
    """Builds counters and functions of them. None is ever out by more than a quarter of a step."""

    def __init__(self, name: str, graph: Graph, rises: Mapping[str, Fraction]) -> None:
        self.builder, self._graph = FixedBuilder(name), graph
        self.nexts: dict[Port, int] = {}
        self.overflows: dict[Port, int] = {}
        self._values: dict[int, FixedValue] = {}
        self._truths: dict[int, int] = {}
        self._needed: dict[int, int] = {}  # the fraction bits that resolve the time in a value
        for counter, rise in rises.items():
            self._count(counter, rise)

    def converted(self, index: int, format: Format) -> tuple[int, int]:
        """A node of the step in that format, and whether it does not fit."""
        b, origin = self.builder, self.builder.origin
        for each in ancestors(self._graph.nodes, [index]):
            node = self._graph[each]
            if each not in self._values and (node.op != "const" or node.format == BOOL):
                self._compute(each, node)
        b.origin = origin
        if self._graph[index].format == BOOL:
            levels = (b.constant(level, format) for level in (1, 0))
            return b.add("select", [self._truths[index], *levels], format), b.truth(False)
        value = self._values[index]
        if not isinstance(format, Fix):
            return b.add("cast", [value.node], format), b.truth(False)
        low, high = format.min_int * format.ulp, (format.max_int + 1) * format.ulp
        fitted = b.fitted(b.clamped(b.floor(value, format.fraction), low, high), format)
        return fitted, b.outside(value, low, high)

    def _count(self, name: str, rise: Fraction) -> None:
        b, step_bits = self.builder, math.ceil(-math.log2(rise))
        lasts = constants.COUNTED_STEPS
        b.origin = Origin(name)
        fraction, whole = step_bits + lasts.bit_length(), math.ceil(math.log2(rise * lasts))
        node = b.give_name(
            b.add("arg", (), Fix(whole + 1, fraction), label=Port.state(name).label), name
        )
        top = Fraction(2) ** whole
        time = FixedValue(node, -top, top - ulp(fraction), fraction)
        later = b.plus(time, b.number(rise, fraction))
        self.nexts[Port.next(name)] = b.fitted(b.clamped(later, -top, top), time.format)
        self.overflows[Port.overflow(name)] = b.outside(later, -top, top)
        index = Signature.of(self._graph).states[name].node
        self._needed[index] = step_bits + constants.TIME_READ_BITS
        self._values[index] = b.floor(time, self._needed[index])

    def _compute(self, index: int, node: Node) -> None:
        self.builder.origin = node.origin
        fraction = max((self._needed[arg] for arg in node.args if arg in self._needed), default=0)
        if node.format == BOOL:
            self._truths[index] = self._truth(node, fraction)
        elif node.op in ("mul", "div"):
            x, constant = node.args
            factor = Fraction(self._graph[constant]["value"]) ** (1 if node.op == "mul" else -1)
            self._needed[index] = fraction - math.floor(math.log2(abs(factor)))
            self._values[index] = self._scaled(self._values[x], factor, self._needed[index])
        else:
            self._needed[index], self._values[index] = fraction, self._number(node, fraction)

    def _scaled(self, x: FixedValue, factor: Fraction, fraction: int) -> FixedValue:
        """x times a factor whose size is rounded up, so that three thirds are never short of 1."""
        b, bits = self.builder, fraction + math.ceil(math.log2(x.magnitude or 1))
        size = b.number(ceil_to(abs(factor), bits), bits)
        product = b.times(x, size, max(fraction, 0))
        return product if factor > 0 else b.negated(product)

    def _number(self, node: Node, fraction: int) -> FixedValue:
        b = self.builder
        if node.op == "select":
            choices = (self._operand(arg, fraction) for arg in node.args[1:])
            return b.choose(self._truths[node.args[0]], *choices)
        operands = [self._operand(arg, fraction) for arg in node.args]
        if node.op == "floor":
            return b.floor(operands[0], 0)
        if node.op in ("neg", "abs"):
            return b.negated(*operands) if node.op == "neg" else b.absolute(*operands)
        return b.plus(*operands) if node.op == "add" else b.minus(*operands)

    def _truth(self, node: Node, fraction: int) -> int:
        b, graph = self.builder, self._graph
        if node.op not in ("lt", "le", "eq"):
            return b.copy(node, [self._truths[arg] for arg in node.args])
        left, right = node.args
        if node.op == "lt" and graph[right].op == "const":
            return b.below(self._values[left], graph[right]["value"])
        if node.op == "le" and graph[left].op == "const":
            return b.opposite(b.below(self._values[right], graph[left]["value"]))
        return b.copy(node, [self._operand(arg, fraction).node for arg in node.args])

    def _operand(self, index: int, fraction: int) -> FixedValue:
        if index in self._values:
            return self._values[index]
        value = self._graph[index]["value"]
        return self.builder.number(
            value, max(fraction, constants.TIME_CONSTANT_BITS - math.frexp(value)[1])
        )
