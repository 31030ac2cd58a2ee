"""A core's pins in cocotb, driven by cocotbext-axi."""

import logging
import random
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import Any

import cocotb
import numpy as np
from cocotb.task import resume
from cocotb.triggers import ClockCycles, First, RisingEdge
from cocotbext import axi

from dfc.backends.verilog.ports import MEMORY_RESET, CorePorts
from dfc.sim.verilator.bus_driver import MEMORY_BASE, misbehaves
from dfc.sim.verilator.packing import Beats

BUS_TIMEOUT_CLOCKS = 10_000
LONGEST_PAUSE = 48


def pauses(chance: float, seed: str) -> Iterator[bool]:
    """Yields whether a port applies backpressure at each clock.

    Most pauses last one clock, and a few are long enough to drain a pipeline.
    """
    dice = random.Random(seed)
    while True:
        if dice.random() < chance:
            yield from repeat(True, 1 if dice.randrange(16) else dice.randint(1, LONGEST_PAUSE))
        yield False


class Pins:
    """Drives a core's AXI ports for a host that runs in a thread of `cocotb.task.bridge`.

    It is the cocotb counterpart of the Verilator engine's `Bench`, which documents its methods.
    """

    def __init__(self, dut: Any, top: str, ports: CorePorts, stalls: float, seed: int) -> None:
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="cocotbext")
        self._dut, self._top = dut, top
        self._sizes = [stream.size for stream in ports.outputs.values()]

        def attach(driver: Any, bus: Any, prefix: str, reset: Any = dut.rst) -> Any:
            name = dut._name  # noqa: SLF001 (cocotb names its public members so)
            logging.getLogger(f"cocotb.{name}.{prefix}").setLevel(logging.ERROR)
            return driver(bus.from_prefix(dut, prefix, case_insensitive=False), dut.clk, reset)

        self.bus = bus = attach(axi.AxiLiteMaster, axi.AxiLiteBus, "s_axil")
        self.sources, self.sinks = (
            [attach(driver, axi.AxiStreamBus, stream.prefix) for stream in streams.values()]
            for driver, streams in (
                (axi.AxiStreamSource, ports.inputs),
                (axi.AxiStreamSink, ports.outputs),
            )
        )
        writes, reads = bus.write_if, bus.read_if
        channels = [writes.aw_channel, writes.w_channel, writes.b_channel]
        channels += [reads.ar_channel, reads.r_channel, *self.sources, *self.sinks]
        self._resets = [dut.rst]
        if ports.queue:
            # A memory that has a reset of its own gets it only at power-up, and then runs on.
            reset = getattr(dut, MEMORY_RESET) if ports.queue.own_reset else dut.rst
            reset.value = 1
            self._resets.append(reset)
            # Addresses wrap at its size, so it has room for the base too.
            ram = partial(axi.AxiRam, size=MEMORY_BASE + ports.queue.size)
            self.memory = attach(ram, axi.AxiBus, "m_axi", reset)
            writes, reads = self.memory.write_if, self.memory.read_if
            channels += [writes.aw_channel, writes.w_channel, writes.b_channel]
            channels += [reads.ar_channel, reads.r_channel]
        for number, channel in enumerate(channels if stalls else []):
            channel.set_pause_generator(pauses(stalls, f"{seed} {number}"))
        self._sent = [0] * len(self.sources)
        self._packets = [b""] * len(self.sinks)
        cocotb.start_soon(self._count())

    async def _count(self) -> None:
        """Counts the transfers that each input stream has made."""
        while True:
            await RisingEdge(self._dut.clk)
            for number, source in enumerate(self.sources):
                pins = source.bus
                if pins.tvalid.value == 1 and pins.tready.value == 1 and pins.tkeep.value != 0:
                    self._sent[number] += 1

    async def pulse_reset(self) -> None:
        for end in (*self.sources, *self.sinks):
            end.clear()
        self._dut.rst.value = 1
        await ClockCycles(self._dut.clk, 2)
        for reset in self._resets:
            reset.value = 0
        await RisingEdge(self._dut.clk)

    def reset(self) -> None:
        resume(self.pulse_reset)()

    def flush(self) -> None:
        """Does nothing, since cocotb writes the waveform."""

    @resume
    async def write(self, address: int, word: int) -> None:
        await self._transfer(self.bus.write(address, word.to_bytes(4, "little")))

    @resume
    async def read(self, address: int) -> int:
        return int.from_bytes((await self._transfer(self.bus.read(address, 4))).data, "little")

    async def _transfer(self, request: Any) -> Any:
        task = cocotb.start_soon(request)
        await First(task.complete, ClockCycles(self._dut.clk, BUS_TIMEOUT_CLOCKS))
        if not task.done():
            raise misbehaves(self._top, "s_axil does not answer")
        if task.result().resp != axi.AxiResp.OKAY:
            raise misbehaves(self._top, "s_axil refused a transfer")
        return task.result()

    @resume
    async def offer(self, input: int, beats: Beats) -> None:
        self._sent[input] = 0
        size = beats.shape[1]
        empty = axi.AxiStreamFrame(bytes(size), tkeep=[0] * size)
        await self.sources[input].send(beats.tobytes() if len(beats) else empty)

    def sent(self, input: int) -> int:
        return self._sent[input]

    def expect(self, output: int) -> None:
        self._packets[output] = b""

    def received(self, output: int) -> Beats:
        """An output's last packet. A sink shows one only once it is whole."""
        return np.frombuffer(self._packets[output], np.uint8).reshape(-1, self._sizes[output])

    @resume
    async def wait(self, clocks: int) -> bool:
        if not self._dut.irq.value:
            await First(RisingEdge(self._dut.irq), ClockCycles(self._dut.clk, clocks))
        if not self._dut.irq.value:
            return False
        for number, sink in enumerate(self.sinks):
            if sink.count() != 1:
                bus = sink.bus._name  # noqa: SLF001
                raise misbehaves(self._top, f"{bus} had {sink.count()} TLASTs in a run")
            self._packets[number] = bytes(sink.recv_nowait().tdata)
        return True
