"""Compiles a causal kernel into a loop over its ticks.

All that a run keeps is in arrays, which the code reaches through a table of addresses. A tick first
computes its values and only then changes those arrays, so a tick that finds an input empty can be
given up and tried again later.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from dfc.ir import BOOL, Affine, Fix, Format, Graph, Node
from dfc.ir.formats import integer_format
from dfc.sim.jit.code import POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import CALL_WORK, Compiled, compile_module
from dfc.sim.native import primitives
from dfc.sim.native.blocks import BlockCaller, NodeWriter, cost
from dfc.sim.native.integers import Integer, lane_bits, span_of, stored_element

COUNT = Fix(64, 0)
MAX_CHUNK = 1 << 16


class ControlWord(IntEnum):
    """The words of the array "control"."""

    TICK = 0
    STOP = 1  # the loop returns before this tick
    ALIVE = 2
    FINAL = 3  # the last live tick, if the host knows it
    FED = 4  # the tick after the last that took a token


class ArrayKey(NamedTuple):
    """Names one of the arrays of a run. `kind` is one of:

    control, length, scalar, memory, status, state
        Set or read by the host, but for the state of a counter or delay, named by its node.
    input, send
        One field of a stream's tokens. An input's entry 0 is the token that it took last.
    taken, available, sent
        Counts of those tokens.
    starved
        Whether that input stopped the loop.
    """

    kind: str
    name: str = ""
    field: int = 0


@dataclass(frozen=True)
class TickLoop:
    """A kernel's machine code, and the arrays that it needs."""

    code: Compiled  # (addresses)
    arrays: dict[ArrayKey, tuple[Format, int]]  # in the order of the addresses: format, entries
    chunk: int  # the most ticks for one call: the outputs have room for so many tokens


def compile_ticks(graph: Graph) -> TickLoop:
    """Compiles a causal Bits-level graph."""
    chunk = max(1, min(MAX_CHUNK, CALL_WORK // cost(graph)))
    module = Module()
    code = Function(module, [POINTER], name="main")
    writer = _TickWriter(code, graph, chunk)
    code.finish()
    return TickLoop(compile_module(str(module)), writer.arrays, chunk)


def _delay_bounds(graph: Graph, node: Node) -> tuple[int, int]:
    return node["by"].bounds(graph.lengths) if node.op == "delay" else (node["low"], node["high"])


class _TickWriter:
    """Writes the loop: first the values of a tick, and then its changes of state."""

    def __init__(self, code: Function, graph: Graph, chunk: int) -> None:
        self._code, self._graph, self._chunk = code, graph, chunk
        self.arrays: dict[ArrayKey, tuple[Format, int]] = {}
        self._places: dict[ArrayKey, int] = {}
        self._writer = NodeWriter(BlockCaller(graph, 1), code, 1, graph)
        self._takes: dict[int, Value] = {}  # whether each input takes a token on this tick
        self._control = self._address(ArrayKey("control"), COUNT, len(ControlWord))
        with code.repeat() as go_on_if:
            self._tick = self._control.at(ControlWord.TICK).load()
            go_on_if(self._tick < self._control.at(ControlWord.STOP).load())
            self._alive = self._control.at(ControlWord.ALIVE).load().differs(0)
            self._starved = code.constant(Type("i1"), 0)
            for index, node in enumerate(graph.nodes):
                self._compute(index, node)
            for index, wire in graph.find("wire"):  # only the end of a tick reads these
                self._writer.values[index] = self._writer.values[wire.args[0]]
            go_on_if(~self._starved)
            for index, node in enumerate(graph.nodes):
                self._commit(index, node)
            self._control.at(ControlWord.TICK).store(self._tick + 1)

    def _address(
        self, array: ArrayKey, format: Format, size: int = 1, at: Value | int = 0
    ) -> Value:
        self.arrays[array] = format, size
        place = self._places.setdefault(array, len(self._places))
        start = self._code.parameters[0].at(place).load(POINTER)
        return start.at(at, Type(stored_element(format)).bits // 8)

    def _load(self, array: ArrayKey, format: Format, size: int = 1, at: Value | int = 0) -> Integer:
        address = self._address(array, format, size, at)
        return Integer.of(address.load(Type(stored_element(format))), format)

    def _compute(self, index: int, node: Node) -> None:
        values = self._writer.values
        match node.op:
            case "input":
                self._writer.fields[index] = self._input(index, node)
            case "scalar":
                values[index] = self._load(ArrayKey("scalar", node["label"]), node.format)
            case "counter":
                values[index] = self._load(ArrayKey("state", str(index)), node.format)
            case "length":
                values[index] = Integer.of(self._affine(node["of"]), COUNT).wrapped(node.format)
            case "alive":
                values[index] = Integer.of(self._alive, BOOL)
            case "final":
                final = self._control.at(ControlWord.FINAL).load()
                values[index] = Integer.of(self._tick.equals(final), BOOL)
            case "delay" | "delay_by":
                values[index] = self._delayed(index, node)
            case "read":
                address = self._entry(node["memory"], values[node.args[0]], spare=0)
                value = address.load(Type(stored_element(node.format)))
                values[index] = Integer.of(value, node.format)
            case "send" | "status" | "write" | "wire":
                pass
            case _:
                self._writer.write(index)

    def _affine(self, ticks: Affine) -> Value:
        total = self._code.constant(WORD, ticks.constant)
        for name, coefficient in ticks.terms:
            total += self._load(ArrayKey("length", name), COUNT).value * coefficient
        return total

    def _input(self, index: int, node: Node) -> list[Integer]:
        label = node["label"]
        takes = self._takes[index] = self._writer.values[node.args[0]].lanes(1) & self._alive
        wanted = self._load(ArrayKey("taken", label), COUNT).value + takes.resize(64)
        available = self._load(ArrayKey("available", label), COUNT).value
        starved = wanted > available
        self._address(ArrayKey("starved", label), COUNT).store(starved.resize(64))
        self._starved |= starved
        at = wanted.at_most(available)
        formats = enumerate(node["formats"])
        return [self._load(ArrayKey("input", label, i), format, 1, at) for i, format in formats]

    def _ring(self, index: int, node: Node, tick: Value) -> Value:
        """Where a delay's ring buffer keeps a tick's token. Before the first, that is zero."""
        size = 1 << _delay_bounds(self._graph, node)[1].bit_length()
        return self._address(ArrayKey("state", str(index)), node.format, size, tick & (size - 1))

    def _delayed(self, index: int, node: Node) -> Integer:
        values = self._writer.values
        low, high = _delay_bounds(self._graph, node)
        if node.op == "delay":
            back = self._affine(node["by"])
        else:
            count = values[node.args[1]]
            bits = max(64, lane_bits((min(count.low, -1), count.high)))
            back = count.lanes(bits).at_least(low).at_most(high).resize(64)
        token = self._ring(index, node, self._tick - back).load(Type(stored_element(node.format)))
        if low == 0:
            token = token.replaced(back.equals(0), values[node.args[0]].stored(node.format))
        return Integer.of(token, node.format)

    def _entry(self, name: str, address: Integer, spare: int) -> Value:
        """An address in a memory. Out of range it is a spare entry: 0 for reads, 1 for writes."""
        memory = self._graph.memories[name]
        inside = primitives.less(BOOL, address, self._writer.constant(memory.depth)).value
        at = inside.choose(address.lanes(64), memory.depth + spare)
        return self._address(ArrayKey("memory", name), memory.format, memory.depth + 2, at)

    def _commit(self, index: int, node: Node) -> None:
        if node.op not in ("delay", "delay_by", "input", "send", "status", "write", "counter"):
            return
        operands = [self._writer.values[arg] for arg in node.args]
        formats = self._graph.operand_formats(node)
        if node.op in ("delay", "delay_by"):
            self._ring(index, node, self._tick).store(operands[0].stored(node.format))
        elif node.op == "input":
            with self._code.when(self._takes[index]):
                self._increment(ArrayKey("taken", node["label"]))
                self._control.at(ControlWord.FED).store(self._tick + 1)
        elif node.op in ("send", "status", "write", "counter"):
            with self._code.when(operands[0].lanes(1)):
                self._act(index, node, operands[1:], formats[1:])

    def _increment(self, array: ArrayKey) -> Value:
        """Adds one to a count, and gives its value before."""
        address = self._address(array, COUNT)
        count = address.load()
        address.store(count + 1)
        return count

    def _act(self, index: int, node: Node, args: list[Integer], formats: list[Format]) -> None:
        """Writes what an enabled node does at the end of a tick."""
        match node.op:
            case "send":
                at = self._increment(ArrayKey("sent", node["label"]))
                for i, (field, format) in enumerate(zip(args[1:], formats[1:], strict=True)):
                    address = self._address(
                        ArrayKey("send", node["label"], i), format, self._chunk, at
                    )
                    address.store(field.stored(format))
            case "status":
                address = self._address(ArrayKey("status", node["label"]), formats[0])
                value = args[0].stored(formats[0])
                address.store(value | address.load(value.type) if node["sticky"] else value)
            case "write":
                self._entry(node["memory"], args[0], spare=1).store(args[1].stored(formats[1]))
            case "counter":
                following = self._counted(node, self._writer.values[index], args[0])
                self._address(ArrayKey("state", str(index)), node.format).store(following)

    def _counted(self, node: Node, count: Integer, limit: Integer) -> Value:
        constant, most = self._writer.constant, span_of(node.format)[1]
        total = primitives.add(
            integer_format(0, most + node["step"]), count, constant(node["step"])
        )
        below = [primitives.less(BOOL, total, end).value for end in (limit, constant(most + 1))]
        return (below[0] & below[1]).choose(total.stored(node.format), 0)
