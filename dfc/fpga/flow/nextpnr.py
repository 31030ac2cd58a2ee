"""nextpnr, to place and route, and a packer to make the bitstream. Each run is cached."""

import json
import re
import subprocess
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dfc.fpga.board.board import Board
from dfc.fpga.board.family import PllSetting
from dfc.fpga.flow.yosys import Netlist
from dfc.fpga.platforms import find_platform
from dfc.fpga.sdf import TimedPath
from dfc.ir.operator_table import OPERATORS
from dfc.ir.resources import Resources
from dfc.util.cache import cached_build
from dfc.util.errors import BuildError, missing_extra
from dfc.util.progress import progress
from dfc.util.wasm import limit_advice, tool_command

if TYPE_CHECKING:
    from amaranth.build import Platform as AmaranthPlatform

JsonModule = dict[str, Any]  # a module of a netlist, as Yosys writes it

# What synthesis and packing add to the name of a signal.
_SUFFIX = re.compile(
    r"(\.?\b_\d+_|_(LUT4|CCU2C|PFUMX|L6MUX|TRELLIS|MULT18X18D|DP16KD|SB_)|\$|\[).*"
)
# What dfc adds: the modules round the kernel, a call's number and a stage.
_ADDED = re.compile(r"^(link\.|core\.)+|_call\d+|_s\d+(_to\d+)?$")
_OPERATION = re.compile(rf"(^|[._])({'|'.join(OPERATORS)})\d+$")
_GROUND = "$PACKER_GND_NET"  # the "clock" of a multiplier with no registers


@dataclass(frozen=True)
class Routed:
    """A design that has been placed and routed."""

    layout: str  # what the packer reads
    used: Resources
    fmax_mhz: float
    critical_path: tuple[str, ...]  # its signals, with the time at which each is reached
    predicted_mhz: float | None = None  # before routing


class ClockTiming(NamedTuple):
    """One clock domain of a routed design."""

    needed_mhz: float
    reached_mhz: float
    path: TimedPath  # the critical one


class Nextpnr(ABC):
    """nextpnr and the packer for one family. A subclass names its tools and their options."""

    package: str  # the Python module that has the tools
    router: str  # that module's functions
    packer: str
    constraints_option: str  # makes nextpnr read the pin constraints
    layout_option: str  # makes nextpnr write what the packer reads
    router_options: tuple[str, ...] = ()
    packer_options: tuple[str, ...] = ()
    used: Mapping[str, str]  # nextpnr's name for each resource that it counts

    @abstractmethod
    def platform_part(self, platform: "AmaranthPlatform") -> tuple[str, ...]:
        """The options for a platform's part: its device, `--package` and that, then any others.

        It raises `KeyError` or `AttributeError` for a platform of another family.
        """

    def fold_registers(self, module: JsonModule) -> None:
        """Moves flip-flops of a netlist into DSPs and RAMs, where synthesis has not."""
        return None

    def untimed_path(self, module: JsonModule, folder: Path) -> TimedPath | None:
        """The critical path, if nextpnr cannot time some paths. It ran in `folder`."""
        return None

    def retuned(self, layout: str, clock: PllSetting) -> str | None:
        """A routed design with another setting of its PLL, if that can be had without routing."""
        return None

    def part(self, board: Board) -> tuple[str, ...]:
        """The options for a board's part. Its `device` may add to the platform's options."""
        try:
            own = self.platform_part(find_platform(board.platform).amaranth)
        except (KeyError, AttributeError):
            raise BuildError(
                f"The device of {board.platform} is not one that {type(self).__name__} knows. "
                "Give the target the flow of the right family."
            ) from None
        given = {option.lower() for option in board.device}
        if given and not all(option.lower() in given for option in own[:3]):
            raise BuildError(
                f"The board's device is {' '.join(board.device)}, but that of {board.platform} is "
                f"{' '.join(own)}. Leave device out."
            )
        return board.device or own

    def with_folded_registers(self, netlist: Path) -> dict[str, Any]:
        """A JSON netlist, after `fold_registers`."""
        design: dict[str, Any] = json.loads(netlist.read_text())
        self.fold_registers(top_module(design))
        return design

    def predicted_mhz(
        self, netlist: Netlist, constraints: str, board: Board, seed: int
    ) -> float | None:
        """The clock that `route` is likely to reach, if that can be told much sooner."""
        return None

    def route(self, netlist: Netlist, constraints: str, board: Board, seed: int) -> Routed:
        """Places and routes a netlist, whether or not it then meets timing."""
        folder, clocks = self.place_and_route(netlist, constraints, board, seed)
        report = json.loads((folder / "report.json").read_text())
        used = {kind: report["utilization"][name]["used"] for kind, name in self.used.items()}
        core = core_clock(clocks)
        for name, (needed, reached, _) in clocks.items():
            if "crystal" in name or "oscillator" in name:
                needed = float(board.timebase.oscillator_mhz)
            if name != core and reached < needed:
                raise BuildError(
                    f"The clock domain {name} must run at {needed:.4g} MHz, whatever the core's "
                    f"clock, and reaches {reached:.4g}. Build with --fastest, which tries more "
                    "seeds."
                )
        _, fmax, path = clocks[core]
        layout = (folder / "layout").read_text()
        predicted = self.predicted_mhz(netlist, constraints, board, seed)
        return Routed(layout, replace(netlist.used, **used), fmax, in_users_names(path), predicted)

    def place_and_route(
        self, netlist: Netlist, constraints: str, board: Board, seed: int
    ) -> tuple[Path, dict[str, ClockTiming]]:
        """The cached folder with "layout" and "report.json", and the timing of each clock."""
        options = self.routing_options(board, seed)
        design = self.with_folded_registers(netlist.path)
        text = json.dumps(design)

        def build(folder: Path) -> None:
            self.run_on(text, constraints, options, folder, f"Placing and routing, seed {seed}")

        key = [self.version(), text, constraints, *options]
        folder = cached_build("routes", key, "Placing and routing", build)
        report = json.loads((folder / "report.json").read_text())
        clocks = {
            name: ClockTiming(x["constraint"], x["achieved"], _critical_path(report, name))
            for name, x in report["fmax"].items()
            if name != _GROUND
        }
        core, untimed = core_clock(clocks), self.untimed_path(top_module(design), folder)
        if untimed and 1000 / untimed[-1][0] < clocks[core].reached_mhz:
            clocks[core] = ClockTiming(clocks[core].needed_mhz, 1000 / untimed[-1][0], untimed)
        return folder, clocks

    def routing_options(self, board: Board, seed: int) -> list[str]:
        """The options of a run that writes "layout" and "report.json"."""
        return [
            *self.part(board),
            *self.router_options,
            *(f"--{self.layout_option}", "layout", "--report", "report.json"),
            *("--seed", str(seed), "--timing-allow-fail"),
        ]

    def run_on(
        self, netlist: str, constraints: str, options: list[str], folder: Path, doing: str
    ) -> None:
        """Runs nextpnr in a folder, on the texts of a JSON netlist and of its constraints."""
        # The tools see only the folder that they start in.
        (folder / "netlist.json").write_text(netlist)
        (folder / "constraints").write_text(constraints)
        inputs = ["--json", "netlist.json", f"--{self.constraints_option}", "constraints"]
        self._run(self.router, [*inputs, *options], folder, doing)
        (folder / "netlist.json").unlink()

    def pack(self, layout: str) -> bytes:
        """The bitstream of a routed design."""

        def build(folder: Path) -> None:
            (folder / "layout").write_text(layout)
            self._run(self.packer, [*self.packer_options, "layout", "bits"], folder, "Packing")
            (folder / "layout").unlink()

        key = [self.version(), layout, *self.packer_options]
        return (cached_build("bitstreams", key, "Packing", build) / "bits").read_bytes()

    def _run(self, function: str, options: list[str], folder: Path, doing: str) -> None:
        script = f"import sys, {self.package} as tools; sys.exit(tools.{function}(sys.argv[1:]))"
        command = tool_command(script, *options)
        errors: deque[str] = deque(maxlen=6)
        with (
            progress(doing) as advance,
            (folder / "log").open("w") as log,
            subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            ) as tool,
        ):
            for line in tool.stdout or ():
                print(line, end="", file=log, flush=True)
                errors.append(line.rstrip())
                advance(0)
        if tool.returncode:
            remedy = f"Its log is {folder / 'log'}. If the device is too full, use fewer pipes."
            lines = [f"{doing} failed:", *errors, remedy, limit_advice()]
            raise BuildError("\n".join(lines).rstrip())

    def version(self) -> str:
        """That of the package with the tools. It raises if that is not installed."""
        try:
            return version(self.package)
        except PackageNotFoundError:
            raise missing_extra("A bitstream needs nextpnr.", "boards") from None


def in_users_names(path: TimedPath) -> tuple[str, ...]:
    """A path as lines of text: one for each of the user's values, or operation within one."""
    reached: dict[str, float] = {}
    for nanoseconds, made in path:
        name = _OPERATION.sub(r" (\2)", _ADDED.sub("", _SUFFIX.sub("", made))).strip()
        if name:
            reached[name] = nanoseconds
    by_time = sorted(reached.items(), key=lambda item: item[1])
    return tuple(f"{nanoseconds:.1f} ns: {name}" for name, nanoseconds in by_time)


def core_clock(names: Iterable[str]) -> str:
    """Which of a board design's clocks is the core's: the PLL's, or else the oscillator."""
    return max(names, key=lambda name: ("clock" in name, "crystal" in name))


def top_module(design: Mapping[str, Any]) -> JsonModule:
    """The top module of a JSON netlist."""
    return next(module for module in design["modules"].values() if "top" in module["attributes"])


def _critical_path(report: Mapping[str, Any], clock: str) -> TimedPath:
    paths = (x for x in report["critical_paths"] if x["from"] == x["to"] == f"posedge {clock}")
    hops: list[dict[str, Any]] = next((path["path"] for path in paths), [])
    names = (x["to"]["cell"] if x["type"] == "setup" else x.get("net", "") for x in hops)
    return list(zip(accumulate(hop["delay"] for hop in hops), names, strict=True))
