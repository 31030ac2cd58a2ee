"""Several kernels behind one set of AXI ports, with a FIFO on each link."""

from collections.abc import Sequence
from dataclasses import replace

from amaranth.hdl import Cat, Module, Shape, Signal, Value
from amaranth.lib import wiring

from dfc.backends.identifiers import plain, top_name
from dfc.backends.verilog.axi_stream import inner_stream
from dfc.backends.verilog.blocks import InlineFactory
from dfc.backends.verilog.builder import RtlBuilder
from dfc.backends.verilog.control import HostInterface
from dfc.backends.verilog.core import build_kernel, core_signature
from dfc.backends.verilog.flow_control import FlowControl
from dfc.backends.verilog.ports import CorePorts, StreamPort, streams_of
from dfc.backends.verilog.submodules import RamPorts, SubmoduleFactory
from dfc.ir.network import Network, ticks_label, waits_label
from dfc.schedule.pipeline import Pipeline

# Backpressure from one link stalls its source, with earlier ticks' tokens for other links, which
# could deadlock. So a FIFO holds its source's whole pipeline, and these few for the port registers.
SPARE_ENTRIES = 4
LINK_CLOCKS = 4  # from a source's last stage to its sink's first


def queue_entries(depth: int, source: Pipeline) -> int:
    """The entries of a link's FIFO in hardware, for the depth that the user asked for."""
    return depth + source.latency + source.flush.bounds(source.graph.lengths)[1] + SPARE_ENTRIES


class NetworkCore(wiring.Component):
    """A manager's kernels as one Amaranth component, with the same kinds of port as a `Core`."""

    def __init__(
        self,
        network: Network,
        pipelines: Sequence[Pipeline],
        ports: CorePorts,
        name: str,
        factory: SubmoduleFactory | None = None,
    ) -> None:
        self.name = top_name(name)
        self._network, self._pipelines, self._ports = network, pipelines, ports
        self._factory = factory or InlineFactory()
        formats = {label: network.formats(label) for label in network.links}
        self._sends, self._takes = streams_of("into", formats), streams_of("from", formats)
        super().__init__(core_signature(ports))

    def elaborate(self, platform: object) -> Module:
        rtl, network = RtlBuilder(), self._network
        host = HostInterface(rtl, self.s_axil, self._ports)
        ends = (*self._sends.values(), *self._takes.values())
        streams = vars(self) | {end.prefix: inner_stream(rtl, end) for end in ends}
        flows, ended = [], []
        for number, pipeline in enumerate(self._pipelines):
            own = _PrefixedBuilder(rtl, network.kernels[number].name)
            ports, tick_limited = self._ports_of(number), number in network.tick_limited
            flows.append(
                build_kernel(
                    own, self._factory, host, pipeline, ports, streams, tick_limited=tick_limited
                )
            )
            ended.append(own.flag("run_ended", on=flows[-1].control.end, off=host.start))
        for label, link in network.links.items():
            into, out = (streams[side[label].prefix] for side in (self._sends, self._takes))
            entries = queue_entries(link.depth, self._pipelines[link.source])
            self._link(host, label, into, out, entries, flows[link.sink])

        host.bus.expose(self._ports.system["ticks"], flows[0].ticks)
        all_ended = rtl.wire("run_all_ended", Cat(ended).all())
        end = all_ended & ~rtl.register("run_had_ended", all_ended)
        rtl.drive(self.irq, host.finish(end))
        return rtl.module

    def _ports_of(self, number: int) -> CorePorts:
        """The ports that one kernel sees, with its links among its streams."""
        ports, graph = self._ports, self._network.kernels[number]
        inputs, outputs = {**ports.inputs, **self._takes}, {**ports.outputs, **self._sends}
        scalars = {*graph.labelled("scalar"), *graph.lengths}
        return replace(
            ports,
            inputs={label: inputs[label] for label in graph.labelled("input")},
            outputs={label: outputs[label] for label in graph.labelled("output")},
            scalars={label: each for label, each in ports.scalars.items() if label in scalars},
            system={**ports.system, "ticks": ports.status[ticks_label(graph.name)]},
        )

    def _link(
        self,
        host: HostInterface,
        label: str,
        into: wiring.PureInterface,
        out: wiring.PureInterface,
        entries: int,
        sink: FlowControl,
    ) -> None:
        """Builds a link's FIFO, and the status that says whether it is empty or full."""
        rtl = _PrefixedBuilder(host.rtl, f"link {label}")
        # Once the sink has ended, tokens are dropped, so that the source can end too.
        dropping = rtl.flag("dropping", on=sink.dies & sink.control.running, off=host.start)
        held = rtl.signal("held", range(entries + 1))
        rtl.drive(into.tready, dropping | (held != entries))
        push = rtl.wire("push", into.tvalid & into.tready & ~dropping)
        free = out.tready | ~out.tvalid
        pop = rtl.wire("pop", free & held.any())
        rtl.load(held, held + push - pop, clear=host.start)
        rtl.load(out.tvalid, pop, free, clear=host.start)

        beat, entry = _beat(into, self._sends[label]), _beat(out, self._takes[label])
        written, _ = rtl.pointer("write", entries, push, host.start)
        read, _ = rtl.pointer("read", entries, pop, host.start)
        data = rtl.signal("entry", len(beat))
        ram = RamPorts(entries, push, written, beat, read, data, pop)
        rtl.module.submodules[rtl.names.fresh(f"{plain(label)}_queue")] = self._factory.ram(ram)
        rtl.module.d.comb += entry.eq(data)

        empty = sink.starved[label] & ~sink.control.blocked & ~dropping
        waits = Cat(empty, into.tvalid & ~into.tready)
        host.bus.expose(self._ports.status[waits_label(label)], waits)


def _beat(port: wiring.PureInterface, stream: StreamPort) -> Value:
    """The bits of a beat that carry anything."""
    fields = (port.tdata[8 * field.offset :][: field.format.width] for field in stream.fields)
    return Cat(*fields, port.tkeep[0], port.tlast)


class _PrefixedBuilder(RtlBuilder):
    """A builder that adds to another's module, with a prefix on every signal's name."""

    def __init__(self, whole: RtlBuilder, prefix: str) -> None:
        self.module, self.names, self._prefix = whole.module, whole.names, plain(prefix)

    def signal(self, name: str, shape: Shape | range | int = 1, *, reset: bool = False) -> Signal:
        return super().signal(f"{self._prefix}_{name}", shape, reset=reset)
