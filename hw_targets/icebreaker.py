"""The iCEBreaker board with a Lattice iCE40 UP5K."""

from dfc.targets import ICE40, ICESTORM, Areas, Board, Delays, Resources, SerialLink, Target

target = Target(
    name="icebreaker",
    clock_mhz=12,  # it would run faster, but a deeper pipeline takes more logic
    capacity=Resources(logic=5_280, ff=5_280, dsp=8, bram=30),
    dsp_shape=(16, 16),
    dsp_unsigned=True,
    bram_shapes=((256, 16), (512, 8), (1024, 4), (2048, 2)),
    lut_inputs=4,
    lutram=None,
    delays=Delays(register=5.0, lut=3.6, carry=5.0, carry_bit=0.35, multiply=14.0, ram=3.0),
    areas=Areas(add=1.0, subtract=1.15, equality=0.9, select=0.7, gate=0.15, shell=270),
    flow=ICESTORM,
    board=Board(
        platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
        family=ICE40,
        link=SerialLink(baud=2_000_000, buffer_bytes=512, usb=(0x0403, 0x6010)),
        loader=("--board", "ice40_generic", "--file-type", "bin"),
    ),
)
