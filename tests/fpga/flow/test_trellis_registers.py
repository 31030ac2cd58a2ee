"""Which flip-flops move into a multiplier or a RAM. test_netlist.py runs the result."""

import pytest

from dfc.fpga.flow.trellis_registers import fold_registers

CLOCK, ENABLE = 2, 3


def primitive(kind, parameters, inputs, outputs):
    return {
        "type": kind,
        "parameters": parameters,
        "port_directions": dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output"),
        "connections": {pin: [bit] for pin, bit in (inputs | outputs).items()},
    }


def flip_flop(data, enable=ENABLE, reset="0", **changed):
    settings = {"CEMUX": "CE", "CLKMUX": "CLK", "LSRMUX": "LSR", "REGSET": "RESET"} | changed
    inputs = {"CLK": CLOCK, "CE": enable, "LSR": reset, "DI": data}
    return primitive("TRELLIS_FF", settings, inputs, {"Q": data + 10})


def multiplier():
    return primitive("MULT18X18D", {}, {"A0": 4, "B0": 5}, {"P0": 10, "P1": 11, "P2": 12})


def ram(width=18, enable=ENABLE):
    settings = {"DATA_WIDTH_A": f"{width:b}", "CLKBMUX": "CLKB"}
    outputs = {"DOA0" if width == 36 else "DOB0": 10, "DOB1": 11}
    return primitive("DP16KD", settings, {"CLKB": CLOCK, "CEB": enable, "RSTB": "0"}, outputs)


def folded(block, *others, shown=(20, 21)):
    cells = {"block": block} | {f"other{n}": x for n, x in enumerate(others)}
    fold_registers({"cells": cells, "ports": {"out": {"bits": list(shown)}}})
    return list(cells) == ["block"]


def test_a_multiplier_takes_over_its_flip_flops():
    block = multiplier()
    assert folded(block, flip_flop(10), flip_flop(11))
    assert block["parameters"]["REG_OUTPUT_CLK"] == "CLK0"
    pins = [block["connections"][pin] for pin in ("P0", "P1", "CLK0", "CE0", "RST0")]
    assert pins == [[20], [21], [CLOCK], [ENABLE], ["0"]]


def test_only_multipliers_with_the_commonest_enable_take_theirs():
    """Any two may become neighbours, whose output registers share one enable."""
    cells = {}
    for n, enable in enumerate(["1", ENABLE, 7, ENABLE]):
        cells[f"block{n}"] = primitive("MULT18X18D", {}, {"A0": 4}, {"P0": 10 + n})
        cells[f"after{n}"] = flip_flop(10 + n, enable)
    fold_registers({"cells": cells, "ports": {}})
    enables = [cells[f"block{n}"]["connections"].get("CE0") for n in range(4)]
    assert enables == [None, [ENABLE], None, [ENABLE]]
    assert [name for name in cells if name.startswith("after")] == ["after0", "after2"]


@pytest.mark.parametrize(("width", "sides"), [(18, "B"), (36, "AB")])
def test_a_ram_registers_the_outputs_of_its_read_port(width, sides):
    block = ram(width)
    assert folded(block, flip_flop(10), flip_flop(11))
    assert "".join(x for x in "AB" if block["parameters"].get(f"REGMODE_{x}") == "OUTREG") == sides
    assert all(block["connections"][f"OCE{side}"] == [ENABLE] for side in sides)


@pytest.mark.parametrize(
    "odd", [{"enable": 7}, {"reset": 7}, {"CEMUX": "INV"}, {"CLKMUX": "INV"}, {"REGSET": "SET"}]
)
def test_flip_flops_that_differ_stay(odd):
    block = multiplier()
    assert not folded(block, flip_flop(10), flip_flop(11, **odd))
    assert block == multiplier()


def test_an_output_that_is_also_read_at_once_stays():
    assert not folded(multiplier(), flip_flop(10), flip_flop(11), shown=(10, 20, 21))


def test_a_ram_with_an_enable_of_its_own_stays():
    block = ram(enable="1")
    assert not folded(block, flip_flop(10), flip_flop(11))
    assert block == ram(enable="1")


def with_operands(first, second, *others):
    """A multiplier whose operands are the outputs of those two. Net 5 is a RAM's output."""
    (a,), (b,) = (x["connections"]["Q"] for x in (first, second))
    cells = {
        "block": primitive("MULT18X18D", {}, {"A0": a, "A1": "0", "B0": b}, {"P0": 100}),
        "after": flip_flop(100),
        "source": flip_flop(20),
        "ram": primitive("DP16KD", {}, {}, {"DOA0": 5}),
        "reader": lut(5, 6),
        "first": first,
        "second": second,
    } | {f"other{n}": x for n, x in enumerate(others)}
    fold_registers({"cells": cells, "ports": {}})
    return cells


def lut(data, output):
    return primitive("LUT4", {}, {"A": data, **dict.fromkeys("BCD", "0")}, {"Z": output})


def test_a_multiplier_takes_its_operands_flip_flops_but_leaves_those_that_others_read():
    cells = with_operands(flip_flop(30), flip_flop(31), lut(30, 31), lut(41, 50))
    pins, settings = cells["block"]["connections"], cells["block"]["parameters"]
    assert [pins[x] for x in ("A0", "A1", "B0")] == [[30], ["0"], [31]]
    assert settings["REG_INPUTA_CLK"] == settings["REG_INPUTB_CLK"] == "CLK0"
    assert "first" not in cells and "second" in cells


@pytest.mark.parametrize(
    "second",
    [
        [flip_flop(30, enable=7)],
        [flip_flop(30, reset=7)],
        [flip_flop(5)],  # after a RAM
        [flip_flop(32), lut(30, 31), lut(31, 32)],
    ],
)
def test_neither_operand_moves_if_one_is_late_or_has_other_controls(second):
    cells = with_operands(flip_flop(33), *second, lut(30, 33))
    assert "REG_INPUTA_CLK" not in cells["block"]["parameters"]
    assert cells["block"]["connections"]["A0"] == [43] and "first" in cells
