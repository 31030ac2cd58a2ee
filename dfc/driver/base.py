"""What every compiled design can do."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self, cast

from dfc.driver import card
from dfc.driver.hardware import Hardware
from dfc.driver.listing import BITSTREAM as BITSTREAM
from dfc.driver.summary import outline
from dfc.fpga.transport.pins import Plan
from dfc.util.checks import count
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.notebook import html_section, html_table, html_text

MAX_ATTEMPTS = 1000


@suggests_keywords
class Design(ABC):
    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware
        self._products: Mapping[str, bytes] = {}  # files of `build`, or of an absent target
        # A loaded design's files may hold edits, which must not pass for dfc's when it is saved.
        self._as_generated: Mapping[str, str | None] = {}
        self._built_from: str | None = None  # the hash of a loaded bitstream's Verilog

    @property
    def name(self) -> str:
        return self._hardware.name

    @property
    def verilog(self) -> str:
        """The text of design.v."""
        return self._hardware.verilog

    @property
    def autoloops(self) -> dict[str, int]:
        """The length that the compiler gave each autoloop."""
        return {name: n.low for name, n in self._hardware.graph.lengths.items() if n.auto}

    @property
    def report(self) -> dict[str, Any]:
        """The contents of report.json."""
        hardware = self._hardware
        return {
            "name": hardware.name,
            "top": hardware.top,
            "target": hardware.target_name,
            "clock_mhz": hardware.clock_mhz,
            "autoloops": self.autoloops,
            **hardware.figures,
            **self._figures(),
        }

    def component(self) -> Any:
        """The core as an Amaranth `wiring.Component`."""
        return self._hardware.component()

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the design's folder, and gives its path."""
        from dfc.driver.folder import save_design

        return save_design(self, Path(folder))

    def build(
        self,
        *,
        attempts: int = 3,
        fastest: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> Self:
        """The design placed and routed, which `save` then writes with its bitstream.

        Timing is tried for `attempts` times before the clock is lowered. With `fastest`, all of
        them are used, and the clock is the fastest that passes. Without a board it is synthesised.
        Seeds are routed side by side, by local `workers` or on a Dask `scheduler`.
        """
        from dfc.driver.closure import build
        from dfc.util.pool import Pool

        attempts, pool = count(attempts, "attempts", MAX_ATTEMPTS), Pool.of(workers, scheduler)
        return cast(Self, build(self, attempts=attempts, fastest=bool(fastest), pool=pool))

    def emulate(self) -> AbstractContextManager[str]:
        """Runs the board's whole design in Verilator. Yields a `port` for the engine "board"."""
        from dfc.fpga.emulator import virtual_board
        from dfc.fpga.transport.wrapper import wrapper_name, wrapper_verilog
        from dfc.sim.verilator.compiling import check_harmless

        hardware, link = self._hardware, self._hardware.board.timed_link
        check_harmless(hardware.verilog, [hardware.top, *hardware.ports.pins()])
        wrapper = wrapper_verilog(hardware.top, hardware.ports, link, self._plan())
        return virtual_board(hardware.verilog + wrapper, wrapper_name(hardware.top), link)

    def drawings(self) -> dict[str, str]:
        """The graph before and after scheduling, as SVG, by title."""
        from dfc.backends.drawing import draw_design

        return draw_design(self._hardware)

    def _repr_html_(self) -> str:
        drawings = (html_section(title, svg) for title, svg in self.drawings().items())
        return html_text(self) + html_table(outline(self.report).items()) + "".join(drawings)

    def side_files(self) -> dict[str, str]:
        """The files of its folder that are made from the design, and never read back."""
        return self._hardware.side_files() | card.kernel_files(self._hardware)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self._figures()["kind"], **self._hardware.to_json()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], verilog: str) -> "Design":
        return cls(Hardware.from_json(saved, verilog)[0])

    def _board(self, port: Any, **options: Any) -> Any:
        from dfc.fpga.engine import BoardEngine

        hardware, plan = self._hardware, self._plan()
        ports = plan.host_ports if plan else hardware.ports
        return BoardEngine(ports, hardware.board.link, hardware.ticks_a_second, port, **options)

    def _pin_plan(self) -> Plan:
        if not (plan := self._plan()):
            raise DfcError("This design has no pins. Compile it with realtime=dfc.Realtime(...).")
        return plan

    def _built(self, figures: Mapping[str, Any], products: Mapping[str, bytes]) -> Self:
        design = copy.copy(self)
        design._hardware, design._products = copy.copy(self._hardware), products
        design._built_from = None
        design._hardware.figures = {**self._hardware.figures, **figures}
        return design

    # What a build asks. Only a tissue has more to say: its bits do not depend on its pipeline.

    def _plan(self) -> Plan | None:
        """Its pins, if it runs in real time."""
        return None

    def _deepened(self, factor: float) -> Self | None:
        return None

    def _check_clock(self, mhz: float) -> None:
        """Refuses a clock that is too slow for it."""
        return None

    def _what_would_fit(self) -> str:
        return "Share its operators with interval=, narrow its formats, or use a larger target."

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The entries of the report that are particular to this kind of design."""
