"""The bus functional model that drives a core's pins: AXI-Lite, AXI-Stream and memory."""

import ctypes
import os
import weakref
from ctypes import byref, c_bool, c_double, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Protocol

import numpy as np

from dfc.backends.verilog.ports import CorePorts
from dfc.sim.verilator.build import build_library
from dfc.sim.verilator.packing import Beats
from dfc.util.checks import require_memory
from dfc.util.errors import CoreError

# Where a simulation has its external memory: just below a carry into the address's upper word.
MEMORY_BASE = (1 << 33) - 2048


class BusDriver(Protocol):
    """Drives one powered core. Streams are numbered as in `CorePorts`, and move on every clock."""

    def reset(self) -> None: ...

    def flush(self) -> None:
        """Brings the waveform's file up to date."""

    def write(self, address: int, word: int) -> None: ...

    def read(self, address: int) -> int: ...

    def offer(self, input: int, beats: Beats) -> None:
        """Starts to send one packet."""

    def sent(self, input: int) -> int:
        """How many tokens of that packet the core has accepted."""

    def expect(self, output: int) -> None:
        """Forgets an output's last packet, to receive the next."""

    def received(self, output: int) -> Beats:
        """The tokens of the packet so far, good until the next clock."""

    def wait(self, clocks: int) -> bool:
        """Runs for at most so many clocks, and says whether the interrupt came."""


def misbehaves(top: str, symptom: str) -> CoreError:
    """The error for a core that breaks the rules of its ports."""
    return CoreError(
        f"The core {top} misbehaves in simulation: {symptom}. "
        "If its Verilog was edited or damaged, compile the design again."
    )


class Harness:
    """A `BusDriver` whose loop over clocks is in C++: harness.cpp, through ctypes."""

    def __init__(
        self,
        verilog: str,
        top: str,
        ports: CorePorts,
        seed: int,
        stalls: float,
        waveform: Path | None,
    ) -> None:
        self._top = top
        self._output_sizes = [stream.size for stream in ports.outputs.values()]
        self._offered: dict[int, Beats] = {}  # kept alive for the harness
        path = build_library(verilog, top, ports.pins(), trace=waveform is not None)
        self._library = ctypes.CDLL(str(path))
        self._handle = c_void_p()
        vcd = os.fsencode(waveform) if waveform else None
        self._call("open", c_uint32(seed), c_double(stalls), vcd, first=byref(self._handle))
        weakref.finalize(self, self._library.dfc_close, self._handle)
        for kind, streams in (("input", ports.inputs), ("output", ports.outputs)):
            for stream in streams.values():
                self._call(f"add_{kind}", stream.prefix.encode(), c_uint64(stream.size))
        if ports.queue:
            require_memory(
                ports.queue.size, "The design's external memory", "Compile a smaller design."
            )
            self._call("add_memory", c_uint64(MEMORY_BASE), c_uint64(ports.queue.size))

    def _call(self, name: str, *arguments: object, first: object = None) -> None:
        function = getattr(self._library, f"dfc_{name}")
        function.restype = ctypes.c_char_p
        if failure := function(first or self._handle, *arguments):
            raise misbehaves(self._top, failure.decode(errors="replace"))

    def reset(self) -> None:
        self._call("reset")

    def flush(self) -> None:
        self._call("flush")

    def write(self, address: int, word: int) -> None:
        self._call("write", c_uint32(address), c_uint32(word))

    def read(self, address: int) -> int:
        word = c_uint32()
        self._call("read", c_uint32(address), byref(word))
        return word.value

    def offer(self, input: int, beats: Beats) -> None:
        self._offered[input] = beats
        self._call("offer", input, c_void_p(beats.ctypes.data), c_uint64(len(beats)))

    def sent(self, input: int) -> int:
        count = c_uint64()
        self._call("sent", input, byref(count))
        return count.value

    def expect(self, output: int) -> None:
        self._call("expect", output)

    def received(self, output: int) -> Beats:
        tokens, count = ctypes.POINTER(ctypes.c_uint8)(), c_uint64()
        self._call("received", output, byref(tokens), byref(count))
        shape = (count.value, self._output_sizes[output])
        return np.ctypeslib.as_array(tokens, shape) if count.value else np.empty(shape, np.uint8)

    def wait(self, clocks: int) -> bool:
        done = c_bool()
        self._call("wait", c_uint64(clocks), byref(done))
        return done.value
