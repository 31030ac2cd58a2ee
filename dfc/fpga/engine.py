"""The board engine: runs a core on a board, through any transport."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import closing
from itertools import islice

from dfc.backends.verilog.ports import DONE, CorePorts, Register, words
from dfc.fpga.board.board import Board
from dfc.fpga.realtime.plan import LOAD
from dfc.fpga.transport import records
from dfc.fpga.transport.base import TIMEOUT_SECONDS, Connection, EmulatedPort, Transport
from dfc.fpga.transport.records import OutputRecords, input_records
from dfc.fpga.transport.traffic import Stretch, Traffic
from dfc.ir.kernel_io import (
    Forecast,
    KernelInputs,
    KernelOutputs,
    StateLostError,
    idle_timeout_error,
)
from dfc.sim import registers
from dfc.sim.network.deadlock import deadlock_in
from dfc.util.errors import BoardError, DfcError, warn
from dfc.util.progress import progress

NOTICEABLE_SECONDS = 0.1  # of waiting for the transport


class BoardEngine:
    """Runs a core with those `ports` on a board. The connection is open only during a run.

    With `partial_memories`, a run writes only the entries of a memory that it gives, and the core
    must read no others.
    """

    def __init__(
        self,
        ports: CorePorts,
        board: Board,
        ticks_a_second: float,
        port: str | os.PathLike[str] | None,
        *,
        partial_memories: bool = False,
    ) -> None:
        self._ports, self._ticks_a_second = ports, ticks_a_second
        self._transport, self._port = board.find_transport(port)
        self._transports, self._partial_memories = board.transports, partial_memories

    def run(self, kernel_inputs: KernelInputs) -> KernelOutputs:
        """Resets the core, starts it, streams its tokens, and reads its registers."""
        if isinstance(self._port, EmulatedPort) and self._port.closed:
            raise BoardError(f"The emulated board on {self._port} has ended. Emulate it again.")
        ports = self._ports
        inputs, outputs, writes = _prepared(
            ports, self._transport, kernel_inputs, self._partial_memories
        )
        sampled = round(outputs.size({x: each.thinned for x, each in outputs.formats.items()}))
        if kernel_inputs.wanted and kernel_inputs.computes:
            fed = sum(len(data) for x, data in zip(ports.inputs, inputs, strict=True) if x != LOAD)
            advice = "Use fewer probes, or a longer sample."
            if fed > sampled:
                advice = "Most of it is the model's inputs, which are sent for every step."
            self._warn_if_slow(sampled + fed, kernel_inputs.ticks or 0, f" {advice}")
        with closing(self._transport.connect(self._port, ports)) as connection:
            if not connection.holds_core():
                raise BoardError(
                    f"The board on {self._port} holds another design. Load this one with "
                    "`dfc program`."
                )
            if kernel_inputs.follows:
                self._check_follows(connection, kernel_inputs.follows)
            connection.start(writes, outputs)
            self._stream(connection, kernel_inputs, inputs, outputs)
            return self._collect(connection, outputs)

    def _check_follows(self, connection: Connection, status: Mapping[str, int]) -> None:
        """Raises unless the core's last run ended with that status, and no reset came since."""
        ports = self._ports
        wanted = {label: ports.status[label] for label in status}
        found, system = _read(connection, wanted, {"state": ports.system["state"]})
        if found != status or system["state"] != DONE:
            raise StateLostError(
                f"The board on {self._port} was reset, loaded again or used by another run."
            )

    def _warn_if_slow(self, carried: int, ticks: int, advice: str = "") -> bool:
        """Warns, and says so, if those bytes take much longer to carry than those ticks to run."""
        carrying = self._transport.seconds_for(carried)
        computing = max(ticks, 1) / self._ticks_a_second
        if slow := carrying > computing + NOTICEABLE_SECONDS:
            fastest = min(self._transports, key=lambda x: x.seconds_for(carried))
            if fastest.seconds_for(carried) < carrying:
                advice += f" The board's {fastest.name} is faster: give {fastest.port_form}."
            warn(
                f"The {self._transport.name} cannot keep up with this run's data, which makes it "
                f"{carrying / computing:.3g} times slower than the board computes.{advice}"
            )
        return slow

    def _stream(
        self,
        connection: Connection,
        kernel_inputs: KernelInputs,
        inputs: list[bytes],
        outputs: OutputRecords,
    ) -> None:
        """Exchanges tokens until the run is done, and raises if it stops making progress."""
        ticks = ticks_when_fed = 0
        # A run that names the tokens it wants was judged before it began.
        warned = bool(kernel_inputs.wanted)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with progress("Running on the board", kernel_inputs.ticks) as advance:
            for transfer in connection.exchange(inputs, outputs):
                gained = max(transfer.ticks - ticks, 0)
                ticks += gained
                advance(gained)
                warned = warned or self._warn_if_slow(transfer.carried, ticks)
                if transfer.fed or transfer.gave or gained:
                    deadline = time.monotonic() + TIMEOUT_SECONDS
                elif time.monotonic() > deadline:
                    raise self._stuck(connection, ticks)
                if transfer.fed:
                    ticks_when_fed = ticks
                idle = ticks - ticks_when_fed
                if kernel_inputs.ticks is None and idle > kernel_inputs.idle_timeout_ticks:
                    raise idle_timeout_error(kernel_inputs)

    def _stuck(self, connection: Connection, ticks: int) -> DfcError:
        explained = deadlock_in(*_read(connection, self._ports.status))
        return explained or BoardError(f"The board is stuck after {ticks} ticks. Load it again.")

    def _collect(self, connection: Connection, outputs: OutputRecords) -> KernelOutputs:
        ports = self._ports
        dropped, accepted = connection.counts()
        counters = {name: ports.system[name] for name in ("ticks", "clocks")}
        unused, counts, status = _read(connection, ports.unused, counters, ports.status)
        return KernelOutputs(
            outputs.columns(),
            status,
            counts["ticks"],
            {x: count - unused[x] for x, count in zip(ports.inputs, accepted, strict=True)},
            counts["clocks"],
            dropped,
        )


def _prepared(
    ports: CorePorts, transport: Transport, kernel_inputs: KernelInputs, partial_memories: bool
) -> tuple[list[bytes], OutputRecords, list[tuple[int, int]]]:
    """A run's records for each input, those that will gather its outputs, and its bus writes."""
    inputs = [input_records(stream, kernel_inputs.streams[x]) for x, stream in ports.inputs.items()]
    writes = [*registers.settings(ports, kernel_inputs)]
    for label, window in ports.memories.items():
        count = len(kernel_inputs.memories.get(label, ())) if partial_memories else window.depth
        for number, pattern in enumerate(registers.entries(window, kernel_inputs, label)[:count]):
            writes += registers.set_entry(window, number, pattern)
    writes += registers.start(ports, kernel_inputs)
    return inputs, OutputRecords(ports.outputs, kernel_inputs.wanted, transport.word_bytes), writes


def predicted_seconds(
    ports: CorePorts,
    transport: Transport,
    forecast: Forecast,
    *,
    clock_hertz: float,
    interval: int,
    partial_memories: bool = False,
) -> float:
    """How long `BoardEngine.run` takes on a board, leaving out the host's own computing."""
    inputs, outputs, writes = _prepared(ports, transport, forecast.inputs, partial_memories)
    sizes = {label: len(data) for label, data in zip(ports.inputs, inputs, strict=True)}

    def fed(labels: Collection[str]) -> tuple[float, int]:
        """The seconds that the slowest of those inputs takes on the board, and all their bytes."""
        tokens = {x: len(forecast.inputs.streams[x][0]) for x in labels}
        clocks = (records.feeding_clocks(sizes[x], tokens[x]) for x in labels)
        return max(clocks, default=0) / clock_hertz, sum(sizes[x] for x in labels)

    feeding, size = fed([x for x in ports.inputs if x not in forecast.first])
    computing = forecast.ticks * interval / clock_hertz
    packing, given = outputs.clocks(forecast.given) / clock_hertz, outputs.size(forecast.given)
    if forecast.bursts:  # the ticks that give tokens pass while those are packed
        computing += packing - max(forecast.given.values()) * interval / clock_hertz
    during = Stretch(max(computing, feeding, packing), size, given, forecast.bursts, packing)
    total = {x: count + forecast.last.get(x, 0) for x, count in forecast.given.items()}
    after = Stretch(outputs.clocks(total) / clock_hertz - packing, 0, outputs.size(total) - given)

    counted = [*ports.unused.values(), *ports.status.values()]
    counted += [ports.system[name] for name in ("ticks", "clocks")]
    follows = bool(forecast.inputs.follows)
    reads = sum(words(each.format) for each in counted) + 1 + len(inputs) + 2 * follows
    stretches = (Stretch(*fed(forecast.first)), during, after)
    written = len(writes) + len(outputs.settings)
    traffic = Traffic(written, reads, 2 + follows, stretches, clock_hertz)
    return transport.run_seconds(ports, traffic)


def _read(connection: Connection, *tables: Mapping[str, Register]) -> list[dict[str, int]]:
    """The values of each table's registers, from one request."""
    wanted = (register for table in tables for register in table.values())
    found = iter(connection.read([x for each in wanted for x in registers.read_order(each)]))
    return [
        {x: registers.joined([*islice(found, words(each.format))]) for x, each in table.items()}
        for table in tables
    ]
