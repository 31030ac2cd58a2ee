"""What every compiled design can do."""

import copy
import json
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from dfc.cardiac.tuning.evidence import Evidence
from dfc.driver.designs.maxj_project import kernel_project
from dfc.driver.fitting import shortage
from dfc.driver.folder.listing import BITSTREAM, DESIGN, PAGE, REPORT, VERILOG, Listing, digest
from dfc.driver.folder.storing import FolderContents, check_folder, write_folder
from dfc.driver.hardware import Hardware
from dfc.driver.report.summary import outline
from dfc.fpga.flow.base import BuildOptions
from dfc.ir.resources import Resources
from dfc.util.checks import count
from dfc.util.errors import BuildError, DfcError, DfcWarning
from dfc.util.keywords import suggests_keywords
from dfc.util.notebook import html_section, html_table, html_text
from dfc.util.serial import Data

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

MAX_ATTEMPTS = 1000


@suggests_keywords
class Design(ABC):
    """A compiled kernel, manager or tissue: its hardware, its report and its folder."""

    kind: ClassVar[str]  # as design.json and the report name it

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.products: Mapping[str, bytes] = {}  # files of `build`, or of an absent target
        # A loaded design's files may hold edits, which must not pass for dfc's when it is saved.
        self.as_generated: Mapping[str, str | None] = {}
        self.built_from: str | None = None  # the hash of a loaded bitstream's Verilog

    @property
    def name(self) -> str:
        """The name that it was compiled under."""
        return self.hardware.name

    @property
    def verilog(self) -> str:
        """The text of design.v."""
        return self.hardware.verilog

    @property
    def autoloops(self) -> dict[str, int]:
        """The length that the compiler gave each autoloop."""
        return {name: n.low for name, n in self.hardware.graph.lengths.items() if n.auto}

    @property
    def board_figures(self) -> dict[str, Any]:
        """The report's entries that need the board. They are saved, since it may then be absent."""
        hardware = self.hardware
        on_board = hardware.has_target and hardware.target.board
        return {"with_link": hardware.total_area.counts()} if on_board else {}

    @property
    def report(self) -> dict[str, Any]:
        """The contents of report.json."""
        hardware = self.hardware
        return {
            "name": hardware.name,
            "top": hardware.top,
            "target": hardware.target_name,
            "clock_mhz": hardware.clock_mhz,
            "autoloops": self.autoloops,
            **hardware.figures,
            **self.board_figures,
            **self._figures(),
        }

    def component(self) -> "Component":
        """The core as an Amaranth `wiring.Component`."""
        return self.hardware.component()

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the design's folder, and gives its path."""
        check_folder(path := Path(folder))
        verilog = self.verilog  # it is slow, so it is made before the folder is locked

        def contents(was: Listing) -> FolderContents:
            design = self if BITSTREAM in self.products else _with_bitstream_of(was, self)
            return replace(design.contents(), deepened=design.verilog != verilog)

        write_folder(path, contents)
        return path

    def contents(self, *, essentials: bool = False) -> FolderContents:
        """What its folder holds. The `essentials` are only what `dfc.load_design` reads."""
        files: dict[str, str | bytes] = {VERILOG: self.verilog}
        if not essentials:
            from dfc.driver.report.page import report_page  # Jinja is slow to import

            report = self.report
            files |= {REPORT: json.dumps(report, indent=2) + "\n", **self.side_files()}
            files |= self.products
            files[PAGE] = report_page(report, self._evidence_for_page(), self.drawings())
        saved = self.to_json()
        saved["figures"] = {**saved["figures"], **self.board_figures}
        return FolderContents(saved, files, self.as_generated, self.built_from)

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
        from dfc.driver.compiler import close_timing  # a saved design runs without sympy
        from dfc.util.pool import Pool

        attempts, pool = count(attempts, "attempts", MAX_ATTEMPTS), Pool.of(workers, scheduler)
        target = self.hardware.installed_target()
        first = self.hardware.figures.get("seed", 1)  # the seed that last met timing
        self.check_fit()
        options = BuildOptions(range(first, first + attempts), bool(fastest), pool)
        built = close_timing(self, target, options)
        products = {BITSTREAM: built.bitstream} if built.bitstream is not None else {}
        products |= {name: text.encode() for name, text in built.files.items()}
        return built.design.with_build(built.figures, products)

    def emulate(self) -> AbstractContextManager[str]:
        """Runs the board's whole design in Verilator. Yields a `port` for the engine "board"."""
        return self.hardware.board.emulate(self.hardware)

    def drawings(self) -> dict[str, str]:
        """The graph before and after scheduling, as SVG, by title."""
        from dfc.backends.drawing import kernel_drawings

        hardware = self.hardware
        return kernel_drawings(hardware.graph, hardware.pipeline if hardware.has_target else None)

    def _repr_html_(self) -> str:
        drawings = (html_section(title, svg) for title, svg in self.drawings().items())
        return html_text(self) + html_table(outline(self.report).items()) + "".join(drawings)

    def side_files(self) -> dict[str, str]:
        """The files of its folder that are made from the design, and never read back."""
        hardware = self.hardware
        files = hardware.side_files(self._field_names())
        if hardware.has_target:
            files |= hardware.target.flow.project_files(self, hardware.target.board)
        return files

    @abstractmethod
    def to_json(self) -> Data:
        """Its entries of design.json, as plain data."""

    @classmethod
    @abstractmethod
    def from_json(cls, data: Mapping[str, Any], verilog: str) -> Self:
        """The design that has those entries of design.json, and that Verilog."""

    def with_build(self, figures: Mapping[str, object], products: Mapping[str, bytes]) -> Self:
        """A copy that has a build's figures in its report, and its files."""
        design = copy.copy(self)
        design.hardware, design.products = copy.copy(self.hardware), products
        design.built_from = None
        design.hardware.figures = {**self.hardware.figures, **figures}
        return design

    # What a flow asks of a design: see `Buildable`.

    @property
    def cycles_per_step(self) -> float:
        """The clocks that a tissue's step takes, or a kernel's tick."""
        return float(self._figures()["cycles_per_step"])

    def fits(self, synthesised: Resources | None = None) -> bool:
        """Whether it fits the device, by those counts or else by its estimate."""
        return (synthesised or self.hardware.total_area).fits(self.hardware.target.capacity)

    def check_fit(self, synthesised: Resources | None = None) -> None:
        """Raises an error that says what would fit, unless it fits."""
        hardware, target = self.hardware, self.hardware.target
        if (queue := hardware.ports.queue) and queue.size > target.external_bytes:
            raise BuildError(
                f"{self.name} needs {queue.size:,} bytes of external memory, where there are "
                f"{target.external_bytes:,}. Use fewer cells."
            )
        if short := shortage(synthesised or hardware.total_area, target.capacity):
            source = "synthesised" if synthesised else "estimated"
            raise BuildError(
                f"{self.name} does not fit {hardware.target_name}: it needs {short} ({source}). "
                f"{self._what_would_fit()}"
            )

    def check_clock(self, mhz: float) -> None:
        """Raises an error if that clock is too slow for it, as it can be in real time."""
        return None

    def deepened(self, factor: float) -> Self | None:
        """The design pipelined for a clock that many times as fast, if that keeps its results.

        A kernel has none, because the length of an autoloop can change its results.
        """
        return None

    def maxj_project(self) -> dict[str, str]:
        """Its MaxCompiler project, with a first job to run: the text of each file by its path."""
        return kernel_project(self.hardware)

    def _evidence_for_page(self) -> Evidence | None:
        """How it compares with float64, if it has a float64 form."""
        return None

    def _field_names(self) -> Mapping[str, list[str]] | None:
        """The names of each stream's fields, where they have names."""
        return None

    def _what_would_fit(self) -> str:
        """The remedy for a design that is too large."""
        return "Share its operators with interval=, narrow its formats, or use a larger target."

    @abstractmethod
    def _figures(self) -> dict[str, Any]:
        """The entries of the report that are particular to this kind of design."""


def _with_bitstream_of(was: Listing, design: Design) -> Design:
    """The design as it was built in that folder, if a build would start from the same sources."""
    try:
        products = was.products()
    except DfcError:  # the bitstream is damaged, or is the user's
        return design
    if BITSTREAM not in products or not was.is_untouched(DESIGN):
        return design
    if not was.has_target_of(json.loads(json.dumps(design.hardware.saved()))):
        return design
    figures, built = was.saved["figures"], design
    if (depth := figures.get("depth", 1) / design.hardware.depth) > 1:
        # The build deepened the pipeline. That gives the same bits, if it gives the same Verilog.
        with warnings.catch_warnings(action="ignore", category=DfcWarning), suppress(DfcError):
            built = design.deepened(depth) or design
    if digest(VERILOG, built.verilog) != was.verilog_of_bitstream():
        return design
    if "placed" in figures and not _same_board(was, built, products):
        return design
    built = built.with_build(figures, products)
    built.as_generated = {**built.as_generated, **was.as_generated(products)}
    return built


def _same_board(was: Listing, design: Design, products: Mapping[str, bytes]) -> bool:
    """Whether the transports, the PLL and the pins are as they were in the bitstream."""
    mhz = was.saved["figures"]["placed"]["clock_mhz"] + 0.001  # it was rounded down
    try:
        board = design.hardware.board
        files = board.files(design.hardware, board.clock(mhz))
    except DfcError:
        return False
    return all(
        digest(name, text) == (was.hash_of(name) or digest(name, products.get(name, b"")))
        for name, text in files.items()
    )
