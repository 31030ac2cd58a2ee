"""The host's side of a tissue kernel: a job becomes tokens and scalars, and tokens an outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, Outcome, States
from dfc.cardiac.kernel.electrodes import PACE
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import MARK, PASS, RESUMING, STEPS, WITHHOLDING
from dfc.cardiac.kernel.stimulus_table import PACING_ROWS
from dfc.cardiac.kernel.wiring import stored_formats
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.tissue.grid import Box
from dfc.ir import Format, Graph
from dfc.ir.kernel_io import Forecast, KernelEngine, KernelInputs, KernelOutputs, Wanted
from dfc.ir.values import Patterns, pattern_dtype
from dfc.util.errors import CoreError


@dataclass(frozen=True)
class Handover:
    """How a job's states come and go, on a core that can keep them from one run to the next."""

    mark: int  # by which the next run can know this one
    follows: int | None  # the mark of the run that left the states, or None to load them
    withholds: bool  # whether the states are not handed back


class TissueHost:
    """Runs a tissue's jobs on any engine that runs its on-chip kernel.

    A job's pacing must first be put in the hardware's order, by the layout's `arrange`.
    """

    def __init__(self, cell: Graph, layout: Layout, kernel: Graph, engine: KernelEngine) -> None:
        self._cell, self._layout, self._kernel, self._engine = cell, layout, kernel, engine
        self._signature = signature = Signature.of(cell)
        self.formats: Mapping[Port, Format] = signature.formats
        # For each output stream, the ports whose values a token has for each pipe.
        self._carried = {
            "states": [x.port for x in signature.states.values()],
            "outputs": [x.port for x in signature.outputs.values()],
        }

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        """Runs a job from those states. Gives the states after it, and what it recorded."""
        return self.outcome(job, self._engine(self.feed(states, job)))

    def run_kept(self, states: States, job: Job, handover: Handover) -> tuple[States, Outcome]:
        """Runs a job on a core that keeps its states. If it withholds them, it gives none."""
        kernel_outputs = self._engine(self._feed_kept(states, job, handover))
        return self.outcome(job, kernel_outputs, withheld=handover.withholds)

    def forecast(self, states: States, job: Job, handover: Handover | None = None) -> Forecast:
        """The kernel's run for a job, with the tokens that it will give."""
        inputs = self._feed_kept(states, job, handover) if handover else self.feed(states, job)
        given = {x: each.tokens for x, each in inputs.wanted.items() if self._carried[x]}
        last = {} if handover and handover.withholds else {"states": self._layout.slots}
        return Forecast(inputs, inputs.ticks or 0, given, len(job.samples), ("load",), last)

    def _feed_kept(self, states: States, job: Job, handover: Handover) -> KernelInputs:
        resuming = handover.follows is not None
        if resuming:  # tokens that repeat the one before cost the link next to nothing
            formats = {name: x.format for name, x in self._signature.states.items()}
            states = {name: np.zeros(1, pattern_dtype(x)) for name, x in formats.items()}
        inputs = self.feed(states, job)
        scalars = {RESUMING: int(resuming), WITHHOLDING: int(handover.withholds)}
        return replace(
            inputs,
            scalars={**inputs.scalars, **scalars, MARK: handover.mark},
            wanted=self._wanted(job, handover.withholds),
            follows={} if handover.follows is None else {MARK: handover.follows},
        )

    def feed(self, states: States, job: Job) -> KernelInputs:
        """The kernel's inputs for a job that starts from those states."""
        layout = self._layout
        streams = {"load": self._loaded(states, job)}
        if inputs := self._signature.inputs:
            streams["inputs"] = [job.inputs[name] for name in inputs]
        if layout.electrodes:
            low = np.zeros(job.steps + 1, np.uint64)
            streams[PACE] = [low] * max(len(layout.electrodes.regions), 1)

        scalars = self._geometry(job) | {
            STEPS: job.steps,
            **dict.fromkeys((RESUMING, WITHHOLDING, MARK), 0),
            "sample_from": job.samples.start if job.samples else job.steps + 1,
            "sample_every": job.samples.step if len(job.samples) > 1 else job.steps + 1,
            "probing": int(job.probes is not None),
            "sensing": 0,
            "sense_every": 1,
        }
        assert len(job.pacing.ends) <= PACING_ROWS
        last_steps = np.minimum(job.pacing.ends - 1, job.steps).astype(np.uint64)
        memories = {"last_step": last_steps}
        memories |= {f"level{n}": levels for n, levels in enumerate(job.pacing.levels.T)}
        if job.probes is not None:
            memories["probed"] = np.zeros(layout.slots, np.uint64)
            memories["probed"][self._sampled_slots(job)] = 1
        # A design leaves out the ports that it has no use for.
        return KernelInputs(
            streams,
            {label: scalars[label] for label in self._kernel.labelled("scalar")},
            {name: memories[name] for name in self._kernel.memories if name in memories},
            ticks=job.steps * self._kernel.lengths[PASS].low + layout.slots,
            wanted=self._wanted(job),
            computes=job.steps > 0,
        )

    def _loaded(self, states: States, job: Job) -> list[Patterns]:
        """The tokens of the `load` stream: what is stored for each cell, pipe by pipe."""
        layout = self._layout
        given = Kind.STATE.by_port(states) | Kind.PARAMETER.by_port(job.parameters)
        stored = [layout.spread(given[port]) for port in stored_formats(self._cell)]
        return [values[:, pipe] for pipe in range(layout.pipes) for values in stored]

    def _wanted(self, job: Job, withheld: bool = False) -> dict[str, Wanted]:
        """The fields of the samples' tokens that hold the probed cells' recorded variables."""
        layout, slots = self._layout, self._sampled_slots(job)
        pipes = [[*range(layout.pipes)]]  # in each sampled slot, or in all of them alike
        if job.probes is not None:
            slot, pipe = np.divmod(np.unique(layout.places()[job.probes]), layout.pipes)
            pipes = [x.tolist() for x in np.split(pipe, np.searchsorted(slot, slots[1:]))]
        early = _early_samples(job, withheld)
        wanted = {}
        for stream, samples in (("states", early), ("outputs", len(job.samples))):
            ports = self._carried[stream]
            recorded = [n for n, port in enumerate(ports) if port in job.record]
            fields = [[p * len(ports) + n for p in each for n in recorded] for each in pipes]
            wanted[stream] = Wanted(samples * len(slots), fields)
        return wanted

    def _geometry(self, job: Job) -> dict[str, int]:
        """The scalars that give a cable's length and the bounds of the stimulus boxes."""
        scalars = {"last_slot": self._layout.slots - 1, "last_pipe": self._layout.last_pipe}
        boxes = (region for region in job.pacing.regions if isinstance(region, Box))
        for number, box in enumerate(boxes):
            scalars |= self._layout.box_settings(f"box{number}", box)
        return scalars

    def _sampled_slots(self, job: Job) -> NDArray[np.int64]:
        if job.probes is None:
            return np.arange(self._layout.slots)
        return np.unique(self._layout.places()[job.probes] // self._layout.pipes)

    def outcome(
        self, job: Job, kernel_outputs: KernelOutputs, *, withheld: bool = False
    ) -> tuple[States, Outcome]:
        """The final states, unless `withheld`, and the recording, from a job's kernel outputs."""
        layout, places, slots = self._layout, self._layout.places(), self._sampled_slots(job)
        slot, pipe = np.divmod(places if job.probes is None else places[job.probes], layout.pipes)
        columns = np.searchsorted(slots, slot) * layout.pipes + pipe
        count, early = len(job.samples), _early_samples(job, withheld)
        due = early * len(slots) + (0 if withheld else layout.slots)

        states = self._unpacked(kernel_outputs, "states", due)
        outputs = self._unpacked(kernel_outputs, "outputs", count * len(slots))
        samples = {}
        for port in job.record:
            taken = early if port in states else count
            tokens = np.stack((states | outputs)[port], axis=1)
            sampled = tokens[: taken * len(slots)]
            if taken < count:
                sampled = np.concatenate([sampled, tokens[slots - layout.slots]])
            sampled = sampled.reshape(count, len(slots) * layout.pipes)
            in_order = np.array_equal(columns, np.arange(len(columns)))
            samples[port] = sampled[:, : len(columns)] if in_order else sampled[:, columns]
        final = {
            port.name: np.stack([x[-layout.slots :] for x in pipes], axis=1)
            for port, pipes in ({} if withheld else states).items()
        }
        flags = self._signature.overflows
        return {name: values.ravel()[places] for name, values in final.items()}, Outcome(
            samples,
            tuple(name for name, flag in flags.items() if kernel_outputs.status[flag.port]),
            kernel_outputs.clocks,
        )

    def _unpacked(
        self, kernel_outputs: KernelOutputs, stream: str, expected: int
    ) -> dict[Port, Sequence[Patterns]]:
        """An output stream's tokens by port, and then by pipe."""
        ports, columns = self._carried[stream], kernel_outputs.streams.get(stream, [])
        if ports and len(columns[0]) < expected:
            raise CoreError(
                f"The core gave {len(columns[0])} tokens on its {stream!r} port where {expected} "
                "were due. If its Verilog was edited, compile the design again."
            )
        return {port: columns[index :: len(ports)] for index, port in enumerate(ports)}


def _early_samples(job: Job, withheld: bool) -> int:
    """How many samples of the states come apart from the last sweep's, which has every slot."""
    return len(job.samples) - (job.steps in job.samples and not withheld)
