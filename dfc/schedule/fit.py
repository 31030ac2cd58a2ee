"""Fits a Bits graph to a target and a clock, without changing a bit of any result."""

from dataclasses import replace

from dfc.arith.circuit import Circuit, unsigned
from dfc.arith.demand import demanded_bits
from dfc.arith.integers import Int
from dfc.arith.rebuild import integer_of, keep, primitive, rebuild
from dfc.ir import Graph
from dfc.schedule.flatten import flatten
from dfc.schedule.products import Multiplier, product
from dfc.schedule.split import split_slow
from dfc.schedule.timing import Clock


def fit(graph: Graph, clock: Clock, interval: int = 1) -> Graph:
    flat = flatten(graph, sharing=interval > 1)
    fitted: dict[Graph, Graph] = {}
    for part in (*flat.blocks(), flat):
        dsp = Multiplier.of(clock.target, interval if part is flat else 1)
        fitted[part] = split_slow(_Fitter(part, dsp, fitted).run(), clock)
    return fitted[flat]


class _Fitter:
    def __init__(self, graph: Graph, dsp: Multiplier, blocks: dict[Graph, Graph]) -> None:
        self.graph, self.dsp, self.blocks = graph, dsp, blocks
        self.spans = demanded_bits(graph)
        self.tables: dict[int, list[int]] = {}  # the roms at each address
        self.looked_up: dict[int, Int] = {}
        for index, node in graph.find("rom"):
            self.tables.setdefault(node.args[0], []).append(index)

    def run(self) -> Graph:
        return rebuild(self.graph, self._rule)

    def _rule(self, circuit: Circuit, index: int, operands: list[Int]) -> Int | None:
        graph, node = self.graph, self.graph[index]
        if node.op in ("const", "slice"):  # so that products see their operands' true widths
            return primitive(circuit, graph, node, operands, integer_of(node))
        if node.op == "call":
            call = replace(node, attrs={"block": self.blocks[node["block"]]})
            return keep(circuit, graph, call, operands)
        if node.op == "mul":
            width = max(self.spans[index][1], 1)
            exact = product(operands[0], operands[1], width, self.dsp)
            return exact.wrap(integer_of(node))
        if node.op == "rom" and len(self.tables[node.args[0]]) > 1:
            if index not in self.looked_up:
                self._merge_tables(self.tables[node.args[0]], operands[0])
            return self.looked_up[index]
        return None

    def _merge_tables(self, roms: list[int], address: Int) -> None:
        """One wide table fills block RAMs better than several narrow ones."""
        nodes = [self.graph[index] for index in roms]
        words = [0] * max(len(node["contents"]) for node in nodes)
        lows = [0]
        for node in nodes:
            for row, pattern in enumerate(node["contents"]):
                words[row] |= pattern << lows[-1]
            lows.append(lows[-1] + node.format.width)
        circuit = address.circuit
        table = circuit.add("rom", [address.index], unsigned(lows[-1]), contents=tuple(words))
        for index, node, low in zip(roms, nodes, lows, strict=False):
            self.looked_up[index] = (Int(circuit, table) >> low).wrap(integer_of(node))
