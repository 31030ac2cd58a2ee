"""Writes LLVM IR for the combinational nodes of a Bits-level graph, and the blocks it calls."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dfc.ir import Fix, Format, Graph, Node
from dfc.ir.operator_table import MANY
from dfc.ir.values import to_int
from dfc.sim.jit.code import POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.guards import ALWAYS, Guard, any_lane, guards
from dfc.sim.jit.machine import register_lanes
from dfc.sim.native import primitives
from dfc.sim.native.call_batching import in_batches
from dfc.sim.native.floats import operator_of
from dfc.sim.native.integers import Integer, lane_bits, stored_element
from dfc.sim.native.tables import Lookup, tables_by_address

INLINE_NODES = 300  # a block is inlined if its further copies come to no more than this
REGISTERS_AT_ONCE = 4  # in a batch's loop, to hide their latency
FLOAT_COST = 2  # of an operator in the processor's floats

Row = list[Integer]

_LOW_BITS_ONLY = frozenset({"add", "sub", "mul", "and", "or", "xor", "not", "select"})


def cost(graph: Graph) -> int:
    """How many nodes a tick evaluates."""
    costs: dict[Graph, int] = {}
    for part in (*graph.blocks(), graph):
        total = sum(costs[n["block"]] if n.op == "call" else 1 for n in part.nodes)
        costs[part] = FLOAT_COST if operator_of(part) else total
    return costs[graph]


def _formats(graph: Graph) -> list[Fix]:
    """Demanded-bits analysis: for each node, a format to wrap it to that suits all its readers.

    If they read only some low bits, it is the whole lane that holds those, and wrapping is free.
    """
    needed = [1] * len(graph.nodes)  # low bits, counting any copies of the sign
    for _, wire in graph.find("wire"):
        needed[wire.args[0]] = MANY
    for index, node in reversed(list(enumerate(graph.nodes))):
        modular = node.op in _LOW_BITS_ONLY or node.op == "slice"
        bits = min(needed[index], node.format.width) + node.attrs.get("low", 0) if modular else MANY
        for arg in node.args:
            needed[arg] = max(needed[arg], bits)
    formats = []
    for node, bits in zip(graph.nodes, needed, strict=True):
        width = node.format.width
        if bits <= width:
            width = 1 if bits == 1 else lane_bits((0, (1 << bits) - 1))
        formats.append(Fix(width, 0, isinstance(node.format, Fix) and node.format.signed))
    return formats


def _ports(block: Graph, op: str) -> list[Format]:
    return [node.format for _, node in block.find(op)]


class BlockCaller:
    """Makes the calls of one graph's blocks: inline, or in batches by a loop that is written once.

    A batch fills the lanes of a vector even if the caller has only one lane.
    """

    def __init__(self, graph: Graph, lanes: int) -> None:
        parts = (part for part in (*graph.blocks(), graph) if not operator_of(part))
        nodes = [node for part in parts for _, node in part.find("call")]
        calls = Counter(node["block"] for node in nodes if not operator_of(node["block"]))
        # No processor has lanes past 64 bits. LLVM would write such code out once for each lane.
        self._wide = {
            b for b in calls if 8 * sum(n.format.width > 64 for n in b.nodes) > len(b.nodes)
        }
        self._batched = {b for b in calls if (calls[b] - 1) * len(b.nodes) > INLINE_NODES}
        self._batched |= self._wide if lanes > 1 else set()
        if lanes >= register_lanes(32):  # a batch can be skipped, where no lane needs it
            self._batched |= {node["block"] for node in nodes if "function" in node.attrs}
        self._loops: dict[tuple[Graph, int], Function] = {}

    def call(
        self, code: Function, lanes: int, block: Graph, calls: list[Row], needed: Value | None
    ) -> list[Row]:
        """Writes calls of a block, and gives the results for each row of arguments.

        Unless they are `needed`, the results may be zeros instead.
        """
        if operator := operator_of(block):
            return [[operator.apply(args)] for args in calls]
        if block not in self._batched:
            return [self._inline(code, lanes, block, args) for args in calls]
        if not code.module.simd:
            return [self._call_by_value(code, block, args) for args in calls]
        size = len(calls) * lanes
        width = 1 if size == 1 or block in self._wide else _loop_lanes(block, size)
        padded = size + -size % width
        taken, given = (
            [_ArgumentArray(code.reserve(padded * _size(f)), f) for f in _ports(block, op)]
            for op in ("arg", "ret")
        )
        if padded > size:  # or a table could be read out of bounds
            for array in taken:
                array.store(padded - width, Integer.constant(code, width, 0))
        for number, args in enumerate(calls):
            for array, arg in zip(taken, args, strict=True):
                array.store(number * lanes, arg)
        addresses = [array.address for array in (*taken, *given)]
        loop, count = self._loop(code.module, width, block), code.constant(WORD, padded)
        if needed is not None:
            count = needed.choose(count, 0)
            for array, first in itertools.product(given, range(0, size, lanes)):
                array.store(first, Integer.constant(code, lanes, 0))
        code.call(loop, [count, *addresses])
        return [[array.load(first, lanes) for array in given] for first in range(0, size, lanes)]

    def _inline(self, code: Function, lanes: int, block: Graph, args: Row) -> Row:
        writer = NodeWriter(self, code, lanes, block)
        writer.values.update(zip((index for index, _ in block.find("arg")), args, strict=True))
        rets = [index for index, _ in block.find("ret")]
        skippable = guards(block, rets) if lanes >= register_lanes(32) else {}
        for batch in in_batches(block, self._batched):
            if block[batch[0]].attrs.get("block") in self._batched:
                alike: dict[Guard, list[int]] = defaultdict(list)
                for call in batch:
                    guard = skippable.get(call, ALWAYS)
                    alike[frozenset(x for x in guard if x[0] in writer.values)].append(call)
                for guard, calls in alike.items():
                    writer.write_calls(calls, guard)
            elif block[batch[0]].op not in ("arg", "ret"):
                writer.write(batch[0])
        return [writer.values[node.args[0]] for _, node in block.find("ret")]

    def _call_by_value(self, code: Function, block: Graph, args: Row) -> Row:
        """Calls a function that takes and gives scalars, which a GPU keeps in registers."""
        takes, gives = _ports(block, "arg"), _ports(block, "ret")
        if (block, 1) not in self._loops:
            body = Function(code.module, [Type(stored_element(format)) for format in takes])
            results = self._inline(body, 1, block, list(map(Integer.of, body.parameters, takes)))
            self._loops[block, 1] = body.finish(list(map(Integer.stored, results, gives)))
        given = code.call(self._loops[block, 1], list(map(Integer.stored, args, takes)))
        return list(map(Integer.of, given, gives))

    def _loop(self, module: Module, lanes: int, block: Graph) -> Function:
        """A function that loops over calls. It takes their count, and an array for each port."""
        if (block, lanes) not in self._loops:
            takes, gives = _ports(block, "arg"), _ports(block, "ret")
            code = Function(module, [WORD, *[POINTER] * len(takes + gives)])
            size, *addresses = code.parameters
            arrays = list(map(_ArgumentArray, addresses, takes + gives))
            with code.count(size.like(0), size, lanes) as first:
                args = [array.load(first, lanes) for array in arrays[: len(takes)]]
                results = self._inline(code, lanes, block, args)
                for array, result in zip(arrays[len(takes) :], results, strict=True):
                    array.store(first, result)
            self._loops[block, lanes] = code.finish()
        return self._loops[block, lanes]


def _loop_lanes(block: Graph, calls: int) -> int:
    """The lanes of a batch's loop: several registers' worth, if the calls fill them."""
    widest = max(4, *map(_size, _ports(block, "ret")))
    most = REGISTERS_AT_ONCE * register_lanes(8 * min(widest, 8))
    return max(register_lanes(32), math.gcd(calls, most))


def _size(format: Format) -> int:
    return Type(stored_element(format)).bits // 8


@dataclass(frozen=True)
class _ArgumentArray:
    """One argument or result of a block, for each call of a batch."""

    address: Value
    format: Format

    def load(self, first: Value | int, lanes: int) -> Integer:
        type = Type(stored_element(self.format), lanes)
        return Integer.of(self.address.at(first, _size(self.format)).load(type), self.format)

    def store(self, first: Value | int, x: Integer) -> None:
        self.address.at(first, _size(self.format)).store(x.stored(self.format))


class NodeWriter:
    """Writes one graph's nodes. Its user supplies the values of arguments and stream nodes."""

    def __init__(self, caller: BlockCaller, code: Function, lanes: int, graph: Graph) -> None:
        self._caller, self._code, self._lanes, self._graph = caller, code, lanes, graph
        self.values: dict[int, Integer] = {}
        self.fields: dict[int, Sequence[Integer]] = {}  # of calls and inputs
        self._formats = _formats(graph)
        self._tables = tables_by_address(graph)
        self._lookups: dict[int, Lookup] = {}  # by the node that reads a table

    def constant(self, number: int) -> Integer:
        return Integer.constant(self._code, self._lanes, number)

    def write(self, index: int) -> None:
        """Writes a node whose operands are written."""
        node = self._graph[index]
        if node.op == "pick":
            self.values[index] = self.fields[node.args[0]][node["index"]]
        elif node.op == "call":
            self.write_calls([index])
        elif node.op == "rom":
            if tables := self._tables.pop(node.args[0], None):
                self._lookups |= dict.fromkeys(tables, Lookup(tables, self.values[node.args[0]]))
        elif index not in self._lookups:
            args = [self.values[arg] for arg in node.args]
            self.values[index] = self._primitive(node, args, self._formats[index])
        if index in self._lookups:
            self.values[index] = self._lookups[index].entry(index)

    def write_calls(self, calls: list[int], guard: Guard = ALWAYS) -> None:
        """Writes calls to one block, none of which needs another's result."""
        rows = [[self.values[arg] for arg in self._graph[index].args] for index in calls]
        needed = any_lane(guard, lambda node: self.values[node].lanes(1)) if guard else None
        block = self._graph[calls[0]]["block"]
        results = self._caller.call(self._code, self._lanes, block, rows, needed)
        self.fields.update(zip(calls, results, strict=True))

    def _primitive(self, node: Node, args: list[Integer], format: Fix) -> Integer:
        if node.op == "const":
            return self.constant(to_int(node["value"], node.format))
        if node.op == "slice":
            return primitives.take_slice(format, args[0], node["low"])
        if node.op == "concat":
            widths = [operand.width for operand in self._graph.operand_formats(node)]
            return primitives.concatenate(format, args, widths)
        return primitives.OPERATIONS[node.op](format, *args)
