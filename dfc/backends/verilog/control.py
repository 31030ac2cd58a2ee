"""The phases of a run, and the registers through which the host starts and watches it."""

from amaranth.hdl import Cat, Const, Signal, Value
from amaranth.lib import wiring

from dfc.backends.verilog.bus import Bus
from dfc.backends.verilog.circuit import Circuit, shape_of
from dfc.backends.verilog.ports import LIMITED, START, WORD, Ports
from dfc.ir import Affine, Graph
from dfc.ir.formats import integer_format

# For `Control.length` to follow the scalars, and for a register to be cleared to it.
LENGTH_CLOCKS = 2


class Host:
    """The registers that start and watch a run, of one kernel or several. Call `finish` last."""

    def __init__(self, circuit: Circuit, port: wiring.PureInterface, ports: Ports) -> None:
        self.circuit, self.ports = circuit, ports
        self._busy = circuit.signal("run_busy", reset=True)
        self.bus = bus = Bus(circuit, port, self._busy)
        commanded = bus.written(ports.system["control"].address)
        self.start = circuit.wire("run_start", commanded & (port.wdata & START).any())
        self.limited = circuit.register("run_limited", (port.wdata & LIMITED).any(), commanded)
        self.limit = bus.setting(ports.system["limit"])
        # One counter times the clearing and the whole run, and addresses memories being restored.
        width = ports.system["clocks"].format.width
        self.clocks = circuit.count("run_clocks", width, self._busy, clear=self.start)

    def finish(self, end: Value, lingers: Value | None = None) -> Value:
        """`end` is true for the run's last clock. Gives the interrupt."""
        circuit, bus, system = self.circuit, self.bus, self.ports.system
        circuit.load(self._busy, self.start | self._busy & ~end)
        cleared = bus.written(system["irq_clear"].address, during_runs=True) & bus.port.wdata[0]
        done = circuit.flag("run_done", on=end, off=self.start | cleared & ~end)
        irq = done & bus.setting(system["irq_enable"], during_runs=True)
        bus.show(system["identity"], Const(self.ports.identity, WORD))
        busy = self._busy if lingers is None else self._busy | lingers
        bus.show(system["state"], Cat(busy, done))
        bus.show(system["clocks"], self.clocks)
        bus.finish()
        return irq


class Control:
    """A kernel is `clear`, then `running`, then `closing`. The caller drives three conditions."""

    def __init__(
        self, circuit: Circuit, host: Host, ports: Ports, graph: Graph, prepare: int, paced: bool
    ) -> None:
        """`clear` lasts for at least `prepare` clocks. Only if `paced` does the limit apply."""
        self.circuit, self.ports, self.graph = circuit, ports, graph
        self.blocked = circuit.signal("run_blocked")  # an output will have no room
        self.drained = circuit.signal("run_drained")  # the last tick that matters has left
        self.finished = circuit.signal("run_finished")  # every output's packet is out

        self.bus, self.limit, self.clocks = host.bus, host.limit, host.clocks
        self.limited = host.limited if paced else Const(0)
        self.scalars = {label: self.bus.setting(each) for label, each in ports.scalars.items()}
        self._lengths: dict[Affine, Signal] = {}

        prepare += LENGTH_CLOCKS
        prepared = self.clocks[: prepare.bit_length()] == prepare
        if ports.queue:
            # Its memory has bursts under way. After a reset they hold up the next run.
            self.lingers = circuit.signal("run_lingers")
            prepared &= ~self.lingers
        self.clear = circuit.signal("run_clear", reset=True)
        circuit.load(self.clear, host.start | self.clear & ~prepared)
        self.running = circuit.flag("run_running", on=self.clear & prepared, off=self.drained)
        self.go = circuit.signal("run_go", reset=True)  # whether the last segment moves
        self.will_go = circuit.wire("run_will_go", self.running & ~self.blocked & ~self.drained)
        circuit.load(self.go, self.will_go)
        self.closing = circuit.signal("run_closing", reset=True)
        self.end = self.closing & self.finished
        if ports.queue:
            self.end &= ~self.lingers
        circuit.load(self.closing, self.drained | self.closing & ~self.end)

    def length(self, of: Affine) -> Value | int:
        """The value of an Affine: a number where it is known, else a register."""
        lengths = self.graph.lengths
        low, high = of.bounds(lengths)
        if low == high:
            return low
        if of not in self._lengths:
            total = of.constant
            for name, coefficient in of.terms:
                known = lengths[name].low == lengths[name].high
                total = total + coefficient * (lengths[name].low if known else self.scalars[name])
            register = self.circuit.signal("run_length", shape_of(integer_format(low, high)))
            self._lengths[of] = self.circuit.load(register, total)
        return self._lengths[of]
