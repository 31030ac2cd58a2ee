"""The graph that every level of the compiler shares."""

from dfc.ir.affine import Affine, Length
from dfc.ir.builder import Builder, rewrite
from dfc.ir.formats import BOOL, REAL, VOID, Fix, Float, Format, Raw
from dfc.ir.nodes import Graph, Memory, Node, Origin
from dfc.ir.text import graph_text
from dfc.ir.verify import verify

__all__ = [
    "BOOL",
    "REAL",
    "VOID",
    "Affine",
    "Builder",
    "Fix",
    "Float",
    "Format",
    "Graph",
    "Length",
    "Memory",
    "Node",
    "Origin",
    "Raw",
    "graph_text",
    "rewrite",
    "verify",
]
