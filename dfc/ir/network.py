"""What a manager builds: kernels whose labels are global, and the links between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

from dfc.ir import BOOL, VOID, Fix, Format, Graph, Node
from dfc.ir.serial import Graphs
from dfc.util.serial import saved_as

TICKS_FORMAT = Fix(48, 0, signed=False)
WAITS_FORMAT = Fix(2, 0, signed=False)
EMPTY, FULL = 1, 2  # the bits of a link's waits: its sink is held up, and its source is


@dataclass(frozen=True)
class Link:
    """A queue from one kernel's output to one kernel's input. Both have the link's label."""

    source: int  # kernels, by their place in the network
    sink: int
    depth: int  # the source waits while the queue holds more tokens than this


@dataclass(frozen=True, eq=False)
class Network:
    """Kernels joined by queues. A port whose label is no link's belongs to the host."""

    name: str
    kernels: tuple[Graph, ...]
    links: Mapping[str, Link]

    @cached_property
    def tick_limited(self) -> list[int]:
        """The kernels that the host's `ticks` limits. The others stop when their inputs do."""
        return [n for n, graph in enumerate(self.kernels) if n == 0 or not graph.labelled("input")]

    def formats(self, label: str) -> tuple[Format, ...]:
        """The formats of the fields of a link's tokens."""
        sink = self.kernels[self.links[label].sink]
        return sink[sink.labelled("input")[label]]["formats"]

    @cached_property
    def outline(self) -> Graph:
        """The kernels side by side, as the host sees them: for listing ports, not for running.

        The ends of links are `take` and `give`. Each kernel's ticks and each link's waits are
        statuses with the attribute `of`, which names that kernel or link.
        """
        nodes: list[Node] = []
        for graph in self.kernels:
            nodes += list(self._moved(graph, len(nodes)))
        shown = [(ticks_label(g.name), TICKS_FORMAT, g.name) for g in self.kernels]
        shown += [(waits_label(label), WAITS_FORMAT, label) for label in self.links]
        for label, format, subject in shown:
            attrs = {"label": label, "sticky": False, "of": subject}
            nodes += [Node("const", (), f, {"value": 0}) for f in (BOOL, format)]
            nodes.append(Node("status", (len(nodes) - 2, len(nodes) - 1), VOID, attrs))
        return Graph(
            self.name,
            tuple(nodes),
            {name: m for graph in self.kernels for name, m in graph.memories.items()},
            {name: n for graph in self.kernels for name, n in graph.lengths.items()},
        )

    def _moved(self, graph: Graph, places: int) -> Iterator[Node]:
        ends = {"input": "take", "output": "give"}
        for node in graph.nodes:
            op = ends[node.op] if node.op in ends and node["label"] in self.links else node.op
            yield replace(node, op=op, args=tuple(arg + places for arg in node.args))


class _SavedNetwork(TypedDict):
    """A `Network` as a saved design holds it."""

    name: str
    kernels: int  # how many of the last graphs
    graphs: Graphs
    links: list[tuple[str, int, int, int]]


def _write_network(network: Network) -> _SavedNetwork:
    links = [(label, x.source, x.sink, x.depth) for label, x in network.links.items()]
    graphs = Graphs([*network.kernels])
    return {"name": network.name, "kernels": len(graphs), "graphs": graphs, "links": links}


def _read_network(saved: _SavedNetwork) -> Network:
    kernels = tuple(saved["graphs"][-saved["kernels"] :])
    links = {row[0]: Link(*row[1:]) for row in saved["links"]}
    for label, link in links.items():
        given = kernels[link.source].labelled("output")
        if label not in given or label not in kernels[link.sink].labelled("input"):
            raise ValueError(f"the link {label!r} joins nothing")
    return Network(saved["name"], kernels, links)


saved_as(Network, _SavedNetwork, _write_network, _read_network)


def ticks_label(kernel: str) -> str:
    """The label of the status that counts a kernel's ticks."""
    return f"ticks of {kernel}"


def waits_label(link: str) -> str:
    """The label of the status that says which end of a link is stalled."""
    return f"waits of {link}"
