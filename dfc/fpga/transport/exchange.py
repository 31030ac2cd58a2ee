"""The requests of a run under way. Each sends tokens, asks how far it is, and fetches tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from dfc.backends.verilog.ports import DONE, Ports
from dfc.fpga.transport import protocol
from dfc.fpga.transport.connection import Connection, command, reads, words_in
from dfc.fpga.transport.link import Link
from dfc.fpga.transport.protocol import COMMAND, Operation
from dfc.fpga.transport.tokens import OutputRecords, sort_records
from dfc.sim.registers import joined
from dfc.util.errors import BoardError


class Turn(NamedTuple):
    ticks: int  # of the run so far
    fed: bool  # whether tokens moved towards the core
    gave: bool  # whether any came back


class Exchange:
    """`inputs` has all the records for each input, and `outputs` gather those that come."""

    def __init__(
        self,
        board: Connection,
        ports: Ports,
        link: Link,
        inputs: Sequence[bytes],
        outputs: Sequence[OutputRecords],
    ) -> None:
        self._board, self._queue_bytes, self._outputs = board, link.buffer_bytes, outputs
        self._unsent = [memoryview(records) for records in inputs]
        self._waiting = [0] * len(inputs)  # bytes in each input's queue on the board
        self._poll = [
            *(command(Operation.GET, protocol.waiting_address(n)) for n in range(len(inputs))),
            *reads(ports.system["state"]),
            *reads(ports.system["ticks"]),
        ]
        self._partial = b""  # the start of an output's record
        self._done = False
        self.carried = 0  # bytes of tokens, both ways

    def take_turn(self) -> Turn | None:
        """None once the run is done and all its tokens have come."""
        pushes, polled = self._pushes(), 4 * len(self._poll)
        answer = self._board.ask(b"".join([pushes, *self._poll, command(Operation.PULL)]))
        *waiting, state, high, low = words_in(answer[:polled], len(self._poll))
        pulled = answer[polled:]
        self._partial = sort_records(self._partial + pulled, self._outputs)
        if self._done and not pulled:
            if self._partial:
                raise BoardError("The board stopped within a token. Load the design again.")
            return None
        fed = bool(pushes) or waiting != self._waiting
        self._waiting, self._done = waiting, bool(state & DONE)
        self.carried += len(pushes) + len(pulled)
        return Turn(joined([high, low]), fed, bool(pulled))

    def _pushes(self) -> bytes:
        """As much as the request and the queues have room for, to the emptiest queue first."""
        others = len(self._poll) + 1 + len(self._unsent)
        room, pushes = self._board.room - COMMAND.size * others, b""
        for n in sorted(range(len(self._unsent)), key=self._waiting.__getitem__):
            size = max(min(room - len(pushes), self._queue_bytes - self._waiting[n]), 0)
            data, self._unsent[n] = self._unsent[n][:size], self._unsent[n][size:]
            if data:
                pushes += command(Operation.PUSH, n, len(data)) + data
        return pushes
