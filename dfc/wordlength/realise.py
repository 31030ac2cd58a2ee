"""Builds the fixed-point block from a circuit and its settings.

Nothing can wrap. A value either has a format that provably holds it, given that the arguments are
in their ranges, or it saturates and raises its variable's flag.
"""

from fractions import Fraction

from dfc.ir import BOOL, Fix, Graph, Level, Node, compiler_pass
from dfc.wordlength import constants
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.fixed import FixedBuilder, FixedValue, ceil_to, holding, signed_digits, ulp
from dfc.wordlength.lookup import look_up
from dfc.wordlength.problem import FormatOf, InputPort, NoFixedPoint, Update
from dfc.wordlength.settings import (
    ADDITIVE,
    MULTIPLICATIVE,
    Choice,
    Key,
    Settings,
    TableShape,
    factor,
    is_increment,
    reads,
    roundings,
)
from dfc.wordlength.spans import Span, exponent

_ZERO = Fraction(0)


@compiler_pass(Level.KERNEL)
def realise(circuit: RealCircuit, settings: Settings, name: str) -> Graph:
    """The fixed-point block with those settings."""
    return _Realiser(circuit, settings, name).finish()


def provable_ends(circuit: RealCircuit) -> dict[int, tuple[float, float]]:
    """What each node's format must hold, by interval arithmetic on a block with bits to spare."""
    settings: dict[Key, Choice] = {}
    for index, size in circuit.wide.items():
        fraction = constants.GENEROUS_BITS - exponent(size or 1)
        settings[Key("fraction", index)] = fraction
        settings |= {Key("read", reader, index): fraction for reader in circuit.readers[index]}
        if index in circuit.tables:
            level = circuit.tables[index][1].axis.level(constants.GENEROUS_ADDRESS_BITS)
            bits = constants.GENEROUS_TABLE_BITS
            settings[Key("table", index)] = TableShape(1, level, bits, bits - exponent(size or 1))
        elif circuit.op(index) == "scale":
            digits = signed_digits(factor(circuit, index), constants.GENEROUS_DIGITS)
            settings[Key("factor", index)] = sum(digits)
    values = _Realiser(circuit, settings, circuit.graph.name).values
    ends = {index: (0.0, size) for index, size in circuit.wide.items()}
    return ends | {index: (float(x.low), float(x.high)) for index, x in values.items()}


class _Realiser:
    """Builds the circuit's nodes in order. `values` has what each real one became."""

    def __init__(self, circuit: RealCircuit, settings: Settings, name: str) -> None:
        self._circuit = circuit
        self._fractions = {key: x for key, x in settings.items() if isinstance(x, int)}
        self._shapes = {key.node: x for key, x in settings.items() if isinstance(x, TableShape)}
        self._factors = {
            key.node: Fraction(x)
            for key, x in settings.items()
            if key.kind == "factor" and not isinstance(x, TableShape)
        }
        self._roundings, self._reads = roundings(circuit), reads(circuit)
        self._arguments = circuit.graph.labelled("arg")
        self._updates = {label: update for update, label in circuit.updates.items()}
        self._b = b = FixedBuilder(name)
        self._truths: dict[int, int] = {}
        self._flags: dict[str, int] = {}
        self.values: dict[int, FixedValue] = {}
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

    def finish(self) -> Graph:
        for variable, flag in self._flags.items():
            self._b.ret(self._circuit.ports.flag_label(variable), flag)
        return self._b.finish()

    def _result(self, node: Node) -> None:
        (index,), ports = node.args, self._circuit.ports
        label = ports.fed_back.get(node["label"])
        if index in self._truths:
            result = self._truths[index]
        elif label and ports.registers[label].update is Update.REPLACEMENT:
            result = self._replacement(self._arguments[label], index)
        elif index in self._circuit.updates:
            register = self.values[self._circuit.operands(index)[0]]
            result = self._b.fitted(self.values[index], register.format)
        else:
            result = self._operand(index).node
        self._b.ret(node["label"], result)

    def _replacement(self, register: int, index: int) -> int:
        """A value rounded to nearest and saturated, to replace what a register holds."""
        b, held, span = self._b, self.values[register], self._circuit.domains[register]
        value = self._operand(index, held.fraction + 1)
        if value.fraction > held.fraction:
            value = b.floor(b.plus(value, b.exact(ulp(value.fraction))), held.fraction)
        self._flag(register, b.outside(value, *span))
        return b.fitted(b.clamped(value, *span), held.format)

    def _operand(self, index: int, fraction: int | None = None) -> FixedValue:
        """A node's value with at most those fraction bits. A constant is rounded to nearest."""
        node = self._circuit.graph[index]
        if node.op == "const":
            usual = constants.CONSTANT_BITS - exponent(float(node["value"]))
            return self._b.number(node["value"], usual if fraction is None else fraction)
        return (
            self.values[index] if fraction is None else self._b.floor(self.values[index], fraction)
        )

    def _factor(self, reader: int, index: int) -> FixedValue:
        """A value as a multiplier sees it."""
        key = self._reads.get((reader, index))
        return self._operand(index, self._fractions[key] if key else None)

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

    def _number(self, index: int) -> FixedValue:
        b, circuit = self._b, self._circuit
        op, args = circuit.op(index), circuit.operands(index)
        if op == "arg":
            return self._argument(index)
        if op == "floor":
            return b.floor(self.values[args[0]], 0)
        if op == "table":
            shape = self._shapes[index]
            return look_up(b, self.values[args[0]], circuit.tables[index][1], shape)
        key = self._roundings[index]
        fraction = self._fractions[key] + is_increment(circuit, key, index)
        match op:
            case "update":
                return self._update(index, fraction)
            case "scale":
                return b.scaled(self.values[args[0]], self._factors[index], fraction)
            case "mul":
                return b.times(self._factor(index, args[0]), self._factor(index, args[1]), fraction)
            case "div":
                return self._quotient(index, fraction)
            case "select":
                choices = (self._operand(arg, fraction) for arg in args[1:])
                return b.choose(self._truths[args[0]], *choices)
        if op not in ADDITIVE:
            raise NoFixedPoint(
                f"The {op} in {circuit.variable(index)} has no fixed-point form, because only a "
                "function of one value can be a table."
            )
        operands = [self._operand(arg, fraction) for arg in args]
        if op in ("neg", "abs"):
            return b.negated(*operands) if op == "neg" else b.absolute(*operands)
        return b.plus(*operands) if op == "add" else b.minus(*operands)

    def _argument(self, index: int) -> FixedValue:
        label = self._circuit.graph[index]["label"]
        port = self._circuit.port(index)
        if isinstance(port, InputPort) and (format := port.format):
            if isinstance(format, FormatOf):
                other = self._held(self._arguments[format.argument]).format
                format = Fix(other.integer + format.more_integer_bits, other.fraction)
            return _anything(self._b.add("arg", (), format, label=label), format)
        held = self._held(index)
        node = self._b.add("arg", (), held.format, label=label)
        # Its format may hold more than its range, and the host may load anything.
        loaded = _anything(node, held.format)
        self._flag(index, self._b.outside(loaded, *self._circuit.domains[index]))
        return FixedValue(node, held.low, held.high, held.fraction)

    def _held(self, index: int) -> FixedValue:
        """An argument's range and fraction bits."""
        label, (low, high) = self._circuit.graph[index]["label"], self._circuit.domains[index]
        fraction = self._fractions[Key("fraction", self._updates.get(label, index))]
        return FixedValue(
            index, ceil_to(low, fraction), ceil_to(high, fraction) - ulp(fraction), fraction
        )

    def _update(self, index: int, fraction: int) -> FixedValue:
        """The register plus or minus the increment rounded to nearest, with one adder."""
        b, op = self._b, self._circuit.graph[index].op
        register = self.values[self._circuit.operands(index)[0]]
        operand = self._circuit.operands(index)[1]
        constant = self._circuit.graph[operand].op == "const"
        change = self._operand(operand, fraction + (not constant))
        ends = (change.low, change.high) if op == "add" else (-change.high, -change.low)
        low, high = register.low + min(ends[0], _ZERO), register.high + max(ends[1], _ZERO)
        low, high = -ceil_to(-low, fraction), ceil_to(high, fraction)
        # Subtracting a half rounds down to subtracting one, so `sub` needs no rounding of its own.
        rounding = "nearest" if op == "add" else "floor"
        if self._stays_in_range(index):
            low, high = register.low, register.high
        node = b.add(
            op, [register.node, change.node], holding(low, high, fraction), rounding=rounding
        )
        return FixedValue(node, low, high, fraction)

    def _stays_in_range(self, index: int) -> bool:
        """Whether a register moves at most all the way to a goal that is inside its range."""
        circuit = self._circuit
        register, change = circuit.operands(index)
        if circuit.op(change) != "mul" or self._roundings[change] != self._roundings[index]:
            return False
        x = self.values[register]
        for gap, rate in (circuit.operands(change), circuit.operands(change)[::-1]):
            if (
                circuit.op(gap) != "sub"
                or register not in circuit.operands(gap)
                or (change, gap) in self._reads
            ):
                continue
            register_first = circuit.operands(gap)[0] == register
            coarse = self._fractions[self._roundings[gap]]
            goal, share = (
                self._operand(circuit.operands(gap)[register_first], coarse),
                self._factor(change, rate),
            )
            towards = register_first == (circuit.graph[index].op == "sub")
            inside = x.low == 0 <= goal.low and goal.high + ulp(min(coarse, x.fraction)) <= x.high
            if towards and inside and share.low >= 0 and share.high <= 1:
                return True
        return False

    def _quotient(self, index: int, fraction: int) -> FixedValue:
        """A divider, for a divisor that crosses zero. `_guarded` cuts it and raises the flag."""
        top = Fraction(2) ** exponent(
            self._circuit.greatest(index) * constants.SLACK_FOR_PRODUCTS * 2
        )
        top = max(top, ulp(fraction))
        operands = [self._factor(index, arg).node for arg in self._circuit.operands(index)]
        format = holding(-top, top - ulp(fraction), fraction)
        node = self._b.add("div", operands, format, rounding="floor", overflow="saturate")
        return FixedValue(node, -top, top - ulp(fraction), fraction)

    def _guarded(self, index: int, value: FixedValue) -> FixedValue:
        """The value, saturated to the range that its readers are built for."""
        span = self._limits(index, value)
        if span is None:
            return value
        least = (
            -(2.0 ** exponent(span.high * constants.HARMLESS_UNDERSHOOT))
            if span.low == 0
            else span.low
        )
        self._flag(index, self._b.outside(value, least, span.high))
        return self._b.clamped(value, *span)

    def _limits(self, index: int, value: FixedValue) -> Span | None:
        """The range to saturate a value to, if it needs one."""
        circuit = self._circuit
        op = circuit.op(index)
        if op == "arg":
            return None
        if op == "update":
            return circuit.domains[circuit.operands(index)[0]]
        if index in circuit.domains:
            return circuit.domains[index]
        multiplied = op == "div" or any(
            circuit.op(r) in MULTIPLICATIVE for r in circuit.readers[index]
        )
        expected = self._circuit.greatest(index)
        slack = constants.SLACK_FOR_PRODUCTS if multiplied else constants.SLACK_FOR_SUMS
        if not expected or value.magnitude <= slack * expected:
            return None
        top = 2.0 ** max(exponent(constants.HEADROOM * expected), 2 - value.fraction)
        return Span(-top, top)

    def _flag(self, index: int, raised: int) -> None:
        if raised != self._b.truth(False):
            name = self._circuit.variable(index)
            self._flags[name] = self._b.either(self._flags.get(name, self._b.truth(False)), raised)


def _anything(node: int, format: Fix) -> FixedValue:
    return FixedValue(
        node, format.min_int * format.ulp, format.max_int * format.ulp, format.fraction
    )
