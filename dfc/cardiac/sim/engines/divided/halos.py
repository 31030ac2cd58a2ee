"""The halo exchange: every block gets the states of its halo from the blocks that own them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dfc.cardiac.jobs.interface import PackingSession
from dfc.cardiac.sim.engines.divided.block import RankBlock
from dfc.cardiac.sim.engines.divided.decomposition import Decomposition
from dfc.cardiac.sim.engines.divided.patch import Indices
from dfc.cardiac.sim.engines.divided.subdomain import Subdomain
from dfc.util.mpi.communicator import Communicator
from dfc.util.mpi.exchange import Exchange


@dataclass(frozen=True)
class _Piece:
    """The live cells that one block passes to another, as one of the two numbers them."""

    session: PackingSession
    cells: Indices
    span: slice  # of its message


class Halos:
    """One rank's side of the exchange, with one message each way for each neighbouring rank."""

    def __init__(
        self, comm: Communicator, decomposition: Decomposition, blocks: Sequence[RankBlock]
    ) -> None:
        """The blocks' sessions must have done a job."""
        own = list(zip(decomposition.blocks(comm.rank), blocks, strict=True))
        self._sent: dict[int, list[_Piece]] = defaultdict(list)
        self._received: dict[int, list[_Piece]] = defaultdict(list)
        # Both ranks list a message's pieces by the block that sends, and then by the one that gets.
        for rank in decomposition.neighbours(comm.rank):
            others = decomposition.blocks(rank)
            for domain, block in own:
                for other in others:
                    _add(self._sent[rank], block, _shared(domain, other, domain, block))
            for other in others:
                for domain, block in own:
                    _add(self._received[rank], block, _shared(other, domain, domain, block))
        self._copies = [
            (giver.session, cells, taker.session, _shared(source, target, target, taker))
            for source, giver in own
            for target, taker in own
            if giver is not taker and (cells := _shared(source, target, source, giver)).size
        ]
        sizes = (
            {rank: pieces[-1].span.stop for rank, pieces in way.items() if pieces}
            for way in (self._sent, self._received)
        )
        self.exchange = Exchange(comm, *sizes)

    def pack(self) -> None:
        """Fills the messages, which hold no cell of an interior block."""
        for rank, piece in _each(self._sent):
            self.exchange.outgoing[rank][piece.span] = piece.session.pack(piece.cells)

    def unpack(self) -> None:
        """Sets every halo, from the messages and from the rank's own blocks."""
        for giver, given, taker, taken in self._copies:
            taker.unpack(taken, giver.pack(given))
        for rank, piece in _each(self._received):
            piece.session.unpack(piece.cells, self.exchange.incoming[rank][piece.span])


def _shared(source: Subdomain, target: Subdomain, side: Subdomain, block: RankBlock) -> Indices:
    """The live cells that `source` owns and `target` holds, by their numbers in one of them."""
    cells = (source.owned & target.held).within(side.held).numbers()
    return cells[block.live[cells]]


def _add(pieces: list[_Piece], block: RankBlock, cells: Indices) -> None:
    if cells.size:
        start = pieces[-1].span.stop if pieces else 0
        span = slice(start, start + block.session.pack(cells).size)
        pieces.append(_Piece(block.session, cells, span))


def _each(pieces: dict[int, list[_Piece]]) -> Iterator[tuple[int, _Piece]]:
    return ((rank, piece) for rank, some in pieces.items() for piece in some)
