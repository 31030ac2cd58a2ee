"""Blocks, and the parts of a core as plain Amaranth."""

from amaranth.hdl import Module, Signal, Value
from amaranth.lib.memory import Memory

from dfc.backends.verilog.circuit import Circuit
from dfc.backends.verilog.datapath import Datapath
from dfc.backends.verilog.parts import BLOCK_RAM, Block, Parts, Ram


def build_block(
    circuit: Circuit, parts: Parts, block: Block, inputs: list[Value], outputs: list[Signal]
) -> Module:
    """A block between signals, which are as `Parts.block` describes."""
    pipeline, (enable, clear) = block.pipeline, inputs[:2]
    arguments, results = iter(inputs[2:]), iter(outputs)
    shared: dict[int, Memory] = {}
    for _ in range(block.copies):
        path = Datapath(circuit, parts, pipeline, [enable], clear)
        path.tables |= shared
        for index, _ in pipeline.graph.find("arg"):
            path.define(index, next(arguments), 0)
        for _, node in pipeline.graph.find("ret"):
            circuit.drive(next(results), path.at(node.args[0], pipeline.latency))
        path.finish()
        shared = {index: path.tables[index] for index in block.shared_tables}
    return circuit.module


class Inlined:
    """Elaborates every part anew, which any Amaranth backend and its simulator can take."""

    def block(self, block: Block, inputs: list[Value], outputs: list[Signal]) -> Module:
        return build_block(Circuit(), self, block, inputs, outputs)

    def ram(self, ram: Ram) -> Module:
        module = Module()
        clocked = ram.read_enable is not None
        attrs = BLOCK_RAM if clocked and not ram.read_first else {}
        module.submodules.entries = memory = Memory(
            shape=len(ram.write_data), depth=ram.depth, init=[], attrs=attrs
        )
        write = memory.write_port()
        read = memory.read_port(domain="sync" if clocked else "comb")
        module.d.comb += [
            write.en.eq(ram.write_enable),
            write.addr.eq(ram.write_address),
            write.data.eq(ram.write_data),
            read.addr.eq(ram.read_address),
            ram.read_data.eq(read.data),
        ]
        if clocked:
            module.d.comb += read.en.eq(ram.read_enable)
        return module

    def own_register(self, value: Value, held: Value) -> Module:
        module = Module()
        module.d.sync += held.eq(value)
        return module
