"""The datagrams that travel over UDP. They are whole 32-bit words, and little-endian.

**Sliding window.** Each direction numbers its datagrams from zero, and acknowledges the other's
cumulatively in every header. The host's carry commands. The board takes them only in order
(go-back-N ARQ), and acknowledges one when it has left the board's buffer, which is also the flow
control. The board's carry answers or records, as soon as there are some, and are kept until they
are acknowledged. The host holds those that come early, and asks for the missing ones (selective
repeat ARQ). All timers are the host's.

**Sessions.** A session is a random number, bound to its host's IP address and UDP port. To anyone
else the board gives only its status. That counts the datagrams heard from the sessions' hosts, and
OPEN must quote the count (compare-and-swap). So a late copy of an OPEN does nothing, and a host can
see that a session is abandoned, and take it over. This guards against accidents, not attackers.

**Commands.** Each is two words: an operation with an address, and a value. They are carried out in
order, and an answer follows all the records that left the core before it was read.
"""

import struct
import zlib
from enum import IntEnum, IntFlag

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.transport import records

MAGIC = 0x01DF  # its high byte is the protocol's version
WORD_BYTES = 4
NUMBERS = 1 << 32  # sequence numbers wrap round at this

# Magic, request, datagrams to send again, session, number, acknowledgement, words that follow.
# It is long enough that no frame is padded, which would hide a wrong CRC from LiteEth's UDP port.
HOST_HEADER = struct.Struct("<HBBIIII")
# Magic, reply, flags, session, number, acknowledgement. The last two of a status are instead the
# count of datagrams heard, and the IP address of the latest session's host.
BOARD_HEADER = struct.Struct("<HBBIII")

LONGEST_DATAGRAM = 1472  # bytes: it fills an Ethernet frame
HOST_PAYLOAD = LONGEST_DATAGRAM - HOST_HEADER.size
BOARD_PAYLOAD = LONGEST_DATAGRAM - BOARD_HEADER.size
# The bytes that a datagram adds on the wire: UDP, IP, MAC, CRC, preamble and the gap after it.
FRAMING = 8 + 20 + 14 + 4 + 8 + 12
COMMAND, ADDRESS_BITS = struct.Struct("<II"), 29
# An emulated board is slow, so it says when datagrams are on their way, and when none are.
BUSY_NOTICE, IDLE_NOTICE = b"", b"\0"
ALL = 255  # as a number of datagrams to send again


class Request(IntEnum):
    """The kinds of datagram from a host."""

    PROBE = 0  # asks for the status
    OPEN = 1  # starts a session, if its number is the count of datagrams heard
    CLOSE = 2
    DATA = 3  # commands, or with none only an acknowledgement
    ASK = 4  # an acknowledgement that wants one in return


class Reply(IntEnum):
    """The kinds of datagram from the board."""

    ANSWERS = 0  # words that commands have read
    RECORDS = 1  # the outputs' tokens
    ACKNOWLEDGEMENT = 2
    STATUS = 3  # answers PROBE, OPEN and CLOSE
    REFUSAL = 4  # a status that answers DATA or ASK of another session than the board's


class Flag(IntFlag):
    """The flags of a status."""

    HELD = 1  # a session is open
    YOURS = 2  # it is the session of the host that asked
    LOCKED = 4  # the core's clock runs, without which no session opens


class UdpOperation(IntEnum):
    """What a command does."""

    RESET = 0  # the core, and all tokens on their way. No records are sent before it
    WRITE = 1  # a word of the core's
    READ = 2  # answers with a word of the core's. A value of 1 sends the answers so far
    SET = 3  # a word of the record queues'
    GET = 4  # answers with a word of the record queues', as READ does
    PUSH = 5  # `value` bytes follow, padded to whole words, for the input numbered `address`
    COUNT = 6  # sends the words from `value` down to 1 as records, to measure the link


def command(operation: UdpOperation, address: int = 0, value: int = 0) -> bytes:
    return COMMAND.pack(operation << ADDRESS_BITS | address, value)


def identity(ports: CorePorts) -> int:
    """The word that tells this core, with this protocol, from any other."""
    return zlib.crc32(struct.pack("<III", MAGIC, records.VERSION, ports.identity))


def window_slots(window_bytes: int) -> int:
    """How many datagrams the board can keep in so many bytes. Each has a word for its length."""
    return window_bytes // (BOARD_PAYLOAD + WORD_BYTES)
