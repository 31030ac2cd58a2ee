"""What travels on the serial link. Numbers are little-endian.

The protocol is stop-and-wait ARQ: the host sends a frame and the board answers with one.

A frame is a sequence number, a body and the CRC-32 of both, escaped and delimited as in SLIP (RFC
1055). The board ignores a damaged frame. If a frame has the number of the one before, it repeats
its answer and does nothing else, so the host can always ask again. Empty frames from the board mean
that an answer is on its way.

A long frame may never cross a noisy line whole. So the host can ask for the board's last answer in
short pieces, with a frame whose number has the bit PIECE and whose body is the piece's number. The
board repeats those two bytes and adds the piece. The first piece starts with the answer's sequence
number, which says whether a request that went unanswered was carried out.

A request's body is a list of commands, and an answer's is what they give, in order.

Tokens travel as the records that `dfc.fpga.transport.records` describes.
"""

import struct
import zlib
from enum import IntEnum

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.transport import records

VERSION = 2
PIECE = 0x80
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
    SET = 3  # a word of the record queues'
    GET = 4  # gives a word of the record queues'
    PUSH = 5  # `value` bytes follow, for the input numbered `address`
    PULL = 6  # gives the outputs' bytes that are there, up to `value`; it comes last


def command(operation: Operation, address: int = 0, value: int = 0) -> bytes:
    return COMMAND.pack(operation, address, value)


def piece_bytes(buffer_bytes: int) -> int:
    """The length of a piece of an answer, on a board whose longest frame has `buffer_bytes`."""
    return max(32, buffer_bytes // 128)


def identity(ports: CorePorts) -> int:
    """The word that tells this core, with this protocol, from any other."""
    return zlib.crc32(struct.pack("<III", VERSION, records.VERSION, ports.identity))


def first_identity(ports: CorePorts) -> int:
    """The identity word of a bitstream of this core that has the protocol's first version."""
    return zlib.crc32(struct.pack("<II", 1, ports.identity))


def frame(sequence: int, body: bytes) -> bytes:
    """A whole frame, with its CRC, its escapes and an END on each side."""
    data = bytes([sequence]) + body
    data += zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")
    data = data.replace(bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE]))
    data = data.replace(bytes([END]), bytes([ESCAPE, ESCAPED_END]))
    return bytes([END]) + data + bytes([END])


def unframe(escaped: bytes) -> bytes | None:
    """The sequence number and the body of what came between two ENDs, unless it is damaged."""
    data = escaped.replace(bytes([ESCAPE, ESCAPED_END]), bytes([END]))
    data = data.replace(bytes([ESCAPE, ESCAPED_ESCAPE]), bytes([ESCAPE]))
    checked, checksum = data[:-CHECKSUM_BYTES], data[-CHECKSUM_BYTES:]
    if not checked or zlib.crc32(checked) != int.from_bytes(checksum, "little"):
        return None
    return checked
