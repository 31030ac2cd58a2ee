"""The intermediate representation (IR): the dataflow graph that every level of the compiler shares.

The graph        nodes, builder, text, serial; network, for several kernels
Its values       formats, values, affine, interval
Its operators    operator (the record), operator_table, elementary/, verify
Tools on it      analysis/, reals/, drawing/
Where it runs    kernel_io, device, resources
"""

from dfc.ir import elementary as elementary  # completes the operator table
from dfc.ir import serial as serial  # declares how formats and graphs are saved
from dfc.ir.affine import Affine, Length
from dfc.ir.builder import Builder, rewrite
from dfc.ir.formats import BOOL, REAL, VOID, Fix, Float, Format, Raw
from dfc.ir.nodes import Graph, Memory, Node, Origin
from dfc.ir.operator import Level
from dfc.ir.text import graph_text
from dfc.ir.verify import compiler_pass, verify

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
    "Level",
    "Memory",
    "Node",
    "Origin",
    "Raw",
    "compiler_pass",
    "graph_text",
    "rewrite",
    "verify",
]
