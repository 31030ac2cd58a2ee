"""A kernel's RAMs and ROMs, and their writes: by the kernel, by the host and before a run."""

from dataclasses import dataclass, replace

from amaranth.hdl import Const, Mux, Shape, Value
from amaranth.lib.memory import Memory as Storage

from dfc.backends.identifiers import plain
from dfc.backends.verilog.builder import any_of, resize
from dfc.backends.verilog.datapath import out_of_range
from dfc.backends.verilog.flow_control import FlowControl
from dfc.backends.verilog.submodules import BLOCK_RAM, RamPorts
from dfc.ir import Graph
from dfc.schedule.pipeline import is_blank_ram


@dataclass(frozen=True)
class _WritePort:
    """The signals of one write port of a memory."""

    enable: Value
    address: Value
    data: Value


def restore_clocks(graph: Graph) -> int:
    """The clocks needed to restore the initial contents of the memories that a run changes."""
    written = (graph.memories[node["memory"]] for _, node in graph.find("write"))
    return max((memory.depth + 1 for memory in written if not memory.host), default=0)


def build_memory(flow: FlowControl, label: str) -> None:
    """Builds one memory with all its read and write ports."""
    graph, rtl = flow.pipeline.graph, flow.rtl
    memory = graph.memories[label]
    reads = [index for index, node in graph.find("read") if node["memory"] == label]
    if not reads:
        return
    writes = _kernel_writes(flow, label)
    # The host writes only between runs, so without the kernel's writes no read meets one.
    read_first = bool(writes)
    if memory.host:
        between_runs = _WritePort(
            *flow.control.bus.memory_writes(flow.control.ports.memories[label])
        )
        writes[:1] = [_merged(_in_range(between_runs, memory.depth), *writes[:1])]
    elif writes:
        writes[0] = _merged(_restore(flow, label), writes[0])
    if is_blank_ram(graph, label):
        for index in reads:
            _read_blank(flow, index, writes[0], read_first)
        return

    clocked = all(flow.pipeline.ready[index] > flow.pipeline.start[index] for index in reads)
    storage = Storage(
        shape=memory.format.width,
        depth=max(memory.depth, 2),  # so that an address has a bit
        init=memory.contents,
        attrs={} if read_first else BLOCK_RAM if clocked else {"no_rw_check": 1},
    )
    flow.datapath.submodule(f"{plain(label)}_memory", storage)
    for write in writes:
        port = rtl.named(f"{plain(label)}_write", storage.write_port())
        rtl.drive(port.en, write.enable)
        rtl.drive(port.addr, write.address)
        rtl.drive(port.data, write.data)
    for index in reads:
        flow.datapath.read(index, storage, *flow.datapath.operands(index))


def _read_blank(flow: FlowControl, index: int, write: _WritePort, read_first: bool) -> None:
    """Builds a copy of a memory for one read, as a RAM with no contents at power-up."""
    datapath, rtl, label = flow.datapath, flow.rtl, flow.pipeline.graph[index]["memory"]
    memory, name = flow.pipeline.graph.memories[label], f"{plain(label)}_memory"
    (address,) = datapath.operands(index)
    addresses = Shape.cast(range(memory.depth))
    entry = rtl.signal(f"{name}_entry", memory.format.width)
    ram = RamPorts(
        memory.depth,
        write.enable,
        resize(write.address, addresses),
        resize(write.data, entry.shape()),
        resize(address, addresses),
        entry,
        datapath.read_enable(index),
        read_first=read_first,
        ultra=index in flow.pipeline.in_ultra_ram,
    )
    datapath.submodule(name, datapath.factory.ram(ram))
    datapath.define_entry(index, entry, out_of_range(address, memory.depth))


def _kernel_writes(flow: FlowControl, label: str) -> list[_WritePort]:
    graph, writes = flow.pipeline.graph, []
    for index, node in graph.find("write"):
        if node["memory"] == label:
            enable, address, data = flow.datapath.operands(index)
            write = _WritePort(flow.fires(flow.pipeline.start[index]) & enable, address, data)
            writes.append(_in_range(write, graph.memories[label].depth))
    return [_unless_overwritten(write, writes[n + 1 :]) for n, write in enumerate(writes)]


def _in_range(write: _WritePort, depth: int) -> _WritePort:
    """The write, disabled when its address is past the end."""
    outside = out_of_range(write.address, depth)
    return write if outside is None else replace(write, enable=write.enable & ~outside)


def _unless_overwritten(write: _WritePort, later: list[_WritePort]) -> _WritePort:
    """The write, disabled when a later one of the same tick has the same address."""
    lost = any_of(other.enable & (other.address == write.address) for other in later)
    return replace(write, enable=write.enable & ~lost)


def _merged(first: _WritePort, second: _WritePort | None = None) -> _WritePort:
    """One write port for two writers that never write at once."""
    if second is None:
        return first
    return _WritePort(
        first.enable | second.enable,
        Mux(first.enable, first.address, second.address),
        Mux(first.enable, first.data, second.data),
    )


def _restore(flow: FlowControl, label: str) -> _WritePort:
    """The port that writes every entry's initial contents again, while a run is being cleared."""
    rtl, memory = flow.rtl, flow.pipeline.graph.memories[label]
    name, clear = f"{plain(label)}_restore", flow.clear
    address = flow.control.clocks[: max(memory.depth - 1, 1).bit_length()]
    if not any(memory.contents):
        return _in_range(_WritePort(clear, address, Const(0)), memory.depth)
    table = Storage(shape=memory.format.width, depth=1 << len(address), init=memory.contents)
    flow.datapath.submodule(name, table)
    port = rtl.named(name, table.read_port())
    rtl.drive(port.addr, address)
    enable = rtl.register(f"{name}_enable", clear) & clear
    late = _WritePort(enable, rtl.register(f"{name}_address", address), port.data)
    return _in_range(late, memory.depth)
