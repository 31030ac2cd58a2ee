"""The host's side of the automaton's kernel: its size, its inputs and its outputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from dfc.automaton.kernel import EXCITE, REPORT, STEP, AutomatonCapacity, automaton
from dfc.automaton.rules import LONGEST_DELAY, REST, AutomatonJob, Rules
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.ir import Graph
from dfc.lang.stream.argument_checks import MAX_DEPTH
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import count, is_whole
from dfc.util.errors import DfcError

PIPES = (1, 2, 4, 8, 16, 32, 64)


def kernel_for(rules: Rules, pipes: int, max_delay: int | None = None) -> Kernel:
    """The smallest kernel that can run these rules, or delays of up to `max_delay` steps."""
    if not is_whole(pipes) or pipes not in PIPES:
        raise DfcError(f"pipes must be a power of two from 1 to {PIPES[-1]}, not {pipes!r}.")
    capacity = _needed(rules, int(pipes))
    if max_delay is not None:
        if count(max_delay, "max_delay", LONGEST_DELAY) < capacity.delay:
            raise DfcError(
                f"max_delay must be at least {capacity.delay}, the longest edge's delay."
            )
        capacity = replace(capacity, delay=int(max_delay))
    if max(capacity.edges, capacity.points) > MAX_DEPTH:
        raise DfcError(
            f"The kernel holds {MAX_DEPTH:,} edges, counted from both ends, and this mesh has "
            f'{capacity.edges:,}. Use a coarser mesh, or the engine "reference".'
        )
    return automaton(size=capacity)


def kernel_inputs(capacity: AutomatonCapacity, job: AutomatonJob) -> dict[str, Any]:
    """The `streams`, `scalars` and `memories` with which a kernel does a job."""
    lists = job.rules.neighbours
    if short := shortage(capacity, job.rules):
        raise DfcError(
            f"The design has no room for this automaton: {short}. Compile it again from this "
            "one, with max_delay= if the delay will grow."
        )
    commands = []
    for step in range(job.steps + 1):
        commands += [(EXCITE, point) for point in job.excite.get(step, ())]
        commands.append((STEP if step < job.steps else REPORT, 0))
    # Each step starts by counting up, so the timers are loaded as they were a step ago.
    timers = np.pad(job.timers, (0, capacity.points - len(job.timers)), constant_values=REST) - 1
    degrees = np.diff(lists.starts)
    memories = {
        "first_edges": np.where(degrees > 0, lists.starts[:-1], 0),
        "degrees": degrees,
        "neighbours": lists.points,
        "delays": job.rules.delays,
        **{f"timers_{pipe}": timers[pipe :: capacity.pipes] for pipe in range(capacity.pipes)},
    }
    streams = {"commands": np.array(commands)}
    return {"streams": streams, "scalars": {"span": job.rules.span}, "memories": memories}


def read_outputs(
    capacity: AutomatonCapacity, job: AutomatonJob, fired: Array, timers: Array, arrival: Array
) -> Array:
    """Returns the timers after a job, and lowers `arrival`, from the kernel's two outputs."""
    step, row, mask = (np.array(field, np.uint64) for field in fired.T)
    for pipe in range(capacity.pipes):
        hit = mask >> pipe & 1 == 1
        np.minimum.at(arrival[pipe :: capacity.pipes], row[hit], step[hit] + float(job.first))
    return timers.ravel()[: len(job.timers)].astype(np.int16)


def _needed(rules: Rules, pipes: int) -> AutomatonCapacity:
    """The least capacity that these rules need."""
    degrees = np.diff(rules.neighbours.starts)
    longest = int(rules.delays.max(initial=1))
    edges = max(len(rules.delays), 1)
    return AutomatonCapacity(pipes, -(-len(degrees) // pipes), edges, int(degrees.max()), longest)


def capacity_of(kernel: Graph) -> AutomatonCapacity | None:
    """A kernel's capacity, or None if it is no automaton's.

    It is read from the memories, so that a saved design serves too.
    """
    memories = kernel.memories
    if not {"timers_0", "first_edges", "degrees", "neighbours", "delays"} <= set(memories):
        return None
    rows = memories["timers_0"].depth
    degree, delay = ((1 << memories[name].format.width) - 1 for name in ("degrees", "delays"))
    return AutomatonCapacity(
        memories["degrees"].depth // rows, rows, memories["delays"].depth, degree, delay
    )


def shortage(capacity: AutomatonCapacity, rules: Rules) -> str:
    """What the rules need beyond a capacity, in words. It is empty if they fit."""
    needed = _needed(rules, capacity.pipes)
    amounts = {
        "points": (len(rules.neighbours.starts) - 1, capacity.points),
        "edges": (needed.edges, capacity.edges),
        "neighbours of one point": (needed.degree, capacity.degree),
        "steps of delay": (needed.delay, capacity.delay),
    }
    return " and ".join(
        f"{wanted:,} {what} where it holds {held:,}"
        for what, (wanted, held) in amounts.items()
        if wanted > held
    )
