"""What the host sees of a design: the names and layouts that Java, C and a job's text share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from dfc.backends.maxj.names import Names, camel
from dfc.ir import Fix, Format, Graph, Length, Node

WORD = 64  # bits in which the host sets scalars and memories
TICK_BITS = 48
ALIGNMENT = 16  # bytes: the card moves whole multiples of this
QUEUE = 256  # tokens that MaxCompiler's queue between two kernels is taken to hold


@dataclass(frozen=True)
class Kernel:
    name: str
    graph: Graph
    paced: bool  # whether a job's ticks limit it


@dataclass(frozen=True)
class Stream:
    name: str
    fields: tuple[tuple[Format, int], ...]  # each with its first byte
    bytes: int
    source: int | None = None  # a kernel, or None for the host
    sink: int | None = None
    steady: bool = True  # enabled on every tick
    depth: int | None = None  # of the queue that a link was given
    in_lmem: bool = False  # LMem takes the host's place, and a token moves on every tick

    @property
    def is_link(self) -> bool:
        return self.source is not None and self.sink is not None

    @property
    def relays(self) -> int:
        """How many kernels must stand in a link, each with a queue of its own, for its depth."""
        return (self.depth - 1) // QUEUE if self.depth else 0


@dataclass(frozen=True)
class Value:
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
        """Its names on the card, one for each word. Ram.java explains the banks."""
        bits = self.format.width + (TICK_BITS if self.writers > 1 else 0)
        count = -(-bits // WORD) * max(self.writers, 1)
        return [self.name, *(f"dfc_part{part}_{self.name}" for part in range(1, count))]


class Ports:
    """Of some kernels. A label in `links` is an output of one of them and an input of another.

    `links` gives their depths. `paced` holds the indices of the kernels that a run's ticks limit.
    """

    def __init__(
        self,
        graphs: Sequence[Graph],
        links: Mapping[str, int] | None = None,
        paced: Collection[int] = (0,),
    ) -> None:
        classes = Names(ignore_case=True)
        self.kernels = [
            Kernel(classes.fresh(camel(graph.name), "") + "Kernel", graph, index in paced)
            for index, graph in enumerate(graphs)
        ]
        self.inputs: dict[str, Stream] = {}  # by label; links are both inputs and outputs
        self.outputs: dict[str, Stream] = {}
        self.values: dict[tuple[str, str], Value] = {}  # by role and label
        self._names = Names(ignore_case=True)
        for index, graph in enumerate(graphs):
            for _, node in graph.find("input", "output"):
                if "text" not in node.attrs:
                    self._add_stream(index, node, (links or {}).get(node["label"]))
            self._add_values(index, graph)

    @property
    def streams(self) -> list[Stream]:
        return [*self.inputs.values(), *(x for x in self.outputs.values() if not x.is_link)]

    def length(self, label: str) -> Value:
        return self.values.get(("offset", label)) or self.values["autoloop", label]

    def _add_stream(self, kernel: int, node: Node, depth: int | None) -> None:
        linked = depth is not None
        graph, label, taking = self.kernels[kernel].graph, node["label"], node.op == "input"
        formats = node["formats"] if taking else graph.operand_formats(node)[1:]
        other_end = self.inputs.get(label) if linked else None
        stream = other_end or Stream(self._names.fresh(label), *_layout(formats))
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
        def add(role: str, label: str, format: Format) -> Value:
            value = self.values[role, label] = Value(self._names.fresh(label), role, kernel, format)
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
    """Fields lie as in a C struct of unsigned integers, and tokens never straddle 16 bytes."""
    fields, end = [], 0
    for format in formats:
        size = _rounded(-(-format.width // 8), WORD // 8)
        start = end + -end % min(size, WORD // 8)
        fields.append((format, start))
        end = start + size
    return tuple(fields), _rounded(end, ALIGNMENT)


def _rounded(size: int, unit: int) -> int:
    """Up to a power of two, or beyond `unit` to a multiple of that."""
    return size + -size % unit if size > unit else 1 << (size - 1).bit_length()
