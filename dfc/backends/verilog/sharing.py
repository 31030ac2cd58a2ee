"""Operators that several nodes take turns on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from amaranth.hdl import Cat, Const, Mux, Shape, Value

from dfc.backends.identifiers import plain
from dfc.backends.verilog.circuit import Circuit, any_of, fit, shape_of
from dfc.backends.verilog.parts import Block
from dfc.schedule.resource_sharing import unit_formats, unit_operands

if TYPE_CHECKING:
    from dfc.backends.verilog.datapath import Datapath


def build_turns(circuit: Circuit, interval: int, moves: Value, clear: Value) -> list[Value]:
    """One flag of these is set: that of the stages, modulo the interval, that may hold a tick."""
    if interval == 1:
        return [Const(1)]
    ring = circuit.signal("turn", interval)
    circuit.load(ring, Cat(ring[-1], ring[:-1]), moves, clear=clear, to=1)
    return list(ring)


def build_unit(path: "Datapath", members: Sequence[int]) -> None:
    circuit, pipeline, graph = path.circuit, path.pipeline, path.graph
    first = graph[members[0]]
    block = pipeline.blocks.get(members[0])
    name = f"shared_{plain(block.graph.name) if block else first.op}{members[0]}"
    moves = path.moves(pipeline.latency)
    turns = [path.turns[pipeline.start[index] % pipeline.interval] for index in members]
    operands = []
    for port, format in enumerate(unit_formats(graph, members)):
        choices = [path.at(unit_operands(graph, i)[port], pipeline.start[i]) for i in members]
        chosen = _chosen(turns, choices, shape_of(format))
        operands.append(circuit.register(f"{name}_operand{port}", chosen, moves))
    if block is None:
        product = circuit.register(name, operands[0] * operands[1], moves)
        for index in members:
            path.define(index, product, pipeline.ready[index])
        return
    results = path.results(name, block)
    path.submodule(name, path.parts.block(Block(block), [moves, path.clear, *operands], results))
    for index in members:
        path.define_picks(index, results, pipeline.ready[index])


def _chosen(turns: Sequence[Value], choices: Sequence[Value], shape: Shape) -> Value:
    if len(choices) == 1:
        return fit(choices[0], shape)
    half = len(choices) // 2
    return Mux(
        any_of(turns[:half]),
        _chosen(turns[:half], choices[:half], shape),
        _chosen(turns[half:], choices[half:], shape),
    )
