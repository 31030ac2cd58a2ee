"""A pipeline's datapath: its operators, ROMs, block instances, delay lines and shared units."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain, pairwise

from amaranth.hdl import Cat, Const, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory

from dfc.backends.identifiers import plain
from dfc.backends.verilog.builder import ALWAYS, RtlBuilder, any_of, resize, shape_of
from dfc.backends.verilog.primitives import primitive
from dfc.backends.verilog.submodules import BlockSpec, RamPorts, SubmoduleFactory
from dfc.ir import VOID, Node
from dfc.ir.operator_table import PRIMITIVES
from dfc.schedule.delay_lines import delay_segments, tap_stage
from dfc.schedule.pipeline import DelaySegment, Pipeline, RamShiftRegister
from dfc.schedule.resource_sharing import unit_formats, unit_operands

SMALL_ROM_BITS = 512  # up to here, synthesis chooses between logic and block RAM
# A block with more nodes gets its own copy of the enable register, which cuts the fanout.
OWN_ENABLE_NODES = 250


class Datapath:
    """Builds the nodes that blocks and kernels have in common. Call `finish` last.

    `moving` has the clock enable of each stall domain. The stages past the last never stall.
    `will_move`, if known, is what the last enable will be on the next clock.
    """

    def __init__(
        self,
        rtl: RtlBuilder,
        factory: SubmoduleFactory,
        pipeline: Pipeline,
        moving: Sequence[Value],
        clear: Value,
        will_move: Value | None = None,
    ) -> None:
        self.rtl, self.factory, self.pipeline, self.clear = rtl, factory, pipeline, clear
        self.graph = pipeline.graph
        self._moving, self._will_move = moving, will_move
        self.slots = _slot_counter(rtl, pipeline.interval, moving[-1], clear)
        self.slot_enables = [moving[-1] & slot for slot in self.slots]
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
        return self.rtl.signal(name, shape_of(node.format))

    def name(self, index: int, stage: int) -> str:
        """The name of a node's signal at a stage, from the user's name for it if there is one."""
        node = self.graph[index]
        if word := node.name or node.attrs.get("label"):
            return f"{plain(word)}_s{stage}"
        # A file and line are left out, so that the text does not change when the source moves.
        place = node.origin.place
        variable = f"{plain(place)}_" if place and ":" not in place else ""
        return f"{variable}{node.op}{index}_s{stage}"

    def moves(self, stage: int) -> Value:
        """The clock enable of the registers that hold the tick at this stage."""
        return [*self._moving, ALWAYS][bisect_left(self.pipeline.stall_boundaries, stage)]

    def value(self, index: int) -> Value:
        """A node's value at the stage where it is ready."""
        return self._values[index]

    def at(self, index: int, stage: int) -> Value:
        """A node's value at a later stage, which is a tap on its delay line."""
        if self._is_static(index) or stage == self.pipeline.ready[index]:
            return self._values[index]
        assert stage > self.pipeline.ready[index], f"%{index} is used before it is ready"
        taps, stage = self._taps.setdefault(index, {}), tap_stage(self.pipeline, index, stage)
        if stage not in taps:
            taps[stage] = self.rtl.signal(self.name(index, stage), self._values[index].shape())
        return taps[stage]

    def operands(self, index: int) -> list[Value]:
        """A node's operands at the stage where it starts."""
        return [self.at(arg, self.pipeline.start[index]) for arg in self.graph[index].args]

    def define(self, index: int, value: Value, stage: int) -> None:
        """Drives a node from its value at `stage`, through registers up to its ready stage."""
        result, ready = self._values[index], self.pipeline.ready[index]
        if stage >= ready:
            self.rtl.drive(result, value)
            return
        for step in range(stage + 1, ready + 1):
            held = result
            if step < ready:
                held = self.rtl.signal(self.name(index, step), result.shape())
            value = self.rtl.load(held, value, self.enable(index, step))

    def define_picks(self, index: int, values: Sequence[Value], stage: int) -> None:
        """Drives the `pick`s of a call or an input from its results at `stage`."""
        for pick in self._picks.get(index, []):
            self.define(pick, values[self.graph[pick]["index"]], stage)

    def enable(self, index: int, stage: int) -> Value | None:
        """The clock enable of a node's register. A static value has none: it always loads."""
        return None if self._is_static(index) else self.moves(stage)

    def _is_static(self, index: int) -> bool:
        return index in self.pipeline.static or self.graph[index].op == "const"

    def submodule(self, name: str, part: object) -> None:
        self.rtl.module.submodules[self.rtl.names.fresh(name)] = part

    def finish(self) -> None:
        """Builds the operators, ROMs and calls, and then the shared units and the delay lines."""
        shared = {index for members in self.pipeline.units for index in members}
        shared |= {pair.second for pair in self.pipeline.rom_pairs}
        pairs = {pair.first: pair for pair in self.pipeline.rom_pairs}
        for index, node in enumerate(self.graph.nodes):
            if index in shared:
                continue
            if pair := pairs.get(index):
                self._call(
                    [index, pair.second], BlockSpec(self.pipeline.blocks[index], pair.tables)
                )
            elif node.op == "call":
                self._call([index], BlockSpec(self.pipeline.blocks[index]))
            elif node.op == "rom":
                self._rom(index, node)
            elif node.op == "wire" or (node.op in PRIMITIVES and node.op != "const"):
                value = primitive(node, self.operands(index))
                self.define(index, value, self.pipeline.start[index])
        for members in self.pipeline.units:
            _build_shared_unit(self, members)
        _build_delay_lines(self)

    def _call(self, calls: list[int], block: BlockSpec) -> None:
        """Instantiates a block for one call, or for a pair of calls that share its ROMs."""
        graph, latency, start = block.pipeline.graph, block.pipeline.latency, self.pipeline.start
        names = [f"{plain(self.graph[index].name or graph.name)}_call{index}" for index in calls]
        results = [self.results(name, block.pipeline) for name in names]
        first, name = calls[0], names[0]
        enable = ALWAYS if self._is_static(first) else self.moves(start[first] + latency)
        duplicated = enable is self._moving[-1] and _size(block.pipeline) > OWN_ENABLE_NODES
        if duplicated and self._will_move is not None:
            enable = self.rtl.signal(f"{name}_enable")
            self.submodule(f"{name}_enabler", self.factory.kept_register(self._will_move, enable))
        inputs = [enable, self.clear, *chain(*map(self.operands, calls))]
        self.submodule(name, self.factory.block(block, inputs, [*chain(*results)]))
        for index, values in zip(calls, results, strict=True):
            self.define_picks(index, values, start[index] + latency)

    def results(self, name: str, block: Pipeline) -> list[Signal]:
        """Declares a signal for each result of a block."""
        return [
            self.rtl.signal(f"{name}_{plain(ret['label'])}", shape_of(ret.format))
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
                # Left to choose, Yosys may take a block RAM for a table that is timed as logic.
                attrs={"rom_style": "block" if in_ram else "logic"} if large else {},
            )
            self.submodule(f"{self.name(index, self.pipeline.start[index])}_table", table)
        self.read(index, self.tables[index], address)

    def read(self, index: int, memory: Memory, address: Value) -> None:
        """Defines a node as an entry of `memory`, or zero past its end."""
        enable = self.read_enable(index)
        port = memory.read_port(domain="comb" if enable is None else "sync")
        self.rtl.named(self.name(index, self.pipeline.start[index]), port)
        self.rtl.drive(port.addr, address)
        if enable is not None:
            self.rtl.drive(port.en, enable)
        self.define_entry(index, port.data, out_of_range(address, memory.depth))

    def read_enable(self, index: int) -> Value | None:
        """The read enable of a node's block RAM, or None if its read is asynchronous."""
        stage = self.pipeline.start[index] + 1
        if self.pipeline.ready[index] < stage:
            return None
        return ALWAYS if self._is_static(index) else self.moves(stage)

    def define_entry(self, index: int, entry: Value, outside: Value | None) -> None:
        """Drives a node from a memory's read data, or with zero if the address was `outside`."""
        stage, enable = self.pipeline.start[index], self.read_enable(index)
        if enable is not None:
            stage += 1
            if outside is not None:
                outside = self.rtl.register(f"outside_s{stage}", outside, enable)
        self.define(index, entry if outside is None else Mux(outside, 0, entry), stage)

    def carry(self, name: str, value: Value, stage: int, to: int) -> Value:
        """Delays a control value, so that it stays with its tick from `stage` to `to`."""
        stall_boundaries = [cut for cut in self.pipeline.stall_boundaries if stage < cut < to]
        for first, last in pairwise([stage, *stall_boundaries, to]):
            value = self.rtl.shift(name, value, last - first, self.moves(last))
        return value


def _size(block: Pipeline) -> int:
    return len(block.graph.nodes) + sum(map(_size, block.blocks.values()))


def out_of_range(address: Value, depth: int) -> Value | None:
    """Whether an address is past the end, or None if it cannot be."""
    if depth >= 1 << len(address):
        return None
    bits = (depth - 1).bit_length()
    return address[bits:].any() if depth == 1 << bits else address >= depth


def _build_delay_lines(datapath: Datapath) -> None:
    """Builds the flip-flops and RAM that carry each value from tap to tap."""
    in_ram = {
        segment for spec in datapath.pipeline.ram_shift_registers for segment in spec.segments
    }
    for segment in delay_segments(datapath.pipeline):
        if segment not in in_ram:
            name = f"{datapath.name(segment.node, segment.first)}_to{segment.last}"
            value = datapath.at(segment.node, segment.first)
            value = datapath.rtl.shift(
                name, value, segment.length, _segment_enable(datapath, segment)
            )
            datapath.rtl.drive(datapath.at(segment.node, segment.last), value)
    for spec in datapath.pipeline.ram_shift_registers:
        _build_ram_shift_register(datapath, spec)


def _segment_enable(datapath: Datapath, segment: DelaySegment) -> Value:
    return (
        datapath.moves(segment.last)
        if segment.slot is None
        else datapath.slot_enables[segment.slot]
    )


def _build_ram_shift_register(datapath: Datapath, spec: RamShiftRegister) -> None:
    """Builds delay segments as a circular buffer in RAM with an output register."""
    rtl, (first, *_) = datapath.rtl, spec.segments
    name, depth = f"lines_of{first.length}", first.length - 1
    moves = _segment_enable(datapath, first)
    values = Cat(datapath.at(segment.node, segment.first) for segment in spec.segments)
    entry = rtl.signal(f"{name}_entry", len(values))
    read, _ = rtl.pointer(f"{name}_read", depth, moves, datapath.clear)
    write: Signal = read
    if spec.in_block_ram:  # the RAM's read register makes up for writing one entry behind
        write = rtl.signal(f"{name}_write", len(read))
        rtl.load(write, read, moves, clear=datapath.clear, to=depth - 1)
    enable = moves if spec.in_block_ram else None
    ram = RamPorts(
        depth, moves, write, values, read, entry, enable, distributed=not spec.in_block_ram
    )
    datapath.submodule(f"{name}_ram", datapath.factory.ram(ram))
    ends = Cat(datapath.at(segment.node, segment.last) for segment in spec.segments)
    rtl.module.d.comb += ends.eq(rtl.register(name, entry, moves))


def _slot_counter(rtl: RtlBuilder, interval: int, moves: Value, clear: Value) -> list[Value]:
    """A one-hot ring counter. The set bit is the modulo slot whose stages may hold a tick."""
    if interval == 1:
        return [Const(1)]
    ring = rtl.signal("turn", interval)
    rtl.load(ring, Cat(ring[-1], ring[:-1]), moves, clear=clear, to=1)
    return list(ring)


def _build_shared_unit(datapath: Datapath, members: Sequence[int]) -> None:
    """Builds one multiplier or block, time-multiplexed among the nodes that are bound to it."""
    rtl, pipeline, graph = datapath.rtl, datapath.pipeline, datapath.graph
    first = graph[members[0]]
    block = pipeline.blocks.get(members[0])
    name = f"shared_{plain(block.graph.name) if block else first.op}{members[0]}"
    moves = datapath.moves(pipeline.latency)
    slots = [datapath.slots[pipeline.start[index] % pipeline.interval] for index in members]
    operands = []
    for port, format in enumerate(unit_formats(graph, members)):
        choices = [datapath.at(unit_operands(graph, i)[port], pipeline.start[i]) for i in members]
        chosen = _slot_multiplexer(slots, choices, shape_of(format))
        operands.append(rtl.register(f"{name}_operand{port}", chosen, moves))
    if block is None:
        product = rtl.register(name, operands[0] * operands[1], moves)
        for index in members:
            datapath.define(index, product, pipeline.ready[index])
        return
    results = datapath.results(name, block)
    datapath.submodule(
        name, datapath.factory.block(BlockSpec(block), [moves, datapath.clear, *operands], results)
    )
    for index in members:
        datapath.define_picks(index, results, pipeline.ready[index])


def _slot_multiplexer(slots: Sequence[Value], choices: Sequence[Value], shape: Shape) -> Value:
    """A balanced multiplexer tree that gives the choice whose slot is active."""
    if len(choices) == 1:
        return resize(choices[0], shape)
    half = len(choices) // 2
    return Mux(
        any_of(slots[:half]),
        _slot_multiplexer(slots[:half], choices[:half], shape),
        _slot_multiplexer(slots[half:], choices[half:], shape),
    )
