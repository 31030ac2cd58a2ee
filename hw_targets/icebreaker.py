"""The iCEBreaker board with a Lattice iCE40 UP5K."""

from dfc.fpga.flow.board import Board
from dfc.fpga.flow.ice40 import ICE40
from dfc.fpga.transport.link import Link
from dfc.ir.device import Areas, Delays, Target
from dfc.ir.resources import Resources

_FLIP_FLOPS = ("", "E", "R", "S", "SR", "SS", "ER", "ES", "ESR", "ESS")

# Yosys 0.71 shuffles a RAM's contents with XOR, so that the undefined bits of a narrow table wipe
# out defined ones. They are made zero between the choice of RAMs and that shuffle.
_SYNTHESIS = (
    "synth_ice40 -dsp -run :map_ram; memory_libmap -lib +/ice40/brams.txt; "
    "setundef -zero -params t:$__ICE40_RAM4K_; synth_ice40 -dsp -run map_ram:"
)

target = Target(
    name="icebreaker",
    clock_mhz=12,  # it would run faster, but a deeper pipeline takes logic cells
    capacity=Resources(logic=5_280, ff=5_280, dsp=8, bram=30),
    dsp_shape=(16, 16),
    dsp_unsigned=True,
    bram_shapes=((256, 16), (512, 8), (1024, 4), (2048, 2)),
    lut_inputs=4,
    lutram=None,
    delays=Delays(register=5.0, lut=3.6, carry=5.0, carry_bit=0.35, multiply=14.0, ram=3.0),
    areas=Areas(add=1.0, subtract=1.15, equality=0.9, select=0.7, gate=0.15, shell=270),
    synthesis=_SYNTHESIS,
    cells={
        "SB_LUT4": Resources(logic=1),
        **{f"SB_DFF{kind}": Resources(ff=1) for kind in _FLIP_FLOPS},
        "SB_MAC16": Resources(dsp=1),
        "SB_RAM40_4K": Resources(bram=1),
    },
    board=Board(
        platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
        family=ICE40,
        link=Link(baud=2_000_000, buffer_bytes=512, usb=(0x0403, 0x6010)),
        loader=("--board", "ice40_generic", "--file-type", "bin"),
    ),
)
