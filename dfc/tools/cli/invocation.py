"""One `dfc simulate`, `dfc run` or `dfc check` of a tissue, from options to provenance.

The command line and any run to resume are merged into the options of the run. What the command said
is then saved with the result, so that it can be resumed in turn.
"""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.model.model import Model
from dfc.cardiac.sim.provenance import Description, as_text, describe, plain
from dfc.cardiac.sim.results.joining import joined
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.sim.gpu.choosing import CPU, checked_device
from dfc.tools.cli import parsing
from dfc.tools.cli.arrays import names_array
from dfc.tools.cli.meshes import BUILT_IN
from dfc.tools.cli.options import SourceOptions, given
from dfc.tools.cli.saved_run import NamedFile, SavedRun, note, time_left
from dfc.tools.cli.sources import SourceKind, find_cardiac, make_tissue, split_source
from dfc.util.errors import DfcError
from dfc.util.mpi.communicator import world
from dfc.util.names import by_full_name

if TYPE_CHECKING:
    from dfc.driver.designs.design import Design
    from dfc.driver.designs.tissue import TissueDesign


# The arguments of `Tissue` that options give, and those that only a script does.
SHAPING = (
    "shape",
    "dx",
    "diffusion",
    "extracellular",
    "bath",
    "fibres",
    "sheets",
    "mask",
    "periodic",
    "activation",
    "repolarisation",
)
CONDUCTION = ("diffusion", "extracellular", "bath", "fibres", "sheets")  # each may name a file
FROM_MESH = ("shape", "mask", "origin", "tags", "fibres", "sheets")
SCRIPTED = ("parameters", "cell_types")


@dataclass
class Invocation:
    """What one command asks of a tissue's run, and what is saved of that with the result."""

    earlier: SavedRun | None  # the run that it resumes
    append: bool
    arguments: list[str] = field(
        default_factory=list
    )  # what a command that finishes it must repeat
    options: dict[str, Any] = field(default_factory=dict)  # of the run
    cells: int = 1
    command: dict[str, Any] = field(default_factory=dict)  # for the provenance
    files: dict[str, NamedFile] = field(default_factory=dict)  # by option
    # `simulate` builds --set and --stimulus into its tissue. They are saved as options of the run
    # on the unchanged source, so that they are kept whichever way it is resumed.
    unchanged: Description | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    chosen: list[str] | None = None  # what dfc chose of a step that the command only passes on

    @staticmethod
    def of(resume: Path | None, append: bool = False, out: Path | None = None) -> "Invocation":
        """Starts one from `--resume`, `--append` and `--out`."""
        if append and not resume:
            raise DfcError("--append keeps the samples of an earlier run. Name it with --resume.")
        return Invocation(SavedRun(resume, out) if resume else None, append)

    def merge_options(self, options: dict[str, Any], initial: dict[str, float]) -> None:
        """Sets the run's options: those typed, over the earlier run's. `initial` is from --set."""
        self.options, self.command["initial"] = options, initial
        if earlier := self.earlier:
            taken = earlier.run_options(append=self.append)
            if self.append and len(earlier.result.t) and {"probes", "record"} & options.keys():
                raise DfcError("--append records what the earlier run did. Drop --probe, --record.")
            self.options = {"resume": earlier.result, **taken, **options}
            self.options["initial"] = earlier.unapplied(initial)
            numbers = {name: x for name, x in earlier.initial().items() if np.isscalar(x)}
            self.command["initial"] = numbers | initial
        if "duration" not in self.options:
            raise DfcError("Say how long to run, with --duration MS.")

    def choose_device(self, typed: str | None) -> None:
        """Sets the run's device: that of `--device`, or else the earlier run's."""
        saved = self.earlier and self.earlier.options.get("device")
        self.options["device"] = checked_device(typed.lower() if typed else saved or CPU)

    def choose_ranks(self, mpi: bool) -> None:
        """Divides the run if `--mpi` is given. An earlier run's ranks do not carry over."""
        if mpi:
            self.options["comm"] = world()

    def least_bytes(self) -> float:
        """A lower bound on the recording's size. It is 0 for the default sampling."""
        options, start = self.options, self.earlier.result.snapshot.time if self.earlier else 0.0
        sample = options.get("sample")
        if not isinstance(sample, int | float) or not sample > 0:
            return 0
        recorded = options["duration"] - max(options.get("record_from", 0) - start, 0)
        cells = len(options.get("probes") or ()) or self.cells
        return float(8 * recorded / sample * cells * max(len(options.get("record") or ()), 1))

    def appended(self, result: Result) -> Result:
        """The result, with the earlier run's samples in front if `--append` asks for them."""
        if not (self.append and self.earlier):
            return result
        try:
            return joined(self.earlier.result, result)
        except (DfcError, OSError) as error:
            note(f"The earlier samples are only in {self.earlier.path}: {error}")
            return result

    def with_command(self, result: Result, path: Path) -> Result:
        """The result with this command in its provenance, to be saved at `path`."""
        if not (kept := result.conditions):
            return result
        about = kept.described()
        files = {option: file.to_json(path) for option, file in self.files.items()}
        about["command"] = {**self.command, "files": files}
        if self.chosen is not None:
            about["options"]["chosen"] = self.chosen
        if self.unchanged:
            about["model"], tissue = self.unchanged["model"], self.unchanged["tissue"]
            own = ("stimuli", "paces_itself", "cell_types", "parameters")
            about["tissue"] |= {name: tissue[name] for name in own}
            about["options"]["parameters"] |= self.parameters
            if not self.earlier:
                about["options"]["initial"] = self.command["initial"] | about["options"]["initial"]
        built_in = {name: np.array(x, np.float64) for name, x in self.parameters.items()}
        kept = replace(kept, provenance=as_text(about), parameters={**kept.parameters, **built_in})
        return replace(result, conditions=kept)

    def finishing_command(self, result: Result, saved: Path, out: Path) -> str:
        """The command that writes `out` as if the run had never stopped."""
        rest = [
            "--resume",
            path_argument(saved),
            "--duration",
            f"{time_left(result):.15g}",
            "--append",
        ]
        command = ["dfc", *self.arguments]
        if comm := self.options.get("comm"):
            command = ["mpiexec", "-n", str(comm.size), *command, "--mpi"]
        return shlex.join([*command, *rest, "--out", path_argument(out)])


def path_argument(path: str | Path) -> str:
    """A path in a form that no command takes for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def prepare_simulation(
    call: Invocation, source_options: SourceOptions, duration: float | None, **recorded: Any
) -> Tissue:
    """Fills in `call` for a run in float64, and gives the tissue."""
    earlier = call.earlier
    source_options = _with_source(source_options, earlier)
    found = find_cardiac(source_options)
    base = as_tissue(found)
    _note_source(call, source_options)

    model = base.given["model"]
    initial, typed = parsing.split_settings(source_options.settings, model.initial)
    typed = by_full_name(typed, model.parameters, "parameter", "--set")
    before = earlier.command.get("set", {}) if earlier else {}
    known = {*model.initial, *model.parameters}
    settings = {name: x for name, x in before.items() if name in known} | typed | initial
    texts = [f"{name}={value!r}" for name, value in settings.items()]
    kept = _kept_shaping(call, source_options, whole=isinstance(found, Model))
    tissue = make_tissue(found, replace(source_options, settings=texts), kept)

    call.unchanged, call.cells, call.command["set"] = describe(base), tissue.grid.cells, settings
    call.parameters = {name: x for name, x in settings.items() if name in model.parameters}
    call.merge_options(
        given(duration=duration) | _recording(**recorded, axes=len(tissue.shape)), initial
    )
    if earlier:
        earlier.note_changes(call.unchanged["model"], unless=settings)
        call.options["resume"] = earlier.without(settings, stimuli=bool(source_options.stimuli))
        call.command["spiral"] = earlier.command.get("spiral", False)
    return tissue


def stepping(
    call: Invocation, tissue: Tissue, dt: float | None, method: str | None
) -> dict[str, Any]:
    """The dt and method. A run that is only being finished keeps its own, and so its bits."""
    earlier = call.earlier
    if earlier and dt is not None:
        method = method or earlier.options.get("method")
    elif earlier and method is None and _only_finishes(call, earlier, tissue):
        dt, method = earlier.result.dt, earlier.result.method
        call.chosen = earlier.options.get("chosen", [])
    return {"dt": dt, "method": method}


def _only_finishes(call: Invocation, earlier: SavedRun, tissue: Tissue) -> bool:
    """Whether the command asks for no more than what the earlier run had left to do."""
    options, before = call.options, earlier.provenance
    if not before or options["duration"] > time_left(earlier.result) or options["initial"]:
        return False
    now = describe(tissue)["tissue"]
    return bool(
        call.unchanged
        and call.unchanged["model"] == before["model"]
        and call.command["set"] == earlier.command.get("set", {})
        and all(now.get(x) == before["tissue"].get(x) for x in ("dx", *CONDUCTION))
        and (
            now["paces_itself"]
            or now["stimuli"] in (before["tissue"]["stimuli"], earlier.options["stimuli"])
        )
        and plain(options.get("inputs", {})).items() <= earlier.options["inputs"].items()
    )


def start_spiral(call: Invocation, tissue: Tissue, stimuli: list[str] | None, **step: Any) -> None:
    """Makes the run start from a spiral wave, unless it resumes one that did."""
    from dfc.cardiac.protocols.reentry import spiral

    if call.earlier and call.command["spiral"]:
        note(f"--spiral was applied in {call.earlier.path}, and is not again.")
    elif call.earlier:
        raise DfcError("--spiral and --resume both say where to start. Keep one.")
    else:
        # The model's own pacing would reach every cell and end the spiral, so it is left out.
        own = not stimuli and tissue.paces_itself
        call.options |= given(initial=spiral(tissue, **step), stimuli=[] if own else None)
        call.command["spiral"] = True


def _with_source(source_options: SourceOptions, earlier: SavedRun | None) -> SourceOptions:
    """Takes from the earlier run whichever of SOURCE and its variables' roles are not given."""
    saved = earlier.command if earlier else {}
    if source_options.source is None:
        if not earlier:
            raise DfcError("Name a SOURCE, or a saved run to --resume.")
        source_options = replace(source_options, source=_saved_source(earlier))
    if split_source(source_options.source)[0] is not SourceKind.FILE:
        return source_options
    return replace(
        source_options,
        voltage=source_options.voltage or saved.get("voltage"),
        stimulus_variable=source_options.stimulus_variable or saved.get("stimulus_variable"),
    )


def _saved_source(earlier: SavedRun) -> str:
    """The earlier run's SOURCE. The file may come from anyone, so a script is refused."""
    file, source = earlier.files.get("source"), earlier.command.get("source")
    if source is None:
        model = earlier.provenance.get("model", {}).get("name")
        raise DfcError(
            f"{earlier.path} does not say where its model{f', {model},' if model else ''} came "
            "from. Name it as SOURCE."
        )
    text = f"{path_argument(file.path)}{source}" if file else str(source)
    if split_source(text)[0] is SourceKind.SCRIPT:
        raise DfcError(
            f"{earlier.path} came from a script, which is run only if you name it. If you trust "
            f"it, give it as SOURCE: {shlex.quote(text)}"
        )
    if file:
        file.checked("SOURCE")
    return text


def _note_source(call: Invocation, source_options: SourceOptions) -> None:
    """Records SOURCE in `call`. For a file, the entry "source" is what follows its path."""
    kind, head, _ = split_source(source_options.source)
    call.arguments = ["simulate", path_argument(source_options.source)]
    call.command |= given(
        voltage=source_options.voltage, stimulus_variable=source_options.stimulus_variable
    )
    call.command["source"] = source_options.source
    if kind is not SourceKind.BUILT_IN:
        call.files["source"] = NamedFile.of(head)
        call.command["source"] = source_options.source.removeprefix(head)


def _kept_shaping(
    call: Invocation, source_options: SourceOptions, *, whole: bool
) -> dict[str, Any]:
    """The arguments of `Tissue` that the earlier run supplies.

    A model takes the `whole` of the earlier tissue. A script's tissue takes only what options
    changed.
    """
    typed = {name for name in SHAPING if getattr(source_options, name) is not None}
    for name in CONDUCTION:
        if name in typed and names_array(text := getattr(source_options, name)):
            call.files[name] = NamedFile.of(text)
    typed |= {"mask", "shape"} if source_options.mask else set()
    typed |= {"sheets"} if source_options.fibres else set()  # they belong to the fibres
    earlier, names, meshed = call.earlier, set[str](), set[str]()
    if source_options.mesh:
        call.files["mesh"], meshed = NamedFile.of(source_options.mesh), {*FROM_MESH}
        call.command["mesh"] = {"scale": source_options.scale, "helix": source_options.helix}
        call.command["mesh"]["built_in"] = source_options.mesh == BUILT_IN
        typed |= meshed - {x for x in ("fibres", "sheets") if earlier and earlier.was_typed(x)}
    if earlier:
        known = {*SHAPING, *FROM_MESH}
        names = (known if whole else known & {*earlier.command.get("tissue", ())}) - typed
        call.files |= {name: file for name, file in earlier.files.items() if name in names}
        if "mesh" in earlier.files and "fibres" in names - meshed:
            call.files["mesh"], call.command["mesh"] = (
                earlier.files["mesh"],
                earlier.command["mesh"],
            )
    call.command["tissue"] = sorted(typed | names)
    return earlier.tissue([*sorted(names), *(SCRIPTED if whole else ())]) if earlier else {}


def saved_design(call: Invocation, folder: Path | None) -> "Design":
    """The design in `folder`, or else the very one that the earlier run used."""
    from dfc.driver.designs.loading import load_design

    earlier, named = call.earlier, folder is not None
    if folder is None:
        if not earlier or "design" not in earlier.files:
            raise DfcError("Name a design's DIR, or --resume a run that `dfc run` saved.")
        folder = earlier.files["design"].checked("DIR")
    design = load_design(folder)
    if earlier and not named:
        identity = (earlier.provenance["design"] or {}).get("identity")
        if identity != f"{design.hardware.ports.identity:08x}":
            raise DfcError(f"{folder} has changed since {earlier.path} was run. Give DIR again.")
    call.arguments, call.files["design"] = ["run", path_argument(folder)], NamedFile(folder, None)
    return design


def prepare_design_run(
    call: Invocation,
    design: "TissueDesign",
    *,
    cells: int | None,
    duration: float | None,
    stimuli: list[str] | None,
    settings: list[str] | None,
    running: dict[str, Any],
    **recorded: Any,
) -> "TissueDesign":
    """Fills in `call` for a design's run, and gives the design resized to `cells`.

    `running` has the options of the engine.
    """
    earlier = call.earlier
    if earlier and earlier.provenance.get("design"):
        running = {name: earlier.options[name] for name in ("engine", "on_overflow")} | running
        if cells is None and design.setup.grid.shape != earlier.result.snapshot.shape:
            cells = earlier.command.get("cells")
    design = design if cells is None else design.resized(cells)
    grid = design.setup.grid
    initial, parameters = parsing.split_settings(settings, design.states)
    options = given(duration=duration, stimuli=parsing.stimuli(stimuli), parameters=parameters)
    options |= {"initial": initial, **running, **_recording(**recorded, axes=len(grid.shape))}
    call.merge_options(options, initial)
    call.cells = grid.cells
    call.command |= given(cells=cells, spiral=earlier and earlier.command.get("spiral"))
    call.arguments += ["--port", path_argument(running["port"])] if "port" in running else []
    return design


def _recording(
    inputs: list[str] | None,
    sample: str | None,
    probes: list[str] | None,
    record: list[str] | None,
    record_from: float | None,
    *,
    axes: int,
) -> dict[str, Any]:
    """The inputs and what to record, as far as they were given. The tissue has so many `axes`."""
    options = given(inputs=parsing.inputs(inputs) or None, record_from=record_from)
    if sample is not None:
        options["sample"] = parsing.sample(sample)
    if probes:
        options["probes"] = parsing.probes(probes, axes)
    if record:
        options["record"] = parsing.names(record)
    return options
