"""Whether a table or a delay line goes in block RAM, and what it costs if not."""

from dfc.ir import Graph, Node
from dfc.ir.dependence import cone, written_memories
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.schedule.pipeline import RAM_DELAY_STAGES

# Logic spent to save a block RAM has to be well below that RAM's share of the device.
_BRAM_SHARE = 0.25
_FOR_A_LOWER_STACK = 1.05  # synthesis takes about so many times the fewest block RAMs
SHALLOW = 32  # entries; up to here, logic is always better


def table_logic(depth: int, width: int, target: Device) -> int:
    """The logic for fixed contents. A device's own multiplexers join its look-up tables."""
    return width * -(-depth // 2**target.lut_inputs)


def ram_logic(depth: int, width: int, target: Device) -> int:
    """The logic for distributed RAM with one read port, or else to pick among registers."""
    if target.lutram is None:
        return depth * width
    rows, bits, logic = target.lutram
    banks = -(-depth // rows)
    return banks * -(-width // bits) * logic + width * (banks - 1) * 2 // target.lut_inputs


def block_ram_cost(depth: int, width: int, target: Device) -> Resources:
    """Block RAMs that are stacked for depth each need a write enable, and a choice among them."""
    count = target.brams(depth, width)
    stacks = ((-(-depth // rows), -(-width // bits)) for rows, bits in target.bram_shapes)
    more = min(high for high, wide in stacks if high * wide <= count * _FOR_A_LOWER_STACK) - 1
    return Resources(logic=(width + 1) * more // (target.lut_inputs - 2), bram=count)


def pointer_cost(depth: int) -> Resources:
    """An address that goes round."""
    bits = depth.bit_length()
    return Resources(logic=bits + bits // 3 + 2, ff=bits)


def _suits_bram(node: Node, depth: int, target: Device) -> bool:
    width, fixed = node.format.width, node.op == "rom"
    if depth <= SHALLOW and (fixed or target.lutram is not None):
        return False
    logic = (table_logic if fixed else ram_logic)(depth, width, target)
    return logic > target.brams(depth, width) * target.bram_worth * _BRAM_SHARE


def _spare_entries(depth: int, width: int, target: Device) -> int:
    """How many more entries fit in the same number of block RAMs."""
    count = target.brams(depth, width)
    return max(count // -(-width // bits) * rows for rows, bits in target.bram_shapes) - depth


def table_depth(graph: Graph, node: Node) -> int:
    """How many entries a `rom` or a `read` has."""
    return len(node["contents"]) if node.op == "rom" else graph.memories[node["memory"]].depth


def tables_in_ram(graph: Graph, target: Device) -> set[int]:
    """The `rom`s and `read`s that use block RAM."""
    chosen = {
        index
        for index, node in graph.find("rom", "read")
        if _suits_bram(node, table_depth(graph, node), target)
    }

    def is_brief(node: Node) -> bool:
        return node.op != "delay" or node["by"].bounds(graph.lengths)[1] <= 1

    # It takes a clock, which a memory that feeds itself at once does not have.
    for memory in written_memories(graph):
        uses = {index for index, node in graph.find("read", "write") if node["memory"] == memory}
        chosen -= uses & cone(graph, (arg for i in uses for arg in graph[i].args), is_brief)
    return chosen


def delays_in_ram(graph: Graph, target: Device) -> dict[int, int]:
    """The delays that suit block RAM, each with the stages that it can add in the same RAMs."""
    chosen = {}
    for index, node in graph.find("delay"):
        least, most = node["by"].bounds(graph.lengths)
        if _suits_bram(node, most, target):
            spare = _spare_entries(most, node.format.width, target)
            chosen[index] = max(spare + 1, RAM_DELAY_STAGES - least)
    return chosen
