"""Lattice's ECP5. The PLL's limits are those of its data sheet, FPGA-DS-02012."""

import itertools
from collections.abc import Iterator
from fractions import Fraction

from dfc.fpga.board.family import Family, PllSetting
from dfc.fpga.pins import Pad

LEAST_COMPARED_MHZ = 10
VCO_MHZ = (400, 800)
DIVIDERS = range(1, 129)

# The first output closes the loop, which leaves the second free to divide by any number.
_PLL = """\
  assign oscillator = crystal;
  wire feedback;
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
    .FEEDBK_PATH("CLKOP"), .CLKFB_DIV(1), .CLKOP_ENABLE("ENABLED"), .CLKOS_ENABLE("ENABLED"),
    .OUTDIVIDER_MUXA("DIVA"), .OUTDIVIDER_MUXB("DIVB"),
    {parameters}
  ) pll (
    .CLKI(crystal), .CLKOP(feedback), .CLKFB(feedback), .CLKOS(clock), .LOCK(locked),
    .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0), .ENCLKOS(1'b0),
    .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
  );
"""


class Ecp5(Family):
    """The ECP5's PLL, and its constraints in Lattice's LPF."""

    devices = "LFE5"
    constraints_suffix = "lpf"
    differential_clock = True

    def clocks(self, oscillator_mhz: Fraction) -> Iterator[PllSetting]:
        inputs = range(1, oscillator_mhz // LEAST_COMPARED_MHZ + 1)
        for before, loop in itertools.product(inputs, DIVIDERS):
            vco = Fraction(oscillator_mhz * loop, before)
            if VCO_MHZ[0] <= vco <= VCO_MHZ[1]:
                for after in DIVIDERS[1:]:
                    dividers = {"CLKI_DIV": before, "CLKOP_DIV": loop, "CLKOS_DIV": after}
                    phases = {"CLKOP_CPHASE": loop - 1, "CLKOS_CPHASE": after - 1}
                    yield PllSetting(vco / after, dividers | phases)

    def pll(self, clock: PllSetting) -> str:
        return _PLL.format(parameters=", ".join(f".{x}({n})" for x, n in clock.parameters.items()))

    def constraints(self, pads: list[Pad], oscillator_mhz: float) -> str:
        lines = [f'FREQUENCY PORT "crystal" {oscillator_mhz:.9g} MHz;']
        for pad in pads:
            settings = {"IO_TYPE": "LVCMOS33", **pad.attributes}
            if pad.pull:
                settings["PULLMODE"] = pad.pull
            lines.append(f'LOCATE COMP "{pad.port}" SITE "{pad.site}";')
            text = " ".join(f"{name}={value}" for name, value in settings.items())
            lines.append(f'IOBUF PORT "{pad.port}" {text};')
            if pad.clock_mhz:
                lines.append(f'FREQUENCY PORT "{pad.port}" {pad.clock_mhz:.9g} MHz;')
        return "\n".join(lines) + "\n"


ECP5 = Ecp5()
