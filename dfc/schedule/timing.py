"""How long each node takes on a target. Times are whole picoseconds, so that sums are exact."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from dfc.ir import Graph, Node
from dfc.ir.dependence import written_memories
from dfc.ir.device import Target
from dfc.schedule.signals import Signals
from dfc.schedule.storage import table_depth
from dfc.util.errors import DfcError

_SHORTEST_CHAIN = 4  # bits; cutting an adder finer gains nothing
# In levels of look-up tables. Two gates often share a table, and two multiplexers sometimes do.
_GATE, _MULTIPLEXER = 0.8, 1.0
_HANDSHAKE = 3.0  # from an input's enable to the registers that it stops


class Timing(NamedTuple):
    """A node is logic from end to end, or it has registers with logic before and after them."""

    head: int  # from its operands to its first register, or to its value if `through`
    tail: int = 0  # from its last register to its value
    span: int = 0  # stages from `start` to `ready`, where that is fixed
    through: bool = False
    inner: int = 0  # from one of its own registers to another


@dataclass(frozen=True)
class Clock:
    target: Target
    mhz: float

    def __post_init__(self) -> None:
        delays = self.target.delays
        fastest = math.floor(1000 / (delays.register + delays.lut))
        if not (isinstance(self.mhz, Real) and 0.001 <= self.mhz <= fastest):
            raise DfcError(
                f"clock_mhz must be a number from 0.001 to {fastest} for {self.target.name}, not "
                f"{self.mhz!r}. Its default there is {self.target.clock_mhz:g}."
            )

    @property
    def budget(self) -> int:
        """The time for logic between two registers."""
        return round(1e6 / self.mhz) - _ps(self.target.delays.register)

    @property
    def uses_hard_registers(self) -> bool:
        """At a slow clock they would only add latency."""
        delays = self.target.delays
        return bool(delays.homeward) and self.budget < _ps(delays.multiply + delays.homeward)

    def mhz_for(self, logic: int) -> float:
        """The fastest clock with that much time for logic."""
        return 1e6 / (logic + _ps(self.target.delays.register))

    def luts(self, levels: float) -> int:
        return _ps(levels * self.target.delays.lut)

    def chain(self, bits: int) -> int:
        return _ps(self.target.delays.carry + bits * self.target.delays.carry_bit)

    def longest_chain(self, budget: float) -> int:
        delays = self.target.delays
        return max(int((budget / 1000 - delays.carry) / delays.carry_bit), _SHORTEST_CHAIN)

    def tree(self, inputs: int) -> int:
        """Through look-up tables that reduce so many signals to one."""
        levels = 1
        while self.target.lut_inputs**levels < inputs:
            levels += 1
        return self.luts(levels)

    def widest_equality(self, budget: float) -> int:
        levels = min(max(int(budget // self.luts(1)), 1), 16)
        return self.target.lut_inputs**levels // 2

    def shifter(self, width: int, amount_bits: int) -> int:
        return self.luts(_MULTIPLEXER * min(amount_bits, width.bit_length() + 1))

    def table(self, depth: int) -> int:
        """Through a table, or a RAM's read port, that is made of logic."""
        beyond = max((depth - 1).bit_length() - self.target.lut_inputs, 0)
        return self.luts(1.25 + beyond / 2)


def _ps(nanoseconds: float) -> int:
    return round(nanoseconds * 1000)


def node_timing(graph: Graph, index: int, signals: Signals, clock: Clock, in_ram: bool) -> Timing:
    """Any node but a call or a pick, before its pipelining scales it."""
    node = graph[index]
    folds = clock.uses_hard_registers and node.origin.pipelining >= 1
    match node.op:
        case "rom" | "read" if in_ram:
            delays = clock.target.delays
            head = clock.luts(0.5) + _ps(delays.reach)
            if folds and (node.op == "rom" or node["memory"] not in written_memories(graph)):
                return Timing(head, _ps(delays.homeward), span=2, inner=_ps(delays.ram))
            return Timing(head, _ps(delays.ram), span=1)
        case "mul" if signals.made[index] and folds:
            delays = clock.target.delays
            return Timing(_ps(delays.multiply), _ps(delays.homeward), span=1)
        case "rom" | "read":
            return Timing(clock.table(table_depth(graph, node)), through=True)
        case "delay" if in_ram and folds:
            return Timing(_ps(clock.target.delays.reach), _ps(clock.target.delays.homeward))
        case "delay" | "delay_by":
            return _delay_timing(graph, node, clock, in_ram)
        case "counter":
            limit_varies = graph[node.args[1]].op not in ("const", "length", "scalar")
            compare = clock.chain(node.format.width)
            return Timing(clock.luts(1) + limit_varies * compare, inner=compare + clock.luts(2))
        case "input":
            return Timing(clock.luts(_HANDSHAKE), span=1)
        case "send" | "status" | "write":
            return Timing(clock.luts(1))
        case "alive" | "final":
            return Timing(0)
    return Timing(_logic_delay(graph, index, signals, clock), through=True)


def _delay_timing(graph: Graph, node: Node, clock: Clock, in_ram: bool) -> Timing:
    if in_ram:
        return Timing(0, clock.luts(1))
    if node.op == "delay_by":
        return Timing(clock.chain(8) + clock.table(node["high"] + 1), through=True)
    least, most = node["by"].bounds(graph.lengths)
    if least == 0:
        return Timing(clock.table(most + 1) + clock.luts(1) if most else 0, through=True)
    return Timing(0, clock.table(most) + clock.luts(0.5) if most > 1 else 0)


def _logic_delay(graph: Graph, index: int, signals: Signals, clock: Clock) -> int:
    node = graph[index]
    widths = [format.width for format in graph.operand_formats(node)]
    if not signals.made[index]:
        return 0
    match node.op:
        case "add" | "sub":
            return clock.chain(min(max(widths), node.format.width))
        case "lt":
            inputs = sum(map(signals.varying, node.args))
            small = inputs <= 2 * clock.target.lut_inputs
            return min(clock.chain(max(widths)), clock.tree(inputs) if small else 1 << 30)
        case "eq":
            return clock.tree(sum(map(signals.varying, node.args)))
        case "mul":
            return _ps(clock.target.delays.multiply)
        case "shl" | "shr":
            return clock.shifter(max(widths[0], node.format.width), widths[1])
        case "select":
            return clock.luts(_MULTIPLEXER)
        case "and" | "or" | "xor" | "not":
            return clock.luts(_GATE)
    return 0
