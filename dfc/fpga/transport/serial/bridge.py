"""The serial link's gateware: a bridge from a UART to a core's AXI ports."""

from collections.abc import Sequence
from fractions import Fraction

from amaranth.hdl import Array, Cat, ClockSignal, DomainRenamer, Module, ResetSignal, Signal, Value
from amaranth.lib import wiring

from dfc.backends.verilog.ports import WORD, CorePorts
from dfc.fpga.gateware import transport_members
from dfc.fpga.pins import Pin
from dfc.fpga.transport.base import CORE_DOMAIN
from dfc.fpga.transport.record_queues import Collector, Feeder
from dfc.fpga.transport.serial import protocol
from dfc.fpga.transport.serial.framing import Answers, Requests
from dfc.fpga.transport.serial.protocol import COMMAND, Operation
from dfc.fpga.transport.serial.uart import Receiver, Transmitter

RESET_CLOCKS = 15


class Bridge(wiring.Component):
    """Carries out the host's commands on a core.

    `pins` are the UART's input and output, `bit` is a bit's length in pulses of the timebase, and
    `size` is that of each buffer in bytes.
    """

    def __init__(self, ports: CorePorts, pins: Sequence[Pin], bit: Fraction, size: int) -> None:
        self._ports, self._pins, self._bit, self._size = ports, pins, bit, size
        super().__init__(transport_members(ports, pins, init=1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        requests, answers = self._frames(m)
        command = Signal(8 * COMMAND.size, reset_less=True)
        operation, address, value = command[:3], command[8:40], command[40:]
        pushing, setting, resetting = Signal(), Signal(), Signal()
        pushed = Signal(8)
        m.d.sync += [pushed.eq(requests.bytes.payload), pushing.eq(0), setting.eq(0)]
        m.d.sync += resetting.eq(0)
        m.d.comb += ClockSignal(CORE_DOMAIN).eq(ClockSignal())
        core_reset = Signal(init=1)
        m.d.sync += core_reset.eq(resetting)
        m.d.comb += ResetSignal(CORE_DOMAIN).eq(core_reset)

        words = [protocol.identity(self._ports), self.dropped]
        words += self._inputs(m, address, pushed, pushing)
        outgoing = self._outputs(m, address, value, setting)
        bus, request = self.s_axil, requests.bytes
        m.d.comb += [bus.awaddr.eq(address), bus.araddr.eq(address), bus.wdata.eq(value)]
        m.d.comb += [bus.wstrb.eq(0b1111), bus.bready.eq(1), bus.rready.eq(1)]

        sequence, numbered = Signal(8), Signal()
        word, left = Signal(WORD, reset_less=True), Signal(range(self._size))
        with m.FSM():
            with m.State("listen"), m.If(request.valid):
                m.next = "number"
                with m.If(numbered & (request.payload == sequence)):
                    m.next = "send"
            with m.State("number"):
                m.d.comb += [answers.clear.eq(1), request.ready.eq(1)]
                m.d.sync += [sequence.eq(request.payload), numbered.eq(1)]
                m.d.sync += [word.eq(request.payload), left.eq(1)]
                m.next = "answer"
            with m.State("answer"):
                m.d.comb += [answers.data.eq(word), answers.valid.eq(1)]
                m.d.sync += [word.eq(word[8:]), left.eq(left - 1)]
                with m.If(left[:3] == 1):
                    m.next = "next"
            with m.State("next"):
                m.d.sync += left.eq(COMMAND.size)
                m.next = "command"
            with m.State("command"):
                m.d.comb += request.ready.eq(1)
                with m.If(request.valid):
                    m.d.sync += [command.eq(Cat(command[8:], request.payload)), left.eq(left - 1)]
                    with m.If(left[:4] == 1):
                        m.next = "begin"
                with m.Elif(requests.exhausted):
                    m.next = "send"
            with m.State("begin"), m.Switch(operation):
                with m.Case(Operation.WRITE):
                    m.d.sync += [bus.awvalid.eq(1), bus.wvalid.eq(1)]
                    m.next = "write"
                with m.Case(Operation.READ):
                    m.d.sync += [bus.arvalid.eq(1), left.eq(WORD // 8)]
                    m.next = "read"
                with m.Case(Operation.SET):
                    m.d.sync += setting.eq(1)
                    m.next = "next"
                with m.Case(Operation.GET):
                    chosen = Array(words)[address[: len(words).bit_length()]]
                    m.d.sync += [word.eq(chosen), left.eq(WORD // 8)]
                    m.next = "answer"
                with m.Case(Operation.PUSH):
                    m.d.sync += left.eq(value)
                    m.next = "push"
                with m.Case(Operation.PULL):
                    m.next = "pull"
                with m.Default():
                    m.d.sync += left.eq(RESET_CLOCKS)
                    m.next = "reset"
            with m.State("write"):
                m.d.sync += bus.awvalid.eq(bus.awvalid & ~bus.awready)
                m.d.sync += bus.wvalid.eq(bus.wvalid & ~bus.wready)
                with m.If(bus.bvalid):
                    m.next = "next"
            with m.State("read"):
                m.d.sync += [bus.arvalid.eq(bus.arvalid & ~bus.arready), word.eq(bus.rdata)]
                with m.If(bus.rvalid):
                    m.next = "answer"
            with m.State("push"):
                with m.If((left == 0) | requests.exhausted):
                    m.next = "next"
                with m.Elif(request.valid):
                    m.d.sync += [pushing.eq(1), left.eq(left - 1)]
                    m.next = "pushed"
            with m.State("pushed"):
                m.d.comb += request.ready.eq(1)
                m.next = "push"
            with m.State("pull"):
                m.next = "send"
                with m.If(outgoing.valid & ~answers.full):
                    m.d.comb += [answers.data.eq(outgoing.payload), answers.valid.eq(1)]
                    m.d.comb += outgoing.ready.eq(1)
                    m.next = "pulled"
            with m.State("pulled"):
                m.next = "pull"
            with m.State("reset"):
                m.d.sync += [resetting.eq(1), left.eq(left - 1)]
                with m.If(left[:4] == 0):
                    m.next = "next"
            with m.State("send"):
                m.d.comb += answers.send.eq(1)
                with m.If(answers.sent):
                    m.d.comb += requests.release.eq(1)
                    m.next = "released"
            with m.State("released"):
                m.next = "listen"
        return m

    def _frames(self, m: Module) -> tuple[Requests, Answers]:
        m.submodules.receiver = receiver = Receiver(self._bit)
        m.submodules.transmitter = transmitter = Transmitter(self._bit)
        m.submodules.requests = requests = Requests(self._size)
        m.submodules.answers = answers = Answers(self._size)
        rx, tx = (getattr(self, pin.name) for pin in self._pins)
        m.d.comb += [receiver.pin.eq(rx), tx.eq(transmitter.pin), self.traffic.eq(rx)]
        m.d.comb += [part.reference.eq(self.reference) for part in (receiver, transmitter)]
        m.d.comb += [requests.data.eq(receiver.data), requests.valid.eq(receiver.valid)]
        wiring.connect(m, answers.bytes, transmitter.bytes)
        return requests, answers

    def _inputs(self, m: Module, address: Value, byte: Value, pushing: Value) -> list[Value]:
        """Adds a queue for each input, and gives the words that GET reads of them."""
        words = []
        for n, stream in enumerate(self._ports.inputs.values()):
            feeder = Feeder(stream, self._size)
            m.submodules[f"feeder{n}"] = DomainRenamer(CORE_DOMAIN)(feeder)
            m.d.sync += [feeder.data.eq(byte), feeder.valid.eq(pushing & (address[:8] == n))]
            wiring.connect(m, feeder.tokens, wiring.flipped(getattr(self, stream.prefix)))
            words += [feeder.waiting, feeder.sent]
        return words

    def _outputs(self, m: Module, address: Value, value: Value, setting: Value) -> Value:
        """Adds the outputs' collector, and gives the stream of their records' bytes."""
        streams = list(self._ports.outputs.values())
        collector = Collector(streams, self._size)
        m.submodules.collector = DomainRenamer(CORE_DOMAIN)(collector)
        m.d.comb += collector.thinned_value.eq(value)
        for n, stream in enumerate(streams):
            tokens, wanted = getattr(collector, f"tokens{n}"), getattr(collector, f"wanted{n}")
            wiring.connect(m, wiring.flipped(getattr(self, stream.prefix)), tokens)
            chosen = setting & (address[:16] == protocol.thinned_address(n))
            m.d.sync += getattr(collector, f"set_thinned{n}").eq(chosen)
            for word, low in enumerate(range(0, len(wanted), WORD)):
                with m.If(setting & (address[:16] == protocol.wanted_address(n, word))):
                    m.d.sync += wanted[low : low + WORD].eq(value)
        return collector.bytes
