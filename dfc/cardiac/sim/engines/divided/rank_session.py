"""One rank's part of a divided session. Rank 0 calls its methods, on every rank at once."""

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.jobs.compressor import Compressor, Points
from dfc.cardiac.jobs.interface import Job, Outcome, States, Values
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.devices import device_of_rank, on_device
from dfc.cardiac.sim.engines.divided.block import RankBlock
from dfc.cardiac.sim.engines.divided.block_engines import BlockEngines
from dfc.cardiac.sim.engines.divided.decomposition import Decomposition
from dfc.cardiac.sim.engines.divided.halos import Halos
from dfc.cardiac.sim.engines.divided.patch import Indices, Patch, assembled
from dfc.cardiac.sim.engines.divided.traces import CompressorSettings, Counts, points_in_use
from dfc.cardiac.sim.memory import require_run_memory
from dfc.cardiac.sim.running.checkpoints import some_steps
from dfc.cardiac.sim.time_points import within
from dfc.cardiac.tissue.grid import Grid, Region
from dfc.util.mpi.team import Rank


@dataclass(frozen=True)
class RankOutcome:
    """What a job gave on one rank."""

    samples: Mapping[Port, Values]  # of the probes that it owns, or of its box
    overflows: frozenset[str]
    diverged: frozenset[str]


class RankSession:
    """A rank's blocks. Cells are numbered in the rank's own grid, which is its box and halo."""

    def __init__(
        self,
        rank: Rank,
        decomposition: Decomposition,
        grid: Grid | None,
        engines: BlockEngines,
        device: str,
    ) -> None:
        """A rank with no cells has no `grid`, and only votes."""
        self._rank, self._decomposition = rank, decomposition
        self._blocks: list[RankBlock] = []
        self._places: list[Patch] = []  # of each block's cells in the rank's box
        self._halos: Halos | None = None
        self._kept: dict[int, list[States]] = {}  # each block's states, by checkpoint
        part = decomposition.part(rank.comm.rank)
        if grid:  # the other ranks of its machine have about as many cells
            require_run_memory(grid, engines.formats, copies=rank.node_size)
        for block in decomposition.blocks(rank.comm.rank):
            assert grid and part
            domain = block.within(part)
            own, owned = domain.grid(grid), domain.is_owned()
            engine = on_device(engines.engine(own), device_of_rank(device, rank.on_node))
            self._blocks.append(RankBlock(domain, own, engine, engines.parameters(own, owned)))
            self._places.append(block.owned.within(part.owned))

    def load(self, states: States) -> None:
        for block in self._blocks:
            block.load(states)

    def set_conditions(self, regions: tuple[Region, ...], parameters: Mapping[str, Values]) -> None:
        for block in self._blocks:
            block.set_conditions(regions, parameters)

    def set_probes(self, cells: Indices | None) -> None:
        for block in self._blocks:
            block.probes = None if cells is None else block.domain.share(cells)

    def set_compressor(self, settings: CompressorSettings, cells: Indices) -> None:
        for block in self._blocks:
            share = block.domain.share(cells)
            (block.columns,) = share.places.axes
            block.compressor = settings.compressor(share.cells) if share.cells.size else None

    def prepare(self, job: Job, *, compress: bool) -> None:
        """Compiles the blocks' code with a job of no steps, and plans the exchange."""
        for block in self._blocks:
            block.advance(replace(some_steps(job, 0, 0), record=job.record), compress=compress)
        self._halos = Halos(self._rank.comm, self._decomposition, self._blocks)

    def advance(self, job: Job, *, compress: bool) -> RankOutcome | None:
        """Does a job in rounds. It gives None if a rank has failed or been interrupted."""
        rounds = -(-job.steps // self._decomposition.depth)
        edges = [job.steps * number // rounds for number in range(rounds)] + [job.steps]
        outcomes: list[list[Outcome]] = [[] for _ in self._blocks]
        errors: list[Exception] = []

        def attempt(action: Callable[..., object], *arguments: object) -> None:
            """After an error the rank computes no more, but must still pass its messages."""
            try:
                if not errors:
                    action(*arguments)
            except Exception as error:
                errors.append(error)

        def compute(blocks: slice, begin: int, end: int) -> None:
            # The job's end is sampled in a round of no steps, since outputs read the halo.
            samples = within(job.samples, begin, max(end, begin + 1))
            part = replace(some_steps(job, begin, end), record=job.record, samples=samples)
            for block, given in zip(self._blocks[blocks], outcomes[blocks], strict=True):
                outcome = block.advance(part, compress=compress)
                given += [outcome] if samples or outcome.overflows else []

        assert self._halos
        exchange, boundary, stopped = self._halos.exchange, max(len(self._blocks) - 1, 1), False
        for begin, end in itertools.pairwise(edges):
            exchange.begin(stop=bool(errors) or self._rank.interrupted)
            attempt(compute, slice(boundary), begin, end)
            attempt(self._halos.pack)
            exchange.send()
            attempt(compute, slice(boundary, None), begin, end)
            if stopped := exchange.finish():
                break
            attempt(self._halos.unpack)
        if errors:
            raise errors[0]
        if stopped:
            return None
        if job.steps in job.samples:
            compute(slice(None), job.steps, job.steps)
        return RankOutcome(
            {
                port: self._samples(port, outcomes)
                for port in job.record
                if job.samples and outcomes
            },
            frozenset(name for given in outcomes for x in given for name in x.overflows),
            frozenset(name for block in self._blocks for name in block.session.diverged()),
        )

    def keep(self, number: int, wanted: Collection[int]) -> None:
        """Copies the states as a checkpoint, and drops the earlier ones that are not wanted."""
        self._kept = {x: states for x, states in self._kept.items() if x in wanted}
        self._kept[number] = [block.session.read() for block in self._blocks]

    def restore(self, number: int) -> None:
        for block, states in zip(self._blocks, self._kept[number], strict=True):
            block.session.load(states)

    def state(self, number: int, name: str) -> Values | None:
        """One state of the rank's box at a checkpoint."""
        kept = zip(self._blocks, self._kept[number], strict=True)
        parts = [block.domain.inner.take(states[name]) for block, states in kept]
        return assembled(self._places, parts) if parts else None

    def counts(self) -> list[tuple[Indices, Counts]]:
        """For each block that has compressed: its cells' places in the list, and their counts."""
        return [(columns, compressor.counts) for columns, compressor in self._compressors()]

    def points(self, rows: range) -> list[Points]:
        """Those blocks' points in some rows."""
        return [points_in_use(compressor, rows) for _, compressor in self._compressors()]

    def close(self) -> None:
        for block in self._blocks:
            block.session.close()

    def _samples(self, port: Port, outcomes: list[list[Outcome]]) -> Values:
        pairs = zip(self._blocks, self._places, strict=True)
        places = [block.probes.places if block.probes else place for block, place in pairs]
        rows = ([x.samples[port] for x in given if len(x.samples[port])] for given in outcomes)
        return assembled(places, map(np.concatenate, rows))

    def _compressors(self) -> list[tuple[Indices, Compressor]]:
        pairs = ((block.columns, block.compressor) for block in self._blocks)
        return [(columns, own) for columns, own in pairs if own and own.started]
