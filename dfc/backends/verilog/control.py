"""A run's state machine, and the control and status registers through which the host drives it."""

from amaranth.hdl import Cat, Const, Signal, Value
from amaranth.lib import wiring

from dfc.backends.verilog.axi_lite import AxiLiteSubordinate
from dfc.backends.verilog.builder import RtlBuilder, shape_of
from dfc.backends.verilog.ports import LIMITED, START, WORD, CorePorts
from dfc.ir import Affine, Graph
from dfc.ir.formats import integer_format

# The clocks for `RunControl.length` to follow the scalars, and for a register to be cleared to it.
LENGTH_CLOCKS = 2


class HostInterface:
    """The registers that start and watch a run, of one kernel or several. Call `finish` last."""

    def __init__(self, rtl: RtlBuilder, port: wiring.PureInterface, ports: CorePorts) -> None:
        self.rtl, self.ports = rtl, ports
        self._busy = rtl.signal("run_busy", reset=True)
        self.bus = bus = AxiLiteSubordinate(rtl, port, self._busy)
        commanded = bus.written(ports.system["control"].address)
        self.start = rtl.wire("run_start", commanded & (port.wdata & START).any())
        self.limited = rtl.register("run_limited", (port.wdata & LIMITED).any(), commanded)
        self.limit = bus.writable(ports.system["limit"])
        # One counter times the clearing and the whole run, and addresses memories being restored.
        width = ports.system["clocks"].format.width
        self.clocks = rtl.count("run_clocks", width, self._busy, clear=self.start)

    def finish(self, end: Value, memory_busy: Value | None = None) -> Value:
        """Builds the status registers, and returns the interrupt. `end` marks the last clock."""
        rtl, bus, system = self.rtl, self.bus, self.ports.system
        rtl.load(self._busy, self.start | self._busy & ~end)
        cleared = bus.written(system["irq_clear"].address, during_runs=True) & bus.port.wdata[0]
        done = rtl.flag("run_done", on=end, off=self.start | cleared & ~end)
        irq = done & bus.writable(system["irq_enable"], during_runs=True)
        bus.expose(system["identity"], Const(self.ports.identity, WORD))
        busy = self._busy if memory_busy is None else self._busy | memory_busy
        bus.expose(system["state"], Cat(busy, done))
        bus.expose(system["clocks"], self.clocks)
        bus.finish()
        return irq


class RunControl:
    """One kernel's state machine: `clear`, then `running`, then `closing`.

    The caller drives `blocked`, `drained` and `finished`. `clear` lasts for at least `prepare`
    clocks. The host's limit on ticks applies only if `tick_limited`.
    """

    def __init__(
        self,
        rtl: RtlBuilder,
        host: HostInterface,
        ports: CorePorts,
        graph: Graph,
        prepare: int,
        tick_limited: bool,
    ) -> None:
        self.rtl, self.ports, self.graph = rtl, ports, graph
        self.blocked = rtl.signal("run_blocked")  # backpressure: an output will have no room
        self.drained = rtl.signal("run_drained")  # the last tick that matters has left
        self.finished = rtl.signal("run_finished")  # every output's packet is out

        self.bus, self.limit, self.clocks = host.bus, host.limit, host.clocks
        self.limited = host.limited if tick_limited else Const(0)
        self.scalars = {label: self.bus.writable(each) for label, each in ports.scalars.items()}
        self._lengths: dict[Affine, Signal] = {}

        prepare += LENGTH_CLOCKS
        prepared = self.clocks[: prepare.bit_length()] == prepare
        if ports.queue:
            # External memory has bursts under way. After a reset they hold up the next run.
            self.memory_busy = rtl.signal("run_lingers")
            prepared &= ~self.memory_busy
        self.clear = rtl.signal("run_clear", reset=True)
        rtl.load(self.clear, host.start | self.clear & ~prepared)
        self.running = rtl.flag("run_running", on=self.clear & prepared, off=self.drained)
        self.go = rtl.signal("run_go", reset=True)  # the enable of the last stall domain
        self.will_go = rtl.wire("run_will_go", self.running & ~self.blocked & ~self.drained)
        rtl.load(self.go, self.will_go)
        self.closing = rtl.signal("run_closing", reset=True)
        self.end = self.closing & self.finished
        if ports.queue:
            self.end &= ~self.memory_busy
        rtl.load(self.closing, self.drained | self.closing & ~self.end)

    def length(self, of: Affine) -> Value | int:
        """The value of an offset expression: a number if it is constant, else a register."""
        lengths = self.graph.lengths
        low, high = of.bounds(lengths)
        if low == high:
            return low
        if of not in self._lengths:
            total = of.constant
            for name, coefficient in of.terms:
                known = lengths[name].low == lengths[name].high
                total = total + coefficient * (lengths[name].low if known else self.scalars[name])
            register = self.rtl.signal("run_length", shape_of(integer_format(low, high)))
            self._lengths[of] = self.rtl.load(register, total)
        return self._lengths[of]
