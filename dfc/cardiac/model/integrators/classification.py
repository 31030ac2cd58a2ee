"""Classifies a model's states: gates, Markov chains, and others, which may be stiff.

That a rate is linear is proved from its form. Sampling only chooses between consistent ways to
advance a state, so a wrong choice costs stability or area, and never convergence.
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.relaxation import Relaxation, relaxation
from dfc.cardiac.model.sample_points import POINTS, SamplePoints
from dfc.cardiac.model.signature import Kind
from dfc.ir.interval import POSITIVE
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.bounds import is_positive, whole_line
from dfc.ir.reals.calculus import ONE, Forms, Sources, derivatives
from dfc.ir.reals.evaluate import ancestors, evaluate

_SUMS = ("add", "sub", "neg")
_JUMPS = ("lt", "le", "eq", "floor")
_OPEN = 0.5  # how far a gate, or a state of a chain, is taken to open
_MOMENTS = 2.0 ** np.arange(-10, 1)  # ms
_VERY_FAST = 3  # the flux in one step, in multiples of a state
_SLOW = 0.1  # the share of a state that may leave it in one step of Euler's method


class Structure:
    """The classification of the states. `rates` gives each state's node the node of its rate."""

    def __init__(
        self,
        a: Algebra,
        rates: Mapping[int, int],
        voltage: int | None,
        samples: SamplePoints,
    ) -> None:
        self._a, self._rates, self._voltage, self._samples = a, rates, voltage, samples
        self._sources, self._points = Sources(a.nodes), samples.near(a.snapshot())
        forms = {x: relaxation(a, rate, x) for x, rate in rates.items() if x != voltage}
        linear = [x for x, form in forms.items() if form or x not in self._sources[rates[x]]]
        self.chains: list[list[int]] = self._chains(linear)
        chained = {x for chain in self.chains for x in chain}
        exchanging = chained | self._sharing_a_flux(linear) | self._binding(forms)
        self.gates: dict[int, Relaxation] = {
            x: form for x, form in forms.items() if form and x not in exchanging
        }
        self.others = [x for x in forms if x not in self.gates and x not in chained]
        self._speeds: list[NDArray[np.float64]] = []  # a cache that every copy shares

    def on(self, fork: Algebra) -> "Structure":
        """A copy of the classification that builds on a fork of its builder."""
        twin: Structure = copy.copy(self)
        twin._a, twin._sources = fork, Sources(fork.nodes)
        return twin

    def sample(self, wanted: Sequence[int], special: Mapping[int, Any] = {}) -> list[NDArray[Any]]:
        """The wanted nodes' values at the sample points, in which `special` replaces arguments."""
        used = frozenset().union(*(self._sources[node] for node in wanted))
        given = {**{x: self._points[x] for x in used}, **special}
        values = evaluate(self._a.snapshot(), given, wanted)
        return [np.broadcast_to(value, POINTS) for value in values]

    def has_target(self, form: Relaxation) -> bool:
        """Whether a gate's steady state is always defined: its rate is proved positive.

        Where no condition reads it, a state that starts at zero or above is taken to stay there.
        Should it not, the rate is still zero only at single points.
        """
        if not form.divided:
            return True
        nodes, used = self._a.nodes, self._sources[form.rate]
        kinks = (nodes[i] for i in ancestors(nodes, [form.rate]))
        read = (self._sources[n.args[0]] for n in kinks if n.op in ("select", "abs", "floor"))
        smooth = (used & self._rates.keys()).difference(*read)
        given = {x: POSITIVE for x in smooth if self._typical(x) >= 0}
        inputs = [*Kind.INPUT.by_name({nodes[x]["label"]: x for x in sorted(used)}).values()]
        for x in used & {self._voltage} or inputs[:1]:
            given[x] = whole_line()
        if not is_positive(nodes, given, form.rate):
            return False
        # A positive number can still underflow.
        zeros = dict.fromkeys(used & self._rates.keys() - {self._voltage}, 0)
        return all(np.all(self.sample([form.rate], special)[0] > 0) for special in ({}, zeros))

    def _typical(self, x: int) -> float:
        return self._samples.typical.get(self._a[x]["label"], 0)

    def fast(self, chain: Sequence[int], dt: float) -> list[int]:
        """The states of a Markov chain, but for those whose effect in one step is surely small."""
        moving = self._rates.keys() - {self._voltage}

        def is_slow(x: int) -> bool:
            slopes = derivatives(self._a, [self._rates[y] for y in chain], x)
            known = all(moving.isdisjoint(self._sources[slope]) for slope in slopes)
            return known and bool(np.all(dt * np.abs(self.sample(slopes)) < _SLOW))

        return [x for x in chain if not is_slow(x)]

    def is_very_fast(self, chain: Sequence[int], dt: float) -> bool:
        """Whether a chain is linear, with fluxes that can be far larger than its states."""
        rates = [self._rates[y] for y in chain]
        slopes = [slope for x in chain for slope in derivatives(self._a, rates, x)]
        # A slope does not show a jump.
        jumps = (i for i in ancestors(self._a.nodes, rates) if self._a[i].op in _JUMPS)
        linear = all(self._sources[i].isdisjoint(chain) for i in (*slopes, *jumps))
        return linear and bool(np.any(dt * np.abs(self.sample(slopes)) > _VERY_FAST))

    def stiff(self, dt: float) -> list[int]:
        """The states among `others` for which forward Euler may be unstable."""
        return [x for x, speed in zip(self.others, self.speeds(), strict=True) if dt * speed > 1]

    def speeds(self) -> NDArray[np.float64]:
        """How fast each of `others` relaxes, per ms: at the start, or once the channels open.

        The start alone would not tell: a buffered space is stiff only once its buffers fill.
        """
        slopes = [self._own_slope(x) for x in self.others]
        if not self._speeds:
            self._speeds.append(self._tried_speeds(slopes))
        return self._speeds[0]

    def _tried_speeds(self, own_slopes: list[int]) -> NDArray[np.float64]:
        random = np.random.default_rng(1)
        start = {x: self._typical(x) for x in self._rates}
        values = {x: np.full(POINTS, start[x]) for x in self.others}
        fractions = (x for x in start if x not in values and 0 <= start[x] <= 1)
        opened = {x: random.uniform(0, _OPEN, POINTS) for x in fractions}
        wanted = [*(self._rates[x] for x in values), *own_slopes]
        fastest = np.zeros((len(values), POINTS))
        for moment in _MOMENTS if values else ():
            with np.errstate(all="ignore"):
                rates, slopes = np.split(np.array(self.sample(wanted, opened | values)), 2)
                fastest = np.fmax(fastest, -slopes)
                for x, move in zip(values, rates / (1 / moment + np.abs(slopes)), strict=True):
                    values[x] = np.maximum(values[x] + move, np.minimum(values[x], values[x] / 2))
        graph = self._a.snapshot()
        at_start: dict[int, Any] = {x: self._typical(x) for x, _ in graph.find("arg")}
        settings = self._settings()
        at_start |= {x: self._points[x] for x in settings}
        resting = evaluate(graph, at_start, wanted[len(values) :])
        # Each end of each run-time parameter's range counts, however few of the points it has.
        ends = [self._points[x] == end for x, ends in settings.items() for end in ends]
        usual = [np.median(fastest[:, end], axis=1) for end in ends or [slice(None)]]
        return np.fmax(np.max(usual, axis=0), [np.max(-slope) for slope in resting])

    def _settings(self) -> dict[int, tuple[float, float]]:
        """The range of each run-time parameter that has one."""
        labels = {x: self._a[x]["label"] for x in self._points}
        return {x: self._samples.ranges[s] for x, s in labels.items() if s in self._samples.ranges}

    def _own_slope(self, x: int) -> int:
        return derivatives(self._a, [self._rates[x]], x)[0]

    def _chains(self, linear: list[int]) -> list[list[int]]:
        """The Markov chains: linear states that feed each other, or pass on all that they lose."""
        feeds: dict[tuple[int, int], int] = {}
        for x in linear:
            fed = [y for y in linear if x in self._sources[self._rates[y]]]
            slopes = derivatives(self._a, [self._rates[y] for y in fed], x)
            for y, slope in zip(fed, slopes, strict=True):
                if self._sources[slope].isdisjoint((x, y)):
                    feeds[x, y] = slope
        flow = nx.DiGraph(list(feeds))
        values = dict(zip(feeds, self.sample(list(feeds.values())), strict=True))
        for x in list(nx.nodes_with_selfloops(flow)):
            column = [values[edge] for edge in feeds if edge[0] == x]
            if np.allclose(sum(column[1:], np.zeros(POINTS)), -column[0], rtol=1e-9, atol=0):
                flow.add_edges_from((y, x) for source, y in feeds if source == x)
        return sorted(sorted(b) for b in nx.strongly_connected_components(flow) if len(b) > 1)

    def _sharing_a_flux(self, linear: list[int]) -> set[int]:
        """The states with a term in their rate that another's rate uses too, as in a buffer."""
        used = {x: set(ancestors(self._a.nodes, [rate])) for x, rate in self._rates.items()}
        forms = Forms(self._a)
        return {
            x
            for x in linear
            for term in self._terms(x)
            if forms[term].keys() - {ONE} != {x} or self._a[term].name
            if any(term in nodes for y, nodes in used.items() if y != x)
        }

    def _binding(self, forms: Mapping[int, Relaxation | None]) -> set[int]:
        """The states that bind to each other, even if each has the flux written in its own way."""
        found = set()
        for x, form in forms.items():
            for y in sorted(self._sources[form.rate] & forms.keys()) if form else ():
                own, other = self.sample(derivatives(self._a, [self._rates[x], self._rates[y]], x))
                with np.errstate(all="ignore"):
                    ratio = other / own
                if ratio[0] < 0 and np.allclose(ratio, ratio[0], rtol=1e-9, atol=0):
                    found |= {x, y}
        return found

    def _terms(self, x: int) -> set[int]:
        """The sums and terms in x's rate that depend on x."""
        found: set[int] = set()
        pending = [self._rates[x]]
        while pending:
            index = pending.pop()
            if index != x and index not in found and x in self._sources[index]:
                found.add(index)
                node = self._a[index]
                scaled = node.op in ("mul", "div") and not all(map(self._varies, node.args))
                if node.op in _SUMS:
                    pending += node.args
                elif scaled:  # a bare product of a gate is in its current too, but is no flux
                    pending += [i for i in node.args if self._a[i].name or self._a[i].op in _SUMS]
        return found

    def _varies(self, index: int) -> bool:
        return not self._sources[index].isdisjoint(self._rates)
