"""The registers and RAM that carry each value from tap to tap."""

from typing import TYPE_CHECKING

from amaranth.hdl import Cat, Signal, Value

from dfc.backends.verilog.parts import Ram
from dfc.schedule.delay_lines import delay_segments
from dfc.schedule.pipeline import DelaySegment, RamShiftRegister

if TYPE_CHECKING:
    from dfc.backends.verilog.datapath import Datapath


def build_lines(path: "Datapath") -> None:
    banked = {segment for bank in path.pipeline.ram_shift_registers for segment in bank.segments}
    for segment in delay_segments(path.pipeline):
        if segment not in banked:
            name = f"{path.name(segment.node, segment.first)}_to{segment.last}"
            value = path.at(segment.node, segment.first)
            value = path.circuit.shift(name, value, segment.length, _enable(path, segment))
            path.circuit.drive(path.at(segment.node, segment.last), value)
    for bank in path.pipeline.ram_shift_registers:
        _build_bank(path, bank)


def _enable(path: "Datapath", segment: DelaySegment) -> Value:
    return path.moves(segment.last) if segment.slot is None else path.beats[segment.slot]


def _build_bank(path: "Datapath", bank: RamShiftRegister) -> None:
    circuit, (first, *_) = path.circuit, bank.segments
    name, depth = f"lines_of{first.length}", first.length - 1
    moves = _enable(path, first)
    values = Cat(path.at(segment.node, segment.first) for segment in bank.segments)
    entry = circuit.signal(f"{name}_entry", len(values))
    read, _ = circuit.pointer(f"{name}_read", depth, moves, path.clear)
    write: Signal = read
    if bank.in_block_ram:  # its own register makes up for writing one entry behind
        write = circuit.signal(f"{name}_write", len(read))
        circuit.load(write, read, moves, clear=path.clear, to=depth - 1)
    enable = moves if bank.in_block_ram else None
    ram = Ram(depth, moves, write, values, read, entry, enable, distributed=not bank.in_block_ram)
    path.submodule(f"{name}_ram", path.parts.ram(ram))
    ends = Cat(path.at(segment.node, segment.last) for segment in bank.segments)
    circuit.module.d.comb += ends.eq(circuit.register(name, entry, moves))
