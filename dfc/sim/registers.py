"""The words that any host writes to a core's registers, and the order in which it reads them."""

from collections.abc import Iterator

from dfc.backends.verilog.ports import (
    LIMITED,
    START,
    WORD,
    CorePorts,
    MemoryWindow,
    Register,
    words,
)
from dfc.ir.kernel_io import KernelInputs
from dfc.util.errors import KernelError

Writes = Iterator[tuple[int, int]]  # each an address and a word


def split_words(pattern: int, count: int) -> list[int]:
    """A pattern's words, the lowest first."""
    return [pattern >> WORD * word & (1 << WORD) - 1 for word in range(count)]


def set_register(register: Register, pattern: int) -> Writes:
    """The writes that set a register."""
    return _set(register.address, words(register.format), pattern)


def set_entry(window: MemoryWindow, number: int, pattern: int) -> Writes:
    """The writes that set one entry of a memory."""
    return _set(window.address + number * window.stride, words(window.format), pattern)


def _set(address: int, count: int, pattern: int) -> Writes:
    return ((address + 4 * n, word) for n, word in enumerate(split_words(pattern, count)))


def entries(window: MemoryWindow, inputs: KernelInputs, label: str) -> list[int]:
    """A memory's entries as a run starts: those given, then its initial contents, then zeros."""
    given = [int(pattern) for pattern in inputs.memories.get(label, ())]
    known = [*given, *window.contents[len(given) :]]
    return known + [0] * (window.depth - len(known))


def settings(ports: CorePorts, inputs: KernelInputs) -> Writes:
    """The writes of the scalars and of the limit on the ticks."""
    limit = ports.system["limit"]
    if inputs.ticks is not None and inputs.ticks >> limit.format.width:
        raise KernelError(
            f"A core counts fewer than 2**{limit.format.width} ticks, not {inputs.ticks}. "
            "Split the run."
        )
    for label, register in ports.scalars.items():
        yield from set_register(register, inputs.scalars[label])
    yield from set_register(limit, inputs.ticks or 0)


def start(ports: CorePorts, inputs: KernelInputs) -> Writes:
    """The write that starts a run."""
    return set_register(ports.system["control"], START | (0 if inputs.ticks is None else LIMITED))


def read_order(register: Register) -> list[int]:
    """A register's addresses, highest word first, so that a running count is never overstated."""
    return [register.address + 4 * word for word in reversed(range(words(register.format)))]


def joined(words: list[int]) -> int:
    """The value of words that were read in `read_order`."""
    return sum(word << WORD * n for n, word in enumerate(reversed(words)))
