"""What travels on the serial link. Numbers are little-endian.

The protocol is stop-and-wait ARQ: the host sends a frame and the board answers with one.

A frame is a sequence number, a body and the CRC-32 of both, escaped and delimited as in SLIP (RFC
1055). The board ignores a damaged frame. If a frame has the number of the one before, it repeats
its answer and does nothing else, so the host can always ask again. Empty frames from the board mean
that an answer is on its way.

A request's body is a list of commands, and an answer's is what they give, in order.

Tokens travel as the records that `dfc.fpga.transport.records` describes.
"""

import struct
import zlib
from enum import IntEnum

from dfc.backends.verilog.ports import CorePorts

VERSION = 1
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
CHECKSUM_BYTES = 4
OVERHEAD = 1 + CHECKSUM_BYTES  # of a frame, beyond its body
BITS_A_BYTE = 10  # with the start and stop bits

COMMAND = struct.Struct("<BII")  # operation, address, value


class Operation(IntEnum):
    """What a command does."""

    RESET = 0  # the core, and all tokens on their way
    WRITE = 1  # a word of the core's
    READ = 2  # gives a word of the core's
    SET = 3  # a word of the link's
    GET = 4  # gives a word of the link's
    PUSH = 5  # `value` bytes follow, for the input numbered `address`
    PULL = 6  # gives as many bytes from the outputs as are there and fit; it comes last


def command(operation: Operation, address: int = 0, value: int = 0) -> bytes:
    return COMMAND.pack(operation, address, value)


# The words that GET reads.
IDENTITY, DROPPED = 0, 1


def waiting_address(input: int) -> int:
    """The word that counts the bytes in an input's queue."""
    return 2 + 2 * input


def sent_address(input: int) -> int:
    """The word that counts the tokens that the core has accepted on an input."""
    return 3 + 2 * input


# The words that SET writes.


def thinned_address(output: int) -> int:
    """The word that says for how many more tokens only the wanted fields are sent."""
    return output << 8


def wanted_address(output: int, word: int) -> int:
    """A word with a bit for each of 32 fields of an output, which says whether it is wanted."""
    return thinned_address(output) + 1 + word


def identity(ports: CorePorts) -> int:
    """The word that tells this core, with this protocol, from any other."""
    return zlib.crc32(struct.pack("<II", VERSION, ports.identity))


def frame(sequence: int, body: bytes) -> bytes:
    """A whole frame, with its CRC, its escapes and an END on each side."""
    data = bytes([sequence]) + body
    data += zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")
    data = data.replace(bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE]))
    data = data.replace(bytes([END]), bytes([ESCAPE, ESCAPED_END]))
    return bytes([END]) + data + bytes([END])


def unframe(escaped: bytes) -> tuple[int, bytes] | None:
    """The sequence number and the body of what came between two ENDs, unless it is damaged."""
    data = escaped.replace(bytes([ESCAPE, ESCAPED_END]), bytes([END]))
    data = data.replace(bytes([ESCAPE, ESCAPED_ESCAPE]), bytes([ESCAPE]))
    checked, checksum = data[:-CHECKSUM_BYTES], data[-CHECKSUM_BYTES:]
    if not checked or zlib.crc32(checked) != int.from_bytes(checksum, "little"):
        return None
    return checked[0], checked[1:]
