"""The engine that rank 0 runs: it scatters each job among the ranks, and gathers what they give.

The states stay with the ranks, and so do their checkpoints. Rank 0 assembles one state, or one
job's samples, at a time, and keeps large ones on disk.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np

from dfc.cardiac.jobs.compressor import Compressor, Points
from dfc.cardiac.jobs.interface import Job, Outcome, States, TissueEngine, TissueSession, Values
from dfc.cardiac.model.signature import Port, Signature
from dfc.cardiac.sim.engines.divided.block_engines import BlockEngines
from dfc.cardiac.sim.engines.divided.decomposition import Decomposition, RoundCosts
from dfc.cardiac.sim.engines.divided.patch import Assembly, Indices, Patch
from dfc.cardiac.sim.engines.divided.rank_session import RankOutcome, RankSession
from dfc.cardiac.sim.engines.divided.subdomain import Subdomain
from dfc.cardiac.sim.engines.divided.traces import CompressorSettings, gather_points
from dfc.cardiac.sim.results import disk_arrays
from dfc.cardiac.tissue.grid import Grid
from dfc.sim.gpu.choosing import CPU
from dfc.util.mpi.team import Rank, Team

T = TypeVar("T")

# In operations of a step on one cell. Those of a network and of a GPU are estimates. Within one
# machine the processor itself copies the messages, so overlap hides only uneven steps.
CPU_ROUND = RoundCosts(fixed=4e7, longest=3e9, overlap=0.05)
NETWORK_ROUND = replace(CPU_ROUND, overlap=0.25)
GPU_ROUND = RoundCosts(fixed=3e8, longest=3e11, overlap=0.5)


class DividedTissue(TissueEngine):
    """Runs a step on a grid that is divided among a team's ranks, with the bits of one engine."""

    sees_every_step = divided = True

    def __init__(self, team: Team, engines: BlockEngines, grid: Grid, device: str = CPU) -> None:
        self.team, self.engines, self.grid, self.device = team, engines, grid, device
        self.formats = engines.formats
        costs = GPU_ROUND if device != CPU else NETWORK_ROUND if team.has_network else CPU_ROUND
        work = engines.work
        costs = replace(costs, fixed=costs.fixed / work, longest=costs.longest / work)
        self.decomposition = Decomposition.of(grid, team.size, costs)

    def open(self) -> TissueSession:
        return _DividedSession(self)


class _ScatteredStates(Mapping[str, Values]):
    """The states at a checkpoint that the ranks hold. One is gathered when it is looked at."""

    def __init__(self, number: int, names: Sequence[str], gather: Callable[[str], Values]) -> None:
        self.number, self._names, self._gather = number, names, gather
        self._gathered: dict[str, Values] = {}

    def __getitem__(self, name: str) -> Values:
        if name not in self._gathered:
            self._gathered[name] = self._gather(name)
        return self._gathered[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _DividedSession:
    """A session whose states are in a `RankSession` on each rank."""

    def __init__(self, engine: DividedTissue) -> None:
        self._team, self._overflows = engine.team, Signature.of(engine.engines.graph).overflows
        parts = map(engine.decomposition.part, range(engine.team.size))
        self._parts = {rank: part for rank, part in enumerate(parts) if part}
        self._names: dict[str, None] = {}  # of the states, in the order of their loading
        self._diverged: set[str] = set()
        self._checkpoints, self._numbers = WeakValueDictionary[int, States](), itertools.count()
        # What the ranks were last sent, since most jobs repeat it.
        self._conditions: Job | None = None
        self._sampled: Job | None = None
        self._compressor: Compressor | None = None
        self._probe_places: dict[int, Patch] = {}
        self._prepared = False

        def start(rank: int) -> Callable[[Rank], None]:
            grid = self._parts[rank].grid(engine.grid) if rank in self._parts else None
            return partial(_start, engine.decomposition, grid, engine.engines, engine.device)

        self._team.ask(start)

    def load(self, states: States) -> None:
        if isinstance(states, _ScatteredStates) and self._checkpoints.get(states.number) is states:
            self._all(methodcaller("restore", states.number))
            return
        for name, values in states.items():
            self._scatter("load", partial(_one_state, name, values))
            disk_arrays.release(values)
            self._names[name] = None

    def advance(self, job: Job) -> Outcome:
        self._send_conditions(job)
        pacing = replace(job.pacing, regions=())
        bare = Job(job.steps, pacing, job.samples, job.record, inputs=job.inputs)
        compress = job.compressor is not None
        if not self._prepared:
            self._all(methodcaller("prepare", bare, compress=compress))
            self._prepared = True
        samples, overflows = defaultdict[Port, Assembly[np.generic]](Assembly), set[str]()
        self._diverged = set()

        def take(rank: int, outcome: RankOutcome | None) -> None:
            if outcome:  # else another rank's error follows
                overflows.update(outcome.overflows)
                self._diverged.update(outcome.diverged)
                for port, part in outcome.samples.items():
                    samples[port].add(self._probe_places[rank], part)

        self._all(methodcaller("advance", bare, compress=compress), take)
        in_order = tuple(name for name in self._overflows if name in overflows)
        return Outcome({port: whole.values for port, whole in samples.items()}, in_order)

    def diverged(self) -> tuple[str, ...]:
        return tuple(name for name in self._names if name in self._diverged)

    def read(self) -> States:
        number = next(self._numbers)
        self._all(methodcaller("keep", number, {*self._checkpoints}))
        states = _ScatteredStates(number, [*self._names], partial(self._state, number))
        self._checkpoints[number] = states
        return states

    def close(self) -> None:
        self._team.ask(lambda rank: _finish)

    def _send_conditions(self, job: Job) -> None:
        """Sends each rank its part of the job's arrays, unless it has them."""
        last, regions, parameters = self._conditions, job.pacing.regions, job.parameters
        if not last or last.parameters is not parameters or last.pacing.regions != regions:
            self._conditions = None
            self._scatter(
                "set_conditions",
                lambda part: (
                    tuple(map(part.region, regions)),
                    {name: part.values(values) for name, values in parameters.items()},
                ),
            )
            self._conditions = job
        if job.samples and (not self._sampled or self._sampled.probes is not job.probes):
            self._sampled = None
            self._probe_places = self._scatter_cells("set_probes", job.probes)
            self._sampled = job
        if (compressor := job.compressor) and compressor is not self._compressor:
            places = self._scatter_cells(
                "set_compressor", compressor.cells, CompressorSettings.of(compressor)
            )
            compressor.collect = partial(self._collect, compressor, places)
            self._compressor = compressor

    def _state(self, number: int, name: str) -> Values:
        whole = Assembly[np.generic]()

        def take(rank: int, box: Values | None) -> None:
            if box is not None:
                whole.add(self._parts[rank].owned, box)

        self._all(methodcaller("state", number, name), take)
        values: Values = whole.values
        small = (
            values.nbytes * len(self._names) <= disk_arrays.IN_MEMORY_DIVIDED
            or values.dtype.hasobject
        )
        return values if small else disk_arrays.on_disk([values], values.shape, values.dtype)

    def _collect(self, compressor: Compressor, places: Mapping[int, Patch]) -> Callable[[], Points]:
        """Gathers the points that the ranks' compressors have kept."""
        blocks = [
            (places[rank].axes[0][columns], counts)
            for rank, some in enumerate(self._from_all(RankSession.counts))
            for columns, counts in some
        ]

        def fetch(rows: range) -> Iterator[Points]:
            return itertools.chain.from_iterable(self._from_all(methodcaller("points", rows)))

        return gather_points(compressor, blocks, fetch)

    def _from_all(self, call: Callable[[RankSession], T]) -> list[T]:
        values: list[T] = []
        self._all(call, lambda rank, value: values.append(value))
        return values

    def _all(
        self, call: Callable[[RankSession], T], take: Callable[[int, T], object] = lambda *_: None
    ) -> None:
        self._team.ask(lambda rank: partial(_on_session, call), take)

    def _scatter(self, method: str, arguments: Callable[[Subdomain], tuple[object, ...]]) -> None:
        """Calls a method on each rank that has cells, with the arguments for its part."""

        def call(rank: int) -> Callable[[Rank], object]:
            if rank not in self._parts:
                return _nothing
            return partial(_on_session, methodcaller(method, *arguments(self._parts[rank])))

        self._team.ask(call)

    def _scatter_cells(self, method: str, cells: Indices | None, *more: object) -> dict[int, Patch]:
        """Passes each rank those of the cells that it owns, and gives their places in the list."""
        if cells is None:
            self._scatter(method, lambda part: (*more, None))
            return {rank: part.owned for rank, part in self._parts.items()}
        shares = {part: part.share(cells) for part in self._parts.values()}
        self._scatter(method, lambda part: (*more, shares[part].cells))
        return {rank: shares[part].places for rank, part in self._parts.items()}


def _one_state(name: str, values: Values, part: Subdomain) -> tuple[States]:
    return ({name: part.values(values)},)


def _start(
    decomposition: Decomposition, grid: Grid | None, engines: BlockEngines, device: str, rank: Rank
) -> None:
    rank.kept = RankSession(rank, decomposition, grid, engines, device)


def _on_session(call: Callable[[RankSession], T], rank: Rank) -> T:
    assert isinstance(rank.kept, RankSession)
    return call(rank.kept)


def _nothing(rank: Rank) -> None:
    pass


def _finish(rank: Rank) -> None:
    _on_session(RankSession.close, rank)
    rank.kept = None
