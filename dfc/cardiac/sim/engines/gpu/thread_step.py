"""One cell's step in C, from the same lowering as the CPU's code."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.compiled.compression import decoded_float32
from dfc.cardiac.sim.engines.compiled.program import Access, is_state
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.sim.gpu.translation import CSource, translate
from dfc.sim.jit.code import Function, Module, Type, Value

FLAG_BITS = 32  # in a word
_VOID = Type("void")


@dataclass(frozen=True)
class ThreadStep:
    """The statements of a step. They reach memory through macros, which the kernel defines.

    Those are `access_N` for each of `accesses`, `raise_flags(word, bits)`, and `trace(voltage)`.
    """

    code: CSource
    accesses: tuple[Access, ...]
    flags: tuple[str, ...]
    shared: frozenset[str]  # the labels that have an entry for each step, and not for each cell
    traced: Port | None

    @property
    def reach(self) -> dict[str, list[int]]:
        """The shifts at which each state's neighbours are read."""
        near = [x for x in self.accesses if x.shift and is_state(x.label)]
        return {x.label: [y.shift for y in near if y.label == x.label] for x in near}


def thread_step(
    engine: CompiledEngine,
    outputs: frozenset[Port],
    traced: Port | None = None,
    *,
    windows: bool = False,
) -> ThreadStep:
    """An engine's step, which stores those outputs and passes the `traced` state to `trace`."""
    cell = _ThreadCell(outputs, windows)
    engine.write_step(outputs, cell)
    code, conditions = cell.code, list(cell.flags.values())
    for first in range(0, len(conditions), FLAG_BITS):
        word = conditions[first : first + FLAG_BITS]
        bits = reduce(or_, (flag.resize(FLAG_BITS) << bit for bit, flag in enumerate(word)))
        code.external(_VOID, "raise_flags", [bits.like(first // FLAG_BITS), bits])
    if traced:
        with code.when(code.external(Type("i1"), "is_traced", [])):
            voltage = decoded_float32(cell.stored[traced], engine.formats[traced])
            code.external(_VOID, "trace", [voltage])
    translation = translate(code.module, code, tuple(x.element for x in cell.accesses))
    shared = frozenset(cell.shared)
    return ThreadStep(translation, tuple(cell.accesses), tuple(cell.flags), shared, traced)


class _ThreadCell:
    """The `StepCells` of one thread."""

    lanes = 1

    def __init__(self, outputs: frozenset[Port], windows: bool) -> None:
        self.code = Function(Module(simd=False, windows=windows), [], name="main")
        self._outputs = outputs
        self.flags: dict[str, Value] = {}
        self.accesses: dict[Access, str] = {}  # and the name of each one's macro
        self.shared: set[str] = set()
        self.stored: dict[str, Value] = {}

    def load(self, label: str, element: str, shift: int = 0) -> Value:
        return self.code.external(Type(element), self._macro(Access(label, element, shift)), [])

    def load_shared(self, label: str, element: str) -> Value:
        self.shared.add(label)
        return self.load(label, element)

    def store(self, label: str, value: Value) -> None:
        if Port(label).kind is Kind.STATE or label in self._outputs:
            self.stored[label] = value
            access = Access(label, value.type.element, written=True)
            self.code.external(_VOID, self._macro(access), [value])
            # A GPU never stores where it reads, so a value can leave its registers at once.
            lines, start = self.code.lines, f"{value.name} = "
            made = next((i for i, line in enumerate(lines) if line.startswith(start)), None)
            if made is not None:
                lines.insert(made + 1, lines.pop())

    def _macro(self, access: Access) -> str:
        return self.accesses.setdefault(access, f"access_{len(self.accesses)}")
