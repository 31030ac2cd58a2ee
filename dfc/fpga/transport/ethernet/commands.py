"""The gateware that carries out a host's commands. It runs on the core's clock."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.ports import WORD
from dfc.fpga.transport.ethernet.buffers import OUTGOING, WORDS
from dfc.fpga.transport.ethernet.protocol import ADDRESS_BITS, WORD_BYTES, UdpOperation
from dfc.fpga.transport.record_queues import RecordPorts

COUNT_BITS = 20  # of the value of PUSH and of COUNT, which is never zero
SETTLING_CLOCKS = 15  # of a reset, and for the last word to cross between the clock domains


class Interpreter(wiring.Component):
    """Carries out `commands` on a core's bus and record queues, and merges answers with records.

    `outgoing` cannot wait: a word may come up to three clocks after `room` falls. With `clear`, it
    forgets its commands and stops the records, and then says `cleared`.
    """

    def __init__(self, bus: wiring.PureInterface, records: RecordPorts) -> None:
        self._bus, self._records = bus, records
        super().__init__(
            {
                "commands": In(WORDS),
                "outgoing": Out(stream.Signature(OUTGOING, always_ready=True)),
                **dict.fromkeys(("room", "clear"), In(1)),
                "cleared": Out(1),
                "core_reset": Out(1, init=1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, records, commands = Module(), self._bus, self._records, self.commands
        command, value, word = (Signal(WORD, reset_less=True) for _ in range(3))
        address, operation = command[:ADDRESS_BITS], command[ADDRESS_BITS:]
        m.d.comb += [bus.awaddr.eq(address), bus.araddr.eq(address), bus.wdata.eq(value)]
        m.d.comb += [bus.wstrb.eq(0b1111), bus.bready.eq(1), bus.rready.eq(1)]
        m.d.comb += [records.address.eq(address), records.value.eq(value), records.byte.eq(word)]
        m.d.sync += [records.set.eq(0), self.core_reset.eq(0), self.cleared.eq(0)]

        streaming, answering, counting = Signal(), Signal(), Signal()
        answered = self._merge(m, streaming, answering, counting, word, last=value[0])
        left, clocks = Signal(COUNT_BITS), Signal(range(SETTLING_CLOCKS + 1))
        is_last = Signal()  # whether `left` is one

        def count_down() -> None:
            m.d.sync += [left.eq(left - 1), is_last.eq(left == 2)]

        def take(into: Signal, following: str) -> None:
            m.d.comb += commands.ready.eq(1)
            m.d.sync += [into.eq(commands.payload), clocks.eq(0)]
            with m.If(self.clear):
                m.next = "clear"
            with m.Elif(commands.valid):
                m.next = following

        with m.FSM():
            with m.State("command"):
                take(command, "value")
            with m.State("value"):
                take(value, "begin")
            with m.State("begin"):
                m.d.sync += [left.eq(value), is_last.eq(value[:COUNT_BITS] == 1)]
                with m.Switch(operation):
                    with m.Case(UdpOperation.WRITE):
                        m.d.sync += [bus.awvalid.eq(1), bus.wvalid.eq(1)]
                        m.next = "write"
                    with m.Case(UdpOperation.READ):
                        m.d.sync += bus.arvalid.eq(1)
                        m.next = "read"
                    with m.Case(UdpOperation.SET):
                        m.d.sync += records.set.eq(1)
                        m.next = "command"
                    with m.Case(UdpOperation.GET):
                        m.next = "get"
                    with m.Case(UdpOperation.PUSH):
                        m.next = "fetch"
                    with m.Case(UdpOperation.COUNT):
                        m.d.sync += word.eq(value)
                        m.next = "count"
                    with m.Default():
                        m.d.sync += streaming.eq(0)
                        m.next = "reset"
            with m.State("write"):
                m.d.sync += bus.awvalid.eq(bus.awvalid & ~bus.awready)
                m.d.sync += bus.wvalid.eq(bus.wvalid & ~bus.wready)
                with m.If(bus.bvalid):
                    m.next = "command"
            with m.State("read"):
                m.d.sync += [bus.arvalid.eq(bus.arvalid & ~bus.arready), word.eq(bus.rdata)]
                with m.If(bus.rvalid):
                    m.next = "answer"
            with m.State("get"):
                m.d.sync += word.eq(records.got)
                m.next = "answer"
            with m.State("answer"):
                m.d.comb += answering.eq(1)
                with m.If(answered):
                    m.next = "command"
            with m.State("fetch"):
                take(word, "push")
            with m.State("push"):
                m.d.comb += records.push.eq(1)
                m.d.sync += [word.eq(word[8:]), clocks.eq(clocks + 1)]
                count_down()
                with m.If(is_last):
                    m.next = "command"
                with m.Elif(clocks[:2] == WORD_BYTES - 1):
                    m.next = "fetch"
            with m.State("count"):
                m.d.comb += [answering.eq(1), counting.eq(1)]
                with m.If(answered):
                    count_down()
                    m.d.sync += word[:COUNT_BITS].eq(left - 1)
                    with m.If(is_last | self.clear):
                        m.next = "command"
            with m.State("reset"):
                m.d.sync += [self.core_reset.eq(1), clocks.eq(clocks + 1)]
                with m.If(clocks == SETTLING_CLOCKS):
                    m.d.sync += streaming.eq(1)
                    m.next = "command"
            with m.State("clear"):
                settled = clocks == SETTLING_CLOCKS
                m.d.comb += commands.ready.eq(1)
                m.d.sync += [streaming.eq(0), self.cleared.eq(settled)]
                m.d.sync += clocks.eq(Mux(commands.valid, 0, clocks + ~settled))
                with m.If(~self.clear):
                    m.next = "command"
        return m

    def _merge(
        self,
        m: Module,
        streaming: Value,
        answering: Value,
        counting: Value,
        word: Value,
        last: Value,
    ) -> Signal:
        """Sends `word` while `answering`, and otherwise the records. Gives when `word` goes."""
        words, outgoing, answered = self._records.words, self.outgoing, Signal()
        m.d.sync += answered.eq(self.room & answering & ~answered)
        # Records wait for an answer's last word, or each word would take a datagram of its own.
        unfinished = Signal()
        with m.If(self.clear):
            m.d.sync += unfinished.eq(0)
        with m.Elif(answered & ~counting):
            m.d.sync += unfinished.eq(~last)
        m.d.sync += words.ready.eq(self.room & streaming & ~answering & ~unfinished)
        m.d.sync += [
            outgoing.valid.eq(answered | words.valid & words.ready),
            outgoing.payload.word.eq(Mux(answered, word, words.payload)),
            outgoing.payload.records.eq(~answered | counting),
            outgoing.payload.last.eq(answered & ~counting & last),
        ]
        return answered
