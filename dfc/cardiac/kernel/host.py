"""The host's side of a tissue kernel: a job becomes tokens and scalars, and tokens an outcome."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Job, Outcome, States
from dfc.cardiac.kernel.electrodes import PACE
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.on_chip import PASS
from dfc.cardiac.kernel.stimulus_table import PACING_ROWS
from dfc.cardiac.kernel.wiring import stored_formats
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.tissue.grid import Box
from dfc.ir import Format, Graph
from dfc.ir.kernel_io import KernelEngine, KernelInputs, KernelOutputs, Wanted
from dfc.ir.values import Patterns
from dfc.util.errors import CoreError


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
            "steps": job.steps,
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
        )

    def _loaded(self, states: States, job: Job) -> list[Patterns]:
        """The tokens of the `load` stream: what is stored for each cell, pipe by pipe."""
        layout = self._layout
        given = Kind.STATE.by_port(states) | Kind.PARAMETER.by_port(job.parameters)
        stored = [layout.spread(given[port]) for port in stored_formats(self._cell)]
        return [values[:, pipe] for pipe in range(layout.pipes) for values in stored]

    def _wanted(self, job: Job) -> dict[str, Wanted]:
        """The fields of the samples' tokens that hold the probed cells' recorded variables."""
        layout, slots = self._layout, self._sampled_slots(job)
        pipes = [[*range(layout.pipes)]]  # in each sampled slot, or in all of them alike
        if job.probes is not None:
            slot, pipe = np.divmod(np.unique(layout.places()[job.probes]), layout.pipes)
            pipes = [x.tolist() for x in np.split(pipe, np.searchsorted(slot, slots[1:]))]
        early = len(job.samples) - (job.steps in job.samples)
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

    def outcome(self, job: Job, kernel_outputs: KernelOutputs) -> tuple[States, Outcome]:
        """The final states and the recording, from the kernel's outputs for a job."""
        layout = self._layout
        places = layout.places()
        slots = self._sampled_slots(job)
        slot, pipe = np.divmod(places if job.probes is None else places[job.probes], layout.pipes)
        row = np.searchsorted(slots, slot)
        count = len(job.samples)
        # The last sweep gives every slot's states, whether or not it is also a sample.
        early = count - (job.steps in job.samples)

        states = self._unpacked(kernel_outputs, "states", early * len(slots) + layout.slots)
        outputs = self._unpacked(kernel_outputs, "outputs", count * len(slots))
        samples = {}
        for port in job.record:
            taken = early if port in states else count
            tokens = np.stack((states | outputs)[port], axis=1)
            sampled = tokens[: taken * len(slots)].reshape(taken, len(slots), layout.pipes)
            if taken < count:
                sampled = np.concatenate([sampled, tokens[None, slots - layout.slots]])
            samples[port] = sampled[:, row, pipe]
        final = {
            port.name: np.stack([x[-layout.slots :] for x in pipes], axis=1)
            for port, pipes in states.items()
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
