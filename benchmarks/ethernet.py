"""How fast the Ethernet link carries a run's output: on the host's side, and on the board's.

The host's driver runs against a stand-in, in another process, that speaks the protocol over the
loopback interface and sends as fast as its window allows. The board's side is counted in the clocks
of the emulated board.
"""

import multiprocessing
import socket
import struct
import time
import warnings
from contextlib import closing

import numpy as np
from result_tables import Table, significant

import dfc
from dfc.backends.verilog.ports import DONE
from dfc.fpga.transport import records
from dfc.fpga.transport.ethernet import protocol
from dfc.fpga.transport.ethernet.protocol import BOARD_PAYLOAD, MAGIC, Reply, Request, UdpOperation
from hw_targets.ecpix5 import target as ECPIX5

VALUE_BYTES = 3
FIELDS = 4  # values in a token, as from a tissue's pipes
HOST_TOKENS, BOARD_TOKENS = 4_000_000, 250_000
REPEATS = 5
TABLE = Table(
    "ethernet",
    "python benchmarks/ethernet.py",
    "measured",
    {"what": "What", "clock": "Timed by", "size": "Output, MB", "rate": "MB/s"},
)


@dfc.kernel
def ramp(k):
    count = k.counter().cast(dfc.dfeUInt(8 * VALUE_BYTES))
    k.output("y", [count] * FIELDS)


class StandIn:
    """A board whose every run gives the same records at once. It never sends anything again."""

    def __init__(self, udp, ports, stream):
        self.udp, self.stream = udp, memoryview(stream)
        self.slots = protocol.window_slots(ECPIX5.board.link.window_bytes)
        registers = {"identity": ports.identity, "state": DONE, "ticks": HOST_TOKENS}
        self.bus = {ports.system[name].address: word for name, word in registers.items()}
        self.identity = protocol.identity(ports)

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
            if operation == UdpOperation.RESET:
                self.unsent = self.stream
            elif operation == UdpOperation.READ:
                answers.append(self.bus.get(address, 0))
            elif operation == UdpOperation.GET:
                known = {records.IDENTITY: self.identity, records.SENT_ALL: not self.unsent}
                answers.append(known.get(address, 0))
        if answers:
            self.give(Reply.ANSWERS, struct.pack(f"<{len(answers)}I", *answers))

    def give(self, reply, payload):
        header = protocol.BOARD_HEADER.pack(MAGIC, reply, 0, self.session, self.sent, self.taken)
        self.udp.sendto(header + payload, self.host)
        self.sent += 1


def record(what, clock, tokens, seconds):
    size = tokens * FIELDS * VALUE_BYTES / 1e6
    TABLE.record(what=what, clock=clock, size=size, rate=significant(size / seconds))


def host_side(design):
    """The driver takes in a run's datagrams, and then decodes them. The best run counts."""
    ports, link = design.hardware.ports, ECPIX5.board.link
    expected = np.arange(HOST_TOKENS, dtype="<u4")
    values = expected.repeat(FIELDS).view(np.uint8).reshape(-1, 4)[:, :VALUE_BYTES]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        port = f"udp://127.0.0.1:{udp.getsockname()[1]}"
        stand_in = StandIn(udp, ports, values.tobytes() + b"\1\0\0\0")
        process = multiprocessing.get_context("fork").Process(target=stand_in.serve, daemon=True)
        process.start()
    times = []
    for _ in range(REPEATS):
        outputs = records.OutputRecords(ports.outputs, {}, link.word_bytes)
        wall, cpu = time.perf_counter(), time.process_time()
        with closing(link.connect(port, ports)) as connection:
            connection.start([], outputs)
            for _ in connection.exchange([], outputs):
                pass
        wall, taken = time.perf_counter() - wall, time.process_time()
        columns = outputs.columns()["y"]
        times.append((taken - cpu, wall, time.process_time() - taken))
        assert all(np.array_equal(column, expected) for column in columns)
    process.kill()
    cpu, wall, decoding = np.min(times, axis=0)
    record("The host takes in the datagrams", "CPU time", HOST_TOKENS, cpu)
    print(f"By the wall clock, with the stand-in's time: {values.size / wall / 1e6:.0f} MB/s")
    record("The host then decodes the values", "CPU time", HOST_TOKENS, decoding)


def board_side(design):
    """A whole run, from the host's first datagram to the board's last."""
    with design.emulate() as port:
        got = design.run({}, ticks=BOARD_TOKENS, engine="board", port=port)["y"]
        assert (np.arange(BOARD_TOKENS) == np.asarray(got).reshape(-1, FIELDS).T).all()
        record("A whole run on the ECPIX-5", "Emulated clocks", BOARD_TOKENS, port.seconds())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The Ethernet link cannot keep up")
    design = dfc.compile(ramp, target=ECPIX5)
    host_side(design)
    board_side(design)
