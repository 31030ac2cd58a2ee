"""The ULX3S board with a Lattice ECP5 LFE5U-85F, speed grade 6."""

from dfc.targets import ECP5, TRELLIS, Board, Delays, Resources, SerialLink, Target

target = Target(
    name="ulx3s-85f",
    clock_mhz=100,
    capacity=Resources(logic=83_640, ff=83_640, dsp=156, bram=208),
    dsp_shape=(18, 18),
    dsp_unsigned=True,
    bram_shapes=((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
    two_port_width=18,
    lut_inputs=4,
    lutram=(16, 4, 6),
    worth_filling=0.62,
    delays=Delays(
        register=2.0,
        lut=1.25,
        carry=1.75,
        carry_bit=0.036,
        multiply=6.7,
        ram=6.2,
        route_to_hard_block_ns=2.0,
        route_from_hard_block_ns=3.5,
        broadcast_ns=4.0,
    ),
    flow=TRELLIS,
    board=Board(
        platform="amaranth_boards.ulx3s:ULX3S_85F_Platform",
        family=ECP5,
        link=SerialLink(baud=3_000_000, buffer_bytes=2048, usb=(0x0403, 0x6015)),
        loader=("--board", "ulx3s"),
        idcode=0x41113043,
        # With its GPIO0 low the ESP32 may take over the FPGA. That is L2 up to revision 3.0, and
        # from 3.1 on F1, which the platform knows as `en`. A pull-up on the other does no harm.
        held_high=(("esp32", "gpio0"), ("esp32", "en")),
        avoided=("F4", "E3", "G3", "F3", "H4", "G5"),  # these are wired to the ESP32 too
    ),
)
