"""Memory mapping: whether a table or a line buffer goes in block RAM, and the area either way."""

from dfc.ir import Graph, Node
from dfc.ir.dependence import cone, written_memories
from dfc.ir.device import Device
from dfc.ir.resources import Resources
from dfc.schedule.pipeline import RAM_DELAY_STAGES

# Logic spent to save a block RAM has to be well below that RAM's share of the device.
_BRAM_SHARE = 0.25
_BRAM_SLACK = 1.05  # synthesis spends up to this many times the fewest RAMs to stack fewer
SHALLOW = 32  # entries; up to here, logic is always better


def table_logic(depth: int, width: int, device: Device) -> int:
    """The LUTs of a ROM in logic. The device's own wide multiplexers join them at no cost."""
    return width * -(-depth // 2**device.lut_inputs)


def ram_logic(depth: int, width: int, device: Device) -> int:
    """The LUTs of a distributed RAM with one read port, or else of a multiplexer over registers."""
    if device.lutram is None:
        return depth * width
    rows, bits, logic = device.lutram
    banks = -(-depth // rows)
    return banks * -(-width // bits) * logic + width * (banks - 1) * 2 // device.lut_inputs


def block_ram_cost(depth: int, width: int, device: Device) -> Resources:
    """The resources of block RAM. RAMs stacked for depth need write enables and a multiplexer."""
    count = device.brams(depth, width)
    stacks = ((-(-depth // rows), -(-width // bits)) for rows, bits in device.bram_shapes)
    more = min(high for high, wide in stacks if high * wide <= count * _BRAM_SLACK) - 1
    return Resources(logic=(width + 1) * more // (device.lut_inputs - 2), bram=count)


def pointer_cost(depth: int) -> Resources:
    """The resources of a circular buffer's address counter."""
    bits = depth.bit_length()
    return Resources(logic=bits + bits // 3 + 2, ff=bits)


def _suits_bram(node: Node, depth: int, device: Device) -> bool:
    """Whether a node's storage would take more logic than its block RAMs are worth."""
    width, fixed = node.format.width, node.op == "rom"
    if depth <= SHALLOW and (fixed or device.lutram is not None):
        return False
    logic = (table_logic if fixed else ram_logic)(depth, width, device)
    return logic > device.brams(depth, width) * device.bram_worth * _BRAM_SHARE


def _spare_entries(depth: int, width: int, device: Device) -> int:
    """How many more entries fit in the same number of block RAMs."""
    count = device.brams(depth, width)
    return max(count // -(-width // bits) * rows for rows, bits in device.bram_shapes) - depth


def table_depth(graph: Graph, node: Node) -> int:
    """How many entries a `rom` or a `read` has."""
    return len(node["contents"]) if node.op == "rom" else graph.memories[node["memory"]].depth


def tables_in_ram(graph: Graph, device: Device) -> set[int]:
    """The `rom`s and `read`s that use block RAM."""
    chosen = {
        index
        for index, node in graph.find("rom", "read")
        if _suits_bram(node, table_depth(graph, node), device)
    }

    def spans_at_most_a_tick(node: Node) -> bool:
        return node.op != "delay" or node["by"].bounds(graph.lengths)[1] <= 1

    # Block RAM takes a clock to read, which a read-modify-write loop of one tick cannot spare.
    for memory in written_memories(graph):
        uses = {index for index, node in graph.find("read", "write") if node["memory"] == memory}
        chosen -= uses & cone(
            graph, (arg for i in uses for arg in graph[i].args), spans_at_most_a_tick
        )
    return chosen


def delays_in_ram(graph: Graph, device: Device) -> dict[int, int]:
    """The delays that suit block RAM, each with the extra stages that fit in the same RAMs."""
    chosen = {}
    for index, node in graph.find("delay"):
        least, most = node["by"].bounds(graph.lengths)
        if _suits_bram(node, most, device):
            spare = _spare_entries(most, node.format.width, device)
            chosen[index] = max(spare + 1, RAM_DELAY_STAGES - least)
    return chosen
