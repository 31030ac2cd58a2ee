"""A scheduled kernel behind its AXI ports, as an Amaranth component."""

from collections.abc import Mapping
from dataclasses import replace

from amaranth.hdl import Cat, Const, Elaboratable, Module, ResetInserter, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.identifiers import top_name
from dfc.backends.verilog.blocks import Inlined
from dfc.backends.verilog.bus import bus_signature
from dfc.backends.verilog.circuit import Circuit, any_of
from dfc.backends.verilog.control import Control, Host
from dfc.backends.verilog.delays import Delays
from dfc.backends.verilog.external import ExternalQueue, memory_signature
from dfc.backends.verilog.flow import Flow
from dfc.backends.verilog.memories import build_memory, restoring_clocks
from dfc.backends.verilog.parts import Parts
from dfc.backends.verilog.ports import MEMORY_RESET, Ports
from dfc.backends.verilog.streams import Inlet, Outlet, inner_stream, stream_signature
from dfc.schedule.pipeline import Pipeline


class Core(wiring.Component):
    """Has `s_axil`, `irq`, one member for each stream's prefix, and more if it has a queue.

    Those are `m_axi` and `m_axi_rst`. It uses the `sync` domain.
    """

    def __init__(
        self, pipeline: Pipeline, ports: Ports, name: str, parts: Parts | None = None
    ) -> None:
        self.name = top_name(name)
        self._pipeline, self._ports, self._parts = pipeline, ports, parts or Inlined()
        super().__init__(core_signature(ports))

    def elaborate(self, platform: object) -> Module | Elaboratable:
        circuit = Circuit()
        circuit.names.fresh(self.name)  # or a signal of that name would hide the module
        host = Host(circuit, self.s_axil, self._ports)
        ports, streams, queue = self._ports, dict(vars(self)), self._ports.queue
        if queue:
            streams |= {end.prefix: inner_stream(circuit, end) for end in (queue.spill, queue.fill)}
            inputs, outputs = {queue.label: queue.fill}, {queue.label: queue.spill}
            ports = replace(
                ports, inputs={**ports.inputs, **inputs}, outputs={**ports.outputs, **outputs}
            )
        control = build_kernel(circuit, self._parts, host, self._pipeline, ports, streams).control
        if not queue:
            circuit.drive(self.irq, host.finish(control.end))
            return circuit.module
        memory = ExternalQueue(control, self._parts, queue, self.m_axi, self.m_axi_rst)
        circuit.drive(control.lingers, memory.build(streams))
        circuit.drive(self.irq, host.finish(control.end, control.lingers))
        # No run could end once the memory has dropped its bursts.
        return ResetInserter(self.m_axi_rst)(circuit.module)


def core_signature(ports: Ports) -> dict[str, wiring.Member]:
    return {
        **{s.prefix: In(stream_signature(s)) for s in ports.inputs.values()},
        **{s.prefix: Out(stream_signature(s)) for s in ports.outputs.values()},
        "s_axil": In(bus_signature(ports.address_width)),
        **({"m_axi": Out(memory_signature()), MEMORY_RESET: In(1)} if ports.queue else {}),
        "irq": Out(1),
    }


def build_kernel(
    circuit: Circuit,
    parts: Parts,
    host: Host,
    pipeline: Pipeline,
    ports: Ports,
    streams: Mapping[str, wiring.PureInterface],
    *,
    paced: bool = True,
) -> Flow:
    """`streams` has the interface of each of the kernel's streams, by prefix."""
    graph = pipeline.graph
    prepare = max(pipeline.settle_clocks, restoring_clocks(graph))
    control = Control(circuit, host, ports, graph, prepare, paced)
    inlets = {}
    for label, stream in ports.inputs.items():
        lean = "lean" in graph[graph.labelled("input")[label]].attrs
        # What another kernel sent is of no use to the next run, but what the host sent is.
        drop = None if label in host.ports.inputs else host.start
        drop = control.clear if ports.queue and label == ports.queue.label else drop
        inlets[label] = Inlet(circuit, streams[stream.prefix], stream, control.running, drop, lean)
    flow = Flow(control, parts, pipeline, inlets)
    _outputs(flow, streams)
    _settings(flow)
    for index, _ in graph.find("counter"):
        _counter(flow, index)
    for index, _ in graph.find("status"):
        _status(flow, index)
    for label in graph.memories:
        build_memory(flow, label)
    Delays(flow).build()
    flow.path.finish()
    return flow


def _outputs(flow: Flow, streams: Mapping[str, wiring.PureInterface]) -> None:
    control, outlets = flow.control, []
    for index, node in flow.pipeline.graph.find("send"):
        stream = control.ports.outputs[node["label"]]
        enable, last, *fields = flow.path.operands(index)
        send = flow.fires(flow.pipeline.start[index]) & enable
        outlet = Outlet(flow.circuit, streams[stream.prefix], stream, "lean" in node.attrs)
        outlet.connect(send, last, fields, clear=control.clear, closing=control.closing)
        outlets.append(outlet)
    flow.circuit.drive(control.blocked, any_of(outlet.blocks for outlet in outlets))
    flow.circuit.drive(control.finished, ~any_of(~outlet.finished for outlet in outlets))


def _settings(flow: Flow) -> None:
    control = flow.control
    for index, node in flow.pipeline.graph.find("scalar", "length"):
        value = (
            control.length(node["of"]) if node.op == "length" else control.scalars[node["label"]]
        )
        flow.path.define(index, Value.cast(value), flow.pipeline.start[index])


def _counter(flow: Flow, index: int) -> None:
    count, step = flow.path.value(index), flow.pipeline.graph[index]["step"]
    enable, limit = flow.path.operands(index)
    steps = flow.fires(flow.pipeline.start[index]) & enable
    end = 1 << len(count)
    following = count + step
    if not isinstance(limit, Const):
        # It is kept ready in a register: an adder and then a comparison would hold the clock back.
        following = flow.circuit.signal(f"{count.name}_next", len(following))
        wraps = (following >= limit) | following[len(count) :].any()
    elif limit.value >= end and end % step == 0:
        wraps = Const(0)  # it overflows to zero by itself
    else:
        wraps = count == max(min(limit.value, end) - 1, 0) // step * step
    restarts = flow.clear | steps & wraps
    flow.circuit.load(count, following, steps, clear=restarts)
    if not isinstance(limit, Const):
        flow.circuit.load(following, following + step, steps, clear=restarts, to=step)


def _status(flow: Flow, index: int) -> None:
    node = flow.pipeline.graph[index]
    register = flow.control.ports.status[node["label"]]
    enable, value = flow.path.operands(index)
    held = flow.circuit.signal(f"{register.name}_value", len(value))
    updated = held | Cat(value) if node["sticky"] else value
    flow.circuit.load(
        held, updated, flow.fires(flow.pipeline.start[index]) & enable, clear=flow.clear
    )
    flow.control.bus.show(register, held)
