"""Technology mapping: rewrites operators to suit a device and a clock, with the same results.

Products become DSP tiles or shifts and adds, ROMs with one address merge, and operators that are
too slow for one clock are split, so that pipeline registers can go inside them.
"""

from dataclasses import replace

from dfc.arith.circuit import IntegerCircuit, unsigned
from dfc.arith.demanded_bits import demanded_bits
from dfc.arith.integers import Int, select
from dfc.arith.rebuild import integer_of, keep, primitive, rebuild
from dfc.ir import Fix, Graph, Level, Node, compiler_pass
from dfc.schedule.cost_model import DspModel
from dfc.schedule.products import product
from dfc.schedule.timing import TimingModel


@compiler_pass(Level.BITS)
def map_to_device(graph: Graph, clock: TimingModel, interval: int = 1) -> Graph:
    """Maps a Bits graph and every block that it calls. Only the graph's own DSPs are shared."""
    mapped: dict[Graph, Graph] = {}
    for each in (*graph.blocks(), graph):
        dsp = DspModel.of(clock.device, interval if each is graph else 1)
        mapped[each] = split_slow_operators(map_products_and_roms(each, dsp, mapped), clock)
    return mapped[graph]


@compiler_pass(Level.BITS)
def map_products_and_roms(graph: Graph, dsp: DspModel, blocks: dict[Graph, Graph]) -> Graph:
    """Tiles one graph's products and merges its ROMs. `blocks` has each callee's mapped form."""
    return _Mapper(graph, dsp, blocks).run()


class _Mapper:
    """The state of `map_products_and_roms`: the demanded bits, and the ROMs merged so far."""

    def __init__(self, graph: Graph, dsp: DspModel, blocks: dict[Graph, Graph]) -> None:
        self.graph, self.dsp, self.blocks = graph, dsp, blocks
        self.demanded = demanded_bits(graph)
        self.tables: dict[int, list[int]] = {}  # the `rom` nodes that read each address
        self.merged_reads: dict[int, Int] = {}
        for index, node in graph.find("rom"):
            self.tables.setdefault(node.args[0], []).append(index)

    def run(self) -> Graph:
        return rebuild(self.graph, self._rule)

    def _rule(self, circuit: IntegerCircuit, index: int, operands: list[Int]) -> Int | None:
        graph, node = self.graph, self.graph[index]
        if node.op in ("const", "slice"):  # so that products see their operands' true widths
            return primitive(circuit, graph, node, operands, integer_of(node))
        if node.op == "call":
            call = replace(node, attrs={"block": self.blocks[node["block"]]})
            return keep(circuit, graph, call, operands)
        if node.op == "mul":
            width = max(self.demanded[index][1], 1)
            exact = product(operands[0], operands[1], width, self.dsp)
            return exact.wrap(integer_of(node))
        if node.op == "rom" and len(self.tables[node.args[0]]) > 1:
            if index not in self.merged_reads:
                self._merge_tables(self.tables[node.args[0]], operands[0])
            return self.merged_reads[index]
        return None

    def _merge_tables(self, roms: list[int], address: Int) -> None:
        """Joins ROMs with one address into a wide one, which fills block RAMs better."""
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
            self.merged_reads[index] = (Int(circuit, table) >> low).wrap(integer_of(node))


@compiler_pass(Level.BITS)
def split_slow_operators(graph: Graph, clock: TimingModel) -> Graph:
    """Splits the adders, comparators and shifters that would not meet the clock."""
    candidates = graph.find("add", "sub", "lt", "eq", "shl", "shr")
    pieces = {
        index: bits for index, node in candidates if (bits := _bits_per_clock(graph, node, clock))
    }

    def rule(circuit: IntegerCircuit, index: int, operands: list[Int]) -> Int | None:
        if index not in pieces:
            return None
        return _in_pieces(graph[index], operands, pieces[index]).wrap(integer_of(graph[index]))

    return rebuild(graph, rule) if pieces else graph


def _bits_per_clock(graph: Graph, node: Node, clock: TimingModel) -> int:
    """How many bits of an operator fit in one clock, or 0 if all do."""
    if node.origin.pipelining == 0:
        return 0
    budget = clock.budget / node.origin.pipelining
    a, b = (format.width for format in graph.operand_formats(node)[:2])
    if node.op in ("shl", "shr"):
        return int(clock.shifter(max(a, node.format.width), b) > budget)
    chain, equality = clock.longest_carry_chain(budget), clock.widest_equality(budget)
    if node.op == "eq":
        return equality if max(a, b) > equality else 0
    if node.op == "lt":
        return min(chain, equality) if max(a, b) > chain else 0
    return chain if min(max(a, b), node.format.width) > chain else 0


def _in_pieces(node: Node, operands: list[Int], piece: int) -> Int:
    a, b, *carry = operands
    match node.op:
        case "add":
            return _add(a, b, carry[0] if carry else a.lift(0), node.format.width, piece)
        case "sub":
            return _add(a, b ^ -1, a.lift(1), node.format.width, piece)
        case "lt":
            return _less(a, b, piece)
        case "eq":
            return _equal(a, b, piece)
    return _shift(a, b, integer_of(node), left=node.op == "shl")


def _add(a: Int, b: Int, carry: Int, width: int, piece: int) -> Int:
    """The low `width` bits of the sum, from a ripple of `piece`-bit adders."""
    fields = []
    for low in range(0, width, piece):
        high = min(low + piece, width)
        total = a[low:high].plus(b[low:high], carry=carry)
        fields.append((total, high - low))
        carry = total[high - low]
    return a.lift(0).above(*reversed(fields))


def _less(a: Int, b: Int, piece: int) -> Int:
    """A tree comparator. Of two neighbouring pieces the upper decides, unless it is equal."""
    lows = range(0, max(a.width, b.width), piece)
    pieces = [(a[low : low + piece], b[low : low + piece]) for low in lows[:-1]]
    pieces.append((a >> lows[-1], b >> lows[-1]))
    verdicts = [(x < y, x.equals(y)) for x, y in pieces]
    while len(verdicts) > 1:
        pairs = zip(verdicts[::2], verdicts[1::2], strict=False)
        joined = [(high[0] | high[1] & low[0], high[1] & low[1]) for low, high in pairs]
        verdicts = joined + verdicts[len(verdicts) & ~1 :]
    return verdicts[0][0]


def _equal(a: Int, b: Int, piece: int) -> Int:
    """An equality as an AND tree over the equalities of its pieces."""
    lows = range(0, max(a.width, b.width) + (a.format.signed != b.format.signed), piece)
    flags = [a[low : low + piece].equals(b[low : low + piece]) for low in lows]
    while len(flags) > 1:
        pairs = zip(flags[::2], flags[1::2], strict=False)
        flags = [x & y for x, y in pairs] + flags[len(flags) & ~1 :]
    return flags[0]


def _shift(x: Int, amount: Int, format: Fix, *, left: bool) -> Int:
    """A barrel shifter: one row of multiplexers for each useful bit of the amount."""
    reach = format.width if left else x.width
    stages = min(amount.width, reach.bit_length())
    steps = [(amount[stage], 1 << stage) for stage in range(stages)]
    for chosen, places in [*steps, ((amount >> stages).any(), reach)]:
        x = select(chosen, (x << places).wrap(format) if left else x >> places, x)
        x = x.wrap(format) if left else x
    return x
