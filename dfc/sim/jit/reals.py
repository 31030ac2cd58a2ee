"""Writes LLVM IR for a block on real numbers, as operations on float64.

An elementary function is a long series of dependent operations. So the calls that can be made at
once form a batch, and one loop does them all. That keeps the processor busy, builds quickly,
and fills whole vectors even for one evaluation of the step.
"""

import ctypes
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext

import numpy as np

from dfc.ir import BOOL, Graph, Node
from dfc.ir.operator_table import FUNCTIONS
from dfc.ir.reals.evaluate import ancestors
from dfc.sim.jit.code import POINTER, WORD, Function, Type, Value
from dfc.sim.jit.elementary import ELEMENTARY
from dfc.sim.jit.float64 import FMA
from dfc.sim.jit.guards import ALWAYS, Guard, any_lane, guards
from dfc.sim.jit.machine import vector_bits
from dfc.util.errors import ToolError

FUNCTION_COST = 30  # in plain operations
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
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "sin": "sin", "cos": "cos"}


def _is_batched(node: Node) -> bool:
    return node.op in FUNCTIONS and node.op not in _INTRINSICS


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
        in_registers = self._real.lanes >= vector_bits() // 64  # else a batch fills the lanes
        guarded = _guards_of_calls(graph, wanted) if in_registers else {}
        for nodes in _rounds(graph, wanted, guarded):
            keys = {i: (graph[i].op, guarded.get(i, ALWAYS)) for i in nodes}
            batches: dict[tuple[str, Guard], _CallBatch] = {}
            for index in nodes:
                node = graph[index]
                args = list(map(value, node.args))
                if not _is_batched(node):
                    values[index] = self._apply(node, args)
                    if index in wanted:
                        yield index, values[index]
                    continue
                if (key := keys[index]) not in batches:
                    calls = sum(other == key for other in keys.values())
                    batches[key] = _CallBatch(self._code, calls * self._real.lanes, len(args))
                waiting[index] = batches[key].add(args)
            for (op, guard), batch in batches.items():
                with self._code.when(any_lane(guard, value)) if guard else nullcontext():
                    batch.run(self._loop(op, batch))
            yield from ((i, value(i)) for i in nodes if i in wanted and _is_batched(graph[i]))

    def _write_unbatched(self, graph: Graph, wanted: set[int]) -> Iterator[tuple[int, Value]]:
        """Computes each function where it stands, so that a GPU's thread needs few registers."""
        values: dict[int, Value] = {}
        for index in ancestors(graph.nodes, wanted):
            node = graph[index]
            args = [values[arg] for arg in node.args]
            if node.op in ELEMENTARY:
                values[index] = ELEMENTARY[node.op](*args)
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


def _earliest_rounds(graph: Graph) -> list[int]:
    """For each node, how many batches must run before it, one after another."""
    earliest: list[int] = []
    for node in graph.nodes:
        after = (earliest[arg] + (_is_batched(graph[arg])) for arg in node.args)
        earliest.append(max(after, default=0))
    return earliest


def _guards_of_calls(graph: Graph, wanted: set[int]) -> dict[int, Guard]:
    """The guard of each call of a function, in conditions that are known by its round."""
    earliest = _earliest_rounds(graph)
    return {
        index: frozenset(x for x in guard if earliest[x[0]] <= earliest[index])
        for index, guard in guards(graph, wanted).items()
        if _is_batched(graph[index])
    }


def _rounds(graph: Graph, wanted: set[int], guarded: Mapping[int, Guard]) -> list[list[int]]:
    """The nodes to compute before each round of batches, and last those that follow all.

    A function joins the first round that it can. Anything else waits until it is needed.
    """
    earliest, due = _earliest_rounds(graph), dict.fromkeys(wanted, len(graph.nodes))
    for index, guard in guarded.items():
        due.update((node, min(earliest[index], due.get(node, len(earliest)))) for node, _ in guard)
    rounds: dict[int, list[int]] = defaultdict(list)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if index in due:
            round = earliest[index] if _is_batched(node) else due[index]
            rounds[round].append(index)
            due.update((arg, min(round, due.get(arg, round))) for arg in node.args)
    return [rounds[round][::-1] for round in sorted(rounds)]
