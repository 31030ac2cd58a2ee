"""Graphs as plain data, for JSON. Reading one runs nothing, and verifies what it read."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from fractions import Fraction
from typing import Any

from dfc.ir.affine import Affine, Length
from dfc.ir.formats import REAL, VOID, Fix, Float, Format, NoBits, Raw, dfeFix, dfeFloat, dfeRawBits
from dfc.ir.nodes import Graph, Memory, Node, Origin
from dfc.ir.verify import verify

_KINDS = {Float: "float", Fix: "fix", Raw: "raw"}
_MAKERS: dict[str, Callable[..., Format]] = {
    "float": dfeFloat,
    "fix": dfeFix,
    "raw": dfeRawBits,
    "real": lambda: REAL,
    "void": lambda: VOID,
}


def format_to_json(format: Format) -> list[Any]:
    """A format as a list: its kind, and then its numbers."""
    if isinstance(format, NoBits):
        return [format.label]
    return [_KINDS[type(format)], *astuple(format)]


def format_from_json(data: list[Any]) -> Format:
    return _MAKERS[data[0]](*data[1:])


def graph_to_json(graph: Graph) -> list[Any]:
    return graphs_to_json([graph])


def graph_from_json(data: list[Any]) -> Graph:
    return graphs_from_json(data)[-1]


def graphs_to_json(graphs: list[Graph]) -> list[Any]:
    """Plain data for the blocks that the graphs call, each once, and then for the graphs."""
    parts = [*dict.fromkeys(block for graph in graphs for block in graph.blocks()), *graphs]
    numbers = {part: number for number, part in enumerate(parts)}
    return [_part_to_json(part, numbers) for part in parts]


def graphs_from_json(data: list[Any]) -> list[Graph]:
    """Reads and verifies what `graphs_to_json` gave: the blocks, and then the graphs."""
    parts: list[Graph] = []
    for part in data:
        origins = [Origin(*origin) for origin in part["origins"]]
        nodes = tuple(
            Node(op, tuple(args), format_from_json(format), _attrs(attrs, parts), name, origins[at])
            for op, args, format, attrs, name, at in part["nodes"]
        )
        memories = {
            name: Memory(format_from_json(format), depth, tuple(contents), host)
            for name, format, depth, contents, host in part["memories"]
        }
        lengths = {name: Length(*bounds) for name, *bounds in part["lengths"]}
        parts.append(verify(Graph(part["name"], nodes, memories, lengths)))
    return parts


def _part_to_json(graph: Graph, blocks: Mapping[Graph, int]) -> dict[str, Any]:
    origins = {origin: at for at, origin in enumerate(dict.fromkeys(n.origin for n in graph.nodes))}
    return {
        "name": graph.name,
        "lengths": [[name, *astuple(length)] for name, length in graph.lengths.items()],
        "memories": [
            [name, format_to_json(m.format), m.depth, list(m.contents), m.host]
            for name, m in graph.memories.items()
        ],
        "origins": [list(astuple(origin)) for origin in origins],
        "nodes": [
            [
                node.op,
                list(node.args),
                format_to_json(node.format),
                {key: _attr_to_json(value, blocks) for key, value in node.attrs.items()},
                node.name,
                origins[node.origin],
            ]
            for node in graph.nodes
        ],
    }


def _attr_to_json(value: Any, blocks: Mapping[Graph, int]) -> Any:
    match value:
        case Graph():
            return {"block": blocks[value]}
        case Fraction():
            return {"fraction": [hex(value.numerator), hex(value.denominator)]}
        case Affine():
            return {"affine": [value.constant, [list(term) for term in value.terms]]}
        case Float() | Fix() | Raw():
            return {"format": format_to_json(value)}
        case tuple():
            return [_attr_to_json(item, blocks) for item in value]
    return value


def _attrs(data: dict[str, Any], blocks: list[Graph]) -> dict[str, Any]:
    return {key: _attr_from_json(value, blocks) for key, value in data.items()}


def _attr_from_json(data: Any, blocks: list[Graph]) -> Any:
    match data:
        case {"block": number}:
            return blocks[number]
        case {"fraction": [numerator, denominator]}:
            return Fraction(int(numerator, 16), int(denominator, 16))
        case {"affine": [constant, terms]}:
            return Affine(constant, tuple((name, coefficient) for name, coefficient in terms))
        case {"format": format}:
            return format_from_json(format)
        case list():
            return tuple(_attr_from_json(item, blocks) for item in data)
    return data
