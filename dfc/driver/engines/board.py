"""The engine that runs a design on the FPGA board that holds its bitstream."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dfc.cardiac.jobs.interface import Remote, TissueEngine
from dfc.cardiac.kernel.counters import STEP_FORMAT
from dfc.cardiac.kernel.host import Handover
from dfc.cardiac.kernel.on_chip import PASS
from dfc.cardiac.sim.engines.hosted import HostedTissue
from dfc.cardiac.sim.engines.resident import ResidentTissue, can_diverge, reading_job
from dfc.cardiac.sim.running.checkpoints import MOST_JOBS, READS_APART, sampling_job
from dfc.cardiac.sim.running.plan import plan_run, read_first
from dfc.driver.engines.engine import (
    Capability,
    Engine,
    EngineOptions,
    KernelParts,
    Subject,
    TissueParts,
)
from dfc.driver.engines.software import NativeEngine
from dfc.driver.hardware import Hardware
from dfc.fpga.transport.base import Transport
from dfc.fpga.transport.records import token_bits
from dfc.ir.kernel_io import Forecast, KernelEngine, KernelInputs, KernelOutputs
from dfc.util.errors import DfcError

JOB_SECONDS = 60  # of computing, at most
LEAST_CHECKPOINT_SECONDS = 2  # of a core's jobs, between two readings of the states that it keeps


class FpgaEngine(Engine):
    """Runs the core on a board, through the board's transport."""

    name = "board"
    capabilities = Engine.capabilities | {Capability.MANAGERS, Capability.PORT}
    subject = Subject(
        "The board",
        "the board",
        "If `dfc cosim` passes in Verilator, suspect the board's timing: check its power supply, "
        "and build for a lower --clock-mhz.",
    )

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        return parts.hardware.board_engine(options.port)

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        _refuse_real_time(parts.hardware)
        transport, port = parts.hardware.board.find_transport(options.port)
        core = parts.hardware.board_engine(port, partial_memories=True)
        return _tissue_engine(parts, transport, core)


def _refuse_real_time(hardware: Hardware) -> None:
    if hardware.realtime_plan:
        raise DfcError("On a board this design follows the wall clock. Use run_realtime.")


def _tissue_engine(parts: TissueParts, transport: Transport, core: KernelEngine) -> TissueEngine:
    hardware, host = parts.hardware, parts.host(core)
    steps = JOB_SECONDS * hardware.ticks_a_second / hardware.graph.lengths[PASS].low
    longest = min(int(steps), STEP_FORMAT.max_int - 1)
    if not hardware.figures.get("keeps_states"):
        return HostedTissue(host, longest)
    size = parts.layout.slots * token_bits(hardware.ports.outputs["states"]) // 8
    seconds = max(READS_APART * transport.seconds_for(size), LEAST_CHECKPOINT_SECONDS)
    remote = Remote(
        0 if can_diverge(host) else round(seconds * hardware.running_mhz * 1e6),
        lambda: NativeEngine().tissue(parts, EngineOptions()),
    )
    return ResidentTissue(host, longest, remote)


def predicted_transport(
    hardware: Hardware, engine: object, port: str | os.PathLike[str] | None
) -> Transport:
    """The transport that `run_time` predicts for, given its options."""
    if engine != FpgaEngine.name:
        raise DfcError(f"run_time predicts a run on the board, not on the engine {engine!r}.")
    return hardware.board.transport_for(port)


def seconds_on_board(
    hardware: Hardware, transport: Transport, forecast: Forecast, *, partial_memories: bool = False
) -> float:
    """The predicted time of one run of the core."""
    from dfc.fpga.engine import predicted_seconds

    return predicted_seconds(
        hardware.ports,
        transport,
        forecast,
        clock_hertz=hardware.running_mhz * 1e6,
        interval=hardware.interval,
        partial_memories=partial_memories,
    )


def tissue_seconds(parts: TissueParts, transport: Transport, run: Mapping[str, Any]) -> float:
    """The predicted time of a tissue's run with those options: that of all its runs of the core."""
    _refuse_real_time(parts.hardware)
    return sum(_core_runs(parts, transport, run))


def _core_runs(parts: TissueParts, transport: Transport, run: Mapping[str, Any]) -> Iterator[float]:
    """The seconds of each run of the core: the jobs, and the readings of states that it keeps."""
    engine, host = _tissue_engine(parts, transport, _never_run), parts.host(_never_run)
    plan = plan_run(parts.setup, engine, **run)
    states, follows = plan.start.states, None
    unread: list[float] = []  # the seconds of the jobs since the states were last read

    def seconds(forecast: Forecast) -> float:
        return seconds_on_board(parts.hardware, transport, forecast, partial_memories=True)

    for _, unarranged in plan.jobs:
        job = parts.layout.arranged(unarranged, host.formats)
        if not engine.remote:
            yield seconds(host.forecast(states, job))
            # Whatever they become, the states will differ from one slot to the next.
            odd = parts.layout.places() // parts.layout.pipes % 2
            states = {name: odd.astype(np.uint64).astype(x.dtype) for name, x in states.items()}
            continue
        yield (taken := seconds(host.forecast(states, job, Handover(1, follows, True))))
        if job.steps:
            follows, unread = 1, [*unread, taken]
        reading = seconds(host.forecast(states, reading_job(job), Handover(1, 1, False)))
        due = sum(unread) * parts.hardware.running_mhz * 1e6 >= engine.remote.checkpoint_clocks
        if unread and (due or len(unread) >= MOST_JOBS):
            unread = []
            yield reading
    if unread and (first := read_first(parts.setup, engine)):
        yield seconds(host.forecast(states, sampling_job(job, first), Handover(1, 1, True)))
    elif unread:
        yield reading


def _never_run(inputs: KernelInputs) -> KernelOutputs:
    raise AssertionError("A prediction runs nothing.")
