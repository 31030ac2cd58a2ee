"""The host's end of the serial link: stop-and-wait ARQ, and the requests that make up a run."""

import struct
import time
from collections.abc import Iterator, Sequence

import serial

from dfc.backends.verilog.ports import DONE, WORD, CorePorts
from dfc.fpga.transport.base import TIMEOUT_SECONDS, Connection, Transfer
from dfc.fpga.transport.records import OutputRecords, sort_records
from dfc.fpga.transport.serial import protocol
from dfc.fpga.transport.serial.protocol import COMMAND, END, OVERHEAD, Operation, command
from dfc.sim.registers import joined, read_order, split_words
from dfc.util.errors import BoardError

QUIET_SECONDS = 0.25  # of silence, after which a request is sent again
BUSY_SECONDS = 120.0  # for which a slow board, such as an emulated one, can put off the timeout
KEEP_ALIVE = bytes([END]) * 3  # how it does that: between two real frames there are only two


class SerialConnection(Connection):
    """Carries out commands on a board, one frame at a time.

    A read from `line` must give up after `QUIET_SECONDS`. `port` is its name, for messages.
    """

    def __init__(
        self, line: serial.SerialBase, port: str, ports: CorePorts, buffer_bytes: int
    ) -> None:
        self._line, self._port, self._ports = line, port, ports
        self._queue_bytes = buffer_bytes
        self._room = buffer_bytes - OVERHEAD - 1  # for a request's body
        self._sequence = 0

    def close(self) -> None:
        self._line.close()

    def holds_core(self) -> bool:
        # The board may take a first request for a repeat of an earlier host's, so it is empty.
        self._ask(b"")
        found = self._carry_out([command(Operation.GET, protocol.IDENTITY)])
        return found == [protocol.identity(self._ports)]

    def start(self, writes: Sequence[tuple[int, int]], outputs: Sequence[OutputRecords]) -> None:
        commands = [command(Operation.RESET)]
        for n, output in enumerate(outputs):
            wanted, count = sum(1 << field for field in output.wanted), len(output.stream.fields)
            for word, bits in enumerate(split_words(wanted, -(-count // WORD))):
                commands.append(command(Operation.SET, protocol.wanted_address(n, word), bits))
            commands.append(command(Operation.SET, protocol.thinned_address(n), output.thinned))
        self._carry_out([*commands, *(command(Operation.WRITE, *write) for write in writes)])

    def exchange(
        self, inputs: Sequence[bytes], outputs: Sequence[OutputRecords]
    ) -> Iterator[Transfer]:
        """Each request pushes records, polls the core's state, and pulls records."""
        system = self._ports.system
        poll = [command(Operation.GET, protocol.waiting_address(n)) for n in range(len(inputs))]
        addresses = (*read_order(system["state"]), *read_order(system["ticks"]))
        poll += [command(Operation.READ, address) for address in addresses]
        room = self._room - COMMAND.size * (len(poll) + 1 + len(inputs))
        unsent = [memoryview(records) for records in inputs]
        queued = [0] * len(inputs)  # bytes in each input's queue on the board
        partial, done, carried = b"", False, 0  # `partial` is the start of an output's record
        while True:
            pushes = self._pushes(unsent, queued, room)
            answer = self._ask(b"".join([pushes, *poll, command(Operation.PULL)]))
            *levels, state, high, low = _words(answer[: 4 * len(poll)], len(poll))
            pulled = answer[4 * len(poll) :]
            partial = sort_records(partial + pulled, outputs)
            if done and not pulled:
                if partial:
                    raise BoardError("The board stopped within a token. Load the design again.")
                return
            fed = bool(pushes) or levels != queued
            queued, done = levels, bool(state & DONE)
            carried += len(pushes) + len(pulled)
            yield Transfer(joined([high, low]), carried, fed, bool(pulled))

    def read(self, addresses: Sequence[int]) -> list[int]:
        return self._carry_out([command(Operation.READ, address) for address in addresses])

    def counts(self) -> tuple[int, list[int]]:
        addresses = [protocol.DROPPED, *map(protocol.sent_address, range(len(self._ports.inputs)))]
        dropped, *accepted = self._carry_out([command(Operation.GET, at) for at in addresses])
        return dropped, accepted

    def _pushes(self, unsent: list[memoryview], queued: Sequence[int], room: int) -> bytes:
        """Takes from `unsent` what the request and the queues have room for, emptiest first."""
        pushes = b""
        for n in sorted(range(len(unsent)), key=queued.__getitem__):
            size = max(min(room - len(pushes), self._queue_bytes - queued[n]), 0)
            data, unsent[n] = unsent[n][:size], unsent[n][size:]
            if data:
                pushes += command(Operation.PUSH, n, len(data)) + data
        return pushes

    def _carry_out(self, commands: Sequence[bytes]) -> list[int]:
        """Sends any number of commands other than PUSH and PULL, and gives the words they read."""
        most = self._room // COMMAND.size
        batches = (commands[first : first + most] for first in range(0, len(commands), most))
        answer = b"".join(self._ask(b"".join(batch)) for batch in batches)
        return _words(answer, sum(x[0] in (Operation.READ, Operation.GET) for x in commands))

    def _ask(self, body: bytes) -> bytes:
        """Has the board carry out one frame of commands, exactly once, and gives its answer."""
        self._sequence = (self._sequence + 1) % 256
        try:
            return self._repeat(protocol.frame(self._sequence, body))
        except OSError as error:
            raise BoardError(
                f"The link to {self._port} broke: {error}. Check the cable."
            ) from error

    def _send(self, request: bytes) -> None:
        self._line.write(request)
        self.counters.packets += 1
        self.counters.bytes += len(request)

    def _repeat(self, request: bytes) -> bytes:
        """Sends a request, and again whenever the line goes quiet, until its answer comes."""
        asked = kept_alive = time.monotonic()
        heard, unread = bytearray(), 0  # all that has come, and where its last frame starts
        self._send(request)
        while time.monotonic() < min(kept_alive + TIMEOUT_SECONDS, asked + BUSY_SECONDS):
            if not (data := self._line.read(self._line.in_waiting or 1)):
                self._send(request)
                self.counters.repeats += 1
                continue
            self.counters.bytes += len(data)
            heard += data
            if heard.endswith(KEEP_ALIVE):
                kept_alive = time.monotonic()
            *frames, partial = bytes(heard[unread:]).split(bytes([END]))
            unread = len(heard) - len(partial)
            for sequence, body in filter(None, map(protocol.unframe, frames)):
                if sequence == self._sequence:
                    return body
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
