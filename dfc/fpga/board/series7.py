"""AMD's 7 series. The MMCM's limits are those of the slowest speed grade, in DS181 and UG472."""

import itertools
from collections.abc import Iterator
from fractions import Fraction

from dfc.fpga.board.family import Family, PllSetting
from dfc.fpga.pins import Pad

COMPARED_MHZ = (10, 450)
VCO_MHZ = (600, 1200)
OUTPUT_MHZ = (Fraction("4.69"), 464)  # the upper limit is that of a global clock buffer
INPUT_DIVIDERS, MULTIPLIERS, OUTPUT_DIVIDERS = range(1, 107), range(2, 65), range(1, 129)

# Nothing needs the clock's phase, so the feedback has no buffer.
_PLL = """\
  wire feedback, unbuffered;
  BUFG oscillator_buffer (.I(crystal), .O(oscillator));
  BUFG clock_buffer (.I(unbuffered), .O(clock));
  MMCME2_BASE #(
    .CLKIN1_PERIOD({period:.3f}), .DIVCLK_DIVIDE({DIVCLK_DIVIDE}),
    .CLKFBOUT_MULT_F({CLKFBOUT_MULT_F:.1f}), .CLKOUT0_DIVIDE_F({CLKOUT0_DIVIDE_F:.1f})
  ) pll (
    .CLKIN1(crystal), .CLKFBOUT(feedback), .CLKFBIN(feedback), .CLKOUT0(unbuffered),
    .LOCKED(locked), .RST(1'b0), .PWRDWN(1'b0)
  );
"""
_PULLS = {"UP": "PULLUP", "DOWN": "PULLDOWN"}


class Series7(Family):
    """The MMCM of an Artix-7 or its kin, and constraints in XDC."""

    devices = "xc7"
    constraints_suffix = "xdc"

    def clocks(self, oscillator_mhz: Fraction) -> Iterator[PllSetting]:
        # The least input divider and the fastest VCO give the least jitter.
        for before, loop in itertools.product(INPUT_DIVIDERS, reversed(MULTIPLIERS)):
            compared = Fraction(oscillator_mhz, before)
            vco = compared * loop
            if COMPARED_MHZ[0] <= compared <= COMPARED_MHZ[1] and VCO_MHZ[0] <= vco <= VCO_MHZ[1]:
                for after in OUTPUT_DIVIDERS:
                    if OUTPUT_MHZ[0] <= vco / after <= OUTPUT_MHZ[1]:
                        dividers = {"DIVCLK_DIVIDE": before, "CLKOUT0_DIVIDE_F": after}
                        yield PllSetting(vco / after, dividers | {"CLKFBOUT_MULT_F": loop})

    def pll(self, clock: PllSetting) -> str:
        given = clock.parameters
        gain = Fraction(
            given["CLKFBOUT_MULT_F"], given["DIVCLK_DIVIDE"] * given["CLKOUT0_DIVIDE_F"]
        )
        return _PLL.format(period=float(1000 * gain / clock.mhz), **given)

    def constraints(self, pads: list[Pad], oscillator_mhz: float) -> str:
        lines = []
        for pad in pads:
            settings = {"PACKAGE_PIN": pad.site, "IOSTANDARD": "LVCMOS33", **pad.attributes}
            if pad.pull:
                settings[_PULLS[pad.pull]] = "TRUE"
            text = " ".join(f"{name} {value}" for name, value in settings.items())
            lines.append(f"set_property -dict {{{text}}} [get_ports {{{pad.port}}}]")
        clocks = {"crystal": oscillator_mhz} | {x.port: x.clock_mhz for x in pads if x.clock_mhz}
        for port, mhz in clocks.items():
            lines.append(f"create_clock -name {port} -period {1000 / mhz:.3f} [get_ports {port}]")
        groups = [*clocks, "-of_objects [get_pins pll/CLKOUT0]"]
        lines.append("# Whatever crosses between two clocks passes a synchroniser.")
        lines.append("set_clock_groups -asynchronous \\")
        lines.append(" \\\n".join(f"  -group [get_clocks {group}]" for group in groups))
        return "\n".join(lines) + "\n"


SERIES7 = Series7()
