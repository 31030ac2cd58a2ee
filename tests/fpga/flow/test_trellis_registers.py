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
