"""Adders, comparators and shifters in pieces, for when one would not meet the clock."""

from dfc.arith.circuit import Circuit
from dfc.arith.integers import Int, select
from dfc.arith.rebuild import integer_of, rebuild
from dfc.ir import Fix, Graph, Node
from dfc.schedule.timing import Clock


def split_slow(graph: Graph, clock: Clock) -> Graph:
    candidates = graph.find("add", "sub", "lt", "eq", "shl", "shr")
    pieces = {index: bits for index, node in candidates if (bits := _piece(graph, node, clock))}

    def rule(circuit: Circuit, index: int, operands: list[Int]) -> Int | None:
        if index not in pieces:
            return None
        return _in_pieces(graph[index], operands, pieces[index]).wrap(integer_of(graph[index]))

    return rebuild(graph, rule) if pieces else graph


def _piece(graph: Graph, node: Node, clock: Clock) -> int:
    """How many bits of an operator fit in one clock, or 0 if all do."""
    if node.origin.pipelining == 0:
        return 0
    budget = clock.budget / node.origin.pipelining
    a, b = (format.width for format in graph.operand_formats(node)[:2])
    if node.op in ("shl", "shr"):
        return int(clock.shifter(max(a, node.format.width), b) > budget)
    chain, equality = clock.longest_chain(budget), clock.widest_equality(budget)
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
    """The low `width` bits of the sum, by adders of `piece` bits that hand on their carries."""
    fields = []
    for low in range(0, width, piece):
        high = min(low + piece, width)
        total = a[low:high].plus(b[low:high], carry=carry)
        fields.append((total, high - low))
        carry = total[high - low]
    return a.lift(0).above(*reversed(fields))


def _less(a: Int, b: Int, piece: int) -> Int:
    """Compares the pieces side by side; of two neighbours the upper decides, unless it is equal."""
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
    lows = range(0, max(a.width, b.width) + (a.format.signed != b.format.signed), piece)
    flags = [a[low : low + piece].equals(b[low : low + piece]) for low in lows]
    while len(flags) > 1:
        pairs = zip(flags[::2], flags[1::2], strict=False)
        flags = [x & y for x, y in pairs] + flags[len(flags) & ~1 :]
    return flags[0]


def _shift(x: Int, amount: Int, format: Fix, *, left: bool) -> Int:
    """One row of multiplexers for each bit of the amount that can leave something behind."""
    reach = format.width if left else x.width
    stages = min(amount.width, reach.bit_length())
    steps = [(amount[stage], 1 << stage) for stage in range(stages)]
    for chosen, places in [*steps, ((amount >> stages).any(), reach)]:
        x = select(chosen, (x << places).wrap(format) if left else x >> places, x)
        x = x.wrap(format) if left else x
    return x
