"""Range analysis by simulation: what the samples showed, and a margin for what they did not.

It gives a range to each argument and to each value that addresses a table. Every other range then
follows by interval arithmetic, as the fixed-point block is built.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from dfc.ir import Fix, Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength import constants
from dfc.wordlength.conservation import ConservedSum
from dfc.wordlength.curves import safe_span
from dfc.wordlength.problem import BlockPorts, FeedbackPort, InputPort, Problem, Update
from dfc.wordlength.restructure import Restructured, spans_on
from dfc.wordlength.spans import Array, Points, Span, exponent


@dataclass(frozen=True)
class Ranges:
    """The result of range analysis."""

    domains: Mapping[int, Span]  # of each argument and each base, by node
    perturbed: Points  # samples that cover the arguments' domains
    widenings: Mapping[str, int]  # how often each variable has overflowed in a bit-exact run


def analyse_ranges(
    problem: Problem, restructured: Restructured, widenings: Mapping[str, int]
) -> Ranges:
    """The range of each argument and base, short of where a function of it would blow up."""
    ports, graph, functions = problem.ports, restructured.graph, restructured.functions
    seen, arguments = restructured.seen, graph.labelled("arg")
    spans = _argument_spans(problem.block, ports, seen, restructured.conserved)
    domains = {index: spans[label] for label, index in arguments.items()}
    seen_spans = spans_on(graph, seen, [*functions, *domains])
    corrections = ports.corrections(graph)
    for update, label in ports.updates(graph).items():
        register = graph[update].args[0]
        # A first overflow is more likely in the register's equation than in the register itself.
        times = max(widenings.get(ports.arguments[label].variable, 0) - 1, 0)
        alike = [register, update, *(index for index, x in corrections.items() if x == register)]
        theirs = [curve for index in alike for curve in functions.get(index, ())]
        span = safe_span(theirs, seen_spans[register], domains[register].widened(times), times)
        domains |= dict.fromkeys(alike, span)
    for label in ports.updated_by(Update.REPLACEMENT):
        times = widenings.get(ports.arguments[label].variable, 0)
        domains[arguments[label]] = domains[arguments[label]].widened(times)
    wide = _perturbed(seen, ports, {label: domains[index] for label, index in arguments.items()})
    for base, span in spans_on(graph, wide, sorted(functions.keys() - domains.keys())).items():
        times = widenings.get(ports.variable_of(graph, base), 0)
        wanted = _with_margin(span).widened(times).rounded()
        domains[base] = safe_span(functions[base], seen_spans[base], wanted, times)
    return Ranges(domains, wide, widenings)


def _argument_spans(
    block: Graph, ports: BlockPorts, seen: Points, conserved: Iterable[ConservedSum]
) -> dict[str, Span]:
    """The range that is wanted for every argument, by label."""
    inputs = {
        label: _input_span(port, seen[label])
        for label, port in ports.arguments.items()
        if isinstance(port, InputPort)
    }
    spans = inputs | _conserved_spans(conserved, seen)
    spans |= {label: port.span for label, port in ports.registers.items() if port.span}
    if replaced := [x for x in ports.updated_by(Update.REPLACEMENT) if x not in spans]:
        points = _perturbed(seen, ports, inputs)
        spans |= {x: _replaced_span(block, ports.registers[x], seen[x], points) for x in replaced}
    points = _perturbed(seen, ports, spans)
    for label, port in ports.registers.items():
        if label not in spans:
            spans[label] = _register_span(block, label, port, Span.of(seen[label]), points)
    return spans


def _input_span(port: InputPort, seen: Array) -> Span:
    if isinstance(format := port.format, Fix):
        return Span(float(format.min_int * format.ulp), float((format.max_int + 1) * format.ulp))
    return port.span or _with_margin(Span.of(seen)).rounded()


def _conserved_spans(conserved: Iterable[ConservedSum], seen: Points) -> dict[str, Span]:
    """No term exceeds its sum. The balance may be slightly negative, since a clamp would leak."""
    spans: dict[str, Span] = {}
    for balance, others, total in conserved:
        top = constants.CONSERVED_HEADROOM * total
        for label in others:
            rare = constants.RARE_TERM_HEADROOM * max(Span.of(seen[label]).high, 0) or total
            spans[label] = Span(0, min(top, rare)).rounded()
        spans[balance] = Span(-total * constants.BALANCE_UNDERSHOOT, top).rounded()
    return spans


def _replaced_span(block: Graph, port: FeedbackPort, seen: Array, points: Points) -> Span:
    """The range of a delay: headroom above the largest value that it has had or can be given."""
    (index,) = block[block.labelled("ret")[port.result]].args
    span = spans_on(block, points, [index])[index]
    if block[index].op == "const" and port.corrects:
        return Span(0, 2.0 ** exponent(span.high))
    top = 2.0 ** exponent(constants.HEADROOM * max(span.magnitude, Span.of(seen).magnitude) or 1)
    return Span(-top, top)


def _register_span(
    block: Graph, label: str, port: FeedbackPort, seen: Span, points: Points
) -> Span:
    """The range of a register with an increment. A bound that no step crosses needs no margin."""

    def next_from(value: float) -> Array:
        return evaluate(block, {**points, label: value}, [port.result])[0]

    relaxes, allowance = port.update is Update.RELAXATION, constants.BOUND_ALLOWANCE
    noise, headroom = seen.magnitude * allowance, constants.HEADROOM
    # One that is driven up from zero, wherever the others are, cannot turn negative.
    positive = seen.low >= -noise and not np.any(next_from(0) < -noise)
    if positive and relaxes:
        # The least power of two from which it can only fall is as far as it will ever go.
        for top in constants.RELAXATION_TOPS:
            if seen.high <= top + noise and not np.any(next_from(top) > top * (1 + allowance)):
                return Span(0, constants.UNIT_RANGE_TOP if top == 1 else top)
        return Span(0, 2.0 ** exponent(headroom * max(seen.high, 1)))
    transient = seen.high > constants.TRANSIENT_RATIO * seen.low
    if positive or (seen.low > 0 and transient and not relaxes):
        # The peak of a transient depends much on the run.
        factor = constants.TRANSIENT_HEADROOM if transient else constants.POSITIVE_HEADROOM
        return Span(0, 2.0 ** exponent(seen.high * factor or 1))
    span = seen.padded(constants.SIGNED_REGISTER_MARGIN, constants.SIGNED_REGISTER_MARGIN)
    span = span.joined(Span(headroom * min(seen.low, 0), headroom * max(seen.high, 0)))
    return (span.joined(Span(0, 1)) if relaxes else span).rounded()


def _perturbed(points: Points, ports: BlockPorts, spans: Mapping[str, Span]) -> Points:
    """The points, and as many again in which some arguments are redrawn within their spans."""
    random, octaves = np.random.default_rng(constants.SAMPLE_SEED), constants.PERTURBED_OCTAVES
    result = {}
    for label, values in points.items():
        low, high = spans.get(label, Span(0, 0))
        register, count = ports.registers.get(label), len(values)
        if label not in spans or (register and register.corrects):
            drawn = values
        elif register and high != constants.UNIT_RANGE_TOP and low >= 0:
            drawn = np.clip(values * 2 ** random.uniform(-octaves, octaves, count), low, high)
        else:
            top = 1 if (low, high) == (0, constants.UNIT_RANGE_TOP) else high
            spare = (top - low) * constants.PERTURBED_OVERSHOOT
            drawn = np.clip(random.uniform(low - spare, top + spare, count), low, top)
        mixed = np.where(random.random(count) < constants.PERTURBED_SHARE, drawn, values)
        result[label] = np.concatenate([values, mixed])
    return result


def _with_margin(span: Span) -> Span:
    """The range to allow for a value whose samples had that span."""
    if span.high <= 0 > span.low:
        return _with_margin(span.mirrored()).mirrored()
    if span.low < 0:
        return span.padded(constants.SIGNED_VALUE_MARGIN, constants.SIGNED_VALUE_MARGIN)
    clear_of_zero = span.low > span.high * constants.NEAR_ZERO
    low = span.low * constants.POSITIVE_FOOTROOM if clear_of_zero else 0
    return Span(low, span.high * constants.HEADROOM or 1)
