"""Builds a block's module, and makes a core's submodules as plain Amaranth."""

from amaranth.hdl import Module, Signal, Value
from amaranth.lib.memory import Memory

from dfc.backends.verilog.builder import RtlBuilder
from dfc.backends.verilog.datapath import Datapath
from dfc.backends.verilog.submodules import (
    BLOCK_RAM,
    ULTRA_RAM,
    BlockSpec,
    RamPorts,
    SubmoduleFactory,
)


def build_block(
    rtl: RtlBuilder,
    factory: SubmoduleFactory,
    block: BlockSpec,
    inputs: list[Value],
    outputs: list[Signal],
) -> Module:
    """Builds a block between signals, which are in the order of `SubmoduleFactory.block`."""
    pipeline, (enable, clear) = block.pipeline, inputs[:2]
    arguments, results = iter(inputs[2:]), iter(outputs)
    shared: dict[int, Memory] = {}
    for _ in range(block.copies):
        datapath = Datapath(rtl, factory, pipeline, [enable], clear)
        datapath.tables |= shared
        for index, _ in pipeline.graph.find("arg"):
            datapath.define(index, next(arguments), 0)
        for _, node in pipeline.graph.find("ret"):
            rtl.drive(next(results), datapath.at(node.args[0], pipeline.latency))
        datapath.finish()
        shared = {index: datapath.tables[index] for index in block.shared_tables}
    return rtl.module


class InlineFactory:
    """Elaborates every submodule anew, so that any Amaranth backend or simulator can take it."""

    def block(self, block: BlockSpec, inputs: list[Value], outputs: list[Signal]) -> Module:
        return build_block(RtlBuilder(), self, block, inputs, outputs)

    def ram(self, ram: RamPorts) -> Module:
        module = Module()
        clocked = ram.read_enable is not None
        attrs = ULTRA_RAM if ram.ultra else BLOCK_RAM if clocked and not ram.read_first else {}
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

    def kept_register(self, value: Value, held: Value) -> Module:
        module = Module()
        module.d.sync += held.eq(value)
        return module
