"""The host's side of the automaton's kernel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.automaton.kernel import EXCITE, REPORT, STEP, Size, automaton
from dfc.automaton.rules import LONGEST_DELAY, REST, Job, Rules
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.driver.compiler import compile
from dfc.driver.kernels import KernelDesign
from dfc.lang.stream.checks import MAX_DEPTH
from dfc.util.checks import count, is_whole
from dfc.util.errors import DfcError

PIPES = (1, 2, 4, 8, 16, 32, 64)
TOKENS_A_JOB = 1 << 23  # the most rows that can fire, so that a long run takes bounded memory


def compile_for(rules: Rules, pipes: Any, max_delay: Any, **options: Any) -> KernelDesign:
    if not is_whole(pipes) or pipes not in PIPES:
        raise DfcError(f"pipes must be a power of two from 1 to {PIPES[-1]}, not {pipes!r}.")
    size = _needed(rules, int(pipes))
    if max_delay is not None:
        if count(max_delay, "max_delay", LONGEST_DELAY) < size.delay:
            raise DfcError(f"max_delay must be at least {size.delay}, the longest edge's delay.")
        size = replace(size, delay=int(max_delay))
    if max(size.edges, size.points) > MAX_DEPTH:
        raise DfcError(
            f"The kernel holds {MAX_DEPTH:,} edges, counted from both ends, and this mesh has "
            f'{size.edges:,}. Use a coarser mesh, or the engine "reference".'
        )
    design: KernelDesign = compile(automaton(size=size), **options)
    return design


def inputs(design: Any, job: Job) -> dict[str, Any]:
    """The arguments of `design.run`."""
    size, lists = _room(design), job.rules.neighbours
    if short := _shortage(size, job.rules):
        raise DfcError(
            f"The design has no room for this automaton: {short}. Compile it again from this "
            "one, with max_delay= if the delay will grow."
        )
    commands = []
    for step in range(job.steps + 1):
        commands += [(EXCITE, point) for point in job.excite.get(step, ())]
        commands.append((STEP if step < job.steps else REPORT, 0))
    # Each step starts by counting up, so the timers are loaded as they were a step ago.
    timers = np.pad(job.timers, (0, size.points - len(job.timers)), constant_values=REST) - 1
    degrees = np.diff(lists.starts)
    memories = {
        "first_edges": np.where(degrees > 0, lists.starts[:-1], 0),
        "degrees": degrees,
        "neighbours": lists.points,
        "delays": job.rules.delays,
        **{f"timers_{pipe}": timers[pipe :: size.pipes] for pipe in range(size.pipes)},
    }
    streams = {"commands": np.array(commands)}
    return {"streams": streams, "scalars": {"span": job.rules.span}, "memories": memories}


class Host:
    """Runs jobs on a design. One that is `replaceable` is compiled again if the delays grow."""

    def __init__(self, design: Any, options: Mapping[str, Any], *, replaceable: bool) -> None:
        self._design, self._options, self._replaceable = design, options, replaceable
        self.most_steps = max(1, TOKENS_A_JOB // _room(design).rows)

    def __call__(self, job: Job, arrival: Array) -> Array:
        size, points = _room(self._design), len(job.timers)
        if self._replaceable and _shortage(size, job.rules):
            target = self._design.report["target"]
            self._design = compile_for(job.rules, size.pipes, None, target=target)
        result = self._design.run(**inputs(self._design, job), **self._options)
        step, row, mask = (np.array(field, np.uint64) for field in result["fired"].T)
        for pipe in range(size.pipes):
            fired = mask >> pipe & 1 == 1
            np.minimum.at(arrival[pipe :: size.pipes], row[fired], step[fired] + float(job.first))
        return result["timers"].ravel()[:points].astype(np.int16)


def _needed(rules: Rules, pipes: int) -> Size:
    degrees = np.diff(rules.neighbours.starts)
    longest = int(rules.delays.max(initial=1))
    edges = max(len(rules.delays), 1)
    return Size(pipes, -(-len(degrees) // pipes), edges, int(degrees.max()), longest)


def _room(design: Any) -> Size:
    """Read from the design's memories, so that a saved design serves too."""
    memories = design.hardware.graph.memories if isinstance(design, KernelDesign) else {}
    if not {"timers_0", "first_edges", "degrees", "neighbours", "delays"} <= set(memories):
        raise DfcError(f"design must come from Automaton.compile, and {design!r} does not.")
    rows = memories["timers_0"].depth
    degree, delay = ((1 << memories[name].format.width) - 1 for name in ("degrees", "delays"))
    return Size(memories["degrees"].depth // rows, rows, memories["delays"].depth, degree, delay)


def _shortage(room: Size, rules: Rules) -> str:
    needed = _needed(rules, room.pipes)
    amounts = {
        "points": (len(rules.neighbours.starts) - 1, room.points),
        "edges": (needed.edges, room.edges),
        "neighbours of one point": (needed.degree, room.degree),
        "steps of delay": (needed.delay, room.delay),
    }
    return " and ".join(
        f"{wanted:,} {what} where it holds {held:,}"
        for what, (wanted, held) in amounts.items()
        if wanted > held
    )
