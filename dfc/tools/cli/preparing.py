"""From the options of `dfc simulate` and `dfc run`, and from `--resume`, to what is run."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from dfc.cardiac.sim.provenance import describe, plain
from dfc.tools.cli import parsing
from dfc.tools.cli.arrays import names_array
from dfc.tools.cli.earlier import Earlier, note, time_left
from dfc.tools.cli.invocation import Invocation, word
from dfc.tools.cli.named_files import NamedFile
from dfc.tools.cli.running import given, recording
from dfc.tools.cli.subject import Subject
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name

# The arguments of `Tissue` that options give, and those that only a script does.
SHAPING = ("shape", "dx", "diffusion", "fibres", "mask", "periodic", "activation")
SCRIPTED = ("parameters", "cell_types")


def for_simulate(
    call: Invocation, subject: Subject, duration: float | None, **recorded: Any
) -> Any:
    """Fills in `call`, and gives the tissue."""
    from dfc.cardiac.model.model import Model
    from dfc.cardiac.tissue.tissue import as_tissue

    earlier = call.earlier
    subject = _with_source(subject, earlier)
    found = subject.cardiac()
    base = as_tissue(found)
    _note_source(call, subject)

    model = base.given["model"]
    initial, typed = parsing.split_settings(subject.settings, model.initial)
    typed = by_full_name(typed, model.parameters, "parameter", "--set")
    before = earlier.command.get("set", {}) if earlier else {}
    known = {*model.initial, *model.parameters}
    settings = {name: x for name, x in before.items() if name in known} | typed | initial
    texts = [f"{name}={value!r}" for name, value in settings.items()]
    kept = _kept_shaping(call, subject, whole=isinstance(found, Model))
    tissue = replace(subject, settings=texts).changed(found, kept)

    call.unchanged, call.cells, call.command["set"] = describe(base), tissue.grid.cells, settings
    call.parameters = {name: x for name, x in settings.items() if name in model.parameters}
    call.take(given(duration=duration) | recording(**recorded, axes=len(tissue.shape)), initial)
    if earlier:
        earlier.note_changes(call.unchanged["model"], unless=settings)
        call.options["resume"] = earlier.without(settings, stimuli=bool(subject.stimuli))
        call.command["spiral"] = earlier.command.get("spiral", False)
    return tissue


def stepping(call: Invocation, tissue: Any, dt: float | None, method: str | None) -> dict[str, Any]:
    """A run that is only being finished keeps its step, and so gives the bits of a whole one."""
    earlier = call.earlier
    if earlier and dt is not None:
        method = method or earlier.options.get("method")
    elif earlier and method is None and _only_finishes(call, earlier, tissue):
        dt, method = earlier.result.dt, earlier.result.method
        call.chosen = earlier.options.get("chosen", [])
    return {"dt": dt, "method": method}


def _only_finishes(call: Invocation, earlier: Earlier, tissue: Any) -> bool:
    options, before = call.options, earlier.provenance
    if not before or options["duration"] > time_left(earlier.result) or options["initial"]:
        return False
    now = describe(tissue)["tissue"]
    return bool(
        call.unchanged
        and call.unchanged["model"] == before["model"]
        and call.command["set"] == earlier.command.get("set", {})
        and all(now[x] == before["tissue"].get(x) for x in ("dx", "diffusion", "fibres"))
        and (
            now["paces_itself"]
            or now["stimuli"] in (before["tissue"]["stimuli"], earlier.options["stimuli"])
        )
        and plain(options.get("inputs", {})).items() <= earlier.options["inputs"].items()
    )


def start_spiral(call: Invocation, tissue: Any, stimuli: Any, **step: Any) -> None:
    """The model's own pacing would reach every cell and end the spiral, so it is left out."""
    from dfc.cardiac.protocols.reentry import spiral

    if call.earlier and call.command["spiral"]:
        note(f"--spiral was applied in {call.earlier.path}, and is not again.")
    elif call.earlier:
        raise DfcError("--spiral and --resume both say where to start. Keep one.")
    else:
        own = not stimuli and tissue.paces_itself
        call.options |= given(initial=spiral(tissue, **step), stimuli=[] if own else None)
        call.command["spiral"] = True


def _with_source(subject: Subject, earlier: Earlier | None) -> Subject:
    from dfc.tools.cli.sources import Kind, split_source

    saved = earlier.command if earlier else {}
    if subject.source is None:
        if not earlier:
            raise DfcError("Name a SOURCE, or a saved run to --resume.")
        subject = replace(subject, source=_saved_source(earlier))
    if split_source(subject.source)[0] is not Kind.FILE:
        return subject
    return replace(
        subject,
        voltage=subject.voltage or saved.get("voltage"),
        stimulus_variable=subject.stimulus_variable or saved.get("stimulus_variable"),
    )


def _saved_source(earlier: Earlier) -> str:
    """A saved run may come from anyone, so a script that only it names is never run."""
    from dfc.tools.cli.sources import Kind, split_source

    file, source = earlier.files.get("source"), earlier.command.get("source")
    if source is None:
        model = earlier.provenance.get("model", {}).get("name")
        raise DfcError(
            f"{earlier.path} does not say where its model{f', {model},' if model else ''} came "
            "from. Name it as SOURCE."
        )
    text = f"{word(file.path)}{source}" if file else str(source)
    if split_source(text)[0] is Kind.SCRIPT:
        raise DfcError(
            f"{earlier.path} came from a script, which is run only if you name it. If you trust "
            f"it, give it as SOURCE: {shlex.quote(text)}"
        )
    if file:
        file.checked("SOURCE")
    return text


def _note_source(call: Invocation, subject: Subject) -> None:
    """Of a file, the entry "source" is what follows its path."""
    from dfc.tools.cli.sources import Kind, split_source

    kind, head, _ = split_source(subject.source)
    call.words = ["simulate", word(subject.source)]
    call.command |= given(voltage=subject.voltage, stimulus_variable=subject.stimulus_variable)
    call.command["source"] = subject.source
    if kind is not Kind.BUILT_IN:
        call.files["source"] = NamedFile.of(head)
        call.command["source"] = subject.source.removeprefix(head)


def _kept_shaping(call: Invocation, subject: Subject, *, whole: bool) -> dict[str, Any]:
    """A model takes the `whole` of the earlier tissue. A script's takes what options changed."""
    typed = {name for name in SHAPING if getattr(subject, name) is not None}
    typed |= {"mask", "shape"} if subject.mask or subject.mesh else set()
    for name in ("diffusion", "fibres"):
        if name in typed and names_array(text := getattr(subject, name)):
            call.files[name] = NamedFile.of(text)
    names = set[str]()
    if earlier := call.earlier:
        names = {*SHAPING} if whole else {*SHAPING} & {*earlier.command.get("tissue", ())}
        names -= typed
        call.files |= {name: file for name, file in earlier.files.items() if name in names}
    call.command["tissue"] = sorted(typed | names)
    return earlier.tissue([*sorted(names), *(SCRIPTED if whole else ())]) if earlier else {}


def saved_design(call: Invocation, folder: Path | None) -> Any:
    """The design in `folder`, or else the very one that the earlier run used."""
    from dfc.driver.folder import load_design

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
    call.words, call.files["design"] = ["run", word(folder)], NamedFile(folder, None)
    return design


def for_run(
    call: Invocation,
    design: Any,
    *,
    cells: int | None,
    duration: float | None,
    stimuli: list[str] | None,
    settings: list[str] | None,
    running: dict[str, Any],
    **recorded: Any,
) -> Any:
    """Fills in `call`, and gives the design at its length. `running` is how, and on what."""
    earlier = call.earlier
    if earlier and earlier.provenance.get("design"):
        running = {name: earlier.options[name] for name in ("engine", "on_overflow")} | running
        if cells is None and design._setup.grid.shape != earlier.result.snapshot.shape:
            cells = earlier.command.get("cells")
    design = design if cells is None else design.resized(cells)
    grid = design._setup.grid
    initial, parameters = parsing.split_settings(settings, design.states)
    options = given(duration=duration, stimuli=parsing.stimuli(stimuli), parameters=parameters)
    options |= {"initial": initial, **running, **recording(**recorded, axes=len(grid.shape))}
    call.take(options, initial)
    call.cells = grid.cells
    call.command |= given(cells=cells, spiral=earlier and earlier.command.get("spiral"))
    call.words += ["--port", word(running["port"])] if "port" in running else []
    return design
