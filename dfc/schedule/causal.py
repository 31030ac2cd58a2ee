"""Removes look-ahead: a node that needs later tokens waits for them instead.

A node with lag L gives on tick t what it used to give on tick t - L, and anything at all outside
the run. An operand reaches it through a tap on that operand's one delay line.
"""

from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import networkx as nx

from dfc.ir import BOOL, VOID, Affine, Builder, Graph, Node
from dfc.ir.dependence import enable_cone, static_nodes
from dfc.ir.formats import integer_format
from dfc.ir.lags import NONE, SINKS, behind_wires, causal_lengths, find_lags, latest_of, reach
from dfc.ir.loops import listing
from dfc.schedule.window import Window
from dfc.util.errors import KernelError


def make_causal(bits: Graph) -> tuple[Graph, Affine]:
    """The causal graph, and how many dead ticks must follow the last live one.

    In that graph a `wire` feeds only a `counter`, or a `delay` of at least one tick, so the nodes
    can be evaluated in order. `send`, `status` and `write` come last.
    """
    rebuild = _Rebuild(bits)
    graph = rebuild.finish()
    lags = (rebuild.lags[index] for index, _ in bits.find(*SINKS))
    return graph, reduce(lambda a, b: latest_of(a, b, graph.lengths), lags, NONE)


class Mask(IntEnum):
    """Where a value is forced to zero, because an offset could see it there."""

    NOWHERE = 0
    BEFORE = 1  # the run
    OUTSIDE = 2


class Tap(NamedTuple):
    source: int
    mask: Mask
    distance: Affine


class _Rebuild:
    def __init__(self, bits: Graph) -> None:
        self.bits = bits
        self.builder = Builder(bits.name)
        self.builder.memories.update(bits.memories)
        self.builder.lengths.update(causal_lengths(bits))
        self.lags = find_lags(bits, self.builder.lengths)
        self.static = static_nodes(bits)
        self.taps = self._plan_taps()
        self.parents = self._chain_taps()
        self.zeroed = {
            tap.source
            for index, taps in self.taps.items()
            for tap in taps
            if tap.distance != NONE and not bits[index].attrs.get("loose")
        }
        self.window = Window(self.builder, self._longest_lag())
        self.moved: dict[int, int] = {}
        self.made: dict[Tap, int] = {}
        self.open_wires: list[tuple[int, Tap, Affine]] = []

    def _bounds(self, distance: Affine) -> tuple[int, int]:
        return distance.bounds(self.builder.lengths) if distance.terms else (distance.constant,) * 2

    def _longest_lag(self) -> int:
        taps = (tap for taps in self.taps.values() for tap in taps if tap.source in self.static)
        return max(
            (self._bounds(n)[1] for n in {*self.lags, *(t.distance for t in taps)}), default=0
        )

    def _plan_taps(self) -> dict[int, list[Tap]]:
        """Where each node finds its operands."""
        taps = {
            index: [self._needed_tap(index, operand) for operand in range(len(node.args))]
            for index, node in enumerate(self.bits.nodes)
            if node.op != "wire"
        }
        # Delayed taps share one line, and so one mask. But `alive` comes too late for an enable.
        masks: dict[int, Mask] = {}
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

    def _needed_tap(self, index: int, operand: int) -> Tap:
        node = self.bits[index]
        source = behind_wires(self.bits, node.args[operand])
        ahead = reach(self.bits, index, operand)
        least, most = self._bounds(ahead)
        if node.op == "offset_by" and operand == 0:
            least = node["low"]
        mask = Mask.NOWHERE
        if node.attrs.get("loose"):
            pass
        elif most > 0:
            mask = Mask.OUTSIDE
        elif least < 0 and (self.lags[source] != NONE or source in self.static):
            mask = Mask.BEFORE
        if source in self.static and not mask:
            return Tap(source, mask, NONE)
        distance = self.lags[index] - self.lags[source] - ahead
        return Tap(source, mask, distance if self._bounds(distance)[1] else NONE)

    def _chain_taps(self) -> dict[Tap, Tap]:
        """For each delayed tap, the nearest one before it on the same line."""
        lines: dict[tuple[int, Mask], dict[Tap, None]] = {}
        for tap in (tap for taps in self.taps.values() for tap in taps):
            if tap.distance != NONE and tap.source not in self.static:
                lines.setdefault((tap.source, tap.mask), {})[tap] = None
        parents = {}
        for (source, mask), taps in lines.items():
            line = [Tap(source, mask, NONE)]
            for tap in sorted(taps, key=lambda tap: self._bounds(tap.distance)[::-1]):
                parents[tap] = next(p for p in reversed(line) if self._can_follow(tap, p))
                line.append(tap)
        return parents

    def _can_follow(self, tap: Tap, parent: Tap) -> bool:
        """A tap that always remembers must keep a link that always does, to break loops."""
        link = self._bounds(tap.distance - parent.distance)[0]
        return link >= 0 and (link > 0 or self._remembers(parent) or not self._remembers(tap))

    def _remembers(self, tap: Tap) -> bool:
        return tap.source not in self.static and self._bounds(tap.distance)[0] > 0

    def _order(self) -> list[int]:
        """The nodes, each after those that it needs on the same tick."""
        needs = nx.DiGraph()
        needs.add_nodes_from(self.taps)
        for index, taps in self.taps.items():
            if self.bits[index].op != "counter":
                needs.add_edges_from((t.source, index) for t in taps if not self._remembers(t))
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
            builder.connect(wire, self._now_or_later(tap, wait))
        for index, node in self.bits.find("wire"):
            builder.give_name(self.moved[behind_wires(self.bits, index)], node.name)
        return builder.finish()

    def _now_or_later(self, tap: Tap, wait: Affine = NONE) -> int:
        """A tap, or a wire if its source is yet to be made. An enable can be held off to `wait`."""
        if tap.source not in self.moved:
            wire = self.builder.wire(self.bits[tap.source].format)
            self.open_wires.append((wire, tap, wait))
            return wire
        value = self._tap(tap)
        return value if wait == NONE else self._both(value, self.window.started(wait))

    def _tap(self, tap: Tap) -> int:
        """Makes a tap and the links before it, back to one that exists or that can wait."""
        format = self.bits[tap.source].format
        links, head = [], tap
        while head not in self.made and head in self.parents:
            links.append((head, head.distance - self.parents[head].distance))
            head = self.parents[head]
            if tap.source not in self.moved and self._bounds(links[-1][1])[0] > 0:
                value = self._now_or_later(head)
                break
        else:
            value = self.made[head] if head in self.made else self._masked(head)
        loose = {} if tap.source in self.zeroed else {"loose": True}
        for link, by in reversed(links):
            value = self.made[link] = self.builder.add("delay", [value], format, by=by, **loose)
        return value

    def _masked(self, tap: Tap) -> int:
        """The head of a line; or any tap of a static value, which needs only a later mask."""
        value = self.moved[tap.source]
        if not tap.mask:
            return value
        lag = self.lags[tap.source] + tap.distance
        inside = self.window.alive(lag) if tap.mask == Mask.OUTSIDE else self.window.started(lag)
        format = self.builder[value].format
        zero = self.builder.add("const", (), format, value=0)
        return self.builder.add("select", [inside, value, zero], format)

    def _node(self, index: int) -> int:
        builder, node, lag = self.builder, self.bits[index], self.lags[index]
        if node.op == "counter":
            enable, limit = self.taps[index]
            return builder.copy(node, [self._now_or_later(enable, lag), self._now_or_later(limit)])
        args = [self._tap(tap) for tap in self.taps[index]]
        if node.op == "offset":
            return args[0]
        if node.op == "offset_by":
            return self._delay_by(node, *args)
        if node.op in SINKS:
            args[0] = self._both(args[0], self.window.alive(lag))
        if node.op == "output":
            args.insert(1, self.window.last(lag))
            return builder.add("send", args, VOID, **node.attrs)
        return builder.copy(node, args)

    def _both(self, enable: int, flag: int) -> int:
        node = self.builder[enable]
        if node.op == "const" and node["value"]:
            return flag
        return self.builder.add("and", [enable, flag], BOOL)

    def _delay_by(self, node: Node, farthest: int, ahead: int) -> int:
        """Steps back from the token that is farthest ahead."""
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
