"""Makes the cell: a circuit with its settings applied, on fixed-point formats.

Nothing can wrap. A value either has a format that provably holds it, given that the states are in
their ranges, or it saturates and raises its variable's flag.
"""

from fractions import Fraction

from dfc.cardiac.model.step import COUPLING, NEXT, OVERFLOW, STATE
from dfc.ir import BOOL, Fix, Graph, Node
from dfc.wordlength.circuit import Circuit
from dfc.wordlength.fixed import FixedBuilder, Value, ceil_to, holding, ulp
from dfc.wordlength.lookup import look_up
from dfc.wordlength.ranges import Span, exponent
from dfc.wordlength.settings import (
    GENERAL,
    Key,
    Settings,
    Shape,
    factor,
    grids,
    is_increment,
    reads,
    signed_digits,
)

CONSTANT_BITS = 32  # of a constant that no setting governs
HAIR = 2.0**-7  # of a range that starts at zero: so little below is rounding, not an overflow
# How many times larger than on any widened point a value's provable range may be before it is cut.
SLACK_FOR_PRODUCTS, SLACK_FOR_SUMS = 8, 1024
_ZERO = Fraction(0)


def provable_ends(circuit: Circuit) -> dict[int, tuple[float, float]]:
    """What each node's format must hold, from a cell with bits to spare."""
    settings: dict[Key, object] = {}
    for index, size in circuit.wide.items():
        fraction = 48 - exponent(size or 1)
        settings[Key("grid", index)] = fraction
        settings |= {Key("read", reader, index): fraction for reader in circuit.readers[index]}
        if index in circuit.tables:
            level = circuit.tables[index][1].axis.level(7)
            settings[Key("table", index)] = Shape(1, level, 24, fraction - 24)
        elif circuit.op(index) == "scale":
            settings[Key("factor", index)] = sum(signed_digits(factor(circuit, index), 4))
    values = Realiser(circuit, settings).values
    ends = {index: (0.0, size) for index, size in circuit.wide.items()}
    return ends | {index: (float(x.low), float(x.high)) for index, x in values.items()}


class Realiser:
    """`values` has each node's result, and `cell` the block."""

    def __init__(self, circuit: Circuit, settings: Settings) -> None:
        self._circuit, self._settings = circuit, settings
        self._grids, self._reads = grids(circuit), reads(circuit)
        self._states = circuit.graph.labelled("arg", STATE)
        self._updates = {STATE + name: update for update, name in circuit.updates.items()}
        self._b = b = FixedBuilder("cell")
        self._truths: dict[int, int] = {}
        self._flags: dict[str, int] = {}
        self.values: dict[int, Value] = {}
        for index in circuit.readers:
            node = circuit.graph[index]
            b.origin = node.origin
            if node.op == "ret":
                self._result(node)
            elif node.format == BOOL:
                self._truths[index] = self._truth(node)
            elif node.op != "const":
                self.values[index] = self._guarded(index, self._number(index))
                b.give_name(self.values[index].node, circuit.names.get(index, node.name))
        for name, flag in self._flags.items():
            b.ret(OVERFLOW + name, flag)
        self.cell: Graph = circuit.clock.joined(b.finish())

    def _result(self, node: Node) -> None:
        (index,) = node.args
        if index in self._truths:
            result = self._truths[index]
        elif index in self._circuit.updates:
            state = self.values[self._circuit.operands(index)[0]]
            result = self._b.fitted(self.values[index], state.format)
        elif node["label"].startswith(NEXT):
            result = self._history(self._states[node["label"].removeprefix(NEXT)], index)
        else:
            result = self._operand(index).node
        self._b.ret(node["label"], result)

    def _history(self, state: int, index: int) -> int:
        """A value rounded to nearest, as the next value of a two-step method's history."""
        b, held, span = self._b, self.values[state], self._circuit.domains[state]
        value = self._operand(index, held.fraction + 1)
        if value.fraction > held.fraction:
            value = b.floor(b.plus(value, b.number(ulp(value.fraction), 1100)), held.fraction)
        self._flag(state, b.outside(value, *span))
        return b.fitted(b.clamped(value, *span), held.format)

    def _operand(self, index: int, fraction: int | None = None) -> Value:
        node = self._circuit.graph[index]
        if node.op == "const":
            usual = CONSTANT_BITS - exponent(float(node["value"]))
            return self._b.number(node["value"], usual if fraction is None else fraction)
        return (
            self.values[index] if fraction is None else self._b.floor(self.values[index], fraction)
        )

    def _factor(self, reader: int, index: int) -> Value:
        """A value as a multiplier sees it."""
        key = self._reads.get((reader, index))
        return self._operand(index, key and self._settings[key])

    def _truth(self, node: Node) -> int:
        b, graph = self._b, self._circuit.graph
        if node.op == "const":
            return b.copy(node, ())
        if node.op not in ("lt", "le", "eq"):
            return b.copy(node, [self._truths[arg] for arg in node.args])
        left, right = node.args
        if node.op == "le" and graph[left].op == "const":
            return b.opposite(b.below(self.values[right], graph[left]["value"]))
        if "const" in (graph[left].op, graph[right].op):
            fine = max(self.values[arg].fraction for arg in node.args if arg in self.values)
            return b.copy(node, [self._operand(arg, fine).node for arg in node.args])
        return b.copy(node, [self.values[arg].node for arg in node.args])

    def _number(self, index: int) -> Value:
        b, circuit = self._b, self._circuit
        op, args = circuit.op(index), circuit.operands(index)
        if op == "arg":
            return self._argument(index)
        if op == "floor":
            return b.floor(self.values[args[0]], 0)
        if op == "table":
            shape = self._settings[Key("table", index)]
            return look_up(b, self.values[args[0]], circuit.tables[index][1], shape)
        grid = self._grids[index]
        fraction = self._settings[grid] + is_increment(circuit, grid, index)
        match op:
            case "update":
                return self._update(index, fraction)
            case "scale":
                return b.scaled(
                    self.values[args[0]], self._settings[Key("factor", index)], fraction
                )
            case "mul":
                return b.times(self._factor(index, args[0]), self._factor(index, args[1]), fraction)
            case "div":
                return self._quotient(index, fraction)
            case "select":
                choices = (self._operand(arg, fraction) for arg in args[1:])
                return b.choose(self._truths[args[0]], *choices)
        operands = [self._operand(arg, fraction) for arg in args]
        if op in ("neg", "abs"):
            return b.negated(*operands) if op == "neg" else b.absolute(*operands)
        return b.plus(*operands) if op == "add" else b.minus(*operands)

    def _argument(self, index: int) -> Value:
        label = self._circuit.graph[index]["label"]
        if label.startswith(COUPLING):
            voltage = self._held(self._states[str(self._circuit.voltage)]).format
            format = Fix(voltage.integer + 2, voltage.fraction)
            return _anything(self._b.add("arg", (), format, label=label), format)
        held = self._held(index)
        node = self._b.add("arg", (), held.format, label=label)
        # Its format may hold more than its range, and the host may load anything.
        loaded = _anything(node, held.format)
        self._flag(index, self._b.outside(loaded, *self._circuit.domains[index]))
        return Value(node, held.low, held.high, held.fraction)

    def _held(self, index: int) -> Value:
        """An argument's range and fraction bits."""
        label, (low, high) = self._circuit.graph[index]["label"], self._circuit.domains[index]
        fraction = self._settings[Key("grid", self._updates.get(label, index))]
        return Value(
            index, ceil_to(low, fraction), ceil_to(high, fraction) - ulp(fraction), fraction
        )

    def _update(self, index: int, fraction: int) -> Value:
        """The state plus or minus the increment rounded to nearest, with one adder."""
        b, op = self._b, self._circuit.graph[index].op
        state = self.values[self._circuit.operands(index)[0]]
        operand = self._circuit.operands(index)[1]
        constant = self._circuit.graph[operand].op == "const"
        change = self._operand(operand, fraction + (not constant))
        ends = (change.low, change.high) if op == "add" else (-change.high, -change.low)
        low, high = state.low + min(ends[0], _ZERO), state.high + max(ends[1], _ZERO)
        low, high = -ceil_to(-low, fraction), ceil_to(high, fraction)
        # Subtracting a half rounds down to subtracting one, so `sub` needs no rounding of its own.
        rounding = "nearest" if op == "add" else "floor"
        if self._stays_in_range(index):
            low, high = state.low, state.high
        node = b.add(op, [state.node, change.node], holding(low, high, fraction), rounding=rounding)
        return Value(node, low, high, fraction)

    def _stays_in_range(self, index: int) -> bool:
        """Whether a state moves at most all the way to a goal that is inside its range."""
        circuit = self._circuit
        state, change = circuit.operands(index)
        if circuit.op(change) != "mul" or self._grids[change] != self._grids[index]:
            return False
        x = self.values[state]
        for gap, rate in (circuit.operands(change), circuit.operands(change)[::-1]):
            if (
                circuit.op(gap) != "sub"
                or state not in circuit.operands(gap)
                or (change, gap) in self._reads
            ):
                continue
            state_first = circuit.operands(gap)[0] == state
            coarse = self._settings[self._grids[gap]]
            goal, share = (
                self._operand(circuit.operands(gap)[state_first], coarse),
                self._factor(change, rate),
            )
            towards = state_first == (circuit.graph[index].op == "sub")
            inside = x.low == 0 <= goal.low and goal.high + ulp(min(coarse, x.fraction)) <= x.high
            if towards and inside and share.low >= 0 and share.high <= 1:
                return True
        return False

    def _quotient(self, index: int, fraction: int) -> Value:
        """A divider, for a divisor that crosses zero. `_guarded` cuts it and raises the flag."""
        top = Fraction(2) ** exponent(self._expected(index) * SLACK_FOR_PRODUCTS * 2)
        top = max(top, ulp(fraction))
        operands = [self._factor(index, arg).node for arg in self._circuit.operands(index)]
        format = holding(-top, top - ulp(fraction), fraction)
        node = self._b.add("div", operands, format, rounding="floor", overflow="saturate")
        return Value(node, -top, top - ulp(fraction), fraction)

    def _guarded(self, index: int, value: Value) -> Value:
        """The value, saturated to the range that its readers are built for."""
        span = self._limits(index, value)
        if span is None:
            return value
        hair = -(2.0 ** exponent(span.high * HAIR)) if span.low == 0 else span.low
        self._flag(index, self._b.outside(value, hair, span.high))
        return self._b.clamped(value, *span)

    def _limits(self, index: int, value: Value) -> Span | None:
        circuit = self._circuit
        op = circuit.op(index)
        if op == "arg":
            return None
        if op == "update":
            return circuit.domains[circuit.operands(index)[0]]
        if index in circuit.domains:
            return circuit.domains[index]
        multiplied = op == "div" or any(circuit.op(r) in GENERAL for r in circuit.readers[index])
        expected = self._expected(index)
        slack = SLACK_FOR_PRODUCTS if multiplied else SLACK_FOR_SUMS
        if not expected or value.magnitude <= slack * expected:
            return None
        top = 2.0 ** max(exponent(2 * expected), 2 - value.fraction)
        return Span(-top, top)

    def _expected(self, index: int) -> float:
        return self._circuit.wide[index] * self._circuit.allowance(index)

    def _flag(self, index: int, raised: int) -> None:
        if raised != self._b.truth(False):
            name = self._circuit.variable(index)
            self._flags[name] = self._b.either(self._flags.get(name, self._b.truth(False)), raised)


def _anything(node: int, format: Fix) -> Value:
    return Value(node, format.min_int * format.ulp, format.max_int * format.ulp, format.fraction)
