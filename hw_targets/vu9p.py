"""The AMD Virtex UltraScale+ VU9P. No open tool routes it, so its delays are unmeasured."""

from dfc.targets import Areas, Delays, Resources, Synthesis, Target, Vivado

# The look-up tables and flip-flops, which the 7 series shares.
FABRIC_PRIMITIVES = {
    **{f"LUT{inputs}": Resources(logic=1) for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), Resources(logic=1)),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), Resources(logic=2)),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), Resources(logic=4)),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM256X1D"), Resources(logic=8)),
    **dict.fromkeys(("RAM32X16DR8", "RAM64X8SW", "RAM512X1S"), Resources(logic=8)),
    **dict.fromkeys(("FDRE", "FDSE", "FDCE", "FDPE"), Resources(ff=1)),
}
# Without -uram, only the RAMs that the Verilog marks for UltraRAM go there.
_SYNTHESIS = Synthesis(
    "synth_xilinx -family xcup -flatten -noiopad",
    {
        **FABRIC_PRIMITIVES,
        "DSP48E2": Resources(dsp=1),
        "RAMB18E2": Resources(bram=1),
        "RAMB36E2": Resources(bram=2),
        "URAM288": Resources(uram=1),
    },
)

target = Target(
    name="vu9p",
    clock_mhz=250,
    capacity=Resources(logic=1_182_240, ff=2_364_480, dsp=6_840, bram=4_320, uram=960),
    dsp_shape=(27, 18),
    dsp_unsigned=False,
    bram_shapes=((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
    two_port_width=18,
    lut_inputs=6,
    lutram=(64, 7, 8),
    shift_register=32,
    external_bytes=16 << 30,  # one of the DIMMs that cards with this device carry
    delays=Delays(register=0.6, lut=0.45, carry=0.7, carry_bit=0.006, multiply=3.0, ram=1.4),
    areas=Areas(add=0.75, subtract=0.9, compare=1.2, equality=0.2, select=0.7, gate=0.3, shell=135),
    flow=Vivado(synthesis=_SYNTHESIS, part="xcvu9p-flga2104-2L-e"),
)
