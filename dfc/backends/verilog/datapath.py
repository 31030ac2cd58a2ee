"""The values of a pipeline, and the lines that carry each to the stages that use it."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, pairwise

from amaranth.hdl import Const, Mux, Signal, Value
from amaranth.lib.memory import Memory

from dfc.backends.identifiers import plain
from dfc.backends.verilog.circuit import ALWAYS, Circuit, shape_of
from dfc.backends.verilog.lines import build_lines
from dfc.backends.verilog.parts import Block, Parts
from dfc.backends.verilog.primitives import primitive
from dfc.backends.verilog.sharing import build_turns, build_unit
from dfc.ir import VOID, Node
from dfc.ir.ops import PRIMITIVES
from dfc.schedule.delay_lines import tap_stage
from dfc.schedule.pipeline import Pipeline

SMALL_ROM_BITS = 512  # up to here, synthesis chooses between logic and block RAM
LARGE = 250  # nodes; a larger block has its own copy of the enable, which can be placed near it


class Datapath:
    """Builds the nodes that blocks and kernels have in common. Call `finish` last.

    The intakes cut the stages into segments. `moving` says for each whether it moves on this clock.
    The stages past the release always do.
    """

    def __init__(
        self,
        circuit: Circuit,
        parts: Parts,
        pipeline: Pipeline,
        moving: Sequence[Value],
        clear: Value,
        will_move: Value | None = None,
    ) -> None:
        """`will_move`, if known, is what the last of `moving` will be on the next clock."""
        self.circuit, self.parts, self.pipeline, self.clear = circuit, parts, pipeline, clear
        self.graph = pipeline.graph
        self._moving, self._will_move = moving, will_move
        self.turns = build_turns(circuit, pipeline.interval, moving[-1], clear)
        self.beats = [moving[-1] & turn for turn in self.turns]
        self._values = {
            index: self._declare(index, node)
            for index, node in enumerate(self.graph.nodes)
            if node.format != VOID and node.op != "ret"
        }
        self.tables: dict[int, Memory] = {}  # of each `rom`
        self._taps: dict[int, dict[int, Signal]] = {}
        self._picks: dict[int, list[int]] = {}
        for index, node in self.graph.find("pick"):
            self._picks.setdefault(node.args[0], []).append(index)

    def _declare(self, index: int, node: Node) -> Value:
        if node.op == "const":
            return Const(node["value"], shape_of(node.format))
        name = self.name(index, self.pipeline.ready[index])
        return self.circuit.signal(name, shape_of(node.format))

    def name(self, index: int, stage: int) -> str:
        node = self.graph[index]
        if word := node.name or node.attrs.get("label"):
            return f"{plain(word)}_s{stage}"
        # A file and line are left out, so that the text does not change when the source moves.
        place = node.origin.place
        variable = f"{plain(place)}_" if place and ":" not in place else ""
        return f"{variable}{node.op}{index}_s{stage}"

    def moves(self, stage: int) -> Value:
        """The enable of the registers that hold the tick at this stage."""
        return [*self._moving, ALWAYS][bisect_left(self.pipeline.stall_boundaries, stage)]

    def value(self, index: int) -> Value:
        """A node's value at the stage where it is ready."""
        return self._values[index]

    def at(self, index: int, stage: int) -> Value:
        if self._is_static(index) or stage == self.pipeline.ready[index]:
            return self._values[index]
        assert stage > self.pipeline.ready[index], f"%{index} is used before it is ready"
        taps, stage = self._taps.setdefault(index, {}), tap_stage(self.pipeline, index, stage)
        if stage not in taps:
            taps[stage] = self.circuit.signal(self.name(index, stage), self._values[index].shape())
        return taps[stage]

    def operands(self, index: int) -> list[Value]:
        return [self.at(arg, self.pipeline.start[index]) for arg in self.graph[index].args]

    def define(self, index: int, value: Value, stage: int) -> None:
        """Gives a node the value that it has at `stage`, through the registers still to come."""
        result, ready = self._values[index], self.pipeline.ready[index]
        if stage >= ready:
            self.circuit.drive(result, value)
            return
        for step in range(stage + 1, ready + 1):
            held = result
            if step < ready:
                held = self.circuit.signal(self.name(index, step), result.shape())
            value = self.circuit.load(held, value, self.enable(index, step))

    def define_picks(self, index: int, values: Sequence[Value], stage: int) -> None:
        for pick in self._picks.get(index, []):
            self.define(pick, values[self.graph[pick]["index"]], stage)

    def enable(self, index: int, stage: int) -> Value | None:
        """Static values follow the scalars on every clock."""
        return None if self._is_static(index) else self.moves(stage)

    def _is_static(self, index: int) -> bool:
        return index in self.pipeline.static or self.graph[index].op == "const"

    def submodule(self, name: str, part: object) -> None:
        self.circuit.module.submodules[self.circuit.names.fresh(name)] = part

    def finish(self) -> None:
        shared = {index for members in self.pipeline.units for index in members}
        shared |= {pair.second for pair in self.pipeline.rom_pairs}
        rom_pairs = {pair.first: pair for pair in self.pipeline.rom_pairs}
        for index, node in enumerate(self.graph.nodes):
            if index in shared:
                continue
            if pair := rom_pairs.get(index):
                self._call([index, pair.second], Block(self.pipeline.blocks[index], pair.tables))
            elif node.op == "call":
                self._call([index], Block(self.pipeline.blocks[index]))
            elif node.op == "rom":
                self._rom(index, node)
            elif node.op == "wire" or (node.op in PRIMITIVES and node.op != "const"):
                value = primitive(node, self.operands(index))
                self.define(index, value, self.pipeline.start[index])
        for members in self.pipeline.units:
            build_unit(self, members)
        build_lines(self)

    def _call(self, calls: list[int], block: Block) -> None:
        """Builds one call for each copy of the block."""
        graph, latency, start = block.pipeline.graph, block.pipeline.latency, self.pipeline.start
        names = [f"{plain(self.graph[index].name or graph.name)}_call{index}" for index in calls]
        results = [self.results(name, block.pipeline) for name in names]
        first, name = calls[0], names[0]
        enable = ALWAYS if self._is_static(first) else self.moves(start[first] + latency)
        foreseen = enable is self._moving[-1] and _size(block.pipeline) > LARGE
        if foreseen and self._will_move is not None:
            enable = self.circuit.signal(f"{name}_enable")
            self.submodule(f"{name}_enabler", self.parts.own_register(self._will_move, enable))
        inputs = [enable, self.clear, *chain(*map(self.operands, calls))]
        self.submodule(name, self.parts.block(block, inputs, [*chain(*results)]))
        for index, values in zip(calls, results, strict=True):
            self.define_picks(index, values, start[index] + latency)

    def results(self, name: str, block: Pipeline) -> list[Signal]:
        return [
            self.circuit.signal(f"{name}_{plain(ret['label'])}", shape_of(ret.format))
            for _, ret in block.graph.find("ret")
        ]

    def _rom(self, index: int, node: Node) -> None:
        (address,) = self.operands(index)
        if index not in self.tables:
            bits = min(len(address), max(len(node["contents"]) - 1, 1).bit_length())
            in_ram = self.pipeline.ready[index] > self.pipeline.start[index]
            large = node.format.width << bits > SMALL_ROM_BITS
            self.tables[index] = table = Memory(
                shape=node.format.width,
                depth=1 << bits,
                init=node["contents"][: 1 << bits],
                attrs={"rom_style": "block"} if in_ram and large else {},
            )
            self.submodule(f"{self.name(index, self.pipeline.start[index])}_table", table)
        self.read(index, self.tables[index], address)

    def read(self, index: int, memory: Memory, address: Value) -> None:
        """Defines a node as an entry of `memory`, or zero past its end."""
        enable = self.read_enable(index)
        port = memory.read_port(domain="comb" if enable is None else "sync")
        self.circuit.named(self.name(index, self.pipeline.start[index]), port)
        self.circuit.drive(port.addr, address)
        if enable is not None:
            self.circuit.drive(port.en, enable)
        self.define_entry(index, port.data, beyond(address, memory.depth))

    def read_enable(self, index: int) -> Value | None:
        """That of the block RAM that a node reads, or None if it reads at once."""
        stage = self.pipeline.start[index] + 1
        if self.pipeline.ready[index] < stage:
            return None
        return ALWAYS if self._is_static(index) else self.moves(stage)

    def define_entry(self, index: int, entry: Value, outside: Value | None) -> None:
        stage, enable = self.pipeline.start[index], self.read_enable(index)
        if enable is not None:
            stage += 1
            if outside is not None:
                outside = self.circuit.register(f"outside_s{stage}", outside, enable)
        self.define(index, entry if outside is None else Mux(outside, 0, entry), stage)

    def carry(self, name: str, value: Value, stage: int, to: int) -> Value:
        """A tick's `value`, carried along with it from one stage to a later one."""
        stall_boundaries = [cut for cut in self.pipeline.stall_boundaries if stage < cut < to]
        for first, last in pairwise([stage, *stall_boundaries, to]):
            value = self.circuit.shift(name, value, last - first, self.moves(last))
        return value


def _size(block: Pipeline) -> int:
    return len(block.graph.nodes) + sum(map(_size, block.blocks.values()))


def beyond(address: Value, depth: int) -> Value | None:
    """Whether an address is past the end, or None if it cannot be."""
    if depth >= 1 << len(address):
        return None
    bits = (depth - 1).bit_length()
    return address[bits:].any() if depth == 1 << bits else address >= depth
