"""Delays, which count ticks where lines count stages."""

from amaranth.hdl import Cat, Mux, Signal, Value

from dfc.backends.verilog.flow import Flow
from dfc.backends.verilog.parts import Ram
from dfc.ir import Affine


class Delays:
    """Delays of one distance between the same stages share their RAM and its pointers."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.path, self.circuit = flow, flow.path, flow.circuit
        self.pipeline, self.graph = flow.pipeline, flow.pipeline.graph

    def build(self) -> None:
        groups: dict[tuple[Affine, int, int, bool], list[int]] = {}
        for index, node in self.graph.find("delay"):
            start, ready = self.pipeline.start[index], self.pipeline.ready[index]
            key = (node["by"], start, ready, index in self.pipeline.in_ram)
            groups.setdefault(key, []).append(index)
        for (by, start, ready, in_ram), members in groups.items():
            if in_ram:
                self._in_block_ram(members, by, start, ready)
            else:
                self._in_fabric(members, by, start, min(ready, start))
        for index, _ in self.graph.find("delay_by"):
            self._delay_by(index)

    def _in_fabric(self, members: list[int], by: Affine, start: int, ready: int) -> None:
        least, most = by.bounds(self.graph.lengths)
        # With no bubble between the two stages, the number of tokens to keep never varies.
        if least == most and (
            most == 1 or ready == start or start <= self.pipeline.input_stages[0]
        ):
            for index in members:
                name = f"{self.path.name(index, start)}_history"
                (token,) = self.path.operands(index)
                length = 1 if most == 1 else most - (start - ready)
                fires, clear = self.flow.fires(start), self.flow.clear
                token = self.circuit.shift(name, token, length, fires, clear=clear)
                self.path.define(index, token, ready)
            return
        tokens = self._tokens(members)
        entry, known = self._queue(members, tokens, by, 0, start, ready, clocked=False)
        if least == 0:
            entry = Mux(self.flow.control.length(by) == 0, tokens, entry)
        self._share(members, Mux(known, entry, 0), ready)

    def _in_block_ram(self, members: list[int], by: Affine, start: int, ready: int) -> None:
        addressed = ready - 2
        # Room for the tokens written before their tick comes to read, and to keep the ports apart.
        spare = max(addressed - start + 1, 0)
        tokens = self._tokens(members)
        entry, known = self._queue(members, tokens, by, spare, start, addressed, clocked=True)
        moves, clear = self.path.moves(ready), None
        if not all(self.graph[index].attrs.get("loose") for index in members):
            clear = moves & ~self.circuit.register("delay_known", known, self.path.moves(ready - 1))
        name = f"{self.path.name(members[0], ready)}_oldest"
        self._share(members, self.circuit.register(name, entry, moves, clear=clear), ready)

    def _tokens(self, members: list[int]) -> Value:
        return Cat(self.path.operands(index)[0] for index in members)

    def _share(self, members: list[int], tokens: Value, stage: int) -> None:
        tokens, low = self.circuit.wire("delay_tokens", tokens), 0
        for index in members:
            width = self.graph[index].format.width
            self.path.define(index, tokens[low : low + width], stage)
            low += width

    def _queue(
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
        """A ring of `by + spare` entries: the one read, and whether any tick has written it."""
        circuit, flow, clear = self.circuit, self.flow, self.flow.clear
        least, most = by.bounds(self.graph.lengths)
        depth, last = max(most + spare, 1), flow.control.length(by + (spare - 1))
        empty = 0 if least else flow.control.length(by) == 0
        name = f"{self.path.name(members[0], written)}_queue"
        head, _ = circuit.pointer(f"{name}_head", depth, flow.fires(written), clear, last=last)
        # The tail starts `by` entries before the end, so it wraps when it reaches the first token.
        first = spare if least else Mux(empty, 0, spare)
        tail, wraps = circuit.pointer(
            f"{name}_tail", depth, flow.fires(read), clear, first=first, last=last
        )
        known = circuit.signal(f"{name}_known")
        circuit.load(known, known | wraps, clear=clear, to=empty)
        entry = circuit.signal(f"{name}_entry", len(tokens))
        enable = self.path.moves(read + 1) if clocked else None
        ram = Ram(depth, flow.fires(written), head, tokens, tail, entry, enable)
        self.path.submodule(name, self.path.parts.ram(ram))
        return entry, known

    def _delay_by(self, index: int) -> None:
        circuit, node, stage = self.circuit, self.graph[index], self.pipeline.start[index]
        token, distance = self.path.operands(index)
        fires, clear = self.flow.fires(stage), self.flow.clear
        name = f"{self.path.name(index, stage)}_history"
        bits = max(node["high"] - 1, 1).bit_length()
        head, wraps = circuit.pointer(f"{name}_head", 1 << bits, fires, clear)
        filled = circuit.signal(f"{name}_filled")
        circuit.load(filled, filled | wraps, clear=clear)
        behind = circuit.wire(f"{name}_behind", head - distance)
        entry = circuit.signal(f"{name}_entry", len(token))
        ram = Ram(1 << bits, fires, head, token, behind[:bits], entry, None)
        self.path.submodule(name, self.path.parts.ram(ram))
        past = Mux(filled | ~behind[-1], entry, 0)
        self.path.define(index, past if node["low"] else Mux(distance == 0, token, past), stage)
