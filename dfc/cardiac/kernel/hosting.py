"""The host's side of a tissue kernel: a job becomes tokens and scalars, and tokens an outcome."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.job import Job, Outcome, States
from dfc.cardiac.kernel.electrodes import PACE
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.stimulation import PACING_ROWS
from dfc.cardiac.kernel.store import PASS, stored_formats
from dfc.cardiac.kernel.sweep import port_formats
from dfc.cardiac.model.step import INPUT, OUTPUT, OVERFLOW, PARAMETER, STATE
from dfc.cardiac.tissue.grid import Box
from dfc.ir import Format, Graph
from dfc.ir.kernel_io import KernelEngine, KernelInputs, KernelOutputs
from dfc.ir.values import Patterns
from dfc.util.errors import CoreError


class Host:
    """Runs a tissue's jobs on any engine that runs its kernel. The pacing must be `arrange`d."""

    def __init__(self, cell: Graph, layout: Layout, kernel: Graph, engine: KernelEngine) -> None:
        self._cell, self._layout, self._kernel, self._engine = cell, layout, kernel, engine
        self.formats: Mapping[str, Format] = port_formats(cell, "arg") | port_formats(cell, "ret")

    def run(self, states: States, job: Job) -> tuple[States, Outcome]:
        return self.outcome(job, self._engine(self.feed(states, job)))

    def feed(self, states: States, job: Job) -> KernelInputs:
        layout = self._layout
        streams = {"load": self._loaded(states, job)}
        if inputs := self._cell.labelled("arg", INPUT):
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
        """What is kept for each cell, pipe by pipe."""
        layout = self._layout
        given = {STATE + name: values for name, values in states.items()}
        given |= {PARAMETER + name: values for name, values in job.parameters.items()}
        stored = [layout.spread(given[label]) for label in stored_formats(self._cell)]
        return [field[:, pipe] for pipe in range(layout.pipes) for field in stored]

    def _wanted(self, job: Job) -> dict[str, tuple[int, list[int]]]:
        """Of each sample's tokens, only the recorded variables in the probed pipes are used."""
        layout, slots = self._layout, len(self._sampled_slots(job))
        probed = layout.places()[slice(None) if job.probes is None else job.probes]
        pipes = np.unique(probed % layout.pipes).tolist()
        early = len(job.samples) - (job.steps in job.samples)
        ports = {"states": ("arg", STATE, early), "outputs": ("ret", OUTPUT, len(job.samples))}
        wanted = {}
        for stream, (op, prefix, samples) in ports.items():
            labels = list(port_formats(self._cell, op, prefix))
            fields = [n for n, label in enumerate(labels) if label in job.record]
            wanted[stream] = samples * slots, [p * len(labels) + n for p in pipes for n in fields]
        return wanted

    def _geometry(self, job: Job) -> dict[str, int]:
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
        layout = self._layout
        places = layout.places()
        slots = self._sampled_slots(job)
        slot, pipe = np.divmod(places if job.probes is None else places[job.probes], layout.pipes)
        row = np.searchsorted(slots, slot)
        count = len(job.samples)
        # The last pass gives every slot's states, whether or not it is also a sample.
        early = count - (job.steps in job.samples)

        states = self._fields(
            kernel_outputs, "states", "arg", STATE, early * len(slots) + layout.slots
        )
        outputs = self._fields(kernel_outputs, "outputs", "ret", OUTPUT, count * len(slots))
        samples = {}
        for label in job.record:
            passes = early if label in states else count
            tokens = np.stack((states | outputs)[label], axis=1)
            sampled = tokens[: passes * len(slots)].reshape(passes, len(slots), layout.pipes)
            if passes < count:
                sampled = np.concatenate([sampled, tokens[None, slots - layout.slots]])
            samples[label] = sampled[:, row, pipe]
        final = {
            label.removeprefix(STATE): np.stack([x[-layout.slots :] for x in pipes], axis=1)
            for label, pipes in states.items()
        }
        flags = self._cell.labelled("ret", OVERFLOW)
        return {name: values.ravel()[places] for name, values in final.items()}, Outcome(
            samples,
            tuple(name for name in flags if kernel_outputs.status[OVERFLOW + name]),
            kernel_outputs.clocks,
        )

    def _fields(
        self, kernel_outputs: KernelOutputs, stream: str, op: str, prefix: str, expected: int
    ) -> dict[str, Sequence[Patterns]]:
        """An output stream's tokens by label, then by pipe."""
        labels = list(port_formats(self._cell, op, prefix))
        fields = kernel_outputs.streams.get(stream, [])
        if labels and len(fields[0]) < expected:
            raise CoreError(
                f"The core gave {len(fields[0])} tokens on its {stream!r} port where {expected} "
                "were due. If its Verilog was edited, compile the design again."
            )
        return {label: fields[index :: len(labels)] for index, label in enumerate(labels)}
