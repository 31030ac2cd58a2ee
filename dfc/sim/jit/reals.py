"""Writes LLVM IR for a block on real numbers, as operations on float64.

An elementary function is a long series of dependent operations. So the calls that can be made at
once are written side by side, or form a batch that one loop does. A batch fills whole vectors
even for one evaluation of the block.
"""

import ctypes
import operator
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from dfc.ir import BOOL, Graph, Node
from dfc.ir.operator_table import FUNCTIONS
from dfc.sim.jit.code import POINTER, WORD, Function, Type, Value
from dfc.sim.jit.elementary import ELEMENTARY
from dfc.sim.jit.float64 import EXP2, FMA
from dfc.sim.jit.guards import any_lane, guards, holds
from dfc.sim.jit.machine import register_lanes, vector_bits
from dfc.sim.jit.rounds import rounds
from dfc.util.errors import ToolError

FUNCTION_COST = 30  # in plain operations
UNROLLED_COST = 4500
REGISTERS_AT_ONCE = 4  # in a batch's loop

_OPERATORS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "lt": operator.lt,
    "le": operator.le,
    "eq": Value.equals,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "select": Value.choose,
    FMA: Value.times_plus,
}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor"}


def _is_batched(node: Node) -> bool:
    return node.op == EXP2 or (node.op in FUNCTIONS and node.op not in _INTRINSICS)


def cost(graph: Graph) -> int:
    """An estimate of the time that a graph takes, in plain operations."""
    return sum(FUNCTION_COST if _is_batched(node) else 1 for node in graph.nodes)


class RealWriter:
    """Writes the nodes of a real block into a function, for vectors of `lanes` values.

    `argument` gives the value of the block's argument with that label.
    """

    def __init__(self, code: Function, lanes: int, argument: Callable[[str], Value]) -> None:
        self._code, self._real, self._argument = code, Type("double", lanes), argument
        self._loops: dict[tuple[str, int], Function] = {}

    def write(self, graph: Graph, wanted: set[int]) -> Iterator[tuple[int, Value]]:
        """Gives each wanted node as soon as it is computed, and computes nothing else."""
        values: dict[int, Value] = {}
        waiting: dict[int, Value] = {}  # where a batch left a result

        def value(index: int) -> Value:
            if index in waiting:
                values[index] = waiting.pop(index).load(self._real)
            return values[index]

        if not self._code.module.simd:
            yield from self._write_unbatched(graph, wanted)
            return
        in_registers = self._real.lanes >= register_lanes(64)
        # With fewer registers, or more code than the processor keeps decoded, a loop is quicker.
        unrolled = in_registers and vector_bits() == 512 and cost(graph) < UNROLLED_COST
        for round in rounds(graph, wanted, _is_batched, interleaved=in_registers):
            for index in round.plain:
                values[index] = self._apply(graph[index], list(map(value, graph[index].args)))
            for (op, guard), calls in round.calls.items():
                rows = [list(map(value, graph[index].args)) for index in calls]
                needed = any_lane(guard, value) if guard else None
                call = self._call_in_turn if unrolled and op in ELEMENTARY else self._call_together
                waiting.update(zip(calls, call(op, rows, needed), strict=True))
            done = (*round.plain, *(index for calls in round.calls.values() for index in calls))
            yield from ((index, value(index)) for index in done if index in wanted)

    def _call_in_turn(self, op: str, rows: list[list[Value]], needed: Value | None) -> list[Value]:
        """Writes each call out, and gives the results' addresses. Unneeded ones hold anything."""
        results = [self._code.variable(operands[0]) for operands in rows]
        with nullcontext() if needed is None else self._code.when(needed):
            for result, operands in zip(results, rows, strict=True):
                result.store(ELEMENTARY[op](*operands))
        return results

    def _call_together(self, op: str, rows: list[list[Value]], needed: Value | None) -> list[Value]:
        """Does the same with one loop over all the calls."""
        batch = _CallBatch(self._code, len(rows) * self._real.lanes, len(rows[0]))
        results = list(map(batch.add, rows))
        with nullcontext() if needed is None else self._code.when(needed):
            batch.run(self._loop(op, batch))
        return results

    def _write_unbatched(self, graph: Graph, wanted: set[int]) -> Iterator[tuple[int, Value]]:
        """Writes for a GPU's thread, which skips a function in a branch that it does not take."""
        values: dict[int, Value] = {}
        guard_of = guards(graph, wanted)
        for index in _depth_first(graph, wanted):
            node = graph[index]
            args = [values[arg] for arg in node.args]
            if node.op in ELEMENTARY:
                known = frozenset(part for part in guard_of[index] if part[0] in values)
                needed = holds(known, values.__getitem__) if known else None
                values[index] = self._call_in_turn(node.op, [args], needed)[0].load(self._real)
            elif _is_batched(node):
                raise ToolError(
                    f"The reference computes {node.op} with the C library, whose bits a GPU cannot "
                    'give. Run this model with device="cpu".'
                )
            else:
                values[index] = self._apply(node, args)
            if index in wanted:
                yield index, values[index]

    def _apply(self, node: Node, args: list[Value]) -> Value:
        if node.op == "arg":
            return self._argument(node["label"])
        if node.op == "const":
            type = self._real.of("i1") if node.format == BOOL else self._real
            return self._code.constant(type, float(node["value"]))
        if node.op == "rom":
            contents = np.asarray(node["contents"], np.float64)
            address = (args[0] > 0.0).choose(args[0], 0.0).at_most(len(contents) - 1)  # NaN too
            table = self._code.table(contents.tobytes())
            return table.gather(address.convert("fptosi", "i32"), "double")
        if node.op in _INTRINSICS:
            return args[0].intrinsic(_INTRINSICS[node.op])
        return _OPERATORS[node.op](*args)

    def _loop(self, op: str, batch: "_CallBatch") -> Function:
        """The function that applies an operator to a batch, in place of the first operands.

        It takes a count, and an array for each operand.
        """
        if (op, batch.type.lanes) not in self._loops:
            code = Function(self._code.module, [WORD, *[POINTER] * len(batch.arrays)])
            size, *arrays = code.parameters
            type = batch.type if op in ELEMENTARY else Type("double")
            with code.count(size.like(0), size, type.lanes) as first:
                operands = [array.at(first).load(type) for array in arrays]
                result = ELEMENTARY[op](*operands) if op in ELEMENTARY else _call_c(op, operands)
                arrays[0].at(first).store(result)
            self._loops[op, batch.type.lanes] = code.finish()
        return self._loops[op, batch.type.lanes]


def _depth_first(graph: Graph, wanted: set[int]) -> list[int]:
    """The needed nodes, with one result finished before the next, so that few values are live."""
    order: dict[int, None] = {}
    stack = sorted(wanted, reverse=True)
    while stack:
        if missing := [arg for arg in graph[stack[-1]].args if arg not in order]:
            stack.append(missing[0])
        else:
            order[stack.pop()] = None
    return list(order)


def _call_c(op: str, operands: list[Value]) -> Value:
    """Calls the C library, for an elementary function that has no vector code of ours."""
    name = FUNCTIONS[op].c_name
    try:
        ctypes.CDLL(None)[name]  # LLVM would abort the process on a symbol that it cannot find
    except AttributeError:
        raise ToolError(
            f"The reference engine computes {op} with the C library's {name}, which is missing. "
            f"Correct the c_name in the definition of {op}."
        ) from None
    return operands[0].code.external(operands[0].type, name, operands)


class _CallBatch:
    """The operands of some calls to one function, in arrays on the stack."""

    def __init__(self, code: Function, size: int, operands: int) -> None:
        lanes = min(vector_bits() // 64 * REGISTERS_AT_ONCE, 1 << (size - 1).bit_length())
        while lanes > vector_bits() // 64 and -size % lanes > size // 8:  # too much padding
            lanes //= 2
        self._code, self._filled, self.type = code, 0, Type("double", lanes)
        self._size = size + -size % lanes
        self.arrays = [code.reserve(8 * self._size) for _ in range(operands)]

    def add(self, operands: list[Value]) -> Value:
        """Gives the address that the result will have."""
        places = [array.at(self._filled) for array in self.arrays]
        for place, operand in zip(places, operands, strict=True):
            place.store(operand)
        self._filled += operands[0].type.lanes
        return places[0]

    def run(self, loop: Function) -> None:
        if padding := self._size - self._filled:  # leftovers could be subnormal, and slow
            self.add([self._code.constant(Type("double", padding), 1.0)] * len(self.arrays))
        self._code.call(loop, [self._code.constant(WORD, self._size), *self.arrays])
