"""A kernel: a Python function, traced into a graph."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dfc.ir import Graph, Level, verify
from dfc.ir.analysis.lags import causal_lengths
from dfc.ir.builder import UNCONNECTED
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.trace import Trace
from dfc.lang.stream.vectors import Vector
from dfc.util.errors import KernelError
from dfc.util.keywords import suggests_keywords


class Kernel:
    """A kernel's function, with the values given so far for its parameters."""

    def __init__(self, function: Callable[..., None], name: str, /, **arguments: Any) -> None:
        self._function, self._arguments = function, arguments
        self.name = name

    def __call__(self, /, *unnamed: Any, **arguments: Any) -> "Kernel":
        """The kernel with values for its function's other parameters."""
        if unnamed:
            raise KernelError(
                f"Give the parameters of kernel {self.name!r} by name, as {self.name}(name=value). "
                "To share code between kernels, write a plain function that takes k or streams."
            )
        return Kernel(self._function, self.name, **self._arguments | arguments)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"

    def _repr_svg_(self) -> str:
        from dfc.ir.drawing.graphs import draw_graph  # Graphviz is slow to import

        return draw_graph(self.trace())

    def trace(self) -> Graph:
        """Runs the function and gives the graph that it describes, verified."""
        trace = Trace(self.name)
        scope = Scope(trace)
        try:
            inspect.signature(self._function).bind(scope, **self._arguments)
        except TypeError as error:
            raise KernelError(
                f"Kernel {self.name!r} cannot be built: {error}. Its function takes `k` first; "
                f"give values for any other parameters as {self.name}(name=value)."
            ) from None
        self._function(scope, **self._arguments)
        _name_streams(trace)
        trace.finished = True
        _check_whole(trace)
        graph = verify(trace.builder.finish(), Level.KERNEL, after="trace")
        # Loops are checked as written, since simplification may hide one from the scheduler.
        return replace(graph, lengths=causal_lengths(graph))


@suggests_keywords
def kernel(function: Callable[..., None]) -> Kernel:
    """Makes a kernel of a function whose first parameter, `k`, declares ports and state."""
    return Kernel(function, getattr(function, "__name__", "kernel"))


def _name_streams(trace: Trace) -> None:
    """Names each stream after a variable that held it when its function returned."""
    for frame in trace.frames:
        for name, value in frame.f_locals.items():
            first = value[0] if isinstance(value, Vector) else value
            if isinstance(first, Stream) and first.trace is trace:
                value.named(name)
    trace.frames.clear()


def _check_whole(trace: Trace) -> None:
    for origin in trace.idle_settings:
        raise KernelError(
            "This setting does nothing by itself. Put `with` before it, and indent the lines that "
            f"it is for.\n  at {origin}"
        )
    nodes = trace.builder.nodes
    for node in nodes:
        if node.args == (UNCONNECTED,):
            name = node.name or "feedback"
            raise KernelError(
                f"A backward edge is never connected. Close its loop with "
                f"{name}.connect(value), or remove it.\n  at {node.origin}"
            )
    if not any(node.op in ("output", "status") for node in nodes):
        raise KernelError(
            f"Kernel {trace.builder.name!r} gives nothing out. Add k.output(name, stream); "
            "what its function returns is not used."
        )
