"""The causality pass: it retimes the graph so that no offset looks ahead.

A node that needs later tokens waits for them instead. With lag L, it gives on tick t the value that
the source graph gives on tick t - L, and an undefined value outside the run. Each operand reaches
it through a tap on that operand's one line buffer, which is a series of `delay` nodes.
"""

from dataclasses import replace
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import networkx as nx

from dfc.ir import BOOL, VOID, Affine, Builder, Graph, Level, Node, verify
from dfc.ir.analysis.dependence import enable_cone, static_nodes
from dfc.ir.analysis.lags import (
    NONE,
    SINKS,
    behind_wires,
    causal_lengths,
    find_lags,
    latest_of,
    reach,
)
from dfc.ir.analysis.loops import listing
from dfc.ir.formats import integer_format
from dfc.util.errors import KernelError

LONGEST_FLAG_DELAY = 16  # beyond this, two counters are smaller than a shift register of flags


def make_causal(bits: Graph) -> tuple[Graph, Affine]:
    """Returns the causal graph, and how many dead ticks must follow the last live one to flush it.

    In that graph a `wire` feeds only a `counter`, or a `delay` of at least one tick, so the nodes
    can be evaluated in order. `send`, `status` and `write` come last.
    """
    rebuild = _CausalRewriter(bits)
    graph = verify(rebuild.finish(), Level.CAUSAL, after="make_causal")
    lags = (rebuild.lags[index] for index, _ in bits.find(*SINKS))
    return graph, reduce(lambda a, b: latest_of(a, b, graph.lengths), lags, NONE)


class _ZeroMask(IntEnum):
    """The ticks on which a value is forced to zero, because an offset could see it there."""

    NOWHERE = 0
    BEFORE = 1  # before the run
    OUTSIDE = 2  # before and after the run


class _BufferTap(NamedTuple):
    """The value of node `source`, masked, as it was `distance` ticks ago."""

    source: int
    mask: _ZeroMask
    distance: Affine


class _CausalRewriter:
    """Builds the causal graph from the lags that `find_lags` assigns."""

    def __init__(self, bits: Graph) -> None:
        self.bits = bits
        self.builder = Builder(bits.name)
        self.builder.memories.update(bits.memories)
        self.builder.lengths.update(causal_lengths(bits))
        self.lags = find_lags(bits, self.builder.lengths)
        self.static = static_nodes(bits)
        self.taps = self._plan_taps()
        self.parents = self._link_taps()
        self.zeroed = {
            tap.source
            for index, taps in self.taps.items()
            for tap in taps
            if tap.distance != NONE and not bits[index].attrs.get("loose")
        }
        self.kept = {
            self.taps[index][0]: {"kept": node["kept"], "period": NONE - node["by"]}
            for index, node in bits.find("offset")
            if "kept" in node.attrs and self.lags[index] == NONE
        }
        self.flags = _RunFlags(self.builder, self._longest_lag())
        self.moved: dict[int, int] = {}
        self.made: dict[_BufferTap, int] = {}
        self.open_wires: list[tuple[int, _BufferTap, Affine]] = []

    def _bounds(self, distance: Affine) -> tuple[int, int]:
        return distance.bounds(self.builder.lengths) if distance.terms else (distance.constant,) * 2

    def _longest_lag(self) -> int:
        taps = (tap for taps in self.taps.values() for tap in taps if tap.source in self.static)
        return max(
            (self._bounds(n)[1] for n in {*self.lags, *(t.distance for t in taps)}), default=0
        )

    def _plan_taps(self) -> dict[int, list[_BufferTap]]:
        """For each node, the tap at which it finds each operand."""
        taps = {
            index: [self._needed_tap(index, operand) for operand in range(len(node.args))]
            for index, node in enumerate(self.bits.nodes)
            if node.op != "wire"
        }
        # Delayed taps share one line buffer, and so one mask. An input enable keeps its own
        # mask, because `alive` is known too late for it.
        masks: dict[int, _ZeroMask] = {}
        for tap in (tap for each in taps.values() for tap in each):
            masks[tap.source] = max(tap.mask, masks.get(tap.source, tap.mask))
        for index in taps.keys() - enable_cone(self.bits):
            taps[index] = [
                tap._replace(mask=masks[tap.source])
                if tap.distance != NONE and tap.source not in self.static
                else tap
                for tap in taps[index]
            ]
        return taps

    def _needed_tap(self, index: int, operand: int) -> _BufferTap:
        node = self.bits[index]
        source = behind_wires(self.bits, node.args[operand])
        ahead = reach(self.bits, index, operand)
        least, most = self._bounds(ahead)
        if node.op == "offset_by" and operand == 0:
            least = node["low"]
        mask = _ZeroMask.NOWHERE
        if node.attrs.get("loose"):
            pass
        elif most > 0:
            mask = _ZeroMask.OUTSIDE
        elif least < 0 and (self.lags[source] != NONE or source in self.static):
            mask = _ZeroMask.BEFORE
        if source in self.static and not mask:
            return _BufferTap(source, mask, NONE)
        distance = self.lags[index] - self.lags[source] - ahead
        return _BufferTap(source, mask, distance if self._bounds(distance)[1] else NONE)

    def _link_taps(self) -> dict[_BufferTap, _BufferTap]:
        """For each delayed tap, the nearest one before it on the same line buffer."""
        lines: dict[tuple[int, _ZeroMask], dict[_BufferTap, None]] = {}
        for tap in (tap for taps in self.taps.values() for tap in taps):
            if tap.distance != NONE and tap.source not in self.static:
                lines.setdefault((tap.source, tap.mask), {})[tap] = None
        parents = {}
        for (source, mask), taps in lines.items():
            line = [_BufferTap(source, mask, NONE)]
            for tap in sorted(taps, key=lambda tap: self._bounds(tap.distance)[::-1]):
                parents[tap] = next(p for p in reversed(line) if self._can_follow(tap, p))
                line.append(tap)
        return parents

    def _can_follow(self, tap: _BufferTap, parent: _BufferTap) -> bool:
        """Whether `tap` can be a delay of `parent`.

        To break loops, a tap that always delays must come after some link that always does.
        """
        link = self._bounds(tap.distance - parent.distance)[0]
        return link >= 0 and (
            link > 0 or self._always_delays(parent) or not self._always_delays(tap)
        )

    def _always_delays(self, tap: _BufferTap) -> bool:
        return tap.source not in self.static and self._bounds(tap.distance)[0] > 0

    def _order(self) -> list[int]:
        """The nodes in topological order of their dependences within one tick."""
        needs = nx.DiGraph()
        needs.add_nodes_from(self.taps)
        for index, taps in self.taps.items():
            if self.bits[index].op != "counter":
                needs.add_edges_from((t.source, index) for t in taps if not self._always_delays(t))
        sinks = {index for index, _ in self.bits.find(*SINKS)}
        try:
            order = list(nx.lexicographical_topological_sort(needs))
        except nx.NetworkXUnfeasible:
            lines = listing(self.bits, [(user, "") for _, user in nx.find_cycle(needs)])
            raise KernelError(
                f"Each offset in this loop can be zero:\n{lines}\n"
                "Give one of them bounds that keep it negative."
            ) from None
        return [index for index in order if index not in sinks] + sorted(sinks)

    def finish(self) -> Graph:
        builder = self.builder
        for index in self._order():
            builder.origin = self.bits[index].origin
            self.moved[index] = builder.give_name(self._node(index), self.bits[index].name)
        for wire, tap, wait in self.open_wires:
            builder.origin = builder[wire].origin
            builder.connect(wire, self._tap_or_wire(tap, wait))
        for index, node in self.bits.find("wire"):
            builder.give_name(self.moved[behind_wires(self.bits, index)], node.name)
        return builder.finish()

    def _tap_or_wire(self, tap: _BufferTap, wait: Affine = NONE) -> int:
        """A tap, or a placeholder wire if its source is yet to be built.

        If `wait` is given, the tap is an enable, and is held low for that many ticks.
        """
        if tap.source not in self.moved:
            wire = self.builder.wire(self.bits[tap.source].format)
            self.open_wires.append((wire, tap, wait))
            return wire
        value = self._tap(tap)
        return value if wait == NONE else self._both(value, self.flags.started(wait))

    def _tap(self, tap: _BufferTap) -> int:
        """Builds a tap and the delays before it, back to one that exists or that can use a wire."""
        format = self.bits[tap.source].format
        links, head = [], tap
        while head not in self.made and head in self.parents:
            links.append((head, head.distance - self.parents[head].distance))
            head = self.parents[head]
            if tap.source not in self.moved and self._bounds(links[-1][1])[0] > 0:
                value = self._tap_or_wire(head)
                break
        else:
            value = self.made[head] if head in self.made else self._masked(head)
        loose = {} if tap.source in self.zeroed else {"loose": True}
        for link, by in reversed(links):
            attrs = {"by": by, **loose, **self.kept.get(link, {})}
            value = self.made[link] = self.builder.add("delay", [value], format, **attrs)
        return value

    def _masked(self, tap: _BufferTap) -> int:
        """The masked value that enters a line buffer.

        A static value needs no buffer: each of its taps is the value with a later mask.
        """
        value = self.moved[tap.source]
        if not tap.mask:
            return value
        lag = self.lags[tap.source] + tap.distance
        inside = self.flags.alive(lag) if tap.mask == _ZeroMask.OUTSIDE else self.flags.started(lag)
        format = self.builder[value].format
        zero = self.builder.add("const", (), format, value=0)
        return self.builder.add("select", [inside, value, zero], format)

    def _node(self, index: int) -> int:
        builder, node, lag = self.builder, self.bits[index], self.lags[index]
        if node.op == "counter":
            enable, limit = self.taps[index]
            return builder.copy(node, [self._tap_or_wire(enable, lag), self._tap_or_wire(limit)])
        args = [self._tap(tap) for tap in self.taps[index]]
        if node.op == "offset":
            return args[0]
        if node.op == "offset_by":
            return self._delay_by(node, *args)
        if node.op in SINKS:
            args[0] = self._both(args[0], self.flags.alive(lag))
        if node.op == "output":
            args.insert(1, self.flags.last(lag))
            return builder.add("send", args, VOID, **node.attrs)
        return builder.copy(node, args)

    def _both(self, enable: int, flag: int) -> int:
        node = self.builder[enable]
        if node.op == "const" and node["value"]:
            return flag
        return self.builder.add("and", [enable, flag], BOOL)

    def _delay_by(self, node: Node, farthest: int, ahead: int) -> int:
        """A variable offset, as a variable delay of the token that is farthest ahead."""
        builder, low, high = self.builder, node["low"], node["high"]
        if low == high:
            return farthest
        format = integer_format(0, high - low)
        least, most = (builder.constant(end, integer_format(end, end)) for end in (low, high))
        back = builder.add("sub", [most, ahead], format)
        for beyond, limit in (([ahead, least], high - low), ([most, ahead], 0)):
            outside = builder.add("lt", beyond, BOOL)
            back = builder.add("select", [outside, builder.constant(limit, format), back], format)
        return builder.add("delay_by", [farthest, back], node.format, low=0, high=high - low)


class _RunFlags:
    """Builds the flags that say whether a node, lagging by up to `longest` ticks, is in the run."""

    def __init__(self, builder: Builder, longest: int) -> None:
        self.builder = builder
        self.bits = max(longest, 1).bit_length()
        self._counters: dict[int, int] = {}

    def started(self, lag: Affine) -> int:
        """A flag that is true from the run's first tick on."""
        always = self.builder.constant(1, BOOL)
        if self._is_short(lag):
            return self._delayed(always, lag)
        return self._not(self._fewer_than(always, lag))

    def alive(self, lag: Affine) -> int:
        """A flag that is true on the run's ticks."""
        alive = self.builder.add("alive", (), BOOL)
        if self._is_short(lag):
            return self._delayed(alive, lag)
        unfinished = self.builder.add("or", [alive, self._fewer_than(self._not(alive), lag)], BOOL)
        return self.builder.add("and", [self.started(lag), unfinished], BOOL)

    def last(self, lag: Affine) -> int:
        """A flag that is true on a live tick that is known to be the last.

        A node that lags always knows, since the input has already ended.
        """
        least, most = lag.bounds(self.builder.lengths)
        final = self.builder.add("final", (), BOOL)
        if most == 0:
            return final
        ended = self._not(self.alive(lag - 1))
        if least > 0:
            return ended
        lags = self.builder.add("lt", [self.builder.constant(0, BOOL), self._length(lag)], BOOL)
        return self.builder.add("select", [lags, ended, final], BOOL)

    def _is_short(self, lag: Affine) -> bool:
        return not lag.terms and lag.constant <= LONGEST_FLAG_DELAY

    def _delayed(self, flag: int, lag: Affine) -> int:
        return self.builder.add("delay", [flag], BOOL, by=lag) if lag.constant else flag

    def _not(self, flag: int) -> int:
        return self.builder.add("not", [flag], BOOL)

    def _length(self, lag: Affine) -> int:
        format = integer_format(*lag.bounds(self.builder.lengths))
        if lag.terms:
            return self.builder.add("length", (), format, of=lag)
        return self.builder.constant(lag.constant, format)

    def _fewer_than(self, flag: int, count: Affine) -> int:
        """A flag that says whether `flag` was true on fewer than `count` earlier ticks."""
        if flag not in self._counters:
            self._counters[flag] = self._saturating_counter(flag)
        return self.builder.add("lt", [self._counters[flag], self._length(count)], BOOL)

    def _saturating_counter(self, flag: int) -> int:
        builder = self.builder
        format = integer_format(0, 1 << self.bits)
        enable = builder.wire(BOOL)
        limit = builder.constant(format.max_int, format)
        counter = builder.add("counter", [enable, limit], format, step=1)
        # These gates share the LUT that enables the counter, so no register may separate them.
        origin, builder.origin = builder.origin, replace(builder.origin, pipelining=0)
        full = builder.add("slice", [counter], BOOL, low=self.bits)
        builder.connect(enable, builder.add("and", [flag, self._not(full)], BOOL))
        builder.origin = origin
        return counter
