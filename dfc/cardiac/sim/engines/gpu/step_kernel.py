"""The source of the kernel that takes a tissue's steps, and the layout of what it reads.

Sizes, shifts and offsets are constants in the source, as the model's numbers are.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.compiled.program import Access
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.gpu.memory_layout import SEGMENT, Arena, Slots
from dfc.cardiac.sim.engines.gpu.thread_step import ThreadStep
from dfc.cardiac.sim.engines.gpu.tiling import Tiles, Workload
from dfc.cardiac.sim.engines.gpu.traces import trace_constants
from dfc.sim.gpu.translation import c_constant, c_type, templates
from dfc.sim.jit.machine import stored_dtype

KERNEL_NAME = "take_steps"
SEGMENT_SLOTS, SEGMENT_CELLS = "segment slots", "segment cells"  # the columns of a packed layout


@dataclass(frozen=True)
class _State:
    """A state, as the template knows it. A user's name never enters the source."""

    name: str
    type: str
    zero: str
    offset: int
    is_shared: bool  # whether neighbours read it through shared memory


@dataclass(frozen=True, eq=False)
class StepKernel:
    """A step, with the arenas that its kernel reads and writes."""

    engine: CompiledEngine
    step: ThreadStep
    slots: Slots
    states: Arena  # in both `now` and `next`
    uniform: frozenset[str]  # the parameters that have one value for all cells
    traces_all: bool  # whether every live cell's voltage is compressed

    @cached_property
    def _elements(self) -> dict[str, str]:
        return {access.label: access.element for access in self.step.accesses}

    def _bytes(self, label: str) -> int:
        return stored_dtype(self._elements.get(label, "i8")).itemsize

    @cached_property
    def fixed(self) -> Arena:
        """The columns that no step changes: the parameters and the geometry."""
        slots, others = self.slots, {*self.states.offsets, *self.step.shared, Port.stimulus()}
        read = [x.label for x in self.step.accesses if not x.written and x.label not in others]
        labels = [*read, *filter(None, [self.engine.inside])]
        sizes = {x: self._bytes(x) * (1 if x in self.uniform else slots.count) for x in labels}
        if slots.packed:
            sizes[SEGMENT_SLOTS] = slots.segment_slots.nbytes
            sizes[SEGMENT_CELLS] = slots.segment_cells.nbytes
        return Arena.of_columns(sizes)

    @cached_property
    def outputs(self) -> Arena:
        """The outputs of a step that is sampled."""
        written = (x.label for x in self.step.accesses if x.written)
        labels = [label for label in written if label not in self.states.offsets]
        return Arena.of_columns({label: self._bytes(label) * self.slots.count for label in labels})

    @cached_property
    def inputs(self) -> Arena:
        """One step's record of inputs."""
        return Arena.of({label: self._bytes(label) for label in sorted(self.step.shared)})

    @property
    def is_paced(self) -> bool:
        return Port.stimulus() in self._elements

    @property
    def workload(self) -> Workload:
        """What its tiling is chosen for."""
        reach, shape = self.step.reach, [size for size in self.engine.grid.shape if size > 1]
        return Workload(
            self.slots.count,
            row_length=shape[-1] if shape else 1,
            shifts=[shift for shifts in reach.values() for shift in shifts],
            can_tile=not self.slots.packed,
            cost=self.step.code.cost,
            cell_bytes=(2 * self.states.size + self.fixed.size) // self.slots.count,
            halo_bytes=sum(map(self._bytes, reach)),
            table_bytes=len(self.step.code.tables),
        )

    def source(self, tiles: Tiles) -> str:
        """The kernel, in the dialect of `dfc.sim.gpu`."""
        shared, offsets = self.step.reach if tiles.shares_halo else {}, self.fixed.offsets
        states = {
            label: _State(f"state{i}", c_type(x), c_constant(x, "0"), offset, label in shared)
            for i, (label, offset) in enumerate(self.states.offsets.items())
            if (x := self._elements.get(label))
        }
        template = templates(__package__).get_template("step.c.j2")
        return template.render(
            step=self.step,
            tiles=tiles,
            slots=self.slots,
            states=list(states.values()),
            macros=[self._macro(access, states, tiles) for access in self.step.accesses],
            stimulus=self.is_paced and c_type(self._elements[Port.stimulus()]),
            inside=offsets[self.engine.inside] if self.engine.inside else None,
            segment=SEGMENT,
            segment_slots=offsets.get(SEGMENT_SLOTS),
            segment_cells=offsets.get(SEGMENT_CELLS),
            trace=trace_constants(self.slots, self.traces_all),
        )

    def _macro(self, access: Access, states: Mapping[str, _State], tiles: Tiles) -> str:
        """The parameters and the text of the macro for one load or store."""
        label, shift, type = access.label, access.shift, c_type(access.element)
        state = states.get(label)
        if access.written and state:
            kept = f"{state.name}_next = value"
            column = f"WRITE({type}, next, {state.offset})"
            written = f"if (owned) {column}[slot] = value"
            return f"(value) {kept if tiles.tiling.steps > 1 else written}"
        if access.written:
            column = f"WRITE({type}, outputs, {self.outputs.offsets[label]})"
            return f"(value) if (sampled && step == 0 && owned) {column}[slot] = value"
        if label == Port.stimulus():
            return "() stimulus"
        if label in self.step.shared:
            offset = f"inputs_offset + step * {self.inputs.size} + {self.inputs.offsets[label]}"
            return f"() READ({type}, job, {offset})[0]"
        if state and not shift:
            return f"() {state.name}"
        if state and state.is_shared:
            rows, columns = tiles.move(shift)
            return f"() {state.name}_tiles[seen + {rows * tiles.padded[1] + columns}]"
        place = f"now, {state.offset}" if state else f"fixed, {self.fixed.offsets[label]}"
        column = f"READ({type}, {place})"
        there, zero = f"cell + {shift}", c_constant(access.element, "0")
        if shift:
            return f"() (RUNS_LIVE && IN_GRID({there}) ? {column}[SLOT_OF({there})] : {zero})"
        if label in self.uniform:
            return f"() {column}[0]"
        return f"() (RUNS_LIVE ? {column}[slot] : {zero})"
