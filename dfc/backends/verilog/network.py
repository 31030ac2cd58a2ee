"""Several kernels behind one set of AXI ports, with a queue on each link."""

from collections.abc import Sequence
from dataclasses import replace

from amaranth.hdl import Cat, Module, Shape, Signal, Value
from amaranth.lib import wiring

from dfc.backends.identifiers import plain, top_name
from dfc.backends.verilog.blocks import Inlined
from dfc.backends.verilog.circuit import Circuit
from dfc.backends.verilog.control import Host
from dfc.backends.verilog.core import build_kernel, core_signature
from dfc.backends.verilog.flow import Flow
from dfc.backends.verilog.parts import Parts, Ram
from dfc.backends.verilog.ports import Ports, Stream, streams_of
from dfc.backends.verilog.streams import inner_stream
from dfc.ir.network import Network, ticks_label, waits_label
from dfc.schedule.pipeline import Pipeline

# A full link stops every stage of its source, and with them earlier ticks' tokens for other links.
# So a queue has room for its source's whole pipeline, and these few for the ports' own registers.
SPARE_ENTRIES = 4
LINK_CLOCKS = 4  # from a source's last stage to its sink's first


def queue_entries(depth: int, source: Pipeline) -> int:
    """The size in hardware of a link's queue."""
    return depth + source.latency + source.flush.bounds(source.graph.lengths)[1] + SPARE_ENTRIES


class NetworkCore(wiring.Component):
    """From outside, it is like one kernel's `Core`."""

    def __init__(
        self,
        network: Network,
        pipelines: Sequence[Pipeline],
        ports: Ports,
        name: str,
        parts: Parts | None = None,
    ) -> None:
        self.name = top_name(name)
        self._network, self._pipelines, self._ports = network, pipelines, ports
        self._parts = parts or Inlined()
        formats = {label: network.formats(label) for label in network.links}
        self._sends, self._takes = streams_of("into", formats), streams_of("from", formats)
        super().__init__(core_signature(ports))

    def elaborate(self, platform: object) -> Module:
        circuit, network = Circuit(), self._network
        host = Host(circuit, self.s_axil, self._ports)
        ends = (*self._sends.values(), *self._takes.values())
        streams = vars(self) | {end.prefix: inner_stream(circuit, end) for end in ends}
        flows, ended = [], []
        for number, pipeline in enumerate(self._pipelines):
            own = _Prefixed(circuit, network.kernels[number].name)
            ports, paced = self._ports_of(number), number in network.paced
            flows.append(
                build_kernel(own, self._parts, host, pipeline, ports, streams, paced=paced)
            )
            ended.append(own.flag("run_ended", on=flows[-1].control.end, off=host.start))
        for label, link in network.links.items():
            into, out = (streams[side[label].prefix] for side in (self._sends, self._takes))
            entries = queue_entries(link.depth, self._pipelines[link.source])
            self._link(host, label, into, out, entries, flows[link.sink])

        host.bus.show(self._ports.system["ticks"], flows[0].ticks)
        all_ended = circuit.wire("run_all_ended", Cat(ended).all())
        end = all_ended & ~circuit.register("run_had_ended", all_ended)
        circuit.drive(self.irq, host.finish(end))
        return circuit.module

    def _ports_of(self, number: int) -> Ports:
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
        host: Host,
        label: str,
        into: wiring.PureInterface,
        out: wiring.PureInterface,
        entries: int,
        sink: Flow,
    ) -> None:
        circuit = _Prefixed(host.circuit, f"link {label}")
        # Once the sink has ended, tokens are dropped, so that the source can end too.
        dropping = circuit.flag("dropping", on=sink.dies & sink.control.running, off=host.start)
        held = circuit.signal("held", range(entries + 1))
        circuit.drive(into.tready, dropping | (held != entries))
        push = circuit.wire("push", into.tvalid & into.tready & ~dropping)
        free = out.tready | ~out.tvalid
        pop = circuit.wire("pop", free & held.any())
        circuit.load(held, held + push - pop, clear=host.start)
        circuit.load(out.tvalid, pop, free, clear=host.start)

        beat, entry = _beat(into, self._sends[label]), _beat(out, self._takes[label])
        written, _ = circuit.pointer("write", entries, push, host.start)
        read, _ = circuit.pointer("read", entries, pop, host.start)
        data = circuit.signal("entry", len(beat))
        ram = Ram(entries, push, written, beat, read, data, pop)
        circuit.module.submodules[circuit.names.fresh(f"{plain(label)}_queue")] = self._parts.ram(
            ram
        )
        circuit.module.d.comb += entry.eq(data)

        empty = sink.starved[label] & ~sink.control.blocked & ~dropping
        waits = Cat(empty, into.tvalid & ~into.tready)
        host.bus.show(self._ports.status[waits_label(label)], waits)


def _beat(port: wiring.PureInterface, stream: Stream) -> Value:
    """The bits of a beat that carry anything."""
    fields = (port.tdata[8 * field.offset :][: field.format.width] for field in stream.fields)
    return Cat(*fields, port.tkeep[0], port.tlast)


class _Prefixed(Circuit):
    """A part of a circuit whose signals' names start alike."""

    def __init__(self, whole: Circuit, prefix: str) -> None:
        self.module, self.names, self._prefix = whole.module, whole.names, plain(prefix)

    def signal(self, name: str, shape: Shape | range | int = 1, *, reset: bool = False) -> Signal:
        return super().signal(f"{self._prefix}_{name}", shape, reset=reset)
