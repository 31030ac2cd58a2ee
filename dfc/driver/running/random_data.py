"""Random inputs for a design, for the checks that are given none."""

import numpy as np

from dfc.ir import Float, Format, Graph
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import Patterns, encode, pattern_dtype


def random_bits(random: np.random.Generator, format: Format, count: int) -> Patterns:
    """Patterns that are all equally likely."""
    words = random.integers(0, 1 << 64, (-(-format.width // 64), count), np.uint64)
    wide: Patterns = words.astype(pattern_dtype(format))
    joined = np.sum([word << 64 * index for index, word in enumerate(wide)], axis=0)
    return joined & ((1 << format.width) - 1)


def random_values(random: np.random.Generator, format: Format, count: int) -> Patterns:
    """Patterns that are mostly of modest size, so that sums stay finite and addresses in range."""
    bits = random_bits(random, format, count)
    if isinstance(format, Float):
        return encode(random.normal(0, 4, count), format)
    shifts = random.integers(0, format.width, count) * (random.random(count) < 0.5)
    return bits >> shifts.astype(bits.dtype)


def random_inputs(graph: Graph, ticks: int, seed: int) -> KernelInputs:
    """Random tokens, scalars and memory contents for so many ticks of a kernel."""
    random = np.random.default_rng(seed)
    streams = {
        node["label"]: [random_values(random, format, ticks) for format in node["formats"]]
        for _, node in graph.find("input")
    }
    scalars = {
        node["label"]: int(random_values(random, node.format, 1)[0])
        for _, node in graph.find("scalar")
    }
    for name, length in graph.lengths.items():
        if not length.auto:
            scalars[name] = int(random.integers(length.low, length.high + 1))
    memories = {
        name: random_values(random, memory.format, memory.depth)
        for name, memory in graph.memories.items()
        if memory.host
    }
    return KernelInputs(streams, scalars, memories, ticks)
