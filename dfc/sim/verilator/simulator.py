"""The host of a core in Verilator. It follows the protocol that the manual gives any host."""

import os
from pathlib import Path
from typing import NamedTuple

from dfc.backends.verilog.ports import CorePorts, MemoryWindow, Register
from dfc.ir.kernel_io import KernelInputs, KernelOutputs, idle_timeout_error
from dfc.sim import registers
from dfc.sim.verilator.bus_driver import MEMORY_BASE, BusDriver, Harness, misbehaves
from dfc.sim.verilator.packing import pack, unpack
from dfc.util.errors import DfcError, KernelError
from dfc.util.files import replacing
from dfc.util.progress import progress

SLICE = 1 << 13  # clocks between returns to Python, which then sees Ctrl-C
# Clocks allowed, beyond `CorePorts.pause`, for ticks to fill and leave the deepest pipeline.
DEEPEST = 1 << 16


class _Counts(NamedTuple):
    """How far a run has got."""

    ticks: list[int]  # of each kernel
    sent: int  # tokens, on all inputs together
    received: list[int]  # tokens, on each output


class Simulator:
    """One core, which does one run after another. It is reset only to drop tokens left over.

    `stalls` is the chance of backpressure, or of a gap in the input, on any clock. `seed` decides
    those, and the bits that registers and RAM start with. `waveform` is a VCD file to write. A
    `bench` takes the place of all three, and of Verilator.
    """

    def __init__(
        self,
        verilog: str,
        top: str,
        ports: CorePorts,
        *,
        stalls: float = 0.0,
        seed: int = 0,
        waveform: str | os.PathLike[str] | None = None,
        bench: BusDriver | None = None,
    ) -> None:
        check_stalls(stalls)
        self._top, self.ports = top, ports
        self._loaded: dict[int, list[int]] = {}  # by address, the memories that no run changes
        self.resets = 0
        self._clean = False  # whether the last run ended well, with every token taken
        self._bench = bench or Harness(verilog, top, ports, seed, stalls, _writable(waveform))

    def run(self, inputs: KernelInputs) -> KernelOutputs:
        """Loads the settings, streams the tokens, and collects the outputs."""
        try:
            if not self._clean:
                self._reset()
            self._clean = False
            self._start(inputs)
            self._wait(inputs)
            outputs = self._collect()
        finally:
            self._bench.flush()
        self._clean = all(0 < n == len(inputs.streams[x][0]) for x, n in outputs.taken.items())
        return outputs

    def _fault(self, symptom: str) -> KernelError:
        return misbehaves(self._top, symptom)

    def _write(self, writes: registers.Writes) -> None:
        for address, word in writes:
            self._bench.write(address, word)

    def _read(self, register: Register) -> int:
        return registers.joined([self._bench.read(at) for at in registers.read_order(register)])

    def _load(self, window: MemoryWindow, entries: list[int]) -> None:
        before = self._loaded.pop(window.address, None)
        for number, pattern in enumerate(entries):
            if not before or before[number] != pattern:
                self._write(registers.set_entry(window, number, pattern))
        if not window.written:
            self._loaded[window.address] = entries

    def _reset(self) -> None:
        system = self.ports.system
        self._bench.reset()
        self.resets += 1
        if self._read(system["identity"]) != self.ports.identity:
            raise self._fault("its identity is that of another design")
        self._write(registers.set_register(system["irq_enable"], 1))
        if self.ports.queue:
            self._write(registers.set_register(system["memory_base"], MEMORY_BASE))

    def _start(self, inputs: KernelInputs) -> None:
        bench, ports = self._bench, self.ports
        self._write(registers.settings(ports, inputs))
        for label, window in ports.memories.items():
            self._load(window, registers.entries(window, inputs, label))
        for number, (label, stream) in enumerate(ports.inputs.items()):
            bench.offer(number, pack(stream, inputs.streams[label]))
        for number in range(len(ports.outputs)):
            bench.expect(number)
        self._write(registers.start(ports, inputs))

    def _wait(self, inputs: KernelInputs) -> None:
        """Waits for the end of the run. All progress is bounded, so no Verilog can hang this."""
        ports, limited = self.ports, [] if inputs.ticks is None else self._tick_limited()
        tokens = sum(len(inputs.streams[label][0]) for label in ports.inputs)
        now = _Counts([0] * len(self._tick_counters()), 0, [0] * len(ports.outputs))
        quiet = 0  # clocks in which nothing has moved
        idle = 0  # ticks that have brought the end no nearer
        with progress("Simulating the Verilog", inputs.ticks or tokens) as advance:
            while not self._bench.wait(SLICE):
                before, now = now, self._counts(now)
                gains = [new - old for new, old in zip(now.ticks, before.ticks, strict=True)]
                advance(gains[0] if inputs.ticks else now.sent - before.sent)
                quiet = quiet + SLICE if now == before else 0
                progressed = now.sent > before.sent or any(gains[n] for n in limited)
                idle = 0 if progressed else idle + max(gains)
                if quiet > ports.pause + DEEPEST:
                    raise self._stuck(now.ticks)
                if max(now.received, default=0) > max(now.ticks) + DEEPEST:
                    raise self._fault("it gives more tokens than it has ticks")
                if any(now.ticks[n] > (inputs.ticks or 0) for n in limited):
                    raise self._fault(f"it runs on past its limit of {inputs.ticks} ticks")
                if idle > inputs.idle_timeout_ticks:
                    raise self._endless(inputs)

    def _counts(self, before: _Counts) -> _Counts:
        bench, ports = self._bench, self.ports
        counters = zip(self._tick_counters(), before.ticks, strict=True)
        return _Counts(
            [max(self._read(counter), earlier) for counter, earlier in counters],
            sum(map(bench.sent, range(len(ports.inputs)))),
            [len(bench.received(number)) for number in range(len(ports.outputs))],
        )

    # A core of several kernels has its own answers to these four.

    def _tick_counters(self) -> list[Register]:
        return [self.ports.system["ticks"]]

    def _tick_limited(self) -> list[int]:
        """Which of those counters a run's `ticks` limits."""
        return [0]

    def _stuck(self, ticks: list[int]) -> KernelError:
        return self._fault(f"it is stuck after {ticks[0]} ticks")

    def _endless(self, inputs: KernelInputs) -> KernelError:
        return idle_timeout_error(inputs)

    def _collect(self) -> KernelOutputs:
        bench, ports = self._bench, self.ports
        if ports.queue and self._read(ports.system["memory_fault"]):
            raise self._fault("its memory refused a burst")
        return KernelOutputs(
            streams={
                label: unpack(stream, bench.received(number))
                for number, (label, stream) in enumerate(ports.outputs.items())
            },
            status={label: self._read(register) for label, register in ports.status.items()},
            ticks=self._read(ports.system["ticks"]),
            taken=self._taken(),
            clocks=self._read(ports.system["clocks"]),
        )

    def _taken(self) -> dict[str, int]:
        taken = {}
        for number, label in enumerate(self.ports.inputs):
            # The core may accept one more token while the register is read. Then read it again.
            sent = None
            while sent != self._bench.sent(number):
                sent = self._bench.sent(number)
                taken[label] = sent - self._read(self.ports.unused[label])
        return taken


def check_stalls(stalls: float) -> float:
    """The option `stalls`, if it is valid."""
    if not 0 <= stalls <= 0.9:
        raise DfcError(f"stalls must be a chance from 0 to 0.9, not {stalls!r}.")
    return stalls


def _writable(waveform: str | os.PathLike[str] | None) -> Path | None:
    """The path, once it proves writable. Verilator says nothing if it cannot open the file."""
    if waveform is None:
        return None
    with replacing(waveform) as draft:
        draft.touch()
    return Path(waveform)
