"""Finds what is wrong between a host and a board, and measures a link that works.

It contacts only the port that is named, and the board's own USB adapter.
"""

import os
import statistics
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

from dfc.backends.verilog.ports import LIMITED, START, CorePorts
from dfc.fpga.board.board import LED_MEANINGS, PORT_VARIABLE, Board
from dfc.fpga.board.program import LOADER, detect_devices, is_device
from dfc.fpga.transport.base import Connection, Transport
from dfc.fpga.transport.faults import Cause, Fault, FaultError
from dfc.fpga.transport.records import OutputRecords
from dfc.sim import registers
from dfc.util.errors import BoardError, ToolError

ROUND_TRIPS, LEAST_BURSTS, LEAST_SECONDS = 30, 5, 0.5
MOST_REPEATED = 0.1  # the share of packets beyond which a link is called unreliable

# For each of `LED_MEANINGS`: how it looks on a board that works, and what it means if it does not.
_LED_READINGS = (
    ("blinks about once a second", "no bitstream is loaded, or its oscillator is on another pin"),
    ("is lit", "the PLL has no lock: check the power supply, and build for another --clock-mhz"),
    ("flickers while this command runs", "the port, the cable or the target's pins are wrong"),
)


@dataclass(frozen=True)
class LinkMeasurement:
    """How a link performed, for under a second."""

    round_trip_seconds: float  # the median, of a read of one word
    bytes_a_second: float  # both ways together, with their framing
    packets: int
    repeats: int


@dataclass
class Diagnosis:
    """What was found, by topic in the order of the checks, up to the first fault."""

    findings: dict[str, str] = field(default_factory=dict)
    measurement: LinkMeasurement | None = None
    fault: Fault | None = None


def diagnose(board: Board, ports: CorePorts, port: str | os.PathLike[str] | None) -> Diagnosis:
    """Checks the port, the design, the link and the core with those `ports`, which it resets."""
    diagnosis = Diagnosis()
    if not (port or os.environ.get(PORT_VARIABLE) or _adapters(board)):
        forms = ", or ".join(transport.port_form for transport in board.transports)
        message = (
            "No USB adapter of this board is plugged in. Check that the board has power, and that "
            f"the cable carries data. Or give --port: {forms}."
        )
        return replace(diagnosis, fault=Fault(Cause.NO_ADAPTER, message))
    transport, name = board.find_transport(port)
    diagnosis.findings["Port"] = f"{name} ({transport.name})"
    fault = _check_connection(transport, name, ports, diagnosis)
    if fault and fault.cause in (Cause.NO_ANSWER, Cause.GARBLED, Cause.ECHO):
        fault = _check_jtag(board, diagnosis) or fault
    if fault and fault.cause is Cause.NO_ANSWER:
        fault = replace(fault, message=f"{fault.message} {led_guide(board)}")
    return replace(diagnosis, fault=fault)


def led_guide(board: Board) -> str:
    """Which LEDs to look at, and what each state means, for a board that does not answer."""
    readings = zip(board.leds, LED_MEANINGS, _LED_READINGS, strict=False)
    lines = [
        f"{led.name} (pin {led.site}), the {meaning}, {well}. If not, {ill}."
        for led, meaning, (well, ill) in readings
    ]
    if not lines:
        return "Load the design with `dfc program`, and check the port and the target's pins."
    last = (
        "the bitstream is for another baud rate or address, or the pins towards the host are wrong"
    )
    if len(lines) < len(LED_MEANINGS):
        last = "the port, the cable or the target's pins are wrong"
    heading = "Load the design with `dfc program`. If that does not help, look at the LEDs in turn:"
    return "\n  ".join([heading, *lines, f"If they all do, {last}."])


def measure_link(connection: Connection) -> LinkMeasurement:
    """Times reads of one word, and then bursts of data."""
    before, trips = replace(connection.counters), []
    for _ in range(ROUND_TRIPS):
        began = time.perf_counter()
        connection.read([0])
        trips.append(time.perf_counter() - began)
    began, earlier_bytes, bursts = time.perf_counter(), connection.counters.bytes, 0
    while (seconds := time.perf_counter() - began) < LEAST_SECONDS or bursts < LEAST_BURSTS:
        connection.exercise()
        bursts += 1
    after = connection.counters
    return LinkMeasurement(
        statistics.median(trips),
        (after.bytes - earlier_bytes) / seconds,
        after.packets - before.packets,
        after.repeats - before.repeats,
    )


def _adapters(board: Board) -> list[str]:
    return [port for transport in board.transports for port in transport.discover()]


def _check_connection(
    transport: Transport, port: str, ports: CorePorts, diagnosis: Diagnosis
) -> Fault | None:
    try:
        with closing(transport.connect(port, ports)) as connection:
            if not connection.holds_core():
                return Fault(
                    Cause.OTHER_DESIGN,
                    "The link works, and the board holds another design. Load this one with "
                    "`dfc program`.",
                )
            diagnosis.findings["Design"] = "the board holds this one"
            stopped = _check_core(connection, ports, transport.word_bytes, diagnosis)
            return stopped or _check_link(connection, diagnosis)
    except FaultError as error:
        return error.fault
    except BoardError as error:
        return transport.examine(port, ports) or Fault(Cause.NO_ANSWER, str(error))


def _check_core(
    connection: Connection, ports: CorePorts, word_bytes: int, diagnosis: Diagnosis
) -> Fault | None:
    """Starts a run of no ticks, and sees whether the core has counted its clocks."""
    system = ports.system
    writes = [*registers.set_register(system["limit"], 0)]
    writes += registers.set_register(system["control"], START | LIMITED)
    try:
        connection.start(writes, OutputRecords(ports.outputs, {}, word_bytes))
        counted = any(connection.read(registers.read_order(system["clocks"])))
    except BoardError as error:  # a core without a clock never ends a transfer on its bus
        if isinstance(error, FaultError) and error.fault.cause is not Cause.NO_ANSWER:
            raise
        counted = False
    if counted:
        diagnosis.findings["Core"] = "its clock runs"
        return None
    return Fault(
        Cause.CORE_STOPPED,
        "The link answered, and then the core counted no clock. Its clock does not run, or the "
        "link broke just then. Load the design again, and check the lock LED and the power supply.",
    )


def _check_link(connection: Connection, diagnosis: Diagnosis) -> Fault | None:
    remedy = "Try another cable, a shorter one, or one that does not pass through a hub."
    try:
        diagnosis.measurement = found = measure_link(connection)
    except BoardError as error:
        return Fault(Cause.UNRELIABLE, f"The link failed while it was measured. {error} {remedy}")
    diagnosis.findings["Round trip"] = f"{1000 * found.round_trip_seconds:.3g} ms"
    if not found.packets:  # the transport keeps no counters
        return None
    diagnosis.findings["Throughput"] = f"{found.bytes_a_second / 1e6:.3g} MB/s"
    share = found.repeats / found.packets
    errors = f"{found.repeats:,} of {found.packets:,} packets were repeats ({100 * share:.2g} %)"
    diagnosis.findings["Errors"] = errors
    if share <= MOST_REPEATED:
        return None
    return Fault(
        Cause.UNRELIABLE,
        f"The link loses or damages many packets. Runs give the same bits, but slowly. {remedy}",
    )


def _check_jtag(board: Board, diagnosis: Diagnosis) -> Fault | None:
    """Asks the loader which FPGA is there, if the board's adapter is the only one of its kind."""
    if board.idcode is None or len(_adapters(board)) != 1:
        return None
    try:
        devices = detect_devices(board)
    except (ToolError, BoardError) as error:
        diagnosis.findings["JTAG"] = f"not checked. {error}"
        return None
    names = " and ".join(f"{model} ({idcode:#010x})" for idcode, model in devices.items())
    diagnosis.findings["JTAG"] = f"{LOADER} finds {names or 'no FPGA'}"
    if any(is_device(idcode, board) for idcode in devices):
        return None
    remedy = "Compile for the target that this board is" if devices else "Check the board's power"
    return Fault(
        Cause.OTHER_DEVICE,
        f"The target's FPGA has the IDCODE {board.idcode:#010x}, and JTAG finds {names or 'none'}. "
        f"{remedy}.",
    )
