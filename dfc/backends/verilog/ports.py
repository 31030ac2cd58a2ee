"""A core's interface as plain data: its streams, register map and memory windows.

It is saved with a design, so drivers take every address and position from here and assume none.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dfc.backends.identifiers import UniqueNames, plain
from dfc.ir import BOOL, Fix, Format, Graph, graph_text
from dfc.ir.formats import dfeUInt, integer_format
from dfc.schedule.bursts import BEAT_BITS, BEAT_BYTES, BURST_BYTES, Packing

WORD = 32  # bits of the AXI4-Lite port

START, LIMITED = 1, 2  # the bits of `control`
BUSY, DONE = 1, 2  # the bits of `state`

_COUNT = dfeUInt(48)  # a month at 100 MHz
_SYSTEM = {
    "identity": dfeUInt(32),
    "control": dfeUInt(2),
    "state": dfeUInt(2),
    "irq_enable": BOOL,
    "irq_clear": BOOL,
    "limit": _COUNT,
    "ticks": _COUNT,
    "clocks": _COUNT,
}
_OF_A_QUEUE = {"memory_base": dfeUInt(48), "memory_fault": BOOL}
_UNUSED = dfeUInt(32)
_BUS_PINS = "awaddr awvalid awready wdata wstrb wvalid wready bresp bvalid bready"
_BUS_PINS += " araddr arvalid arready rdata rresp rvalid rready"
_STREAM_PINS = "tdata tkeep tlast tvalid tready"
_REQUEST = {"id": 1, "addr": 64, "len": 8, "size": 3, "burst": 2, "valid": 1, "ready": 1}
MEMORY_RESET = "m_axi_rst"
MEMORY_PINS = {  # of `m_axi`, with their widths
    **{channel + pin: width for channel in ("aw", "ar") for pin, width in _REQUEST.items()},
    "wdata": BEAT_BITS,
    "wstrb": BEAT_BYTES,
    "wlast": 1,
    "wvalid": 1,
    "wready": 1,
    "bid": 1,
    "bresp": 2,
    "bvalid": 1,
    "bready": 1,
    "rid": 1,
    "rdata": BEAT_BITS,
    "rresp": 2,
    "rlast": 1,
    "rvalid": 1,
    "rready": 1,
}


def words(format: Format) -> int:
    """How many bus words a value takes."""
    return -(-format.width // WORD)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True)
class StreamField:
    """The place of one value in a stream's TDATA."""

    format: Format
    offset: int  # its first byte in TDATA
    size: int  # bytes; the bits above the format's repeat the sign of fixed point, or are zero


@dataclass(frozen=True)
class StreamPort:
    """One AXI4-Stream port, whose every beat is a token of these fields."""

    prefix: str  # of its AXI4-Stream ports
    fields: tuple[StreamField, ...]

    @property
    def size(self) -> int:
        """The bytes of TDATA."""
        return sum(field.size for field in self.fields)


@dataclass(frozen=True)
class ExternalFifoPorts:
    """A FIFO in external memory: the output `spill` comes back as the input `fill`."""

    label: str
    spill: StreamPort
    fill: StreamPort
    tokens: int  # the most that it holds
    own_reset: bool = False  # whether it has MEMORY_RESET. A saved core may have only `rst`

    @staticmethod
    def of(kernel: Graph) -> "ExternalFifoPorts | None":
        """The kernel's FIFO in external memory, if it has one."""
        for _, node in kernel.find("input"):
            if "queued" in node.attrs:
                formats = {node["label"]: node["formats"]}
                spill, fill = (streams_of(x, formats)[node["label"]] for x in ("spill", "fill"))
                return ExternalFifoPorts(node["label"], spill, fill, node["queued"], own_reset=True)
        return None

    @property
    def packing(self) -> Packing:
        return Packing(sum(field.format.width for field in self.fill.fields))

    @property
    def bursts(self) -> int:
        return self.packing.bursts(self.tokens)

    @property
    def size(self) -> int:
        """The bytes of memory that it takes."""
        return self.bursts * BURST_BYTES


@dataclass(frozen=True)
class Register:
    """A memory-mapped register in consecutive bus words, the lowest first."""

    name: str  # an identifier
    address: int
    format: Format


@dataclass(frozen=True)
class MemoryWindow:
    """The address range of a memory that the host loads. An entry's last word stores the entry."""

    name: str
    address: int
    format: Format
    depth: int
    stride: int  # bytes from one entry to the next
    contents: tuple[int, ...]  # at power-up; zeros follow
    written: bool  # whether a run can change it

    @property
    def size(self) -> int:
        return self.stride * _power_of_two(self.depth)


@dataclass(frozen=True)
class CorePorts:
    """All that a driver must know of a core. Every mapping but `system` is by the user's label."""

    identity: int
    address_width: int
    inputs: Mapping[str, StreamPort]
    outputs: Mapping[str, StreamPort]
    system: Mapping[str, Register]
    scalars: Mapping[str, Register]  # with the lengths that the host sets
    status: Mapping[str, Register]
    unused: Mapping[str, Register]  # for each input, the tokens accepted that no live tick took
    memories: Mapping[str, MemoryWindow]
    pause: int  # the most clocks that a run spends on restoring memories and on dead ticks
    queue: ExternalFifoPorts | None = None

    @staticmethod
    def of(kernel: Graph) -> "CorePorts":
        """The ports of a Kernel-level graph."""
        inputs = {node["label"]: node["formats"] for _, node in kernel.find("input")}
        outputs = {n["label"]: kernel.operand_formats(n)[1:] for _, n in kernel.find("output")}
        if queue := ExternalFifoPorts.of(kernel):
            del inputs[queue.label], outputs[queue.label]
        scalars = {
            **{name: integer_format(0, n.high) for name, n in kernel.lengths.items() if not n.auto},
            **{node["label"]: node.format for _, node in kernel.find("scalar")},
        }
        status = {n["label"]: kernel.operand_formats(n)[1] for _, n in kernel.find("status")}
        space = _AddressSpace()
        return CorePorts(
            identity=_identity(kernel),
            inputs=streams_of("s_axis", inputs),
            outputs=streams_of("m_axis", outputs),
            system=space.registers("", {**_SYSTEM, **(_OF_A_QUEUE if queue else {})}),
            scalars=space.registers("scalar_", scalars),
            status=space.registers("status_", status),
            unused=space.registers("unused_", dict.fromkeys(inputs, _UNUSED)),
            memories=space.windows(kernel),
            address_width=(space.end - 1).bit_length(),
            pause=_pause(kernel),
            queue=queue,
        )

    def pins(self) -> list[str]:
        """The names of the top module's ports."""
        pins = ["clk", "rst", "irq", *(f"s_axil_{name}" for name in _BUS_PINS.split())]
        for stream in (*self.inputs.values(), *self.outputs.values()):
            pins += [f"{stream.prefix}_{name}" for name in _STREAM_PINS.split()]
        pins += [MEMORY_RESET] if self.queue and self.queue.own_reset else []
        return pins + [f"m_axi_{name}" for name in (MEMORY_PINS if self.queue else ())]


def _identity(kernel: Graph) -> int:
    """A checksum of a kernel. It adds the tables' contents, which the graph's text leaves out."""
    tables = [node["contents"] for x in (*kernel.blocks(), kernel) for _, node in x.find("rom")]
    tables += [memory.contents for memory in kernel.memories.values()]
    return zlib.crc32(ascii([graph_text(kernel), tables]).encode())


def is_signed(format: Format) -> bool:
    return isinstance(format, Fix) and format.signed


def streams_of(side: str, formats: Mapping[str, Sequence[Format]]) -> dict[str, StreamPort]:
    """Lays out a stream for each label, with each field in a power of two of bytes."""
    names = UniqueNames()
    streams = {}
    for label, members in formats.items():
        placed, offset = [], 0
        for format in members:
            placed.append(StreamField(format, offset, _power_of_two(-(-format.width // 8))))
            offset += placed[-1].size
        streams[label] = StreamPort(names.fresh(f"{side}_{plain(label)}"), tuple(placed))
    return streams


def _pause(kernel: Graph) -> int:
    """The most clocks that a run spends on look-ahead and on restoring memories."""
    ahead = [node["by"].bounds(kernel.lengths)[1] for _, node in kernel.find("offset")]
    ahead += [node["high"] for _, node in kernel.find("offset_by")]
    return sum(max(n, 0) for n in ahead) + sum(m.depth for m in kernel.memories.values())


class _AddressSpace:
    """Allocates aligned addresses and unique names to registers and memory windows."""

    def __init__(self) -> None:
        self.end = 0
        self._names = UniqueNames()

    def _reserve(self, size: int, alignment: int) -> int:
        address = -(-self.end // alignment) * alignment
        self.end = address + size
        return address

    def registers(self, kind: str, formats: Mapping[str, Format]) -> dict[str, Register]:
        return {
            label: Register(
                self._names.fresh(kind + plain(label)), self._reserve(4 * words(format), 4), format
            )
            for label, format in formats.items()
        }

    def windows(self, kernel: Graph) -> dict[str, MemoryWindow]:
        windows = {}
        written = {node["memory"] for _, node in kernel.find("write")}
        for label, memory in kernel.memories.items():
            if memory.host:
                name = self._names.fresh(f"memory_{plain(label)}")
                stride = 4 * _power_of_two(words(memory.format))
                size = stride * _power_of_two(memory.depth)
                address = self._reserve(size, size)
                windows[label] = MemoryWindow(
                    name,
                    address,
                    memory.format,
                    memory.depth,
                    stride,
                    memory.contents,
                    label in written,
                )
        return windows
