"""`dfc plot` and `dfc export`, which take a saved run."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dfc.tools.cli.options import Scale, given, option
from dfc.util.errors import DfcError


class Show(StrEnum):
    """What `dfc plot` can draw."""

    TRACES = "traces"
    FRAME = "frame"
    ACTIVATION = "activation"
    REPOLARISATION = "repolarisation"
    APD = "apd"
    VELOCITY = "velocity"
    FRONTS = "fronts"
    TIPS = "tips"
    COUNT = "count"
    ECG = "ecg"


_OF_MAP = ("name", "threshold", "beat")
_OPTIONS = {
    Show.TRACES: ("name",),
    Show.FRAME: ("name", "time"),
    Show.FRONTS: ("name", "threshold", "time", "layer"),
    Show.TIPS: ("name", "threshold", "layer"),
    Show.COUNT: ("name", "threshold", "layer"),
    Show.ECG: ("electrode",),
}

SavedRunPath = Annotated[Path, typer.Argument(metavar="F.npz", help="A saved run.")]
Name = Annotated[str | None, option("One recorded variable.", "NAME")]


def plot(
    run: SavedRunPath,
    out: Annotated[Path, option("A .png, .svg or .pdf file.", "FILE")],
    show: Annotated[Show, typer.Option(case_sensitive=False, help="What to draw.")] = Show.TRACES,
    name: Name = None,
    time: Annotated[float | None, option("Of a frame or fronts. Default: the end.", "MS")] = None,
    threshold: Annotated[float | None, option("Default: half way up.", "VOLTAGE")] = None,
    beat: Annotated[int | None, option("Of a map, from 0; -1 is the last.", "N")] = None,
    layer: Annotated[int | None, option("Of a slab's last axis, for fronts or tips.", "N")] = None,
    electrode: Annotated[
        list[str] | None, option("In mm from the first cell. Repeatable.", "30x0x0")
    ] = None,
) -> None:
    """Draw a saved run's traces, a map, its spiral tips or its pseudo-ECG."""
    from dfc import analysis
    from dfc.cardiac.sim.results.result import load_result
    from dfc.tools.cli import parsing

    asked = given(name=name, time=time, threshold=threshold, beat=beat, layer=layer)
    for odd in sorted({*asked, *given(electrode=electrode)} - {*_OPTIONS.get(show, _OF_MAP)}):
        raise DfcError(f"--{odd} does not apply to --show {show}. Leave it out.")
    result = load_result(run)
    when = float(result.t[-1]) if time is None and len(result.t) else time or 0.0
    sheet = given(threshold=threshold, plane=None if layer is None else (*[slice(None)] * 2, layer))
    match show:
        case Show.TRACES:
            analysis.plot_traces(result, out, name=name)
        case Show.FRAME:
            analysis.plot_frame(result, out, name=name, time=when)
        case Show.FRONTS:
            analysis.wavefronts(result, name, time=when, **sheet).plot(out)
        case Show.TIPS:
            analysis.spiral_tips(result, name, **sheet).plot(out)
        case Show.COUNT:
            analysis.spiral_tips(result, name, **sheet).plot_count(out)
        case Show.ECG if not electrode:
            raise DfcError("Say where the electrode is, in mm, as in --electrode 30x0x0.")
        case Show.ECG:
            analysis.pseudo_ecg(result, [*map(parsing.place, electrode or ())]).plot(out)
        case _:
            _plot_map(result, show, name, out, given(threshold=threshold, beat=beat))
    print(f"Wrote {out}")


def _plot_map(result: Any, show: Show, name: str | None, out: Path, options: Any) -> None:
    from dfc import analysis

    measures: dict[Show, Any] = {Show.APD: analysis.apd}
    measures[Show.REPOLARISATION] = analysis.repolarisation_times
    values = measures.get(show, analysis.activation_times)(result, name, **options)
    if not values.shape or values.shape != result.snapshot.shape:
        raise DfcError(
            "A map needs every cell of a tissue. SavedRunPath with --shape, and no --probe."
        )
    if show == Show.VELOCITY:
        analysis.velocities(values, result.dx).plot(out)
    else:
        label = "APD" if show == Show.APD else show
        analysis.plot_map(values, out, dx=result.dx, label=f"{label} (ms)")


def export(
    run: SavedRunPath,
    out: Annotated[Path, option("A .csv, .gif, .xdmf, .pvd, .vti, .vtu or .igb file.", "FILE")],
    name: Name = None,
    mesh: Annotated[Path | None, option("Write the values at this mesh's points.", "FILE")] = None,
    scale: Scale = None,
) -> None:
    """Write a saved run as a table, as an animation, for ParaView or for openCARP."""
    from dfc import analysis
    from dfc.cardiac.sim.results.result import load_result
    from dfc.tools.cli.meshes import named_mesh

    if scale is not None and not mesh:
        raise DfcError("--scale applies to a --mesh. Leave it out.")
    if mesh and mesh.exists() and out.exists() and out.samefile(mesh):
        raise DfcError(f"--out would replace the mesh {mesh}. Name another file.")
    analysis.export(
        load_result(run), out, name=name, mesh=named_mesh(mesh, scale) if mesh else None
    )
    print(f"Wrote {out}")
