"""How formats and graphs are saved. Reading a graph runs nothing, and verifies what it read."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from fractions import Fraction
from typing import Any, NewType, TypedDict

from dfc.ir.affine import Affine, Length
from dfc.ir.formats import REAL, VOID, Fix, Float, Format, NoBits, Raw, dfeFix, dfeFloat, dfeRawBits
from dfc.ir.nodes import Graph, Memory, Node, Origin
from dfc.ir.verify import verify
from dfc.util.serial import saved_as, saved_as_list

_KINDS = {Float: "float", Fix: "fix", Raw: "raw"}
_MAKERS: dict[str, Callable[..., Format]] = {
    "float": dfeFloat,
    "fix": dfeFix,
    "raw": dfeRawBits,
    "real": lambda: REAL,
    "void": lambda: VOID,
}


# Graphs that are saved together, after the blocks that they call, so that each block is saved once.
# Reading gives those blocks too, before the graphs.
Graphs = NewType("Graphs", list[Graph])


class _SavedGraph(TypedDict):
    """One graph. It refers to blocks and to origins by their places in their lists."""

    name: str
    lengths: list[tuple[str, int, int, bool]]
    memories: list[tuple[str, Format, int, tuple[int, ...], bool]]
    origins: list[Origin]
    nodes: list[tuple[str, tuple[int, ...], Format, dict[str, Any], str, int]]


def _write_format(format: Format) -> list[Any]:
    if isinstance(format, NoBits):
        return [format.label]
    return [_KINDS[type(format)], *astuple(format)]


def _read_format(data: list[Any]) -> Format:
    return _MAKERS[data[0]](*data[1:])


def _write_graphs(graphs: list[Graph]) -> list[_SavedGraph]:
    parts = [*dict.fromkeys(block for graph in graphs for block in graph.blocks()), *graphs]
    numbers = {part: number for number, part in enumerate(parts)}
    return [_write_graph(part, numbers) for part in parts]


def _write_graph(graph: Graph, blocks: Mapping[Graph, int]) -> _SavedGraph:
    origins = {origin: at for at, origin in enumerate(dict.fromkeys(n.origin for n in graph.nodes))}
    attrs = [{x: _write_attr(y, blocks) for x, y in node.attrs.items()} for node in graph.nodes]
    return {
        "name": graph.name,
        "lengths": [(name, n.low, n.high, n.auto) for name, n in graph.lengths.items()],
        "memories": [(x, m.format, m.depth, m.contents, m.host) for x, m in graph.memories.items()],
        "origins": list(origins),
        "nodes": [
            (node.op, node.args, node.format, written, node.name, origins[node.origin])
            for node, written in zip(graph.nodes, attrs, strict=True)
        ],
    }


def _read_graphs(saved: list[_SavedGraph]) -> list[Graph]:
    parts: list[Graph] = []
    for part in saved:
        nodes = []
        for op, args, format, attrs, name, origin in part["nodes"]:
            attrs = {key: _read_attr(value, parts) for key, value in attrs.items()}
            nodes.append(Node(op, args, format, attrs, name, part["origins"][origin]))
        memories = {row[0]: Memory(*row[1:]) for row in part["memories"]}
        lengths = {row[0]: Length(*row[1:]) for row in part["lengths"]}
        parts.append(verify(Graph(part["name"], tuple(nodes), memories, lengths)))
    return parts


def _write_attr(value: Any, blocks: Mapping[Graph, int]) -> Any:
    match value:
        case Graph():
            return {"block": blocks[value]}
        case Fraction():
            return {"fraction": [hex(value.numerator), hex(value.denominator)]}
        case Affine():
            return {"affine": [value.constant, [list(term) for term in value.terms]]}
        case Float() | Fix() | Raw():
            return {"format": _write_format(value)}
        case tuple():
            return [_write_attr(item, blocks) for item in value]
    return value


def _read_attr(data: Any, blocks: list[Graph]) -> Any:
    match data:
        case {"block": number}:
            return blocks[number]
        case {"fraction": [numerator, denominator]}:
            return Fraction(int(numerator, 16), int(denominator, 16))
        case {"affine": [constant, terms]}:
            return Affine(constant, tuple((name, coefficient) for name, coefficient in terms))
        case {"format": format}:
            return _read_format(format)
        case list():
            return tuple(_read_attr(item, blocks) for item in data)
    return data


saved_as(Format, list[Any], _write_format, _read_format)
saved_as(Graphs, list[_SavedGraph], _write_graphs, _read_graphs)
saved_as(Graph, Graphs, lambda graph: [graph], lambda graphs: graphs[-1])
saved_as(Fraction, tuple[int, int], lambda x: x.as_integer_ratio(), lambda pair: Fraction(*pair))
saved_as_list(Origin)
saved_as_list(Length)
