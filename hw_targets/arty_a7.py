"""Digilent's Arty A7-100T, with an AMD Artix-7 of speed grade 1.

No open tool routes it, so its delays are estimates: those of its data sheet, DS181, with an
allowance for routing.
"""

from dfc.targets import (
    SERIES7,
    Board,
    Delays,
    EthernetLink,
    Mii,
    Resources,
    SerialLink,
    Synthesis,
    Target,
    Vivado,
)
from hw_targets import vu9p

_SYNTHESIS = Synthesis(
    "synth_xilinx -family xc7 -flatten",
    {
        **vu9p.FABRIC_PRIMITIVES,
        "DSP48E1": Resources(dsp=1),
        "RAMB18E1": Resources(bram=1),
        "RAMB36E1": Resources(bram=2),
    },
)
# The platform lists the XADC's inputs as a connector. They are for analogue signals.
_ANALOGUE = "C5 C6 A5 A6 B4 C4 A1 B1 B2 B3 C14 D14 B7 B6 E6 E5 A4 A3 B17 B16 B12 C12 F13 A15"

target = Target(
    name="arty-a7-100t",
    clock_mhz=100,
    capacity=Resources(logic=63_400, ff=126_800, dsp=240, bram=270),
    dsp_shape=(25, 18),
    dsp_unsigned=False,
    bram_shapes=((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
    two_port_width=18,
    lut_inputs=6,
    lutram=(64, 3, 4),
    shift_register=32,
    delays=Delays(register=1.4, lut=1.1, carry=1.6, carry_bit=0.03, multiply=5.8, ram=3.4),
    areas=vu9p.target.areas,
    flow=Vivado(
        synthesis=_SYNTHESIS,
        part="xc7a100tcsg324-1",
        properties=(
            ("CFGBVS", "VCCO"),
            ("CONFIG_VOLTAGE", "3.3"),
            ("BITSTREAM.GENERAL.COMPRESS", "TRUE"),
        ),
    ),
    board=Board(
        platform="amaranth_boards.arty_a7:ArtyA7_100Platform",
        family=SERIES7,
        link=EthernetLink(phy=Mii()),
        other_links=(SerialLink(baud=3_000_000, usb=(0x0403, 0x6010)),),
        loader=("--board", "arty_a7_100t"),
        idcode=0x03631093,
        avoided=tuple(_ANALOGUE.split()),
    ),
)
