"""The host's end of the protocol that `protocol.py` describes: a session and its sliding window."""

import secrets
import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from typing import NamedTuple

from dfc.fpga.transport.base import TIMEOUT_SECONDS, LinkCounters
from dfc.fpga.transport.ethernet.protocol import (
    ALL,
    BOARD_HEADER,
    BOARD_PAYLOAD,
    BUSY_NOTICE,
    HOST_HEADER,
    HOST_PAYLOAD,
    IDLE_NOTICE,
    LONGEST_DATAGRAM,
    MAGIC,
    NUMBERS,
    WORD_BYTES,
    Flag,
    Reply,
    Request,
)
from dfc.fpga.transport.faults import Cause, FaultError
from dfc.util.errors import BoardError

RETRY_SECONDS = 0.02  # the retransmission timeout. It doubles after each, up to the next
LONGEST_RETRY_SECONDS = 0.25
BUSY_SECONDS = 120.0  # for which an emulated board can put off the timeout with its notices
# A session is abandoned if so many probes, so far apart, find that its host has sent nothing.
ABANDONED_PROBES, PROBE_SECONDS = 40, 0.1
CLOSING_SECONDS = 0.5
ACKNOWLEDGE_EVERY = 4  # datagrams
BATCH = 256  # datagrams that are read before the timers are looked at
SOCKET_BYTES = 1 << 22  # a wish: the system may give less


class Status(NamedTuple):
    """What a board tells any host."""

    flags: Flag
    heard: int  # datagrams from the hosts of all its sessions
    host: IPv4Address  # of its latest session


class _Timer:
    """A retransmission timer with exponential backoff."""

    def __init__(self) -> None:
        self.restart(time.monotonic())

    def restart(self, now: float) -> None:
        self._period, self.due = RETRY_SECONDS, now + RETRY_SECONDS

    def expired(self, now: float) -> bool:
        if now < self.due:
            return False
        self._period = min(2 * self._period, LONGEST_RETRY_SECONDS)
        self.due = now + self._period
        return True


class UdpChannel:
    """Reliable streams to and from a board, over a UDP socket of its own.

    `port` names the board in messages. `buffer_bytes` is the size of its buffer for commands.
    Answers gather in `answers`, and each piece of the records is handed to `take_records`.
    """

    def __init__(self, udp: socket.socket, port: str, buffer_bytes: int) -> None:
        udp.setblocking(False)
        with suppress(OSError):
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BYTES)
        self._udp, self._port, self._readable = udp, port, select.poll()
        self._readable.register(udp, select.POLLIN)
        self._session, self._is_open = 1 + secrets.randbelow(NUMBERS - 1), False
        self._status: Status | None = None
        self._progressed = self._kept_alive = time.monotonic()
        self._emulated = self._under_way = False  # whether it has sent notices, and what they say
        self.answers = bytearray()
        self.take_records: Callable[[bytes], object] = len
        self.record_bytes = 0  # that have come so far
        self.counters = LinkCounters()
        # Towards the board.
        self._unsent = bytearray()
        self._flying: deque[bytes] = deque()  # payloads that the board has not acknowledged
        self._first_flying, self._room, self._sending = 0, buffer_bytes, _Timer()
        # From the board.
        self._expected, self._unacknowledged, self._receiving = 0, 0, _Timer()
        self._early: dict[int, bytes] = {}  # datagrams that came after a gap, by number
        self._asked_from: int | None = None  # the number at which the last gap began

    # Sessions.

    def status(self) -> Status:
        """Asks the board for its status, which disturbs no session."""
        return self._call(Request.PROBE)

    def open(self, address: tuple[str, int]) -> None:
        """Opens a session. It waits to see whether another is abandoned, and takes that over."""
        with self._network():
            self._udp.connect(address)
        status = first = self.status()
        for _ in range(ABANDONED_PROBES):
            if Flag.HELD not in status.flags:
                break
            time.sleep(PROBE_SECONDS)
            status = self.status()
            if Flag.HELD in status.flags and status.heard != first.heard:
                raise self._in_use(status)
        quoted = status
        # A late copy of an earlier status can be mistaken for the answer, so only news counts.
        while Flag.LOCKED in status.flags and status.heard == quoted.heard:
            status = self._call(Request.OPEN, quoted.heard)
        if Flag.LOCKED not in status.flags:
            raise FaultError(
                Cause.NO_LOCK,
                f"The board on {self._port} answers, but its PLL has no lock, so the core has no "
                "clock. Check the power supply, and build for another --clock-mhz.",
            )
        if Flag.YOURS not in status.flags:
            raise self._in_use(status)
        self._is_open = True

    def close(self) -> None:
        """Frees the board for other hosts. If that fails, they will find the session abandoned."""
        with self._udp, suppress(BoardError):
            deadline = time.monotonic() + CLOSING_SECONDS
            self.take_records = len
            while self._is_open:
                self._is_open = Flag.YOURS in self._call(Request.CLOSE, deadline=deadline).flags

    def _in_use(self, status: Status) -> BoardError:
        return FaultError(
            Cause.BUSY,
            f"The board on {self._port} is in use by the host {status.host}. Try again when that "
            "run has ended.",
        )

    def _call(self, request: Request, number: int = 0, deadline: float | None = None) -> Status:
        """Repeats a request until a status comes."""
        self._status, timer = None, _Timer()
        self._progressed = time.monotonic()
        with self._network():
            self._transmit(request, number)
            while True:
                self._receive(timer.due)
                if self._status:
                    return self._status
                now = time.monotonic()
                self._check_alive(now, deadline)
                if self._under_way:
                    timer.restart(now)
                elif timer.expired(now):
                    self.counters.repeats += 1
                    self._transmit(request, number)

    # The streams.

    def send(self, commands: bytes) -> None:
        """Queues whole words for the board. What its buffer has room for goes at once."""
        now = time.monotonic()
        self._progressed = now
        self._receiving.restart(now)
        self._unsent += commands
        with self._network():
            self._send_more(now)

    def wait(self) -> None:
        """Takes in what comes next from the board, and recovers what has been lost either way.

        It is for a caller that expects something, and raises `BoardError` after a long silence.
        """
        with self._network():
            due = self._receiving.due
            self._receive(min(due, self._sending.due) if self._flying else due)
            now = time.monotonic()
            self._check_alive(now)
            if self._under_way:
                self._sending.restart(now)
                self._receiving.restart(now)
            if self._flying and self._sending.expired(now):
                self.counters.repeats += 1
                for n, payload in enumerate(self._flying, self._first_flying):
                    self._transmit(Request.DATA, n, payload)
            if self._receiving.expired(now):
                self.counters.repeats += 1
                self._transmit(Request.ASK, lacking=ALL)
            self._send_more(now)

    def pause(self, seconds: float) -> None:
        """Takes in whatever comes in that time, though nothing need come."""
        until = time.monotonic() + seconds
        with self._network():
            while time.monotonic() < until:
                self._receive(until)

    def _send_more(self, now: float) -> None:
        while self._unsent and (size := min(len(self._unsent), HOST_PAYLOAD)) <= self._room:
            if not self._flying:
                self._sending.restart(now)
            payload = bytes(self._unsent[:size])
            del self._unsent[:size]
            self._transmit(Request.DATA, self._first_flying + len(self._flying), payload)
            self._flying.append(payload)
            self._room -= size

    def _transmit(
        self, request: Request, number: int = 0, payload: bytes = b"", *, lacking: int = 0
    ) -> None:
        numbers = self._session, number % NUMBERS, self._expected, len(payload) // WORD_BYTES
        self._unacknowledged, self._under_way = 0, self._emulated
        self.counters.packets += 1
        self.counters.bytes += HOST_HEADER.size + len(payload)
        with suppress(BlockingIOError):  # it is lost like any other
            self._udp.send(HOST_HEADER.pack(MAGIC, request, lacking, *numbers) + payload)

    def _receive(self, until: float) -> None:
        """Handles the datagrams that have come, after waiting up to that time for the first."""
        if not self._readable.poll(max(until - time.monotonic(), 0) * 1000):
            return
        before = self._expected, self._first_flying
        with suppress(BlockingIOError):
            self._read_batch()
        if before != (self._expected, self._first_flying):
            self._progressed = now = time.monotonic()
            self._receiving.restart(now)
            if before[1] != self._first_flying:
                self._sending.restart(now)

    def _read_batch(self) -> None:
        """Reads datagrams, with header prediction: nearly all are the next full one of records."""
        receive, unpack, start = self._udp.recv, BOARD_HEADER.unpack_from, BOARD_HEADER.size
        usual = MAGIC, Reply.RECORDS.value, self._session
        for _ in range(BATCH):
            datagram = receive(LONGEST_DATAGRAM)
            if len(datagram) == LONGEST_DATAGRAM and not (self._early or self._unsent):
                magic, reply, _, session, number, _ = unpack(datagram)
                if number == self._expected and (magic, reply, session) == usual:
                    self._expected = (number + 1) % NUMBERS
                    self.record_bytes += BOARD_PAYLOAD
                    self.counters.bytes += LONGEST_DATAGRAM
                    self.take_records(datagram[start:])
                    self._unacknowledged += 1
                    if self._unacknowledged >= ACKNOWLEDGE_EVERY:
                        self._transmit(Request.DATA)
                    continue
            self._handle(datagram)

    def _handle(self, datagram: bytes) -> None:
        if len(datagram) < BOARD_HEADER.size:
            if datagram in (BUSY_NOTICE, IDLE_NOTICE):
                self._emulated, self._under_way = True, datagram == BUSY_NOTICE
            if datagram == BUSY_NOTICE:
                self._kept_alive = time.monotonic()
            return
        magic, reply, flags, session, number, acknowledged = BOARD_HEADER.unpack_from(datagram)
        if session != self._session or magic != MAGIC:
            return
        if reply >= Reply.STATUS:
            self._status = Status(Flag(flags), number, IPv4Address(acknowledged))
            if reply == Reply.REFUSAL and self._is_open:
                self._is_open = False
                raise self._taken_over(self._status)
            return
        if self._flying and (taken := (acknowledged - self._first_flying) % NUMBERS) < NUMBERS // 2:
            for _ in range(min(taken, len(self._flying))):
                self._room += len(self._flying.popleft())
                self._first_flying += 1
        if reply == Reply.ACKNOWLEDGEMENT:
            return
        if number == self._expected:
            self._deliver(datagram)
            while self._expected in self._early:
                self._deliver(self._early.pop(self._expected))
        elif (number - self._expected) % NUMBERS < NUMBERS // 2:
            self._early[number] = datagram
        if self._early and self._asked_from != self._expected:
            self._asked_from = self._expected
            self.counters.repeats += 1
            gap = min((early - self._expected) % NUMBERS for early in self._early)
            self._transmit(Request.DATA, lacking=min(gap, ALL))
        elif self._unacknowledged >= ACKNOWLEDGE_EVERY:
            self._transmit(Request.DATA)

    def _deliver(self, datagram: bytes) -> None:
        self._expected = (self._expected + 1) % NUMBERS
        self._unacknowledged += 1
        self.counters.bytes += len(datagram)
        payload = datagram[BOARD_HEADER.size :]
        if datagram[2] == Reply.RECORDS:
            self.record_bytes += len(payload)
            self.take_records(payload)
        else:
            self.answers += payload

    # Failures.

    def _taken_over(self, status: Status) -> BoardError:
        cause = "it was loaded or powered again"
        if status.heard:
            cause = f"this program was silent for so long that the host {status.host} took it over"
        return BoardError(f"The board on {self._port} dropped this run: {cause}. Run it again.")

    def _check_alive(self, now: float, deadline: float | None = None) -> None:
        silent = max(self._progressed, self._kept_alive) + TIMEOUT_SECONDS
        if deadline is not None:
            silent = silent if self._under_way else deadline
        if now > min(silent, self._progressed + BUSY_SECONDS):
            raise FaultError(
                Cause.NO_ANSWER,
                f"The board on {self._port} does not answer. Load the design with `dfc program`, "
                "and check the cable and that this computer has an address on the board's network.",
            )

    @contextmanager
    def _network(self) -> Iterator[None]:
        """Turns the socket's errors into `BoardError`."""
        try:
            yield
        except ConnectionRefusedError as error:
            raise FaultError(
                Cause.NO_ADAPTER,
                f"Nothing listens at {self._port}: a computer has that address, and not a board. "
                "Check the address and the port.",
            ) from error
        except OSError as error:
            raise FaultError(
                Cause.NO_ANSWER,
                f"The board on {self._port} cannot be reached: {error.strerror}. Load the design "
                "with `dfc program`, and check the cable and this computer's network settings.",
            ) from error
