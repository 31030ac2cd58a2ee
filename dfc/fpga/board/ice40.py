"""Lattice's iCE40 UltraPlus. The PLL's limits are those of its data sheet, FPGA-DS-02008."""

import bisect
import itertools
from collections.abc import Iterator
from fractions import Fraction

from dfc.fpga.board.family import Family, PllSetting
from dfc.fpga.pins import Pad

LEAST_COMPARED_MHZ = 10
VCO_MHZ = (533, 1066)
LEAST_OUTPUT_MHZ = 16
FILTER_BOUNDS_MHZ = (17, 26, 44, 66, 101)  # of the compared frequency

# The oscillator's pin belongs to the PLL, whose first output passes it on.
_PLL = """\
  SB_PLL40_2_PAD #(
    .FEEDBACK_PATH("SIMPLE"), .PLLOUT_SELECT_PORTB("GENCLK"),
    {parameters}
  ) pll (
    .PACKAGEPIN(crystal), .PLLOUTGLOBALA(oscillator), .PLLOUTGLOBALB(clock), .LOCK(locked),
    .RESETB(1'b1), .BYPASS(1'b0)
  );
"""


class Ice40(Family):
    """The iCE40's PLL, and its constraints as a PCF file."""

    devices = "iCE"
    constraints_suffix = "pcf"

    def clocks(self, oscillator_mhz: Fraction) -> Iterator[PllSetting]:
        yield PllSetting(oscillator_mhz, {})
        inputs = range(oscillator_mhz // LEAST_COMPARED_MHZ)
        for before, loop, after in itertools.product(inputs, range(128), range(1, 7)):
            compared = Fraction(oscillator_mhz, before + 1)
            vco = compared * (loop + 1)
            if VCO_MHZ[0] <= vco <= VCO_MHZ[1] and vco / 2**after >= LEAST_OUTPUT_MHZ:
                filter = 1 + bisect.bisect(FILTER_BOUNDS_MHZ, compared)
                dividers = {"DIVR": before, "DIVF": loop, "DIVQ": after}
                yield PllSetting(vco / 2**after, dividers | {"FILTER_RANGE": filter})

    def pll(self, clock: PllSetting) -> str:
        if not clock.parameters:
            return "  assign clock = crystal, oscillator = crystal, locked = 1'b1;\n"
        return _PLL.format(parameters=", ".join(f".{x}({n})" for x, n in clock.parameters.items()))

    def constraints(self, pads: list[Pad], oscillator_mhz: float) -> str:
        lines = [f"set_frequency crystal {oscillator_mhz:.9g}"]
        for pad in pads:
            pull = "-pullup yes " if pad.pull == "UP" or pad.attributes.get("PULLUP") else ""
            lines.append(f"set_io {pull}{pad.port} {pad.site}")
        return "\n".join(lines) + "\n"


ICE40 = Ice40()
