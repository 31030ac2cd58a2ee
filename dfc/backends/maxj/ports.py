"""What the host sees of a design: the names and layouts that Java, C and a job's text share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from dfc.backends.maxj.names import JavaNames, camel
from dfc.ir import Fix, Format, Graph, Length, Node

WORD = 64  # bits in which the host sets scalars and memories
TICK_BITS = 48
ALIGNMENT = 16  # bytes: the card moves whole multiples of this
FIFO_TOKENS = 256  # tokens that MaxCompiler's FIFO between two kernels is taken to hold


@dataclass(frozen=True)
class MaxjKernel:
    """A kernel's graph, with the name of its Java class."""

    name: str
    graph: Graph
    tick_limited: bool  # whether a job's ticks limit it


@dataclass(frozen=True)
class MaxjStream:
    """A stream between a kernel and the host, LMem or another kernel, with its token's layout."""

    name: str
    fields: tuple[tuple[Format, int], ...]  # each with its first byte
    bytes: int
    source: int | None = None  # a kernel, or None for the host
    sink: int | None = None
    steady: bool = True  # enabled on every tick
    depth: int | None = None  # of the FIFO that a link was given
    in_lmem: bool = False  # LMem takes the host's place, and a token moves on every tick

    @property
    def is_link(self) -> bool:
        return self.source is not None and self.sink is not None

    @property
    def relays(self) -> int:
        """How many relay kernels, each with a FIFO of its own, a link needs to reach its depth."""
        return (self.depth - 1) // FIFO_TOKENS if self.depth else 0


@dataclass(frozen=True)
class HostValue:
    """A scalar, offset, memory or result that the host sets or reads through SLiC."""

    name: str
    role: str  # "scalar", "offset", "memory", "result" or "autoloop"
    kernel: int
    format: Format
    stride: int = 1  # entries in each part
    writers: int = 0
    contents: tuple[int, ...] = ()
    length: Length | None = None

    @property
    def parts(self) -> list[str]:
        """The value's names on the card, one for each word. Ram.java explains the banks."""
        bits = self.format.width + (TICK_BITS if self.writers > 1 else 0)
        count = -(-bits // WORD) * max(self.writers, 1)
        return [self.name, *(f"dfc_part{part}_{self.name}" for part in range(1, count))]


class MaxjPorts:
    """The streams and host values of a design's kernels.

    `links` gives the depth of each label that is an output of one kernel and an input of another.
    `tick_limited` holds the indices of the kernels that a run's ticks limit.
    """

    def __init__(
        self,
        graphs: Sequence[Graph],
        links: Mapping[str, int] | None = None,
        tick_limited: Collection[int] = (0,),
    ) -> None:
        classes = JavaNames(ignore_case=True)
        self.kernels = [
            MaxjKernel(
                classes.fresh(camel(graph.name), "") + "Kernel", graph, index in tick_limited
            )
            for index, graph in enumerate(graphs)
        ]
        self.inputs: dict[str, MaxjStream] = {}  # by label; links are both inputs and outputs
        self.outputs: dict[str, MaxjStream] = {}
        self.values: dict[tuple[str, str], HostValue] = {}  # by role and label
        self._names = JavaNames(ignore_case=True)
        for index, graph in enumerate(graphs):
            for _, node in graph.find("input", "output"):
                if "text" not in node.attrs:
                    self._add_stream(index, node, (links or {}).get(node["label"]))
            self._add_values(index, graph)

    @property
    def streams(self) -> list[MaxjStream]:
        return [*self.inputs.values(), *(x for x in self.outputs.values() if not x.is_link)]

    def length(self, label: str) -> HostValue:
        """The host value of a named offset or autoloop."""
        return self.values.get(("offset", label)) or self.values["autoloop", label]

    def _add_stream(self, kernel: int, node: Node, depth: int | None) -> None:
        linked = depth is not None
        graph, label, taking = self.kernels[kernel].graph, node["label"], node.op == "input"
        formats = node["formats"] if taking else graph.operand_formats(node)[1:]
        other_end = self.inputs.get(label) if linked else None
        stream = other_end or MaxjStream(self._names.fresh(label), *_layout(formats))
        enable = graph[node.args[0]]
        steady = stream.steady and enable.op == "const" and enable["value"] == 1
        queued = graph.queued_input()
        in_lmem = queued is not None and queued["label"] == label
        stream = replace(stream, steady=steady or in_lmem, depth=depth, in_lmem=in_lmem)
        stream = replace(stream, sink=kernel) if taking else replace(stream, source=kernel)
        if taking or linked:
            self.inputs[label] = stream
        if not taking or linked:
            self.outputs[label] = stream

    def _add_values(self, kernel: int, graph: Graph) -> None:
        def add(role: str, label: str, format: Format) -> HostValue:
            value = self.values[role, label] = HostValue(
                self._names.fresh(label), role, kernel, format
            )
            return value

        for _, node in graph.find("scalar"):
            add("scalar", node["label"], node.format)
        for _, node in graph.find("status"):
            add("result", node["label"], graph[node.args[1]].format)
        for label, length in graph.lengths.items():
            value = add("autoloop" if length.auto else "offset", label, Fix(31, 0, signed=False))
            self.values[value.role, label] = replace(value, length=length)
        for label, memory in graph.memories.items():
            writers = sum(node["memory"] == label for _, node in graph.find("write"))
            self.values["memory", label] = replace(
                add("memory", label, memory.format),
                stride=max(memory.depth, 2),
                writers=writers,
                contents=memory.contents,
            )


def _layout(formats: Sequence[Format]) -> tuple[tuple[tuple[Format, int], ...], int]:
    """A token's fields and bytes: a C struct of unsigned integers that never straddles 16 bytes."""
    fields, end = [], 0
    for format in formats:
        size = _rounded(-(-format.width // 8), WORD // 8)
        start = end + -end % min(size, WORD // 8)
        fields.append((format, start))
        end = start + size
    return tuple(fields), _rounded(end, ALIGNMENT)


def _rounded(size: int, unit: int) -> int:
    """`size` rounded up to a power of two, or beyond `unit` to a multiple of that."""
    return size + -size % unit if size > unit else 1 << (size - 1).bit_length()
