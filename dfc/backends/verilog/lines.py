"""The registers and RAM that carry each value from tap to tap."""

from typing import TYPE_CHECKING

from amaranth.hdl import Cat, Signal, Value

from dfc.backends.verilog.parts import Ram
from dfc.schedule.lines import stretches
from dfc.schedule.pipeline import Bank, Stretch

if TYPE_CHECKING:
    from dfc.backends.verilog.datapath import Datapath


def build_lines(path: "Datapath") -> None:
    banked = {stretch for bank in path.pipeline.banks for stretch in bank.stretches}
    for stretch in stretches(path.pipeline):
        if stretch not in banked:
            name = f"{path.name(stretch.node, stretch.first)}_to{stretch.last}"
            value = path.at(stretch.node, stretch.first)
            value = path.circuit.shift(name, value, stretch.length, _enable(path, stretch))
            path.circuit.drive(path.at(stretch.node, stretch.last), value)
    for bank in path.pipeline.banks:
        _build_bank(path, bank)


def _enable(path: "Datapath", stretch: Stretch) -> Value:
    return path.moves(stretch.last) if stretch.turn is None else path.beats[stretch.turn]


def _build_bank(path: "Datapath", bank: Bank) -> None:
    circuit, (first, *_) = path.circuit, bank.stretches
    name, depth = f"lines_of{first.length}", first.length - 1
    moves = _enable(path, first)
    values = Cat(path.at(stretch.node, stretch.first) for stretch in bank.stretches)
    entry = circuit.signal(f"{name}_entry", len(values))
    read, _ = circuit.pointer(f"{name}_read", depth, moves, path.clear)
    write: Signal = read
    if bank.in_block_ram:  # its own register makes up for writing one entry behind
        write = circuit.signal(f"{name}_write", len(read))
        circuit.load(write, read, moves, clear=path.clear, to=depth - 1)
    enable = moves if bank.in_block_ram else None
    ram = Ram(depth, moves, write, values, read, entry, enable, distributed=not bank.in_block_ram)
    path.submodule(f"{name}_ram", path.parts.ram(ram))
    ends = Cat(path.at(stretch.node, stretch.last) for stretch in bank.stretches)
    circuit.module.d.comb += ends.eq(circuit.register(name, entry, moves))
