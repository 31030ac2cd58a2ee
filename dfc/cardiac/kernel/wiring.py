"""The stream wiring that the on-chip kernel and the external-memory kernel share."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from dfc.cardiac.kernel.counters import Position
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.stencil import StencilAxis
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.ir import BOOL, Format, Graph, Level, Node, compiler_pass
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector, tree


def stored_formats(cell: Graph) -> dict[Port, Format]:
    """What is stored for each cell: its states and then its parameters, in the order of loading."""
    signature = Signature.of(cell)
    states = {state.port: state.format for state in signature.states.values()}
    return states | {x.port: x.format for x in signature.parameters.values()}


def by_pipe(vectors: Iterable[Vector]) -> list[Stream]:
    """The vectors' streams as the parts of one token: all of the first pipe, then of the next."""
    return [stream for pipe in zip(*vectors, strict=True) for stream in pipe]


def axes_of(layout: Layout, at: Position) -> dict[int, StencilAxis]:
    """The stencil's view of each axis: its stride, and flags for the cells on its boundaries."""
    axes = {}
    for axis in layout.grid.axes:
        first, stride = at.coordinates[axis] == 0, layout.stride(axis)
        wrap = stride * layout.grid.wrap(axis)
        if axis == len(layout.slot_shape) - 1:
            axes[axis] = StencilAxis(1, [first, *[None] * (layout.pipes - 1)], at.row_ends, wrap)
        else:
            last = at.coordinates[axis] == layout.slot_shape[axis] - 1
            axes[axis] = StencilAxis(stride, [first] * layout.pipes, [last] * layout.pipes, wrap)
    return axes


def raise_flags(k: Scope, results: Mapping[Port, Vector], at: Position, stepping: Stream) -> None:
    """Gives each overflow flag a sticky output, which the padding cells do not set."""
    for port, flags in results.items():
        if port.kind is Kind.OVERFLOW:
            pairs = zip(flags, at.padding, strict=True)
            real = (flag if padding is None else flag & ~padding for flag, padding in pairs)
            k.scalar_output(port.label, tree(operator.or_, real), enable=stepping, sticky=True)


def loosened(kernel: Graph) -> Graph:
    """The kernel, with offsets that may read any value from before or after the run.

    Loading and the boundary conditions hide all such values, so no logic needs to zero them.
    """
    return marked(kernel, lambda x: x.op == "offset" and x.format != BOOL, loose=True)


@compiler_pass(Level.KERNEL)
def marked(kernel: Graph, chosen: Callable[[Node], bool], **attrs: object) -> Graph:
    """The kernel, with attributes on the chosen nodes that the stream language does not offer."""
    nodes = (replace(x, attrs={**x.attrs, **attrs}) if chosen(x) else x for x in kernel.nodes)
    return replace(kernel, nodes=tuple(nodes))
