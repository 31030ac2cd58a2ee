"""A kernel's memories, with their writes by the kernel, by the host and at the start of a run."""

from dataclasses import dataclass, replace

from amaranth.hdl import Const, Mux, Shape, Value
from amaranth.lib.memory import Memory as Storage

from dfc.backends.identifiers import plain
from dfc.backends.verilog.circuit import any_of, fit
from dfc.backends.verilog.datapath import beyond
from dfc.backends.verilog.flow import Flow
from dfc.backends.verilog.parts import BLOCK_RAM, Ram
from dfc.ir import Graph

# Past this many entries, the Verilog does not list a blank memory's zeros one by one.
LARGEST_ZEROED = 1024


@dataclass(frozen=True)
class _Write:
    enable: Value
    address: Value
    data: Value


def restoring_clocks(graph: Graph) -> int:
    """How long it takes to put back the contents of the memories that a run changes."""
    written = (graph.memories[node["memory"]] for _, node in graph.find("write"))
    return max((memory.depth + 1 for memory in written if not memory.host), default=0)


def build_memory(flow: Flow, label: str) -> None:
    graph, circuit = flow.pipeline.graph, flow.circuit
    memory = graph.memories[label]
    reads = [index for index, node in graph.find("read") if node["memory"] == label]
    if not reads:
        return
    writes = _kernel_writes(flow, label)
    # The host writes only between runs, so without the kernel's writes no read meets one.
    read_first = bool(writes)
    if memory.host:
        between_runs = _Write(*flow.control.bus.entries(flow.control.ports.memories[label]))
        writes[:1] = [_either(_inside(between_runs, memory.depth), *writes[:1])]
    elif writes:
        writes[0] = _either(_restore(flow, label), writes[0])
    if memory.depth > LARGEST_ZEROED and not any(memory.contents) and len(writes) == 1:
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
    flow.path.submodule(f"{plain(label)}_memory", storage)
    for write in writes:
        port = circuit.named(f"{plain(label)}_write", storage.write_port())
        circuit.drive(port.en, write.enable)
        circuit.drive(port.addr, write.address)
        circuit.drive(port.data, write.data)
    for index in reads:
        flow.path.read(index, storage, *flow.path.operands(index))


def _read_blank(flow: Flow, index: int, write: _Write, read_first: bool) -> None:
    """A RAM with no contents at power-up, for one read."""
    path, circuit, label = flow.path, flow.circuit, flow.pipeline.graph[index]["memory"]
    memory, name = flow.pipeline.graph.memories[label], f"{plain(label)}_memory"
    (address,) = path.operands(index)
    addresses = Shape.cast(range(memory.depth))
    entry = circuit.signal(f"{name}_entry", memory.format.width)
    ram = Ram(
        memory.depth,
        write.enable,
        fit(write.address, addresses),
        fit(write.data, entry.shape()),
        fit(address, addresses),
        entry,
        path.read_enable(index),
        read_first=read_first,
    )
    path.submodule(name, path.parts.ram(ram))
    path.define_entry(index, entry, beyond(address, memory.depth))


def _kernel_writes(flow: Flow, label: str) -> list[_Write]:
    graph, writes = flow.pipeline.graph, []
    for index, node in graph.find("write"):
        if node["memory"] == label:
            enable, address, data = flow.path.operands(index)
            write = _Write(flow.fires(flow.pipeline.start[index]) & enable, address, data)
            writes.append(_inside(write, graph.memories[label].depth))
    return [_unless_overwritten(write, writes[n + 1 :]) for n, write in enumerate(writes)]


def _inside(write: _Write, depth: int) -> _Write:
    outside = beyond(write.address, depth)
    return write if outside is None else replace(write, enable=write.enable & ~outside)


def _unless_overwritten(write: _Write, later: list[_Write]) -> _Write:
    lost = any_of(other.enable & (other.address == write.address) for other in later)
    return replace(write, enable=write.enable & ~lost)


def _either(first: _Write, second: _Write | None = None) -> _Write:
    """One port for two writers that never write at once."""
    if second is None:
        return first
    return _Write(
        first.enable | second.enable,
        Mux(first.enable, first.address, second.address),
        Mux(first.enable, first.data, second.data),
    )


def _restore(flow: Flow, label: str) -> _Write:
    """Writes every entry's first contents again, while the run is being cleared."""
    circuit, memory = flow.circuit, flow.pipeline.graph.memories[label]
    name, clear = f"{plain(label)}_restore", flow.clear
    address = flow.control.clocks[: max(memory.depth - 1, 1).bit_length()]
    if not any(memory.contents):
        return _inside(_Write(clear, address, Const(0)), memory.depth)
    table = Storage(shape=memory.format.width, depth=1 << len(address), init=memory.contents)
    flow.path.submodule(name, table)
    port = circuit.named(name, table.read_port())
    circuit.drive(port.addr, address)
    enable = circuit.register(f"{name}_enable", clear) & clear
    late = _Write(enable, circuit.register(f"{name}_address", address), port.data)
    return _inside(late, memory.depth)
