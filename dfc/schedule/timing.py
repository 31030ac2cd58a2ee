"""The delay model for operator chaining. Times are whole picoseconds, so that sums are exact."""

import math
from collections import Counter
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from dfc.ir import Graph, Node
from dfc.ir.analysis.dependence import written_memories
from dfc.ir.device import Device
from dfc.schedule.known_bits import KnownBits
from dfc.schedule.storage import table_depth
from dfc.util.errors import DfcError

_SHORTEST_CARRY_CHAIN = 4  # bits; cutting an adder finer gains nothing
# In levels of LUTs. Two gates often share a LUT, and two multiplexers sometimes do.
_GATE, _MULTIPLEXER = 0.8, 1.0
_HANDSHAKE = 3.0  # from an input's enable to the registers that it stops
# With the first number of readers a value spans several pipes, and with the second the device.
_LEAST_BROADCAST, _WIDEST_BROADCAST = 8, 20


class NodeTiming(NamedTuple):
    """The delays of a node: either combinational (`through`), or before and after its registers."""

    head: int  # from its operands to its first register, or to its value if `through`
    tail: int = 0  # from its last register to its value
    span: int = 0  # stages from `start` to `ready`, where that is fixed
    through: bool = False
    inner: int = 0  # from one of its own registers to another


@dataclass(frozen=True)
class TimingModel:
    """A device at a clock frequency: the logic that fits in a stage, and each structure's delay."""

    device: Device
    mhz: float

    def __post_init__(self) -> None:
        delays = self.device.delays
        fastest = math.floor(1000 / (delays.register + delays.lut))
        if not (isinstance(self.mhz, Real) and 0.001 <= self.mhz <= fastest):
            raise DfcError(
                f"clock_mhz must be a number from 0.001 to {fastest} for {self.device.name}, not "
                f"{self.mhz!r}. Its default there is {self.device.clock_mhz:g}."
            )

    @property
    def budget(self) -> int:
        """The time for logic between two registers."""
        return round(1e6 / self.mhz) - _ps(self.device.delays.register)

    @property
    def uses_hard_registers(self) -> bool:
        """Whether to use the output registers of DSPs and block RAMs. A slow clock needs none."""
        delays = self.device.delays
        route = delays.route_from_hard_block_ns
        return bool(route) and self.budget < _ps(delays.multiply + route)

    def mhz_for(self, logic: int) -> float:
        """The fastest clock with that much time for logic."""
        return 1e6 / (logic + _ps(self.device.delays.register))

    def luts(self, levels: float) -> int:
        """The delay of so many levels of LUTs."""
        return _ps(levels * self.device.delays.lut)

    def carry_chain(self, bits: int) -> int:
        """The delay of an adder or comparator of so many bits."""
        return _ps(self.device.delays.carry + bits * self.device.delays.carry_bit)

    def longest_carry_chain(self, budget: float) -> int:
        """The most bits of carry chain that fit in `budget`."""
        delays = self.device.delays
        return max(int((budget / 1000 - delays.carry) / delays.carry_bit), _SHORTEST_CARRY_CHAIN)

    def lut_tree(self, inputs: int) -> int:
        """The delay of a tree of LUTs that reduces so many signals to one."""
        levels = 1
        while self.device.lut_inputs**levels < inputs:
            levels += 1
        return self.luts(levels)

    def widest_equality(self, budget: float) -> int:
        """The most bits that can be compared for equality in `budget`."""
        levels = min(max(int(budget // self.luts(1)), 1), 16)
        return self.device.lut_inputs**levels // 2

    def shifter(self, width: int, amount_bits: int) -> int:
        """The delay of a barrel shifter."""
        return self.luts(_MULTIPLEXER * min(amount_bits, width.bit_length() + 1))

    def table(self, depth: int) -> int:
        """The delay of a ROM, or a RAM's read port, that is made of LUTs."""
        beyond = max((depth - 1).bit_length() - self.device.lut_inputs, 0)
        return self.luts(1.25 + beyond / 2)


def _ps(nanoseconds: float) -> int:
    return round(nanoseconds * 1000)


def broadcast_delays(graph: Graph, clock: TimingModel) -> dict[int, int]:
    """The extra delay of the wires from each of a kernel's values that has a high fan-out.

    It falls in the stage of each reader, since the value's delay line ends in a single register.
    The readers' area grows with their number, and so the wires with its root.
    """
    if any(graph.find("arg", "ret")):  # a block is placed in one region
        return {}
    readers = Counter(arg for node in graph.nodes for arg in set(node.args))
    return {
        index: _ps(clock.device.delays.broadcast_ns * min(count / _WIDEST_BROADCAST, 1) ** 0.5)
        for index, count in readers.items()
        if count >= _LEAST_BROADCAST and graph[index].op not in ("const", "input", "call")
    }


def node_timing(
    graph: Graph, index: int, known: KnownBits, clock: TimingModel, in_ram: bool
) -> NodeTiming:
    """The timing of any node but a call or a pick, before its pipelining factor scales it."""
    node = graph[index]
    registered = clock.uses_hard_registers and node.origin.pipelining >= 1
    delays = clock.device.delays
    route_in, route_out = _ps(delays.route_to_hard_block_ns), _ps(delays.route_from_hard_block_ns)
    match node.op:
        case "rom" | "read" if in_ram:
            head = clock.luts(0.5) + route_in
            if registered and (node.op == "rom" or node["memory"] not in written_memories(graph)):
                return NodeTiming(head, route_out, span=2, inner=_ps(delays.ram))
            return NodeTiming(head, _ps(delays.ram), span=1)
        case "mul" if known.computed[index] and registered:
            return NodeTiming(_ps(delays.multiply), route_out, span=1)
        case "rom" | "read":
            return NodeTiming(clock.table(table_depth(graph, node)), through=True)
        case "delay" if in_ram and registered:
            return NodeTiming(route_in, route_out)
        case "delay" | "delay_by":
            return _delay_timing(graph, node, clock, in_ram)
        case "counter":
            limit_varies = graph[node.args[1]].op not in ("const", "length", "scalar")
            compare = clock.carry_chain(node.format.width)
            return NodeTiming(clock.luts(1) + limit_varies * compare, inner=compare + clock.luts(2))
        case "input" if "lean" in node.attrs:  # its token comes straight from the port
            return NodeTiming(clock.luts(_HANDSHAKE), min(route_out or clock.budget, clock.budget))
        case "input":
            return NodeTiming(clock.luts(_HANDSHAKE), span=1)
        case "send" | "status" | "write":
            return NodeTiming(clock.luts(1))
        case "alive" | "final":
            return NodeTiming(0)
    return NodeTiming(_logic_delay(graph, index, known, clock), through=True)


def _delay_timing(graph: Graph, node: Node, clock: TimingModel, in_ram: bool) -> NodeTiming:
    if in_ram:
        return NodeTiming(0, clock.luts(1))
    if node.op == "delay_by":
        return NodeTiming(clock.carry_chain(8) + clock.table(node["high"] + 1), through=True)
    least, most = node["by"].bounds(graph.lengths)
    if least == 0:
        return NodeTiming(clock.table(most + 1) + clock.luts(1) if most else 0, through=True)
    return NodeTiming(0, clock.table(most) + clock.luts(0.5) if most > 1 else 0)


def _logic_delay(graph: Graph, index: int, known: KnownBits, clock: TimingModel) -> int:
    node = graph[index]
    widths = [format.width for format in graph.operand_formats(node)]
    if not known.computed[index]:
        return 0
    match node.op:
        case "add" | "sub":
            return clock.carry_chain(min(max(widths), node.format.width))
        case "lt":
            inputs = sum(map(known.varying, node.args))
            small = inputs <= 2 * clock.device.lut_inputs
            return min(clock.carry_chain(max(widths)), clock.lut_tree(inputs) if small else 1 << 30)
        case "eq":
            return clock.lut_tree(sum(map(known.varying, node.args)))
        case "mul":
            return _ps(clock.device.delays.multiply)
        case "shl" | "shr":
            return clock.shifter(max(widths[0], node.format.width), widths[1])
        case "select":
            return clock.luts(_MULTIPLEXER)
        case "and" | "or" | "xor" | "not":
            return clock.luts(_GATE)
    return 0
