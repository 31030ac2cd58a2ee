"""A scheduled kernel behind its AXI ports, as an Amaranth component."""

from collections.abc import Mapping
from dataclasses import replace

from amaranth.hdl import Cat, Const, Elaboratable, Module, ResetInserter, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.identifiers import top_name
from dfc.backends.verilog.axi_lite import bus_signature
from dfc.backends.verilog.axi_stream import (
    StreamInput,
    StreamOutput,
    inner_stream,
    stream_signature,
)
from dfc.backends.verilog.blocks import InlineFactory
from dfc.backends.verilog.builder import RtlBuilder, any_of
from dfc.backends.verilog.control import HostInterface, RunControl
from dfc.backends.verilog.external_fifo import ExternalFifo, memory_signature
from dfc.backends.verilog.flow_control import FlowControl
from dfc.backends.verilog.line_buffers import LineBuffers
from dfc.backends.verilog.memories import build_memory, restore_clocks
from dfc.backends.verilog.ports import MEMORY_RESET, CorePorts
from dfc.backends.verilog.submodules import SubmoduleFactory
from dfc.schedule.pipeline import Pipeline


class Core(wiring.Component):
    """A kernel as an Amaranth component in the `sync` domain.

    Its members are `s_axil`, `irq` and one AXI4-Stream for each stream's prefix. With a FIFO in
    external memory it also has `m_axi` and `m_axi_rst`.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        ports: CorePorts,
        name: str,
        factory: SubmoduleFactory | None = None,
    ) -> None:
        self.name = top_name(name)
        self._pipeline, self._ports, self._factory = pipeline, ports, factory or InlineFactory()
        super().__init__(core_signature(ports))

    def elaborate(self, platform: object) -> Module | Elaboratable:
        rtl = RtlBuilder()
        rtl.names.fresh(self.name)  # or a signal of that name would hide the module
        host = HostInterface(rtl, self.s_axil, self._ports)
        ports, streams, queue = self._ports, dict(vars(self)), self._ports.queue
        if queue:
            streams |= {end.prefix: inner_stream(rtl, end) for end in (queue.spill, queue.fill)}
            inputs, outputs = {queue.label: queue.fill}, {queue.label: queue.spill}
            ports = replace(
                ports, inputs={**ports.inputs, **inputs}, outputs={**ports.outputs, **outputs}
            )
        control = build_kernel(rtl, self._factory, host, self._pipeline, ports, streams).control
        if not queue:
            rtl.drive(self.irq, host.finish(control.end))
            return rtl.module
        memory = ExternalFifo(control, self._factory, queue, self.m_axi, self.m_axi_rst)
        rtl.drive(control.memory_busy, memory.build(streams))
        rtl.drive(self.irq, host.finish(control.end, control.memory_busy))
        # No run could end once the memory has dropped its bursts.
        return ResetInserter(self.m_axi_rst)(rtl.module)


def core_signature(ports: CorePorts) -> dict[str, wiring.Member]:
    """The members of a core's Amaranth signature."""
    return {
        **{s.prefix: In(stream_signature(s)) for s in ports.inputs.values()},
        **{s.prefix: Out(stream_signature(s)) for s in ports.outputs.values()},
        "s_axil": In(bus_signature(ports.address_width)),
        **({"m_axi": Out(memory_signature()), MEMORY_RESET: In(1)} if ports.queue else {}),
        "irq": Out(1),
    }


def build_kernel(
    rtl: RtlBuilder,
    factory: SubmoduleFactory,
    host: HostInterface,
    pipeline: Pipeline,
    ports: CorePorts,
    streams: Mapping[str, wiring.PureInterface],
    *,
    tick_limited: bool = True,
) -> FlowControl:
    """Builds a whole kernel. `streams` has the interface of each of its streams, by prefix."""
    graph = pipeline.graph
    prepare = max(pipeline.settle_clocks, restore_clocks(graph))
    control = RunControl(rtl, host, ports, graph, prepare, tick_limited)
    stream_inputs = {}
    for label, stream in ports.inputs.items():
        lean = "lean" in graph[graph.labelled("input")[label]].attrs
        # A beat left over from the host is kept for the next run. One from a kernel is dropped.
        drop = None if label in host.ports.inputs else host.start
        drop = control.clear if ports.queue and label == ports.queue.label else drop
        stream_inputs[label] = StreamInput(
            rtl, streams[stream.prefix], stream, control.running, drop, lean
        )
    flow = FlowControl(control, factory, pipeline, stream_inputs)
    _outputs(flow, streams)
    _scalars(flow)
    for index, _ in graph.find("counter"):
        _counter(flow, index)
    for index, _ in graph.find("status"):
        _status(flow, index)
    for label in graph.memories:
        build_memory(flow, label)
    LineBuffers(flow).build()
    flow.datapath.finish()
    return flow


def _outputs(flow: FlowControl, streams: Mapping[str, wiring.PureInterface]) -> None:
    """Builds the output ports, and gathers their backpressure."""
    control, stream_outputs = flow.control, []
    for index, node in flow.pipeline.graph.find("send"):
        stream = control.ports.outputs[node["label"]]
        enable, last, *fields = flow.datapath.operands(index)
        send = flow.fires(flow.pipeline.start[index]) & enable
        port_out = StreamOutput(flow.rtl, streams[stream.prefix], stream, "lean" in node.attrs)
        port_out.connect(send, last, fields, clear=control.clear, closing=control.closing)
        stream_outputs.append(port_out)
    flow.rtl.drive(control.blocked, any_of(port_out.stalls for port_out in stream_outputs))
    flow.rtl.drive(control.finished, ~any_of(~port_out.finished for port_out in stream_outputs))


def _scalars(flow: FlowControl) -> None:
    """Drives the static nodes that the host sets: scalars and offset lengths."""
    control = flow.control
    for index, node in flow.pipeline.graph.find("scalar", "length"):
        value = (
            control.length(node["of"]) if node.op == "length" else control.scalars[node["label"]]
        )
        flow.datapath.define(index, Value.cast(value), flow.pipeline.start[index])


def _counter(flow: FlowControl, index: int) -> None:
    """Builds a `counter` node, which wraps to zero at its limit."""
    count, step = flow.datapath.value(index), flow.pipeline.graph[index]["step"]
    enable, limit = flow.datapath.operands(index)
    steps = flow.fires(flow.pipeline.start[index]) & enable
    end = 1 << len(count)
    following = count + step
    if not isinstance(limit, Const):
        # The next count is precomputed, since an adder and then a comparator would be too slow.
        following = flow.rtl.signal(f"{count.name}_next", len(following))
        wraps = (following >= limit) | following[len(count) :].any()
    elif limit.value >= end and end % step == 0:
        wraps = Const(0)  # it overflows to zero by itself
    else:
        wraps = count == max(min(limit.value, end) - 1, 0) // step * step
    restarts = flow.clear | steps & wraps
    flow.rtl.load(count, following, steps, clear=restarts)
    if not isinstance(limit, Const):
        flow.rtl.load(following, following + step, steps, clear=restarts, to=step)


def _status(flow: FlowControl, index: int) -> None:
    """Builds a scalar output, as a register that the host reads."""
    node = flow.pipeline.graph[index]
    register = flow.control.ports.status[node["label"]]
    enable, value = flow.datapath.operands(index)
    held = flow.rtl.signal(f"{register.name}_value", len(value))
    updated = held | Cat(value) if node["sticky"] else value
    flow.rtl.load(held, updated, flow.fires(flow.pipeline.start[index]) & enable, clear=flow.clear)
    flow.control.bus.expose(register, held)
