"""A non-blocking exchange of bytes with neighbouring ranks, repeated round after round."""

from collections.abc import Mapping

import numpy as np

from dfc.util.mpi.communicator import Communicator, mpi, spin_until

TAG = 1  # a team's own messages have 0


class Exchange:
    """Sends `outgoing` and fills `incoming`, which have a buffer for each neighbour.

    Every rank calls `begin`, `send` and `finish` in each round, even one that has failed. A vote
    travels with the messages, so that all stop after the same round.
    """

    def __init__(
        self, comm: Communicator, outgoing: Mapping[int, int], incoming: Mapping[int, int]
    ) -> None:
        """Takes the size in bytes of the message to each rank, and of that from each."""
        self._comm, self._mpi = comm, mpi()
        self.outgoing = {rank: np.zeros(size, np.uint8) for rank, size in outgoing.items()}
        self.incoming = {rank: np.zeros(size, np.uint8) for rank, size in incoming.items()}
        self._vote, self._votes = np.zeros(1, np.int32), np.zeros(1, np.int32)
        self._requests: list[object] = []

    def begin(self, *, stop: bool) -> None:
        """Starts to receive, and casts this rank's vote."""
        self._vote[0] = stop
        self._requests = [self._comm.Irecv(x, rank, TAG) for rank, x in self.incoming.items()]
        self._requests.append(self._comm.Iallreduce(self._vote, self._votes))

    def send(self) -> None:
        """Starts to send."""
        self._requests += [self._comm.Isend(x, rank, TAG) for rank, x in self.outgoing.items()]
        self._is_done()  # MPI moves data only within its calls, unless the network does

    def finish(self) -> bool:
        """Waits for the round's messages, and gives whether any rank voted to stop."""
        spin_until(self._is_done)
        return bool(self._votes[0])

    def _is_done(self) -> bool:
        return bool(self._mpi.Request.Testall(self._requests))
