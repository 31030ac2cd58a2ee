"""Line buffers: the `delay` and `delay_by` nodes, which implement stream offsets.

They advance on each valid tick, where a delay line advances on each enabled clock. A short one is a
shift register, and a long or variable one is a circular buffer in RAM.
"""

from amaranth.hdl import Cat, Mux, Signal, Value

from dfc.backends.verilog.flow_control import FlowControl
from dfc.backends.verilog.submodules import RamPorts
from dfc.ir import Affine, Node


class LineBuffers:
    """Builds a kernel's delays. Those of one distance and the same stages share a RAM."""

    def __init__(self, flow: FlowControl) -> None:
        self.flow, self.datapath, self.rtl = flow, flow.datapath, flow.rtl
        self.pipeline, self.graph = flow.pipeline, flow.pipeline.graph

    def build(self) -> None:
        groups: dict[tuple[Affine, int, int, bool], list[int]] = {}
        kept: dict[tuple[Affine, int, int, Affine, str], list[int]] = {}
        # In the order of their sources, one pipe's values share a RAM, which can then lie near it.
        for index, node in sorted(self.graph.find("delay"), key=lambda x: self._source(x[1])):
            key = (node["by"], self.pipeline.start[index], self.pipeline.ready[index])
            if index in self.pipeline.kept:
                kept.setdefault((*key, node["period"], node["kept"]), []).append(index)
            else:
                groups.setdefault((*key, index in self.pipeline.in_ram), []).append(index)
        for settings, members in kept.items():
            self._kept(members, *settings)
        for (by, start, ready, in_ram), members in groups.items():
            if in_ram:
                self._in_block_ram(members, by, start, ready)
            else:
                self._in_fabric(members, by, start, min(ready, start))
        for index, _ in self.graph.find("delay_by"):
            self._delay_by(index)

    def _source(self, delay: Node) -> int:
        """The node that computes a delay's tokens."""
        (index,) = delay.args
        return self.graph[index].args[0] if self.graph[index].op == "wire" else index

    def _in_fabric(self, members: list[int], by: Affine, start: int, ready: int) -> None:
        """Builds delays as shift registers, or as a FIFO in distributed RAM."""
        least, most = by.bounds(self.graph.lengths)
        # With no bubble between the two stages, the number of tokens to keep never varies.
        if least == most and (
            most == 1 or ready == start or start <= self.pipeline.input_stages[0]
        ):
            for index in members:
                name = f"{self.datapath.name(index, start)}_history"
                (token,) = self.datapath.operands(index)
                length = 1 if most == 1 else most - (start - ready)
                fires, clear = self.flow.fires(start), self.flow.clear
                token = self.rtl.shift(name, token, length, fires, clear=clear)
                self.datapath.define(index, token, ready)
            return
        tokens = self._tokens(members)
        entry, filled = self._circular_buffer(members, tokens, by, 0, start, ready, clocked=False)
        if least == 0:
            entry = Mux(self.flow.control.length(by) == 0, tokens, entry)
        self._unpack(members, Mux(filled, entry, 0), ready)

    def _in_block_ram(self, members: list[int], by: Affine, start: int, ready: int) -> None:
        """Builds delays as a circular buffer in block RAM, with an output register."""
        addressed = ready - 2
        # Room for the tokens written before their tick comes to read, and to keep the ports apart.
        spare = max(addressed - start + 1, 0)
        tokens = self._tokens(members)
        entry, filled = self._circular_buffer(
            members, tokens, by, spare, start, addressed, clocked=True
        )
        moves, clear = self.datapath.moves(ready), None
        if not all(self.graph[index].attrs.get("loose") for index in members):
            clear = moves & ~self.rtl.register(
                "delay_known", filled, self.datapath.moves(ready - 1)
            )
        name = f"{self.datapath.name(members[0], ready)}_oldest"
        self._unpack(members, self.rtl.register(name, entry, moves, clear=clear), ready)

    def _kept(
        self, members: list[int], by: Affine, start: int, ready: int, period: Affine, count: str
    ) -> None:
        """Builds delays in block RAM whose tokens outlast the run, and any reset.

        A token's address is its place in the period, in every run. Only as many periods are written
        as the scalar `count` says, so the next run starts by reading the last of them.
        """
        rtl, flow, clear = self.rtl, self.flow, self.flow.clear
        depth, periods = period.bounds(self.graph.lengths)[1], flow.control.scalars[count]
        name = f"{self.datapath.name(members[0], start)}_queue"
        # The operand lags by the rest of the period, and its first tokens are from before the run.
        first = by.bounds(self.graph.lengths)[1] % depth
        head, wraps = rtl.pointer(f"{name}_head", depth, flow.fires(start), clear, first=first)
        tail, _ = rtl.pointer(f"{name}_tail", depth, flow.fires(ready - 2), clear)
        begun = rtl.count(f"{name}_periods", len(periods) + 1, wraps, clear=clear, first=not first)
        more = rtl.register(f"{name}_more", begun < periods)
        writing = rtl.signal(f"{name}_writing", reset=True)
        rtl.load(writing, more, wraps, clear=clear, to=0 if first else periods != 0)

        tokens, moves = self._tokens(members), self.datapath.moves
        entry = rtl.signal(f"{name}_entry", len(tokens))
        writes = flow.fires(start) & writing
        ultra = members[0] in self.pipeline.in_ultra_ram
        ram = RamPorts(depth, writes, head, tokens, tail, entry, moves(ready - 1), ultra=ultra)
        self.datapath.submodule(name, self.datapath.factory.ram(ram))
        self._unpack(members, rtl.register(f"{name}_oldest", entry, moves(ready)), ready)

    def _tokens(self, members: list[int]) -> Value:
        return Cat(self.datapath.operands(index)[0] for index in members)

    def _unpack(self, members: list[int], tokens: Value, stage: int) -> None:
        """Drives each delay from its bits of the word that they share."""
        tokens, low = self.rtl.wire("delay_tokens", tokens), 0
        for index in members:
            width = self.graph[index].format.width
            self.datapath.define(index, tokens[low : low + width], stage)
            low += width

    def _circular_buffer(
        self,
        members: list[int],
        tokens: Value,
        by: Affine,
        spare: int,
        written: int,
        read: int,
        *,
        clocked: bool,
    ) -> tuple[Signal, Signal]:
        """Builds `by + spare` entries. Returns the entry read, and whether it was ever written."""
        rtl, flow, clear = self.rtl, self.flow, self.flow.clear
        least, most = by.bounds(self.graph.lengths)
        depth, last = max(most + spare, 1), flow.control.length(by + (spare - 1))
        empty = 0 if least else flow.control.length(by) == 0
        name = f"{self.datapath.name(members[0], written)}_queue"
        head, _ = rtl.pointer(f"{name}_head", depth, flow.fires(written), clear, last=last)
        # The tail starts `by` entries before the end, so it wraps when it reaches the first token.
        first = spare if least else Mux(empty, 0, spare)
        tail, wraps = rtl.pointer(
            f"{name}_tail", depth, flow.fires(read), clear, first=first, last=last
        )
        filled = rtl.signal(f"{name}_known")
        rtl.load(filled, filled | wraps, clear=clear, to=empty)
        entry = rtl.signal(f"{name}_entry", len(tokens))
        enable = self.datapath.moves(read + 1) if clocked else None
        ultra = members[0] in self.pipeline.in_ultra_ram
        ram = RamPorts(depth, flow.fires(written), head, tokens, tail, entry, enable, ultra=ultra)
        self.datapath.submodule(name, self.datapath.factory.ram(ram))
        return entry, filled

    def _delay_by(self, index: int) -> None:
        """Builds a variable delay, which reads a circular buffer some way behind its head."""
        rtl, node, stage = self.rtl, self.graph[index], self.pipeline.start[index]
        token, distance = self.datapath.operands(index)
        fires, clear = self.flow.fires(stage), self.flow.clear
        name = f"{self.datapath.name(index, stage)}_history"
        bits = max(node["high"] - 1, 1).bit_length()
        head, wraps = rtl.pointer(f"{name}_head", 1 << bits, fires, clear)
        filled = rtl.signal(f"{name}_filled")
        rtl.load(filled, filled | wraps, clear=clear)
        behind = rtl.wire(f"{name}_behind", head - distance)
        entry = rtl.signal(f"{name}_entry", len(token))
        ram = RamPorts(1 << bits, fires, head, token, behind[:bits], entry, None)
        self.datapath.submodule(name, self.datapath.factory.ram(ram))
        past = Mux(filled | ~behind[-1], entry, 0)
        self.datapath.define(index, past if node["low"] else Mux(distance == 0, token, past), stage)
