"""Every value that each setting could take, with its area and its predicted error.

Areas count only what a setting changes, from its narrowest option up.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dfc.ir.device import Device
from dfc.wordlength import constants
from dfc.wordlength.allocate import Options
from dfc.wordlength.areas import BitAreas
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.error_model import BACKGROUND_COLUMN, Effects, squared_errors
from dfc.wordlength.fixed import signed_digits
from dfc.wordlength.problem import FeedbackPort, InputPort, Update
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.settings import (
    ADDITIVE,
    MULTIPLICATIVE,
    Key,
    factor,
    is_increment,
    reads,
    roundings,
)
from dfc.wordlength.spans import Array, exponent
from dfc.wordlength.table_options import table_options

Ends = Mapping[int, tuple[float, float]]  # what each node's format must hold

_JUST_BELOW = 1 - 1e-9  # an end that is a power of two is not itself held


def all_options(
    circuit: RealCircuit, sensitivity: Sensitivity, ends: Ends, device: Device, tolerance: float
) -> dict[Key, Options]:
    """The options of every setting of a circuit."""
    return _OptionLister(circuit, sensitivity, ends, device, tolerance).options()


class _OptionLister:
    """Visits each node, and adds its area and its rounding errors to its settings."""

    def __init__(
        self,
        circuit: RealCircuit,
        sensitivity: Sensitivity,
        ends: Ends,
        device: Device,
        tolerance: float,
    ) -> None:
        self._circuit, self._sensitivity, self._ends = circuit, sensitivity, ends
        self._device, self._areas = device, BitAreas(device)
        self._background = constants.BACKGROUND_SLACK * tolerance  # the relative error that is 1
        self._roundings, self._reads = roundings(circuit), reads(circuit)
        self._values = sensitivity.derivatives.values
        self._options: dict[Key, Options] = {}

    def options(self) -> dict[Key, Options]:
        for index, effects in self._sensitivity.effects():
            op = self._circuit.op(index)
            if op == "arg":
                port = self._circuit.port(index)
                if isinstance(port, InputPort) and not port.format:
                    self._input(index, effects)
                elif isinstance(port, FeedbackPort) and port.update is Update.REPLACEMENT:
                    self._delay(index, port, effects)
            elif op == "table":
                self._table(index, effects)
            elif op == "update":
                self._update(index, effects)
            elif index in self._roundings:
                self._arithmetic(index, effects)
        return self._options

    def _input(self, index: int, effects: Effects) -> None:
        key, x = self._open(Key("fraction", index), constants.FEWEST_HELD_BITS), self._values[index]
        self._charge_storage(key)
        self._round(key, lambda ulps: effects.bias(ulps / constants.INPUT_BIAS_DIVISOR * (x != 0)))

    def _delay(self, index: int, port: FeedbackPort, effects: Effects) -> None:
        x, key = self._values[index], Key("fraction", index)
        if port.corrects:  # a small correction needs no bits beyond those that the goals ask for
            self._start(key, 1 - exponent(max(map(abs, self._ends[index])) * _JUST_BELOW))
        else:
            self._open(key, constants.FEWEST_HELD_BITS)
        self._charge_storage(key)
        self._round(key, lambda ulps: _nearest(effects, x, ulps, np.abs(x)))

    def _table(self, index: int, effects: Effects) -> None:
        key = self._open(Key("fraction", index))
        self._charge_multipliers(key, index)
        argument, table = self._circuit.tables[index]
        self._options[Key("table", index)] = table_options(
            table,
            self._values[argument],
            effects,
            self._options.pop(key),
            self._areas,
            self._background,
        )

    def _update(self, index: int, effects: Effects) -> None:
        increment = self._circuit.operands(index)[1]
        change = self._values[increment]
        key = self._open(Key("fraction", index), constants.FEWEST_HELD_BITS)
        self._charge_storage(key)
        # An increment of less than half a last bit is lost, so a register stalls short of its rest.
        self._round(key, lambda ulps: _nearest(effects, change, ulps, np.where(change, np.inf, 0)))
        self._add_background(key, self._circuit.usual[increment])

    def _arithmetic(self, index: int, effects: Effects) -> None:
        circuit, key = self._circuit, self._roundings[index]
        op, partials = circuit.op(index), self._sensitivity.derivatives.partials[index]
        if key.node == index:
            self._charge_multipliers(self._open(key), index)
        adders = constants.ADDERS_IN_A_SCALING if op == "scale" else 1
        self._charge(
            key, self._areas.register_bit if op == "mul" else adders * self._areas.adder_bit
        )
        if op in ADDITIVE:
            for operand, partial in partials:
                if self._roundings.get(operand) != key:
                    self._truncate(key, effects.through(partial), operand)
            return
        if not is_increment(circuit, key, index):
            self._truncate(key, effects, index)
        if op == "scale":
            self._factor(index, effects)
        for operand, partial in partials if op in MULTIPLICATIVE else ():
            if read := self._reads.get((index, operand)):
                # A square reads its operand twice, but is one multiplier.
                self._options[self._open(read, node=operand)].areas[:] = 0
                self._charge_multiplier(read, operand, index)
                self._charge(read, self._areas.register_bit)
                self._truncate(read, effects.through(partial), operand)

    def _factor(self, index: int, effects: Effects) -> None:
        """The options for a constant factor are the partial sums of its signed digits."""
        exact = factor(self._circuit, index)
        sums = list(accumulate(signed_digits(exact, constants.MOST_DIGITS))) or [Fraction(0)]
        relative = np.array([float(abs(each / (exact or 1) - 1)) for each in sums])
        errors = effects.bias(self._values[index][None]) * relative[:, None]
        errors[:, BACKGROUND_COLUMN] += relative / (self._background / constants.FACTOR_STRICTNESS)
        adders = np.arange(len(sums))
        areas = (
            self._areas.adder_bit
            * self._device.dsp_shape[1]
            * adders.clip(max=constants.MOST_SHIFTS)
        )
        self._options[Key("factor", index)] = Options(
            sums, areas + self._areas.register_bit * adders, errors**2
        )

    def _open(self, key: Key, fewest: int | None = None, node: int | None = None) -> Key:
        """Starts a setting for a node's fraction bits, with at least `fewest` significant ones."""
        if key in self._options:
            return key
        circuit, index = self._circuit, key.node if node is None else node
        size = circuit.usual[index] or circuit.wide[index] or 1.0
        size = max(size, max(map(abs, self._ends[index])) * 2.0**-constants.MOST_EXTRA_BITS)
        first = (constants.FEWEST_BITS if fewest is None else fewest) - exponent(size)
        domain = circuit.domains.get(circuit.held_by(index)) if key.kind == "fraction" else None
        if domain and domain.low > 0:
            first = max(first, constants.FEWEST_BITS_OF_LEAST - exponent(domain.low))
        port = circuit.port(index) if circuit.op(index) == "arg" else None
        if domain and isinstance(port, InputPort):
            widest = max(bits for _, bits in self._device.bram_shapes)
            bits = min(constants.FEWEST_INPUT_BITS, widest)
            first = max(first, bits - exponent(domain.length * _JUST_BELOW))
            first = max(first, 1 - exponent(min(port.coarsest_ulp, domain.length)))
        self._start(key, first)
        compared = any(circuit.op(r) in ("lt", "le", "eq", "floor") for r in circuit.readers[index])
        strictly = compared and key.kind == "fraction"
        self._add_background(key, size / constants.COMPARISON_STRICTNESS if strictly else size)
        return key

    def _start(self, key: Key, first: int) -> None:
        values = range(first, first + constants.MOST_EXTRA_BITS + 1)
        errors = np.zeros((len(values), len(self._sensitivity.groups)))
        self._options[key] = Options(values, np.zeros(len(values)), errors)

    def _fractions(self, key: Key) -> NDArray[np.int64]:
        return np.array(self._options[key].values)

    def _add_background(self, key: Key, size: float) -> None:
        """Adds the error of half a last bit, relative to a value of that size."""
        shares = np.exp2(-self._fractions(key)) / (size or np.inf)
        errors = self._options[key].squared_errors
        errors[:, BACKGROUND_COLUMN] += (shares / (2 * self._background)) ** 2

    def _truncate(self, key: Key, effects: Effects, index: int) -> None:
        """Adds the bias of truncating a node, which is half a last bit. A constant is rounded."""
        x, op = self._values[index], self._circuit.op(index)
        if op == "const":
            ulps = np.exp2(-self._fractions(key))
            errors = np.abs(np.rint(x[0] / ulps) * ulps - x[0])
            predicted = effects.bias(np.ones((1, len(x)))) * errors[:, None]
            self._options[key].squared_errors[:] += predicted**2
        elif op == "arg" and key.kind == "fraction":
            # A decaying register stalls at the last bit that is read, however small it should get.
            self._round(key, lambda ulps: effects.bias(ulps / 2 * (x != 0)))
        else:
            most = np.where(x < 0, np.inf, x)
            self._round(key, lambda ulps: effects.bias(np.minimum(ulps / 2, most)))

    def _round(self, key: Key, predict: Callable[[Array], Array]) -> None:
        """Adds the (option, group) errors that `predict` gives for a column of last bits."""
        fractions, stride = self._fractions(key).astype(float), constants.WORD_LENGTH_STRIDE
        known = predict(np.exp2(-fractions[::stride, None]))
        self._options[key].squared_errors[:] += squared_errors(known, fractions, stride)

    def _charge(self, key: Key, each_bit: float) -> None:
        options = self._options[key]
        options.areas[:] += each_bit * np.arange(len(options.values))

    def _charge_storage(self, key: Key) -> None:
        """Adds the area and the block RAMs that it takes to keep an argument."""
        storage, options = self._circuit.port(key.node).storage, self._options[key]
        self._charge(key, self._areas.adder_bit if storage.bit_area is None else storage.bit_area)
        low, high = self._ends[key.node]
        widths = self._fractions(key) + exponent(max(-low, high)) + (low < 0)
        for width, penalty in storage.width_penalties.items():
            options.areas[:] += penalty * (widths > width)
        if storage.memories:
            more = [self._device.brams(storage.memory_depth, max(x, 1)) - 1 for x in widths]
            brams = storage.memories * np.array(more)
            options.areas[:] += brams * self._device.bram_worth
            self._options[key] = replace(options, brams=brams)

    def _charge_multipliers(self, key: Key, index: int) -> None:
        """Adds the area of the multipliers that read all of a node's bits."""
        for reader in self._circuit.readers[index]:
            if self._circuit.op(reader) in MULTIPLICATIVE and (reader, index) not in self._reads:
                self._charge_multiplier(key, index, reader)

    def _charge_multiplier(self, key: Key, index: int, reader: int) -> None:
        """Adds the area of one multiplier of a node, if its other operand just fits a DSP."""
        device, (low, high) = self._device, self._ends[index]
        signed = any(self._ends[x][0] < 0 for x in self._circuit.operands(reader))
        top = exponent(max(-low * _JUST_BELOW, high) or 2.0**-1000)
        widths = np.maximum(self._fractions(key) + top, 0) + (signed or not device.dsp_unsigned)
        self._options[key].areas[:] += self._areas.products(widths, device.dsp_shape[1])


def _nearest(effects: Effects, x: Array, ulps: Array, most: Array) -> Array:
    """The (option, group) errors of rounding to nearest, which cancel as x crosses many units."""
    noise = effects.noise(x)
    sizes = np.minimum(
        np.where(np.abs(x) < ulps, ulps / 2, ulps / constants.ROUNDING_DIVISOR), most
    )
    pairs = zip(sizes, ulps[:, 0], strict=True)
    return np.vstack([noise.predicted_error(size[None], ulp) for size, ulp in pairs])
