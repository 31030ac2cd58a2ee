"""The host's end of the serial link: stop-and-wait ARQ, and the requests that make up a run."""

import struct
import time
from collections.abc import Iterator, Sequence

import serial

from dfc.backends.verilog.ports import DONE, CorePorts
from dfc.fpga.transport import records
from dfc.fpga.transport.base import TIMEOUT_SECONDS, Connection, Transfer
from dfc.fpga.transport.faults import Cause, FaultError
from dfc.fpga.transport.records import OutputRecords
from dfc.fpga.transport.serial import protocol
from dfc.fpga.transport.serial.protocol import COMMAND, END, OVERHEAD, PIECE, Operation, command
from dfc.sim.registers import joined, read_order
from dfc.util.errors import BoardError

QUIET_SECONDS = 0.25  # of silence, after which a request is taken for lost
NOISY_QUIET_SECONDS = 0.05  # the same, once the line has lost a frame
BUSY_SECONDS = 120.0  # for which a slow board, such as an emulated one, can put off the timeout
KEEP_ALIVE = bytes([END]) * 3  # how it does that: between two real frames there are only two
LEAST_PAYLOAD = 32  # bytes, to which noise can shrink what a frame carries
GROWTH = 1.125  # of that limit, with each frame that arrives


def polls(ports: CorePorts) -> list[bytes]:
    """The commands in each request of a run that ask how far it has come. Each gives a word."""
    queues = [*map(records.waiting_address, range(len(ports.inputs))), records.SENT_ALL]
    core = (*read_order(ports.system["state"]), *read_order(ports.system["ticks"]))
    return [command(Operation.GET, x) for x in queues] + [command(Operation.READ, x) for x in core]


def most_payload(ports: CorePorts, buffer_bytes: int) -> int:
    """The most bytes of tokens or commands that a frame carries, beside a run's polls."""
    return buffer_bytes - OVERHEAD - 1 - COMMAND.size * (len(polls(ports)) + 1 + len(ports.inputs))


class SerialConnection(Connection):
    """Carries out commands on a board, one frame at a time.

    Each frame that is lost halves what the next ones carry, and each that arrives adds an eighth.
    A read from `line` must give up after `QUIET_SECONDS`. `port` is its name, for messages.
    """

    def __init__(
        self, line: serial.SerialBase, port: str, ports: CorePorts, buffer_bytes: int
    ) -> None:
        self._line, self._port, self._ports = line, port, ports
        self._queue_bytes, self._piece_bytes = buffer_bytes, protocol.piece_bytes(buffer_bytes)
        self._payload = self._most_payload = most_payload(ports, buffer_bytes)
        self._sequence = self._answered = 0  # of the last request, and of the last one carried out
        self._lost_since: float | None = None  # since when every request has been lost

    def close(self) -> None:
        self._line.close()

    def holds_core(self) -> bool:
        # The board may take a first request for a repeat of an earlier host's, so it is empty.
        # Both are short, and mean the same in every version of the protocol.
        for body in (b"", command(Operation.GET, records.IDENTITY)):
            self._sequence = self._answered = self._sequence % (PIECE - 1) + 1
            answer = self._repeat(protocol.frame(self._sequence, body), bytes([self._sequence]))[1:]
        (identity,) = _words(answer, 1)
        if identity == protocol.first_identity(self._ports):
            raise FaultError(
                Cause.OTHER_DESIGN,
                f"The board on {self._port} holds this design as an earlier dfc built it, with a "
                "link that this one does not speak. Run `dfc build` on the design's folder, and "
                "then `dfc program`.",
            )
        return identity == protocol.identity(self._ports)

    def start(self, writes: Sequence[tuple[int, int]], outputs: OutputRecords) -> None:
        commands = [command(Operation.RESET)]
        commands += [command(Operation.SET, *setting) for setting in outputs.settings]
        self._carry_out([*commands, *(command(Operation.WRITE, *write) for write in writes)])

    def exchange(self, inputs: Sequence[bytes], outputs: OutputRecords) -> Iterator[Transfer]:
        """Each request pushes records, polls the core's state, and pulls words."""
        poll = polls(self._ports)
        unsent = [memoryview(data) for data in inputs]
        queued = [0] * len(inputs)  # bytes in each input's queue on the board
        carried = 0
        while True:
            sizes = self._push_sizes(unsent, queued)
            pushes = [command(Operation.PUSH, n, x) + unsent[n][:x] for n, x in sizes.items()]
            pull = command(Operation.PULL, 0, self._payload)
            if (answer := self._ask(b"".join([*pushes, *poll, pull]))) is None:
                continue
            unsent = [data[sizes.get(n, 0) :] for n, data in enumerate(unsent)]
            *levels, sent_all, state, high, low = _words(answer[: 4 * len(poll)], len(poll))
            outputs.take(pulled := answer[4 * len(poll) :])
            if sent_all and state & DONE:
                return
            fed, queued = bool(pushes) or levels != queued, levels
            carried += sum(sizes.values()) + len(pulled)
            yield Transfer(joined([high, low]), carried, fed, bool(pulled))

    def read(self, addresses: Sequence[int]) -> list[int]:
        return self._carry_out([command(Operation.READ, address) for address in addresses])

    def counts(self) -> tuple[int, list[int]]:
        addresses = [records.DROPPED, *map(records.sent_address, range(len(self._ports.inputs)))]
        dropped, *accepted = self._carry_out([command(Operation.GET, at) for at in addresses])
        return dropped, accepted

    def _push_sizes(self, unsent: Sequence[memoryview], queued: Sequence[int]) -> dict[int, int]:
        """How many bytes of each input the request and the queues have room for, emptiest first."""
        sizes, room = {}, self._payload
        for n in sorted(range(len(unsent)), key=queued.__getitem__):
            if (size := min(len(unsent[n]), room, self._queue_bytes - queued[n])) > 0:
                sizes[n], room = size, room - size
        return sizes

    def _carry_out(self, commands: Sequence[bytes]) -> list[int]:
        """Sends any number of commands other than PUSH and PULL, and gives the words they read."""
        answers, first = b"", 0
        while batch := commands[first : first + self._payload // COMMAND.size]:
            if (answer := self._ask(b"".join(batch))) is not None:
                answers, first = answers + answer, first + len(batch)
        return _words(answers, sum(x[0] in (Operation.READ, Operation.GET) for x in commands))

    def _ask(self, body: bytes) -> bytes | None:
        """Has the board carry out one frame of commands, once, and gives its answer.

        None means that the request was lost, and that the caller must make it again, shorter.
        """
        self._sequence = (self._sequence + 1) % PIECE
        if self._sequence == self._answered:  # the board would take it for a repeat
            return self._ask(body)
        number, query = bytes([self._sequence]), self._piece_query(0)
        # After a silence the first piece is asked for, but the whole answer may only be late.
        answer = self._repeat(protocol.frame(self._sequence, body), number, query)
        if answer.startswith(number):
            self._payload = min(round(self._payload * GROWTH), self._most_payload)
        else:
            self._payload = max(self._payload // 2, LEAST_PAYLOAD)
            self._line.timeout = NOISY_QUIET_SECONDS
            if not answer[2:].startswith(number):
                self._check_only_lost(answer[2:])
                return None
            answer = self._all_pieces(answer[2:])
        self._answered, self._lost_since = self._sequence, None
        return answer[1:]

    def _check_only_lost(self, piece: bytes) -> None:
        """Raises unless the board still has the last answer, and some requests get through."""
        if not piece.startswith(bytes([self._answered])):
            raise BoardError(f"The board on {self._port} was reset during the run. Run it again.")
        self._lost_since = self._lost_since or time.monotonic()
        if time.monotonic() > self._lost_since + TIMEOUT_SECONDS:
            raise BoardError(f"What is sent to {self._port} arrives garbled. Check the cable.")

    def _piece_query(self, piece: int) -> bytes:
        return bytes([self._sequence | PIECE, piece])

    def _all_pieces(self, first: bytes) -> bytes:
        """The board's last answer, of which `first` is the first piece."""
        pieces = [first]
        while len(pieces[-1]) == self._piece_bytes:
            query = self._piece_query(len(pieces))
            pieces.append(self._repeat(protocol.frame(query[0], query[1:]), query)[2:])
        return b"".join(pieces)

    def _send(self, frame: bytes) -> None:
        self._line.write(frame)
        self.counters.packets += 1
        self.counters.bytes += len(frame)

    def _repeat(self, request: bytes, start: bytes, query: bytes | None = None) -> bytes:
        """Sends a request, and gives the first sound frame that has that `start`.

        Whenever the line goes quiet it sends the request again, or else the `query` for a piece,
        whose answer then counts too.
        """
        again = protocol.frame(query[0], query[1:]) if query else request
        asked = kept_alive = time.monotonic()
        heard, unread = bytearray(), 0  # all that has come, and where its last frame starts
        try:
            self._send(request)
            while time.monotonic() < min(kept_alive + TIMEOUT_SECONDS, asked + BUSY_SECONDS):
                if not (data := self._line.read(self._line.in_waiting or 1)):
                    self._send(again)
                    self.counters.repeats += 1
                    continue
                self.counters.bytes += len(data)
                heard += data
                if heard.endswith(KEEP_ALIVE):
                    kept_alive = time.monotonic()
                *frames, partial = bytes(heard[unread:]).split(bytes([END]))
                unread = len(heard) - len(partial)
                for frame in filter(None, map(protocol.unframe, frames)):
                    if frame.startswith((start, query or start)):
                        return frame
        except OSError as error:
            raise BoardError(
                f"The link to {self._port} broke: {error}. Check the cable."
            ) from error
        if heard.strip(bytes([END])):
            raise BoardError(
                f"What comes from {self._port} is garbled. Check the cable and the port, and load "
                "the design with `dfc program`. `dfc doctor` looks for the cause."
            )
        raise BoardError(
            f"The board on {self._port} does not answer. Load the design with `dfc program`, and "
            "check that this is its serial port. `dfc doctor` looks for the cause."
        )


def _words(answer: bytes, asked: int) -> list[int]:
    if len(answer) != 4 * asked:
        raise BoardError(
            f"The board answered with {len(answer)} bytes where {4 * asked} were due. Load the "
            "design with `dfc program`."
        )
    return [word for (word,) in struct.iter_unpack("<I", answer)]
