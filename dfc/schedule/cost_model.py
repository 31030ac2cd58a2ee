"""The cost model: what products, tables, adders and registers take on a device.

The scheduler asks it how to build each of them, the estimate adds them up, and the word-length
optimiser asks it what each bit will cost. An *area* is in look-up tables (LUTs), with each DSP and
block RAM counted as some number of them.
"""

from functools import cache
from typing import Literal, NamedTuple

from dfc.ir.device import URAM_SHAPE, Device
from dfc.ir.resources import Resources

# Logic that saves a DSP or a block RAM brings registers and latency too. So it is used only if it
# is less than this fraction of the logic that is an equal share of the device.
LOGIC_FOR_A_DSP, LOGIC_FOR_A_BRAM = 0.3, 0.25
# Once a DSP or a block RAM is used, it counts as this fraction of that logic.
HARD_BLOCK_WEIGHT = 0.5
# A memory of at most this many entries is always better in logic.
SHALLOW = 32
# Synthesis takes up to this many times the fewest block RAMs, if that makes their stack lower.
FOR_A_LOWER_STACK = 1.05
# The area of a flip-flop is small, since most sit beside a LUT that is there anyway.
FLIP_FLOP_AREA = 0.2
# Before scheduling, an operand's bit is assumed to wait in this many pipeline registers.
REGISTERS_PER_OPERAND = 2.5
# Before scheduling, an adder's bit is assumed to be followed by this many pipeline registers.
REGISTERS_PER_ADDER = 1.75


def weighted_area(used: Resources, device: Device) -> float:
    """Resources as one area."""
    hard_blocks = used.dsp * device.dsp_worth + used.bram * device.bram_worth
    return used.logic + used.ff * FLIP_FLOP_AREA + hard_blocks * HARD_BLOCK_WEIGHT


def register_bit_area() -> float:
    """The area of carrying one bit of an operand through the pipeline."""
    return REGISTERS_PER_OPERAND * FLIP_FLOP_AREA


def adder_bit_area(device: Device) -> float:
    """The area of one bit of an adder, with its share of the pipeline's registers."""
    return device.areas.add + REGISTERS_PER_ADDER * FLIP_FLOP_AREA


class DspModel(NamedTuple):
    """A device's DSP multiplier, and the most logic that is worth spending to save one."""

    shape: tuple[int, int]
    unsigned: bool
    area: float

    @staticmethod
    def of(device: Device, interval: int = 1) -> "DspModel":
        """At a longer initiation interval a DSP is shared, which takes multiplexers."""
        multiplexers = sum(device.dsp_shape) * (interval - 1)
        area = (device.dsp_worth * LOGIC_FOR_A_DSP + multiplexers) / interval
        return DspModel(device.dsp_shape, device.dsp_unsigned, area)


class OperandSlice(NamedTuple):
    """Some neighbouring bits of an operand. Only the top of a signed operand is signed."""

    width: int
    signed: bool

    def split(self, low_width: int) -> tuple["OperandSlice", "OperandSlice"]:
        return OperandSlice(low_width, False), OperandSlice(self.width - low_width, self.signed)


class DspTiling(NamedTuple):
    """How to build a product: on one DSP, as rows of logic, or by cutting operand "a" or "b"."""

    area: float  # of all of its tiles, with each DSP as the logic that may replace it
    kind: Literal["dsp", "rows", "a", "b"]
    cut: int = 0  # how many low bits are cut off


@cache
def tile_product(a: OperandSlice, b: OperandSlice, dsp: DspModel) -> DspTiling:
    """The cheapest multiplier tiling, by dynamic programming over DSP-sized strips."""
    narrow, wide = sorted((a.width, b.width))
    rows = (2 * narrow - 1) * wide  # a row of AND gates for each bit, and the adders between them
    options = [DspTiling(rows, "rows")]
    if _fits_dsp(a, b, dsp):
        options.append(DspTiling(dsp.area, "dsp"))
        return min(options) if narrow > 1 else options[0]
    for cut in _cuts(a, b, dsp):
        area = sum(tile_product(half, b, dsp).area for half in a.split(cut))
        options.append(DspTiling(area + a.width - cut + b.width, "a", cut))
    for cut in _cuts(b, a, dsp):
        area = sum(tile_product(a, half, dsp).area for half in b.split(cut))
        options.append(DspTiling(area + b.width - cut + a.width, "b", cut))
    return min(options)


def product_area(a: int, b: int, device: Device) -> float:
    """The area of a product of signed operands, before their exact bits are known.

    The operands are cut into DSP-sized strips, and each pair of strips is built as `tile_product`
    builds it. For a very wide product the scheduler may then find somewhat better cuts.
    """
    if min(a, b) <= 0:
        return 0.0
    dsp, dsps, logic, adder_bits = DspModel.of(device), 0, 0, -a - b
    for wide in _strips(max(a, b), device.dsp_shape[0]):
        for narrow in _strips(min(a, b), device.dsp_shape[1]):
            tile = tile_product(OperandSlice(wide, True), OperandSlice(narrow, True), dsp)
            dsps += tile.kind == "dsp"
            logic += int(tile.area) if tile.kind == "rows" else 0
            adder_bits += wide + narrow
    tiles = weighted_area(Resources(logic=logic, dsp=dsps), device)
    return tiles + adder_bits * adder_bit_area(device)


def _strips(width: int, most: int) -> list[int]:
    """The widths of a signed operand's strips. Each but the top one needs a zero for its sign."""
    full = max(width - 2, 0) // (most - 1)
    return [most] * full + [width - full * (most - 1)]


def _fits_dsp(a: OperandSlice, b: OperandSlice, dsp: DspModel) -> bool:
    whole = dsp.unsigned and not (a.signed or b.signed)
    narrow, wide = sorted(part.width + (not part.signed and not whole) for part in (a, b))
    return wide <= dsp.shape[0] and narrow <= dsp.shape[1]


def _cuts(part: OperandSlice, other: OperandSlice, dsp: DspModel) -> list[int]:
    """The numbers of low bits that are worth cutting off an operand."""
    whole = dsp.unsigned and not other.signed
    strips = sorted({width - (not whole) for width in dsp.shape})
    if part.width > 4 * strips[-1]:  # there are too many ways to try them all, so it is halved
        return [part.width // 2 // strips[0] * strips[0]]
    return [strip for strip in strips if strip < part.width]


def rom_logic(depth: int, width: int, device: Device) -> int:
    """The LUTs of a ROM in logic. A device's own multiplexers join them."""
    return width * -(-depth // 2**device.lut_inputs)


def ram_logic(depth: int, width: int, device: Device) -> int:
    """The LUTs of distributed RAM with one read port, or else of a choice among registers."""
    if device.lutram is None:
        return depth * width
    rows, bits, logic = device.lutram
    banks = -(-depth // rows)
    return banks * -(-width // bits) * logic + width * (banks - 1) * 2 // device.lut_inputs


def suits_block_ram(depth: int, width: int, device: Device, *, rom: bool) -> bool:
    """Whether a memory is better in block RAM than in logic."""
    if depth <= SHALLOW and (rom or device.lutram is not None):
        return False
    logic = (rom_logic if rom else ram_logic)(depth, width, device)
    return logic > device.brams(depth, width) * device.bram_worth * LOGIC_FOR_A_BRAM


def rom_block_depth(depth: int) -> int:
    """The depth of a ROM in block RAM, which fills its whole range of addresses."""
    return 1 << (depth - 1).bit_length()


def rom_area(depth: int, width: int, device: Device) -> tuple[float, int]:
    """The area of a ROM where the scheduler will put it, and the block RAMs that it takes."""
    if not suits_block_ram(depth, width, device, rom=True):
        return rom_logic(depth, width, device), 0
    brams = device.brams(rom_block_depth(depth), width)
    return weighted_area(Resources(bram=brams), device), brams


def block_ram_cost(depth: int, width: int, device: Device) -> Resources:
    """A RAM's block RAMs. Those stacked for depth need write enables, and a choice among them."""
    count = device.brams(depth, width)
    stacks = ((-(-depth // rows), -(-width // bits)) for rows, bits in device.bram_shapes)
    more = min(high for high, wide in stacks if high * wide <= count * FOR_A_LOWER_STACK) - 1
    return Resources(logic=(width + 1) * more // (device.lut_inputs - 2), bram=count)


def ultra_ram_cost(depth: int, width: int, device: Device) -> Resources:
    """A RAM's blocks of UltraRAM, and the logic that chooses among those stacked for depth."""
    high, wide = -(-depth // URAM_SHAPE[0]), -(-width // URAM_SHAPE[1])
    return Resources(logic=(width + 1) * (high - 1) // (device.lut_inputs - 2), uram=high * wide)


def pointer_cost(depth: int) -> Resources:
    """The counter that addresses a circular buffer."""
    bits = depth.bit_length()
    return Resources(logic=bits + bits // 3 + 2, ff=bits)
