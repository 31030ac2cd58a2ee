"""Moves the flip-flops beside an ECP5's multipliers and RAMs into them, which Yosys does not do.

These blocks stand in fixed rows. With a register inside, the block's own delay and the long wire
to or from the logic fall in different clocks. nextpnr does not time the 4 ns between a multiplier's
input and output registers, but the link's RAMs already make every period longer than that.
"""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

Primitive = dict[str, Any]  # as Yosys writes it in JSON
Bit = int | str  # a net's number, or "0" or "1"
# At this width both of a RAM's outputs follow its read port's clock and enables, those of B.
PAIRED_WIDTH = 36
_OPERAND = re.compile(r"[AB]\d+")


class _Fold(NamedTuple):
    """A hard block, and the flip-flops that can move into it."""

    block: Primitive
    followers: dict[str, str]  # the flip-flop after each output
    controls: tuple[Bit, Bit]  # their clock and enable


def fold_registers(module: dict[str, Any]) -> None:
    """Changes a netlist in place, so that its hard blocks use their own registers."""
    primitives, readers = module["cells"], _readers(module)

    def foldable(kind: str) -> list[_Fold]:
        blocks = (primitive for primitive in primitives.values() if primitive["type"] == kind)
        return [fold for block in blocks if (fold := _fold(block, primitives, readers))]

    multipliers, rams = foldable("MULT18X18D"), foldable("DP16KD")
    # Four multipliers share the wire CE0, and an output register can follow no other. nextpnr
    # does not warn when it gives that wire to a neighbour's enable, so all must have the same.
    commonest = dict(Counter(fold.controls for fold in multipliers).most_common(1))
    folds = [fold for fold in multipliers if fold.controls in commonest]
    for fold in folds:
        _into_multiplier(fold.block, *fold.controls)
    rams = [fold for fold in rams if _into_ram(fold.block, list(fold.followers), *fold.controls)]
    for fold in folds + rams:
        for pin, name in fold.followers.items():
            fold.block["connections"][pin] = primitives.pop(name)["connections"]["Q"]
    _fold_operands(module, folds)


def _fold_operands(module: dict[str, Any], multipliers: list[_Fold]) -> None:
    """Turns on the input registers of each multiplier whose operands have little logic before them.

    The long wire then follows that logic in its clock. A flip-flop with other readers stays too.
    """
    primitives = module["cells"]
    drivers = {
        bits[0]: name
        for name, primitive in primitives.items()
        for pin, bits in primitive["connections"].items()
        if bits and primitive["port_directions"][pin] == "output"
    }

    def is_early(bit: Bit, luts: int) -> bool:
        """Whether a net is a constant, or follows flip-flops through at most so many LUTs."""
        if bit not in drivers:
            return isinstance(bit, str)
        kind, pins = (primitives[drivers[bit]][x] for x in ("type", "connections"))
        if kind == "LUT4" and luts:
            return all(is_early(pins[pin][0], luts - 1) for pin in "ABCD")
        return bool(kind == "TRELLIS_FF")

    def can_move(bit: Bit, controls: tuple[Bit, Bit]) -> bool:
        primitive = primitives[drivers[bit]] if bit in drivers else {"connections": {}}
        data = primitive["connections"].get("DI")
        return bool(data) and _controls(primitive, data) == controls and is_early(data[0], 1)

    bypassed = set()
    for block, _, controls in multipliers:
        pins = block["connections"]
        operands = {pin: bits[0] for pin, bits in pins.items() if _OPERAND.fullmatch(pin)}
        varying = {pin: bit for pin, bit in operands.items() if not isinstance(bit, str)}
        # nextpnr cannot time a multiplier that registers only one operand.
        if all(can_move(bit, controls) for bit in varying.values()):
            block["parameters"] |= {"REG_INPUTA_CLK": "CLK0", "REG_INPUTB_CLK": "CLK0"}
            pins |= {x: primitives[drivers[bit]]["connections"]["DI"] for x, bit in varying.items()}
            bypassed |= set(varying.values())
    readers = _readers(module)
    for bit in bypassed - readers.keys():
        del primitives[drivers[bit]]


def _readers(module: dict[str, Any]) -> dict[Bit, list[str | None]]:
    """The primitives that read each net. None stands for a port."""
    readers: dict[Bit, list[str | None]] = defaultdict(list)
    for name, primitive in module["cells"].items():
        for pin, bits in primitive["connections"].items():
            for bit in bits if primitive["port_directions"][pin] == "input" else ():
                readers[bit].append(name)
    for port in module["ports"].values():
        for bit in port["bits"]:
            readers[bit].append(None)
    return readers


def _fold(
    block: Primitive, primitives: dict[str, Primitive], readers: dict[Bit, list[str | None]]
) -> _Fold | None:
    """The block's fold, if each output that is used goes only to a flip-flop, and all are alike."""
    pins, followers = block["connections"], {}
    for pin, bits in pins.items():
        if block["port_directions"][pin] == "output" and bits and readers[bits[0]]:
            name, *others = readers[bits[0]]
            if others or not name:
                return None
            followers[pin] = name
    controls = {_controls(primitives[name], pins[pin]) for pin, name in followers.items()}
    shared = controls.pop() if len(controls) == 1 else None
    return _Fold(block, followers, shared) if shared else None


def _controls(primitive: Primitive, data: list[Bit]) -> tuple[Bit, Bit] | None:
    """The clock and enable of a primitive, if it is a flip-flop on `data` with no reset."""
    pins, settings = (
        primitive["connections"],
        {x: str(y).strip() for x, y in primitive["parameters"].items()},
    )
    if primitive["type"] != "TRELLIS_FF" or pins["DI"] != data or pins["LSR"] != ["0"]:
        return None
    if (settings["CLKMUX"], settings["LSRMUX"], settings["REGSET"]) != ("CLK", "LSR", "RESET"):
        return None
    enable = {"1": ["1"], "CE": pins.get("CE")}.get(settings["CEMUX"])
    return (pins["CLK"][0], enable[0]) if enable else None


def _into_multiplier(block: Primitive, clock: Bit, enable: Bit) -> None:
    block["parameters"] |= {"REG_OUTPUT_CLK": "CLK0", "GSR": "DISABLED"}
    for pin, bit in {"CLK0": clock, "CE0": enable, "RST0": "0"}.items():
        block["connections"][pin], block["port_directions"][pin] = [bit], "input"


def _into_ram(block: Primitive, outputs: list[str], clock: Bit, enable: Bit) -> bool:
    """Turns on a RAM's output registers, if its ports have that clock and enable. Says whether."""
    pins, settings = block["connections"], block["parameters"]
    paired = int(settings["DATA_WIDTH_A"], 2) == PAIRED_WIDTH
    used = {"B"} if paired else {pin.removeprefix("DO")[0] for pin in outputs}
    for side in used:
        controls = [pins[f"{pin}{side}"] for pin in ("CLK", "CE", "RST")]
        if controls != [[clock], [enable], ["0"]] or settings[f"CLK{side}MUX"] != f"CLK{side}":
            return False
    for side in "AB" if paired else used:
        settings[f"REGMODE_{side}"], pins[f"OCE{side}"] = "OUTREG", [enable]
        block["port_directions"][f"OCE{side}"] = "input"
    return True
