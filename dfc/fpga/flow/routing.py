"""One run of the open tools: synthesis, place and route, and packing. Each step is cached."""

import json
import re
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from itertools import accumulate
from pathlib import Path
from typing import Any

from dfc.fpga.flow.board import Board
from dfc.fpga.flow.family import Family, TimedPath
from dfc.fpga.flow.synthesis import cells_in, run_synthesis
from dfc.ir.device import Target
from dfc.ir.ops import OPERATORS
from dfc.ir.resources import Resources
from dfc.util.cache import cached_build
from dfc.util.errors import BuildError, missing_extra
from dfc.util.progress import progress
from dfc.util.wasm import limit_advice, tool_command

# What synthesis and packing add to the name of a signal.
_SUFFIX = re.compile(
    r"(\.?\b_\d+_|_(LUT4|CCU2C|PFUMX|L6MUX|TRELLIS|MULT18X18D|DP16KD|SB_)|\$|\[).*"
)
# What dfc adds: the modules round the kernel, a call's number and a stage.
_ADDED = re.compile(r"^(link\.|core\.)+|_call\d+|_s\d+(_to\d+)?$")
_OPERATION = re.compile(rf"(^|[._])({'|'.join(OPERATORS)})\d+$")
_GROUND = "$PACKER_GND_NET"  # the "clock" of a multiplier with no registers


@dataclass(frozen=True)
class Netlist:
    path: Path
    used: Resources


@dataclass(frozen=True)
class Routed:
    layout: str  # what the packer reads
    used: Resources
    fmax_mhz: float
    critical_path: tuple[str, ...]  # its signals, with the time at which each is reached


def synthesise_netlist(verilog: str, top: str, target: Target) -> Netlist:
    flatten = "setattr -mod -unset keep_hierarchy; flatten; delete t:$scopeinfo; opt_clean"
    folder = run_synthesis(verilog, top, target, f"{flatten}; write_json netlist.json")
    return Netlist(folder / "netlist.json", target.count(cells_in(folder)))


def with_folded_registers(netlist: Path, family: Family) -> str:
    design = json.loads(netlist.read_text())
    family.fold_registers(_top(design))
    return json.dumps(design)


def _top(design: Mapping[str, Any]) -> Any:
    return next(module for module in design["modules"].values() if "top" in module["attributes"])


def route(netlist: Netlist, constraints: str, board: Board, seed: int) -> Routed:
    family = board.family
    options = [
        *board.part,
        *family.router_options,
        *("--json", "netlist.json", f"--{family.constraints_option}", "constraints"),
        *(f"--{family.layout_option}", "layout", "--report", "report.json"),
        *("--seed", str(seed), "--timing-allow-fail"),
    ]
    folded = with_folded_registers(netlist.path, family)

    def build(folder: Path) -> None:
        # The tools see only the folder that they start in.
        (folder / "netlist.json").write_text(folded)
        (folder / "constraints").write_text(constraints)
        _run(family, family.router, options, folder, f"Placing and routing, seed {seed}")
        (folder / "netlist.json").unlink()

    key = [_version(family), folded, constraints, *options]
    folder = cached_build("routes", key, "Placing and routing", build)
    report = json.loads((folder / "report.json").read_text())
    used = {kind: report["utilization"][name]["used"] for kind, name in family.used.items()}
    reached = {x: timing["achieved"] for x, timing in report["fmax"].items() if x != _GROUND}
    clock = max(reached, key=lambda name: "clock" in name)  # or the oscillator alone
    for name, mhz in reached.items():
        if name != clock and mhz < board.timed_link.oscillator_mhz:
            raise BuildError(f"The oscillator's domain, {name}, fails timing. Try another seed.")
    fmax, path = reached[clock], _critical_path(report["critical_paths"], clock)
    untimed = family.untimed_path(_top(json.loads(folded)), folder)
    if untimed and 1000 / untimed[-1][0] < fmax:
        fmax, path = 1000 / untimed[-1][0], untimed
    layout = (folder / "layout").read_text()
    return Routed(layout, replace(netlist.used, **used), fmax, in_users_names(path))


def pack(layout: str, family: Family) -> bytes:
    def build(folder: Path) -> None:
        (folder / "layout").write_text(layout)
        _run(family, family.packer, [*family.packer_options, "layout", "bits"], folder, "Packing")
        (folder / "layout").unlink()

    key = [_version(family), layout, *family.packer_options]
    return (cached_build("bitstreams", key, "Packing", build) / "bits").read_bytes()


def _critical_path(paths: Sequence[Mapping[str, Any]], clock: str) -> TimedPath:
    steps = next(path["path"] for path in paths if path["from"] == path["to"] == f"posedge {clock}")
    names = (x["to"]["cell"] if x["type"] == "setup" else x.get("net", "") for x in steps)
    return list(zip(accumulate(step["delay"] for step in steps), names, strict=True))


def in_users_names(path: TimedPath) -> tuple[str, ...]:
    """A line for each variable, or each operation in its equation."""
    reached: dict[str, float] = {}
    for nanoseconds, made in path:
        name = _OPERATION.sub(r" (\2)", _ADDED.sub("", _SUFFIX.sub("", made))).strip()
        if name:
            reached[name] = nanoseconds
    by_time = sorted(reached.items(), key=lambda item: item[1])
    return tuple(f"{nanoseconds:.1f} ns: {name}" for name, nanoseconds in by_time)


def _run(family: Family, function: str, options: list[str], folder: Path, doing: str) -> None:
    script = f"import sys, {family.package} as tools; sys.exit(tools.{function}(sys.argv[1:]))"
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
        raise BuildError("\n".join([f"{doing} failed:", *errors, remedy, limit_advice()]).rstrip())


def _version(family: Family) -> str:
    try:
        return version(family.package)
    except PackageNotFoundError:
        raise missing_extra("A bitstream needs nextpnr.", "boards") from None
