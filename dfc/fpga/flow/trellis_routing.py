"""Place and route for the ECP5: nextpnr packs, dfc places, and nextpnr routes. Each is cached.

nextpnr does not read a packed netlist back whole, and `_placed` makes up for that. It still forgets
which half of a slice each cell of a carry chain is in, and gives both the first half's delays. So
the routed clock is found from two SDF files of nextpnr's: the packer's for the primitives, and the
router's for the wires.
"""

import json
import math
import re
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from dfc.fpga.board.board import Board
from dfc.fpga.flow.nextpnr import ClockTiming, JsonModule, Nextpnr, core_clock, top_module
from dfc.fpga.flow.yosys import Netlist
from dfc.fpga.place.fabric import Fabric
from dfc.fpga.place.placer import Placement, place
from dfc.fpga.sdf import PrimitivePin, TimingGraph, critical_paths, read_sdf
from dfc.fpga.transport.base import CLOCK_ATTRIBUTE
from dfc.util.cache import cached_build, cached_json, read_json
from dfc.util.errors import BuildError
from dfc.util.hashing import key_of, sha256

# The router rips up late connections until it reaches this share of the placement's clock. That
# mends the worst detours. It sees carry chains as too slow, and would chase a higher aim for hours.
ROUTER_AIM = 0.8
# What nextpnr's log says of each clock's frequency.
_CONSTRAINED = re.compile(r"constraining clock net '(?P<net>.+)' to (?P<mhz>[\d.]+) MHz")
_DERIVED = re.compile(r"Derived frequency constraint of (?P<mhz>[\d.]+) MHz for net (?P<net>.+)")
_GLOBAL_BUFFER, _GLOBAL_NET, _PAD = "$gbuf$", "$glbnet$", "$TRELLIS_IO_IN"
_SHORT_NAME = re.compile(r"^p(\d+)")

Clocks = dict[str, tuple[PrimitivePin, float]]  # the driver and the MHz of each, by its net


@dataclass(frozen=True)
class PackedDesign:
    """A netlist that nextpnr has packed into the primitives that it places."""

    nextpnr: Nextpnr
    board: Board
    folder: Path

    @staticmethod
    def of(nextpnr: Nextpnr, netlist: Netlist, constraints: str, board: Board) -> "PackedDesign":
        """Packs a netlist, unless that has been done."""
        options = [*nextpnr.part(board), "--pack-only"]
        options += ["--write", "packed.json", "--sdf", "delays.sdf"]

        def build(folder: Path) -> None:
            design = nextpnr.with_folded_registers(netlist.path)
            module = top_module(design)
            (folder / "names.json").write_text(json.dumps(_shorten_names(module)))
            clocks = constraints + _divided_clocks(module)
            nextpnr.run_on(json.dumps(design), clocks, options, folder, "Packing the logic")

        key = [nextpnr.version(), _code_key(), sha256(netlist.path.read_bytes()), constraints]
        folder = cached_build("packings", [*key, *options], "Packing the logic", build)
        return PackedDesign(nextpnr, board, folder)

    def placement(self, seed: int) -> Placement:
        """Its placement, which is made once for each seed."""

        def make() -> dict[str, Any]:
            module, graph = top_module(read_json(self.folder / "packed.json")), self._graph()
            clocks, fabric = dict(self._clocks(graph).values()), self._fabric(module["settings"])
            return vars(place(module["cells"], graph, clocks, fabric, seed))

        return Placement(**cached_json("placements", [self.folder.name, seed], "Placing", make))

    def route(self, seed: int) -> tuple[Path, dict[str, ClockTiming]]:
        """What `Nextpnr.place_and_route` gives."""
        placement, graph = self.placement(seed), self._graph()
        clocks = self._clocks(graph)
        options = [*self.nextpnr.routing_options(self.board, seed), "--no-pack"]
        aims = {name: mhz for name, (_, mhz) in clocks.items()}
        aims[core_clock(clocks)] = ROUTER_AIM * placement.fmax_mhz
        constraints = "".join(f'FREQUENCY NET "{x}" {mhz:.2f} MHz;\n' for x, mhz in aims.items())
        text = json.dumps(self._placed(placement.bels))

        def build(folder: Path) -> None:
            with_delays = [*options, "--sdf", "delays.sdf"]
            self.nextpnr.run_on(text, constraints, with_delays, folder, f"Routing, seed {seed}")

        key = [self.nextpnr.version(), sha256(text), constraints, *options]
        folder = cached_build("routes", key, "Routing", build)
        routed = read_sdf((folder / "delays.sdf").read_text())
        _check_analysis(routed, clocks, read_json(folder / "report.json")["fmax"])
        paths, names = critical_paths(replace(graph, wires=routed.wires)), self._names()

        def timing(driver: PrimitivePin, mhz: float) -> ClockTiming:
            path = paths[driver]
            named = [(ns, _SHORT_NAME.sub(lambda x: names[int(x[1])], at)) for ns, at in path]
            return ClockTiming(mhz, 1000 / path[-1][0], named)

        return folder, {name: timing(*x) for name, x in clocks.items() if x[0] in paths}

    def _placed(self, bels: dict[str, str]) -> dict[str, Any]:
        """The packed netlist, with the place of each primitive."""
        design: dict[str, Any] = read_json(self.folder / "packed.json")
        module = top_module(design)
        del module["settings"]["seed"]  # a netlist's settings overrule the command line
        for name, primitive in module["cells"].items():
            # As constraints, the places go through nextpnr's placer, which checks them. Places that
            # are bound on loading would let the router swap the inputs of a carry chain's LUTs.
            if name in bels:
                primitive["attributes"]["BEL"] = bels[name]
            # A port with no bits would be dropped, and then not be tied to its constant.
            pins = primitive["connections"]
            pins |= {port: ["x"] for port, bits in pins.items() if not bits}
        return design

    def _graph(self) -> TimingGraph:
        return read_sdf((self.folder / "delays.sdf").read_text())

    def _names(self) -> list[str]:
        return list(read_json(self.folder / "names.json"))

    def _clocks(self, graph: TimingGraph) -> Clocks:
        """The global clocks, with the core's first."""
        log = (self.folder / "log").read_text()
        found = (x for pattern in (_CONSTRAINED, _DERIVED) for x in pattern.finditer(log))
        nets = {x["net"] + end: float(x["mhz"]) for x in found for end in ("", _PAD)}
        clocks = {
            _GLOBAL_NET + net: ((_GLOBAL_BUFFER + net, "CLKO"), mhz)
            for net, mhz in nets.items()
            if (_GLOBAL_BUFFER + net, "CLKI") in graph.wires
        }
        return {name: clocks[name] for name in (core_clock(clocks), *clocks)}

    def _fabric(self, settings: dict[str, str]) -> Fabric:
        """The device, from the part of Project Trellis's database that comes with nextpnr."""
        family, size = settings["arch.type"].upper().split("_")
        database = Path(str(files(self.nextpnr.package))) / "share/trellis/database/ECP5"
        grade = "8_5G" if family.endswith("5G") else settings["arch.speed"].strip()
        return Fabric.read(database / f"LFE5U-{size}" / "tilegrid.json", grade)


def _check_analysis(routed: TimingGraph, clocks: Clocks, reported: dict[str, Any]) -> None:
    """Raises unless dfc's timing analysis, given the router's delays, agrees with the router's."""
    paths = critical_paths(routed)
    for name, timing in reported.items():
        if name not in clocks:
            raise BuildError(
                f"The clock {name} has no frequency, or no global buffer, so its timing cannot be "
                "checked. Give it a FREQUENCY in the board's constraints."
            )
        path, theirs = paths.get(clocks[name][0]), timing["achieved"]
        if not path or not math.isclose(1000 / path[-1][0], theirs, rel_tol=0.005):
            raise BuildError(
                f"dfc cannot reproduce nextpnr's {theirs:.4g} MHz for the clock {name}, so it "
                "cannot vouch for the timing. Install the nextpnr that the extra `boards` names."
            )


def _code_key() -> str:
    """A key of the code that turns a netlist into a placement."""
    flow = Path(__file__).parent
    sources = [flow.with_name("sdf.py"), *flow.glob("trellis_*.py")]
    sources += flow.with_name("place").glob("*.*")
    return key_of([path.read_bytes() for path in sorted(sources)])


def _shorten_names(module: JsonModule) -> list[str]:
    """Numbers a module's primitives, and drops what nextpnr does not need. Returns their names.

    The files of a full device are then smaller, and quicker to write.
    """
    names = list(module["cells"])
    module["cells"] = {f"p{n}": primitive for n, primitive in enumerate(module["cells"].values())}
    for primitive in module["cells"].values():
        for attribute in ("src", "hdlname", "module_not_derived"):
            primitive["attributes"].pop(attribute, None)
    kept = {}  # one name for each clock, and the ports' own
    for name, net in sorted(module["netnames"].items()):
        if CLOCK_ATTRIBUTE in net["attributes"] or name == "clock":
            kept[tuple(net["bits"])] = name
    kept |= {tuple(port["bits"]): name for name, port in module["ports"].items()}
    module["netnames"] = {name: module["netnames"][name] for name in kept.values()}
    return names


def _divided_clocks(module: JsonModule) -> str:
    """Constraints for the clocks that a netlist's own logic divides from the oscillator."""
    nets = {name: net["attributes"] for name, net in module["netnames"].items()}
    clocks = {name: x[CLOCK_ATTRIBUTE] for name, x in nets.items() if CLOCK_ATTRIBUTE in x}
    return "".join(f'FREQUENCY NET "{name}" {mhz};\n' for name, mhz in clocks.items())
