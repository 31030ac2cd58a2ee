"""The serial link's gateware: a bridge from a UART to a core's AXI ports."""

from collections.abc import Sequence
from fractions import Fraction

from amaranth.hdl import Cat, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import wiring

from dfc.backends.verilog.ports import WORD, CorePorts
from dfc.fpga.gateware import transport_members
from dfc.fpga.pins import Pin
from dfc.fpga.transport.base import CORE_DOMAIN
from dfc.fpga.transport.record_queues import RecordPorts
from dfc.fpga.transport.serial import protocol
from dfc.fpga.transport.serial.framing import Answers, Requests
from dfc.fpga.transport.serial.protocol import COMMAND, PIECE, Operation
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
        queues, resetting = self._queues(m), Signal()
        m.d.comb += [queues.address.eq(address), queues.value.eq(value)]
        m.d.sync += [queues.byte.eq(requests.bytes.payload), queues.push.eq(0), queues.set.eq(0)]
        m.d.sync += resetting.eq(0)
        m.d.comb += ClockSignal(CORE_DOMAIN).eq(ClockSignal())
        core_reset = Signal(init=1)
        m.d.sync += core_reset.eq(resetting)
        m.d.comb += ResetSignal(CORE_DOMAIN).eq(core_reset)

        bus, request, outgoing = self.s_axil, requests.bytes, queues.words
        m.d.comb += [bus.awaddr.eq(address), bus.araddr.eq(address), bus.wdata.eq(value)]
        m.d.comb += [bus.wstrb.eq(0b1111), bus.bready.eq(1), bus.rready.eq(1)]

        sequence, numbered = Signal(8), Signal()
        word, left = Signal(WORD, reset_less=True), Signal(range(self._size))
        with m.FSM():
            with m.State("listen"), m.If(request.valid):
                m.d.sync += [answers.in_part.eq(0), answers.piece.eq(request.payload)]
                m.next = "number"
                with m.If(request.payload & PIECE):
                    m.next = "part"
                with m.Elif(numbered & (request.payload == sequence)):
                    m.next = "send"
            with m.State("part"):
                m.d.comb += request.ready.eq(1)
                m.next = "piece"
            with m.State("piece"), m.If(request.valid | requests.exhausted):
                m.d.sync += [answers.in_part.eq(1), answers.piece[8:].eq(request.payload)]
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
                    m.d.sync += queues.set.eq(1)
                    m.next = "next"
                with m.Case(Operation.GET):
                    m.next = "get"
                with m.Case(Operation.PUSH):
                    m.d.sync += left.eq(value)
                    m.next = "push"
                with m.Case(Operation.PULL):
                    m.d.sync += left.eq(value)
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
            with m.State("get"):
                m.d.sync += [word.eq(queues.got), left.eq(WORD // 8)]
                m.next = "answer"
            with m.State("push"):
                with m.If((left == 0) | requests.exhausted):
                    m.next = "next"
                with m.Elif(request.valid):
                    m.d.sync += [queues.push.eq(1), left.eq(left - 1)]
                    m.next = "pushed"
            with m.State("pushed"):
                m.d.comb += request.ready.eq(1)
                m.next = "push"
            with m.State("pull"):
                m.next = "send"
                with m.If(outgoing.valid & left.any()):
                    m.d.sync += left.eq(left - 1)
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

    def _queues(self, m: Module) -> RecordPorts:
        queues = RecordPorts(
            self._ports,
            identity=protocol.identity(self._ports),
            word_bytes=1,
            input_bytes=self._size,
            output_bytes=self._size,
        )
        m.submodules.queues = DomainRenamer(CORE_DOMAIN)(queues)
        m.d.comb += queues.dropped.eq(self.dropped)
        queues.connect_streams(m, self)
        return queues
