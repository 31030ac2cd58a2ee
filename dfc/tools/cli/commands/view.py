"""`dfc view`, and the scene that it makes of a mesh, a design or a saved run."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dfc.tools.cli import options as o
from dfc.tools.cli.options import given, option, refuse
from dfc.util.errors import DfcError

if TYPE_CHECKING:
    from dfc.tools.viewer.scene import Scene

What = Annotated[
    Path | None,
    typer.Argument(
        metavar="WHAT",
        help="A mesh file, a folder that `dfc compile` wrote, or a saved .npz run. "
        "Default: two ventricles.",
        show_default=False,
    ),
]


def view(
    what: What = None,
    spacing: Annotated[float | None, option("Of the ventricles' points. Default: 2.", "MM")] = None,
    scale: Annotated[float | None, option("Multiplies a mesh: 10 for one in cm.", "BY")] = None,
    refine: Annotated[int | None, option("Times to halve a mesh's edges.", "N")] = None,
    tags: Annotated[str | None, option("The mesh file's array of regions.", "NAME")] = None,
    span: Annotated[int | None, option("How long a point is excited. Default: 200.", "MS")] = None,
    delay_per_mm: Annotated[float | None, option("The automaton's -C. Default: 2.", "MS")] = None,
    engine: Annotated[
        str | None, option("Runs a design, or a mesh's kernel: {engines}.", "NAME")
    ] = None,
    port: o.Port = None,
    device: o.Device = None,
    stimuli: o.Stimuli = None,
    settings: Annotated[
        list[str] | None,
        option("A parameter, an input or an initial state. Repeatable.", "NAME=VALUE", "--set"),
    ] = None,
    on_overflow: o.OnOverflow = None,
    http_port: Annotated[
        int,
        typer.Option(min=0, max=65535, metavar="N", help="Of the page. 0 takes any that is free."),
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Show a heart mesh or a design live, or play a saved run, in the browser."""
    import threading
    import webbrowser

    from dfc.tools.cli import parsing
    from dfc.tools.viewer.server import Server

    of_mesh: dict[str, Any] = {"spacing": spacing, "scale": scale, "refine": refine, "tags": tags}
    of_mesh |= {"span": span, "delay_per_mm": delay_per_mm}
    of_design: dict[str, Any] = {"port": port, "on_overflow": on_overflow}
    of_design |= {"stimulus": stimuli, "set": settings}
    engine, device = engine and parsing.engine(engine), device and device.lower()
    if what is not None and not what.exists():
        raise DfcError(f"There is no {what}. Name a mesh file, a design's folder or an .npz run.")
    if what is not None and (what.is_dir() or what.name == "design.json"):
        refuse("design", **of_mesh)
        scene = _design(what, engine or "native", of_design | {"device": device})
    elif what is not None and what.suffix.lower() == ".npz":
        refuse("saved run", engine=engine, device=device, **of_mesh, **of_design)
        scene = _saved_run(what)
    else:
        refuse("mesh", **of_design)
        scene = _heart(what, engine, device or "cpu", **of_mesh)

    with Server(scene, http_port) as server, suppress(KeyboardInterrupt):
        print(f"Showing {scene.title} at {server.url} until you press Ctrl-C.", flush=True)
        if browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()


def _heart(
    path: Path | None,
    engine: str | None,
    device: str,
    spacing: float | None,
    scale: float | None,
    refine: int | None,
    tags: str | None,
    **rules: Any,
) -> "Scene":
    from dfc.cardiac.tissue.meshes.mesh import Mesh
    from dfc.driver.automaton import Automaton
    from dfc.tools.viewer.heart_scene import HeartScene
    from dfc.util.checks import not_negative, positive
    from dfc.util.progress import progress

    with progress("Preparing the mesh"):
        if path is None:
            refuse("generated mesh", tags=tags)
            mesh = Mesh.ventricles(**given(spacing=spacing))
        else:
            refuse("mesh file", spacing=spacing)
            mesh = Mesh.read(path, tags=tags)
        mesh = mesh if scale is None else mesh.scaled(positive(scale, "--scale"))
        for _ in range(int(not_negative(refine or 0, "--refine"))):
            mesh = mesh.refined()
        automaton = Automaton(mesh, **given(**rules))
        return HeartScene(automaton, path.name if path else "Ventricles", engine, device)


def _design(folder: Path, engine: str, options: dict[str, Any]) -> "Scene":
    from dfc.driver.designs.loading import load_design
    from dfc.driver.designs.tissue import TissueDesign
    from dfc.tools.cli import parsing
    from dfc.tools.viewer.tissue_scene import TissueScene

    design = load_design(folder)
    if not isinstance(design, TissueDesign):
        raise DfcError(f"{folder} holds a kernel, which has no tissue to show. Try `dfc run`.")
    initial, settings = parsing.split_settings(options["set"], design.states)
    return TissueScene(
        design,
        engine,
        settings=settings,
        initial=initial,
        stimuli=parsing.stimuli(options["stimulus"]),
        **given(**{name: options[name] for name in ("port", "on_overflow", "device")}),
    )


def _saved_run(path: Path) -> "Scene":
    from dfc.cardiac.sim.results.result import load_result
    from dfc.tools.viewer.playback_scene import PlaybackScene

    return PlaybackScene(load_result(path), path.name)
