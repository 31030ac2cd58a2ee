"""How fast the Ethernet link carries a run's output: on the host's side, and on the board's.

The host's driver runs against a stand-in, in another process, that speaks the protocol over the
loopback interface and sends as fast as its window allows. The board's side is counted in the clocks
of the emulated board.
"""

import multiprocessing
import socket
import struct
import time

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.backends.verilog.ports import DONE
from dfc.fpga.transport import records
from dfc.fpga.transport.ethernet import protocol
from dfc.fpga.transport.ethernet.protocol import BOARD_PAYLOAD, MAGIC, Operation, Reply, Request
from hw_targets.ecpix5 import target as ECPIX5

VALUE_BYTES = 3
HOST_VALUES, BOARD_VALUES = 16_000_000, 1_000_000
REPEATS = 5
TABLE = Table(
    "ethernet",
    "python benchmarks/ethernet.py",
    "measured",
    {"side": "Side", "clock": "Timed by", "size": "Output, MB", "rate": "MB/s"},
    keys=2,
)


@dfc.kernel
def ramp(k):
    k.output("y", k.counter().cast(dfc.dfeUInt(8 * VALUE_BYTES)))


class StandIn:
    """A board whose every run gives the same records at once. It never sends anything again."""

    def __init__(self, udp, ports, stream):
        self.udp, self.stream = udp, memoryview(stream)
        self.slots = protocol.window_slots(ECPIX5.board.link.window_bytes)
        self.bus = {ports.system["identity"].address: ports.identity}
        self.state, self.identity = ports.system["state"].address, protocol.identity(ports)

    def serve(self):
        opened = 0
        while True:
            datagram, self.host = self.udp.recvfrom(protocol.LONGEST_DATAGRAM)
            _, request, _, self.session, number, acknowledged, words = (
                protocol.HOST_HEADER.unpack_from(datagram)
            )
            if request in (Request.DATA, Request.ASK):
                if words and number == self.taken:
                    self.taken += 1
                    self.carry_out(datagram[protocol.HOST_HEADER.size :])
                while self.unsent and self.sent < acknowledged + self.slots:
                    self.give(Reply.RECORDS, self.unsent[:BOARD_PAYLOAD])
                    self.unsent = self.unsent[BOARD_PAYLOAD:]
                continue
            flags = protocol.Flag.LOCKED
            if request == Request.OPEN:
                flags |= protocol.Flag.HELD | protocol.Flag.YOURS
                opened, self.sent, self.taken, self.unsent = opened + 1, 0, 0, b""
            status = protocol.BOARD_HEADER.pack(MAGIC, Reply.STATUS, flags, self.session, opened, 0)
            self.udp.sendto(status, self.host)

    def carry_out(self, commands):
        answers = []
        for word, _ in protocol.COMMAND.iter_unpack(commands):
            operation, address = divmod(word, 1 << protocol.ADDRESS_BITS)
            if operation == Operation.RESET:
                self.unsent = self.stream
            elif operation == Operation.READ:
                answers.append(DONE if address == self.state else self.bus.get(address, 0))
            elif operation == Operation.GET:
                known = {records.IDENTITY: self.identity, records.SENT_ALL: not self.unsent}
                answers.append(known.get(address, 0))
        if answers:
            self.give(Reply.ANSWERS, struct.pack(f"<{len(answers)}I", *answers))

    def give(self, reply, payload):
        header = protocol.BOARD_HEADER.pack(MAGIC, reply, 0, self.session, self.sent, self.taken)
        self.udp.sendto(header + payload, self.host)
        self.sent += 1


def record(side, clock, values, seconds):
    size = values * VALUE_BYTES / 1e6
    TABLE.record(side=side, clock=clock, size=size, rate=significant(size / seconds))


def host_side(design):
    """The whole call of `run`, which takes in the datagrams and decodes their values."""
    expected = np.arange(HOST_VALUES, dtype="<u4")
    stream = expected.view(np.uint8).reshape(-1, 4)[:, :VALUE_BYTES].tobytes() + b"\1\0\0\0"
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        port = f"udp://127.0.0.1:{udp.getsockname()[1]}"
        stand_in = StandIn(udp, design.hardware.ports, stream)
        process = multiprocessing.get_context("fork").Process(target=stand_in.serve, daemon=True)
        process.start()
    times = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        got = design.run({}, ticks=HOST_VALUES, engine="board", port=port)["y"]
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert np.array_equal(got, expected)
    process.kill()
    wall, cpu = np.min(times, axis=0)
    record("The host's driver, on one core", "its CPU time", HOST_VALUES, cpu)
    record("The host's driver, on one core", "the wall clock, with the stand-in", HOST_VALUES, wall)


def board_side(design):
    """A whole run, from the host's first datagram to the board's last."""
    with design.emulate() as port:
        got = design.run({}, ticks=BOARD_VALUES, engine="board", port=port)["y"]
        assert np.array_equal(got, np.arange(BOARD_VALUES))
        record("The ECPIX-5", "the emulated board's clocks", BOARD_VALUES, port.seconds())


if __name__ == "__main__":
    design = dfc.compile(ramp, target=ECPIX5)
    host_side(design)
    board_side(design)
