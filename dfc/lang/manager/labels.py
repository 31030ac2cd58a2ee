"""Gives a kernel the labels that it has within a network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dfc.ir import Affine, Builder, Graph, Level, Node, compiler_pass, rewrite


@compiler_pass(Level.KERNEL)
def relabel(
    graph: Graph, name: str, inputs: Mapping[str, str], outputs: Mapping[str, Sequence[str]]
) -> Graph:
    """The kernel with its ports renamed, and every other label prefixed with `name.`.

    An output is repeated for each of its labels.
    """

    def attribute(key: str, value: Any) -> Any:
        if isinstance(value, Affine):
            return Affine(value.constant, tuple((f"{name}.{n}", c) for n, c in value.terms))
        return f"{name}.{value}" if key in ("label", "memory") else value

    def rule(builder: Builder, node: Node, args: list[int]) -> int:
        attrs = {key: attribute(key, value) for key, value in node.attrs.items()}
        variants = [attrs]
        if node.op == "input":
            variants = [attrs | {"label": inputs[node["label"]]}]
        elif node.op == "output" and "text" not in attrs:
            variants = [attrs | {"label": label} for label in outputs[node["label"]]]
        return [builder.add(node.op, args, node.format, **each) for each in variants][-1]

    return replace(
        rewrite(graph, rule, name=name),
        memories={f"{name}.{label}": memory for label, memory in graph.memories.items()},
        lengths={f"{name}.{label}": length for label, length in graph.lengths.items()},
    )
