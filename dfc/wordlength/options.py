"""Every value that each setting could take, with its price and the harm that it would do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np

from dfc.cardiac.kernel.layout import DEFAULT_BOXES
from dfc.cardiac.kernel.stimulation import PACING_ROWS
from dfc.cardiac.model.step import COUPLING, STATE, STIMULUS, history_owner
from dfc.cardiac.tuning import goals
from dfc.ir.device import Target
from dfc.wordlength import prices
from dfc.wordlength.allocate import Options
from dfc.wordlength.circuit import Circuit
from dfc.wordlength.curves import Array
from dfc.wordlength.effects import Effects, squared_harms
from dfc.wordlength.fixed import MOST_SHIFTS
from dfc.wordlength.ranges import exponent
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.settings import (
    GENERAL,
    LINEAR,
    Key,
    factor,
    grids,
    is_increment,
    reads,
    signed_digits,
)
from dfc.wordlength.shapes import table_options

# Whatever the paths say, a value keeps this many bits of its usual size; other runs may need it.
FEWEST_BITS, FEWEST_HELD_BITS = 5, 13
FEWEST_GIVEN_BITS = 17  # of the range of a stimulus, an input or a parameter, if a RAM is as wide
MOST_BITS = 56
MOST_DIGITS = 20
# For the same reason, an error this many tolerances relative to the value counts as one.
UNSEEN_SLACK = 20
_STRIDE = 7  # errors are worked out for every so many widths, and interpolated for the others


Ends = Mapping[int, tuple[float, float]]  # what each node's format must hold


def all_options(
    circuit: Circuit, sensitivity: Sensitivity, ends: Ends, target: Target, tolerance: float
) -> dict[Key, Options]:
    return _Survey(circuit, sensitivity, ends, target, tolerance).options()


class _Survey:
    def __init__(
        self, circuit: Circuit, sensitivity: Sensitivity, ends: Ends, target: Target, bound: float
    ) -> None:
        self._circuit, self._sensitivity, self._ends = circuit, sensitivity, ends
        self._target, self._bound = target, bound
        self._grids, self._reads = grids(circuit), reads(circuit)
        coupled = circuit.graph.labelled("arg", COUPLING)
        self._coupled = [i for i, n in circuit.updates.items() if coupled and n == circuit.voltage]
        self._values = sensitivity.slopes.values
        self._options: dict[Key, Options] = {}

    def options(self) -> dict[Key, Options]:
        for index, effects in self._sensitivity.effects():
            op = self._circuit.op(index)
            if op == "arg":
                self._argument(index, effects)
            elif op == "table":
                self._table(index, effects)
            elif op == "update":
                self._update(index, effects)
            elif index in self._grids:
                self._arithmetic(index, effects)
        return self._options

    def _argument(self, index: int, effects: Effects) -> None:
        label = self._circuit.graph[index]["label"]
        x = self._values[index]
        if label.startswith(STATE) and history_owner(label.removeprefix(STATE)):
            self._history(index, effects)
        elif not label.startswith((STATE, COUPLING)):
            key = self._open(Key("grid", index), FEWEST_HELD_BITS)
            self._charge(key, prices.BIT)
            self._round(key, lambda ulp: effects.bias(ulp / 4 * (x != 0)))
            if label == STIMULUS:
                self._charge_pacing(key, index)

    def _history(self, index: int, effects: Effects) -> None:
        """It feeds only a correction, so it keeps no more bits than the paths ask for."""
        x, key = self._values[index], Key("grid", index)
        first = 1 - exponent(max(map(abs, self._ends[index])) * (1 - 1e-9))
        self._options[key] = _fractions(first)
        self._charge(key, prices.STATE_BIT)
        self._round(key, lambda ulps: _nearest(effects, x, ulps, np.abs(x)))

    def _charge_pacing(self, key: Key, index: int) -> None:
        """Each stimulus box has a table of levels, which takes more RAMs as they widen."""
        options, (low, high) = self._options[key], self._ends[index]
        widths = np.array(options.values) + exponent(max(-low, high)) + (low < 0)
        rams = [self._target.brams(PACING_ROWS, max(width, 1)) - 1 for width in widths]
        brams = DEFAULT_BOXES * np.array(rams)
        options.prices[:] += brams * self._target.bram_worth
        self._options[key] = replace(options, brams=brams)

    def _table(self, index: int, effects: Effects) -> None:
        own = self._options.pop(self._open(Key("grid", index)))
        own.prices[:] += self._as_operand(index, own.values, shared=False)
        argument, table = self._circuit.tables[index]
        x, unseen = self._values[argument], UNSEEN_SLACK * self._bound
        self._options[Key("table", index)] = table_options(
            table, x, effects, own, self._target, unseen
        )

    def _update(self, index: int, effects: Effects) -> None:
        change = self._values[self._circuit.operands(index)[1]]
        key = self._open(Key("grid", index), FEWEST_HELD_BITS)
        self._charge(key, prices.STATE_BIT)
        options, (low, high) = self._options[key], self._ends[index]
        widths = np.array(options.values) + exponent(max(-low, high)) + (low < 0)
        options.prices[:] += prices.words(widths + 2 * (index in self._coupled))
        # An increment of less than half a last bit is lost, so a state stalls short of its rest.
        self._round(key, lambda ulps: _nearest(effects, change, ulps, np.where(change, np.inf, 0)))
        self._unseen(key, self._circuit.usual[self._circuit.operands(index)[1]])

    def _arithmetic(self, index: int, effects: Effects) -> None:
        circuit, key = self._circuit, self._grids[index]
        op, partials = circuit.op(index), self._sensitivity.slopes.partials[index]
        if key.node == index:
            options = self._options[self._open(key)]
            options.prices[:] += self._as_operand(index, options.values, shared=False)
        self._charge(key, {"mul": prices.WIRE, "scale": 2 * prices.BIT}.get(op, prices.BIT))
        if op in LINEAR:
            for operand, partial in partials:
                if self._grids.get(operand) != key:
                    self._floor(key, effects.through(partial), operand)
            return
        if not is_increment(circuit, key, index):
            self._floor(key, effects, index)
        if op == "scale":
            self._factor(index, effects)
        for operand, partial in partials if op in GENERAL else ():
            if read := self._reads.get((index, operand)):
                options = self._options[self._open(read, node=operand)]
                options.prices[:] = self._as_operand(operand, options.values, reader=index)
                self._charge(read, prices.WIRE)
                self._floor(read, effects.through(partial), operand)

    def _factor(self, index: int, effects: Effects) -> None:
        exact = factor(self._circuit, index)
        sums = list(accumulate(signed_digits(exact, MOST_DIGITS))) or [Fraction(0)]
        errors = np.array([float(abs(each / (exact or 1) - 1)) for each in sums])
        harms = effects.bias(self._values[index][None]) * errors[:, None]
        harms[:, goals.BACKGROUND] += errors / (UNSEEN_SLACK / 3 * self._bound)
        price = prices.BIT * self._target.dsp_shape[1] * np.arange(len(sums)).clip(max=MOST_SHIFTS)
        price += prices.WIRE * np.arange(len(sums))
        self._options[Key("factor", index)] = Options(sums, price, harms**2)

    def _open(self, key: Key, fewest: int = FEWEST_BITS, node: int | None = None) -> Key:
        """Starts a setting that counts a node's fraction bits."""
        circuit, index = self._circuit, key.node if node is None else node
        if key not in self._options:
            size = circuit.usual[index] or circuit.wide[index] or 1.0
            size = max(size, max(map(abs, self._ends[index])) * 2.0**-MOST_BITS)
            first = fewest - exponent(size)
            domain = circuit.domains.get(circuit.held_by(index))
            if domain is not None and domain.low > 0 and key.kind == "grid":
                first = max(first, 3 - exponent(domain.low))
            if domain is not None and circuit.op(index) == "arg" and key.kind == "grid":
                given = min(FEWEST_GIVEN_BITS, max(bits for _, bits in self._target.bram_shapes))
                first = max(first, given - exponent(domain.length * (1 - 1e-9)))
                if circuit.graph[index]["label"] == STIMULUS:
                    first = max(first, 1 - exponent(min(circuit.stimulus_step, domain.length)))
            self._options[key] = _fractions(first)
            decides = any(
                circuit.op(r) in ("lt", "le", "eq", "floor") for r in circuit.readers[index]
            )
            self._unseen(key, size / UNSEEN_SLACK if decides and key.kind == "grid" else size)
        return key

    def _unseen(self, key: Key, size: float) -> None:
        options = self._options[key]
        shares = np.exp2(-np.array(options.values, float)) / (size or np.inf)
        options.harms[:, goals.BACKGROUND] += (shares / (2 * UNSEEN_SLACK * self._bound)) ** 2

    def _charge(self, key: Key, each_bit: float) -> None:
        options = self._options[key]
        options.prices[:] += each_bit * np.arange(len(options.values))

    def _floor(self, key: Key, effects: Effects, index: int) -> None:
        """Rounding down, by half a unit on average. A constant is rounded to nearest."""
        x = self._values[index]
        if self._circuit.op(index) == "arg" and key.kind == "grid":
            # A decaying state stalls at the last bit that is seen, however small it should get.
            self._round(key, lambda ulp: effects.bias(ulp / 2 * (x != 0)))
            return
        if self._circuit.op(index) != "const":
            most = np.where(x < 0, np.inf, x)
            self._round(key, lambda ulp: effects.bias(np.minimum(ulp / 2, most)))
            return
        options = self._options[key]
        ulps = np.exp2(-np.array(options.values, float))
        errors = np.abs(np.rint(x[0] / ulps) * ulps - x[0])
        options.harms[:] += (effects.bias(np.ones((1, len(x)))) * errors[:, None]) ** 2

    def _round(self, key: Key, harm: Callable[[Array], Array]) -> None:
        """Adds what rounding does, given as (option, group) for a column of last bits."""
        options = self._options[key]
        fractions = np.array(options.values, float)
        ulps = np.exp2(-fractions[::_STRIDE, None])
        options.harms[:] += squared_harms(harm(ulps), fractions, _STRIDE)

    def _as_operand(
        self,
        index: int,
        fractions: Sequence[int],
        *,
        reader: int | None = None,
        shared: bool = True,
    ) -> Array:
        """The price of the multipliers that read a node, if their other operands just fit a DSP."""
        circuit, total = self._circuit, np.zeros(len(fractions))
        for each in circuit.readers[index] if reader is None else [reader]:
            if circuit.op(each) in GENERAL and (shared or (each, index) not in self._reads):
                signed = any(self._ends[x][0] < 0 for x in circuit.operands(each))
                low, high = self._ends[index]
                top = exponent(max(-low * (1 - 1e-9), high) or 2.0**-1000)
                widths = np.maximum(np.array(fractions) + top, 0)
                widths += signed or not self._target.dsp_unsigned
                total += prices.product(widths, self._target.dsp_shape[1], self._target)
        return total


def _fractions(first: int) -> Options:
    values = range(first, first + MOST_BITS + 1)
    return Options(values, np.zeros(len(values)), np.zeros((len(values), goals.GROUPS)))


def _nearest(effects: Effects, x: Array, ulps: Array, most: Array) -> Array:
    """(option, group): rounding to nearest, whose errors cancel as x sweeps across many units."""
    noise = effects.noise(x)
    sizes = np.minimum(np.where(np.abs(x) < ulps, ulps / 2, ulps / 3), most)
    return np.vstack([noise.harm(e[None], ulp) for e, ulp in zip(sizes, ulps[:, 0], strict=True)])
