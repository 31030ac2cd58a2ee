"""The range that each value must hold: what calibration saw, and a margin for what it did not."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.step import COUPLING, NEXT, STATE, STIMULUS, Step, history_owner
from dfc.ir import Graph
from dfc.ir.evaluate import evaluate
from dfc.wordlength.chains import Chain
from dfc.wordlength.increments import Points

SAMPLE_ROWS = 6000
GATE_TOP = 1.125  # a gate's range ends above 1, so that it holds 1 and a rounding error
WIDENING = 4.0  # of a variable's ranges, each time that it overflows in a trial
RARE = 64  # a state of a chain that is always nearly empty gets this many times the most seen
_END_BITS = 5  # the ends of a range are round, so that checking them takes few bits
_SEED = 1977


class Span(NamedTuple):
    """From `low` up to, but not including, `high`."""

    low: float
    high: float

    @staticmethod
    def of(values: NDArray[np.float64]) -> "Span":
        finite = values[np.isfinite(values)]
        return Span(float(finite.min()), float(finite.max())) if finite.size else Span(0.0, 0.0)

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))

    def padded(self, below: float, above: float) -> "Span":
        """Wider by those shares of its length. One that barely moves counts its magnitude."""
        length = max(self.length, self.magnitude / 16) or 1.0
        return Span(self.low - below * length, self.high + above * length)

    def widened(self, times: int) -> "Span":
        """For a value that has overflowed so many times. It keeps its sign."""
        factor = WIDENING**times
        low, high = (
            self.low * factor ** -np.sign(self.low),
            self.high * factor ** np.sign(self.high),
        )
        return Span(float(low), float(high))

    def mirrored(self) -> "Span":
        return Span(-self.high, -self.low)

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))

    def rounded(self) -> "Span":
        """A little wider, with ends of few bits. Neither end moves to zero or past it."""
        coarse = 2.0 ** (exponent(self.length or self.magnitude) - _END_BITS - 1)
        down = min(coarse, 2.0 ** (exponent(self.low) - 1)) if self.low > 0 else coarse
        up = min(coarse, 2.0 ** (exponent(self.high) - 2)) if self.high < 0 else coarse
        return Span(math.floor(self.low / down) * down, (math.floor(self.high / up) + 1) * up)


def exponent(size: float) -> int:
    """The least n for which |size| < 2**n."""
    return math.frexp(size)[1]


def sample(points: Points, rows: NDArray[np.bool_]) -> Points:
    """Enough of those rows to judge ranges by, with each argument's extremes."""
    allowed = np.flatnonzero(rows)
    kept = [np.random.default_rng(_SEED).permutation(allowed)[:SAMPLE_ROWS]]
    kept += [allowed[[x[allowed].argmin(), x[allowed].argmax()]] for x in points.values()]
    return {label: values[np.unique(np.concatenate(kept))] for label, values in points.items()}


def spans_on(graph: Graph, points: Points, nodes: Iterable[int]) -> dict[int, Span]:
    nodes = list(nodes)
    given = {label: points[label] for label in graph.labelled("arg")}
    return dict(zip(nodes, map(Span.of, evaluate(graph, given, nodes)), strict=True))


def chain_spans(chains: Iterable[Chain], seen: Points) -> dict[str, Span]:
    """No state exceeds its chain's sum. The keeper may be a little negative: a clamp would leak."""
    spans: dict[str, Span] = {}
    for keeper, others, total in chains:
        for label in (STATE + name for name in others):
            rare = RARE * max(Span.of(seen[label]).high, 0) or total
            spans[label] = Span(0, min(1.1 * total, rare))
        spans[STATE + keeper] = Span(-total / 16, 1.1 * total)
    return spans


def argument_spans(
    step: Step, seen: Points, usual: Points, stated: Mapping[str, Span]
) -> dict[str, Span]:
    """The range of every argument, by label. `stated` has those that are known beforehand."""
    spans = {label: span.rounded() for label, span in stated.items() if label in seen}
    if step.voltage is not None:
        label = STATE + step.voltage
        spans[label] = _voltage_span(Span.of(seen[label]), Span.of(usual[label]))
        # Besides those that were seen, the stimulus may be one that makes a beat in 0.5 ms.
        strongest = max(
            Span.of(seen[STIMULUS]).magnitude, Span.of(usual[label]).padded(0, 0).length
        )
        spans[STIMULUS] = Span(-(top := 2.0 ** exponent(2 * strongest)), top)
        reach = 2 * spans[label].length
        spans |= {label: Span(-reach, reach) for label in seen if label.startswith(COUPLING)}
    spans |= {STATE + name: _history_span(step, name, seen, spans) for name in step.history}
    shaken = widened(seen, spans)
    for name in step.graph.labelled("arg", STATE):
        if STATE + name not in spans:
            spans[STATE + name] = _state_span(step, name, Span.of(seen[STATE + name]), shaken)
    return spans


def widened(points: Points, spans: Mapping[str, Span]) -> Points:
    """The points, and as many again in which about half of the arguments are thrown off course."""
    random = np.random.default_rng(_SEED)
    result = {}
    for label, values in points.items():
        low, high = spans.get(label, Span(0, 0))
        if label not in spans or (label.startswith(STATE) and history_owner(label[len(STATE) :])):
            thrown = values
        elif label.startswith(STATE) and high != GATE_TOP and low >= 0:
            thrown = np.clip(values * 2 ** random.uniform(-1, 1, len(values)), low, high)
        else:
            top = 1 if (low, high) == (0, GATE_TOP) else high
            spare = (top - low) / 8  # so that the ends themselves are tried often
            thrown = np.clip(random.uniform(low - spare, top + spare, len(values)), low, top)
        mixed = np.where(random.random(len(values)) < 0.5, thrown, values)
        result[label] = np.concatenate([values, mixed])
    return result


def with_margin(span: Span) -> Span:
    """The range to allow for a value that had `span` on widened points."""
    if span.high <= 0 > span.low:
        return with_margin(span.mirrored()).mirrored()
    if span.low >= 0:
        return Span(span.low / 4 if span.low > span.high / 64 else 0, span.high * 2 or 1)
    return span.padded(0.25, 0.25)


def _voltage_span(seen: Span, usual: Span) -> Span:
    """Tables come in powers of two, so the margin gives way a little to fit just inside one."""
    least = seen.padded(0.05, 0.05).joined(usual.padded(0.25, 0.35))
    most = seen.padded(0.25, 0.25).joined(usual.padded(0.5, 0.75))
    room = 2.0 ** exponent(least.length / 0.95) * 0.95
    share = min(1.0, (room - least.length) / (most.length - least.length))
    return Span(*(a + share * (b - a) for a, b in zip(least, most, strict=True))).rounded()


def _history_span(step: Step, name: str, seen: Points, spans: Mapping[str, Span]) -> Span:
    """It holds twice the largest step from any point that was seen, or that a margin allows."""
    given = {label: spans[label] for label in spans if not label.startswith(STATE)}
    (index,) = step.graph[step.graph.labelled("ret", NEXT)[name]].args
    span = spans_on(step.graph, widened(seen, given), [index])[index]
    if step.graph[index].op == "const":
        return Span(0, 2.0 ** exponent(span.high))
    top = 2.0 ** exponent(2 * max(span.magnitude, Span.of(seen[STATE + name]).magnitude) or 1)
    return Span(-top, top)


def _state_span(step: Step, name: str, seen: Span, points: Points) -> Span:
    def next_from(value: float) -> NDArray[np.float64]:
        return evaluate(step.graph, {**points, STATE + name: value}, [NEXT + name])[0]

    hair = seen.magnitude * 1e-6
    # One that is driven up from zero, wherever the others are, cannot turn negative.
    positive = seen.low >= -hair and not np.any(next_from(0) < -hair)
    if positive and name in step.gates:
        # The least power of two from which it can only fall is as far as it will ever go.
        for top in (1, 2, 4):
            if seen.high <= top + hair and not np.any(next_from(top) > top * (1 + 1e-6)):
                return Span(0, GATE_TOP if top == 1 else top)
        return Span(0, 2.0 ** exponent(2 * max(seen.high, 1)))
    if positive or (seen.low > 0 and name not in step.gates and seen.high > 8 * seen.low):
        wide = seen.high > 8 * seen.low  # such as calcium, whose peak depends much on the protocol
        return Span(0, 2.0 ** exponent(seen.high * (6 if wide else 2.5) or 1))
    span = seen.padded(1, 1).joined(Span(2 * min(seen.low, 0), 2 * max(seen.high, 0)))
    return (span.joined(Span(0, 1)) if name in step.gates else span).rounded()
