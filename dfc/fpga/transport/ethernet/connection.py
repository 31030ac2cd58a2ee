"""A run over Ethernet: the commands that make it up, on a channel's reliable streams."""

import struct
import time
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from dfc.backends.verilog.ports import DONE, CorePorts
from dfc.fpga.transport import records
from dfc.fpga.transport.base import Connection, LinkCounters, Transfer
from dfc.fpga.transport.ethernet.channel import UdpChannel
from dfc.fpga.transport.ethernet.protocol import WORD_BYTES, UdpOperation, command, identity
from dfc.fpga.transport.records import OutputRecords
from dfc.sim.registers import joined, read_order
from dfc.util.errors import BoardError

Query = tuple[UdpOperation, int]  # READ or GET, and an address

# With nothing to feed, polls are apart by this share of the run so far, within these limits.
POLL_SHARE, POLL_SECONDS = 1 / 64, (0.001, 0.02)
EXERCISE_BYTES = 1 << 18


class EthernetConnection(Connection):
    """A session with a board. The board sends records as the core makes them, unasked.

    `port` is its name, for messages, and `queue_bytes` is the size of each input's queue.
    """

    def __init__(self, channel: UdpChannel, port: str, ports: CorePorts, queue_bytes: int) -> None:
        self._channel, self._port = channel, port
        self._ports, self._queue_bytes = ports, queue_bytes
        self._started = False

    @cached_property
    def counters(self) -> LinkCounters:
        return self._channel.counters

    def close(self) -> None:
        self._channel.close()

    def holds_core(self) -> bool:
        return self._ask([(UdpOperation.GET, records.IDENTITY)]) == [identity(self._ports)]

    def start(self, writes: Sequence[tuple[int, int]], outputs: OutputRecords) -> None:
        commands = [command(UdpOperation.RESET)]
        commands += [command(UdpOperation.SET, *setting) for setting in outputs.settings]
        commands += [command(UdpOperation.WRITE, *write) for write in writes]
        self._channel.take_records, self._started = outputs.take, True
        self._channel.send(b"".join(commands))

    def exchange(self, inputs: Sequence[bytes], outputs: OutputRecords) -> Iterator[Transfer]:
        """Pushes what the inputs' queues have room for, and polls, while the records come in."""
        channel, system = self._channel, self._ports.system
        poll = [
            (UdpOperation.READ, x) for name in ("state", "ticks") for x in read_order(system[name])
        ]
        poll += [(UdpOperation.GET, records.SENT_ALL)]
        poll += [(UdpOperation.GET, records.waiting_address(n)) for n in range(len(inputs))]
        unsent = [memoryview(data) for data in inputs]
        queued = [0] * len(inputs)  # bytes in each input's queue on the board
        began, pushed, received = time.monotonic(), 0, 0
        while True:
            pushes = b""
            for n, data in enumerate(unsent):
                if (size := min(len(data), self._queue_bytes - queued[n])) > 0:
                    pushes += command(UdpOperation.PUSH, n, size) + data[:size]
                    pushes += bytes(-size % WORD_BYTES)
                    unsent[n], pushed = data[size:], pushed + size
            state, high, low, sent_all, *levels = self._ask(poll, pushes)
            if sent_all and state & DONE:
                return
            fed, gave = bool(pushes) or levels != queued, channel.record_bytes > received
            queued, received = levels, channel.record_bytes
            yield Transfer(joined([high, low]), pushed + received, fed, gave)
            pause = POLL_SHARE * (time.monotonic() - began)
            if not any(unsent) and pause > POLL_SECONDS[0]:
                channel.pause(min(pause, POLL_SECONDS[1]))

    def read(self, addresses: Sequence[int]) -> list[int]:
        return self._ask([(UdpOperation.READ, address) for address in addresses])

    def counts(self) -> tuple[int, list[int]]:
        addresses = [records.DROPPED, *map(records.sent_address, range(len(self._ports.inputs)))]
        dropped, *accepted = self._ask([(UdpOperation.GET, address) for address in addresses])
        return dropped, accepted

    def exercise(self) -> None:
        """Has the board count down as fast as the link goes, and checks every word."""
        channel, words, got = self._channel, EXERCISE_BYTES // WORD_BYTES, bytearray()
        earlier, channel.take_records = channel.take_records, got.extend
        self._ask([(UdpOperation.GET, records.IDENTITY)], command(UdpOperation.COUNT, 0, words))
        channel.take_records = earlier
        if not got.endswith(_countdown(words)):
            raise BoardError(f"What comes from {self._port} is damaged. Load the design again.")

    def _ask(self, queries: Sequence[Query], before: bytes = b"") -> list[int]:
        """Sends the commands `before`, and then reads words. Records are taken in meanwhile."""
        channel = self._channel
        # If another of the board's links has taken the core, its bus reads as zeros.
        last = command(UdpOperation.READ, self._ports.system["identity"].address, 1)
        channel.send(b"".join([before, *(command(*query) for query in queries), last]))
        size = WORD_BYTES * (len(queries) + 1)
        while len(channel.answers) < size:
            channel.wait()
        *words, core = struct.unpack_from(f"<{len(queries) + 1}I", channel.answers)
        del channel.answers[:size]
        if self._started and not core and self._ports.identity:
            raise BoardError(
                f"The board on {self._port} dropped this run: a program on another of its links "
                "reset the core. Run it again."
            )
        return words


@cache
def _countdown(words: int) -> bytes:
    return struct.pack(f"<{words}I", *range(words, 0, -1))
