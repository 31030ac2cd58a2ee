"""Runs a core on a board: the same steps as in Verilator, through the serial link."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice

from dfc.backends.verilog.ports import WORD, Ports, Register, words
from dfc.fpga.transport import protocol
from dfc.fpga.transport.connection import TIMEOUT_SECONDS, Connection, command, find_port, reads
from dfc.fpga.transport.exchange import Exchange
from dfc.fpga.transport.link import Link
from dfc.fpga.transport.pins import LOAD
from dfc.fpga.transport.protocol import Operation
from dfc.fpga.transport.tokens import OutputRecords, input_records
from dfc.ir.kernel_io import KernelInputs, KernelOutputs, idle_timeout_error
from dfc.sim import registers
from dfc.sim.network.deadlock import deadlock_in
from dfc.util.errors import BoardError, DfcError, warn
from dfc.util.progress import progress

NOTICEABLE_SECONDS = 0.1  # of waiting for the link


class BoardEngine:
    """The port is open only during a run.

    `sparing` says that the core uses no entry of a memory beyond those that a run gives.
    """

    def __init__(
        self,
        ports: Ports,
        link: Link,
        ticks_a_second: float,
        port: str | os.PathLike[str] | None,
        *,
        sparing: bool = False,
    ) -> None:
        self._ports, self._link, self._ticks_a_second = ports, link, ticks_a_second
        self._port = find_port(port, link)
        self._sparing = sparing

    def run(self, kernel_inputs: KernelInputs) -> KernelOutputs:
        ports = self._ports
        inputs = [
            input_records(stream, kernel_inputs.streams[x]) for x, stream in ports.inputs.items()
        ]
        outputs = [
            OutputRecords(stream, *kernel_inputs.wanted.get(label, (0, ())))
            for label, stream in ports.outputs.items()
        ]
        sampled = sum(output.thinned_bytes for output in outputs)
        if kernel_inputs.wanted:
            fed = sum(len(data) for x, data in zip(ports.inputs, inputs, strict=True) if x != LOAD)
            advice = "Use fewer probes, or a longer sample."
            if fed > sampled:
                advice = "Most of it is the model's inputs, which are sent for every step."
            self._is_slow(sampled + fed, kernel_inputs.ticks or 0, f" {advice}")
        writes = [*registers.settings(ports, kernel_inputs), *self._memories(kernel_inputs)]
        writes += registers.start(ports, kernel_inputs)
        starting = [command(Operation.RESET), *_thinning(outputs)]
        starting += [command(Operation.WRITE, *write) for write in writes]
        with closing(Connection(self._port, self._link)) as board:
            self._check_identity(board)
            board.carry_out(starting)
            self._stream(board, kernel_inputs, inputs, outputs)
            return self._collect(board, outputs)

    def _is_slow(self, carried: int, ticks: int, advice: str = "") -> bool:
        """Warns if the link takes much longer over some bytes than the core over its ticks."""
        carrying, computing = self._link.seconds_for(carried), max(ticks, 1) / self._ticks_a_second
        if slow := carrying > computing + NOTICEABLE_SECONDS:
            warn(
                f"The serial link cannot keep up with this run's data, which makes it "
                f"{carrying / computing:.3g} times slower than the board computes.{advice}"
            )
        return slow

    def _check_identity(self, board: Connection) -> None:
        board.greet()
        found = board.carry_out([command(Operation.GET, protocol.IDENTITY)])
        if found != [protocol.identity(self._ports)]:
            raise BoardError(
                f"The board on {board.port} holds another design. Load this one with `dfc program`."
            )

    def _memories(self, kernel_inputs: KernelInputs) -> registers.Writes:
        for label, window in self._ports.memories.items():
            count = len(kernel_inputs.memories.get(label, ())) if self._sparing else window.depth
            for number, pattern in enumerate(
                registers.entries(window, kernel_inputs, label)[:count]
            ):
                yield from registers.set_entry(window, number, pattern)

    def _stream(
        self,
        board: Connection,
        kernel_inputs: KernelInputs,
        inputs: list[bytes],
        outputs: list[OutputRecords],
    ) -> None:
        """Keeps the inputs' queues full and the outputs' empty, until the run is done."""
        exchange = Exchange(board, self._ports, self._link, inputs, outputs)
        ticks = ticks_when_fed = 0
        # What a tissue asks for is known beforehand, and what a kernel gives only as it comes.
        warned = bool(kernel_inputs.wanted)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with progress("Running on the board", kernel_inputs.ticks) as advance:
            while turn := exchange.take_turn():
                gained = max(turn.ticks - ticks, 0)
                ticks += gained
                advance(gained)
                warned = warned or self._is_slow(exchange.carried, ticks)
                if turn.fed or turn.gave or gained:
                    deadline = time.monotonic() + TIMEOUT_SECONDS
                elif time.monotonic() > deadline:
                    raise self._stuck(board, ticks)
                if turn.fed:
                    ticks_when_fed = ticks
                if (
                    kernel_inputs.ticks is None
                    and ticks - ticks_when_fed > kernel_inputs.idle_timeout_ticks
                ):
                    raise idle_timeout_error(kernel_inputs)

    def _stuck(self, board: Connection, ticks: int) -> DfcError:
        explained = deadlock_in(_read(board, self._ports.status))
        return explained or BoardError(f"The board is stuck after {ticks} ticks. Load it again.")

    def _collect(self, board: Connection, outputs: list[OutputRecords]) -> KernelOutputs:
        ports = self._ports
        addresses = [protocol.DROPPED, *map(protocol.sent_address, range(len(ports.inputs)))]
        dropped, *sent = board.carry_out([command(Operation.GET, at) for at in addresses])
        unused = _read(board, ports.unused)
        counts = _read(board, {name: ports.system[name] for name in ("ticks", "clocks")})
        return KernelOutputs(
            {label: output.columns() for label, output in zip(ports.outputs, outputs, strict=True)},
            _read(board, ports.status),
            counts["ticks"],
            {label: count - unused[label] for label, count in zip(ports.inputs, sent, strict=True)},
            counts["clocks"],
            dropped,
        )


def _thinning(outputs: Iterable[OutputRecords]) -> Iterator[bytes]:
    """Tells the board which fields of each output to send."""
    for n, output in enumerate(outputs):
        wanted, count = sum(1 << field for field in output.wanted), len(output.stream.fields)
        for word, bits in enumerate(registers.split_words(wanted, -(-count // WORD))):
            yield command(Operation.SET, protocol.wanted_address(n, word), bits)
        yield command(Operation.SET, protocol.thinned_address(n), output.thinned)


def _read(board: Connection, wanted: Mapping[str, Register]) -> dict[str, int]:
    found = iter(board.carry_out([read for each in wanted.values() for read in reads(each)]))
    return {x: registers.joined([*islice(found, words(r.format))]) for x, r in wanted.items()}
