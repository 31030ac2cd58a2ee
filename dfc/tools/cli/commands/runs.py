"""The commands that run something: `dfc simulate`, `dfc run` and `dfc check`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dfc.tools.cli import options as o
from dfc.tools.cli.options import SourceOptions, given, option, refuse, takes_source_options
from dfc.util.errors import DfcError


@takes_source_options
def simulate(
    source_options: SourceOptions,
    out: o.Out,
    duration: o.Duration = None,
    dt: o.Dt = None,
    method: o.Method = None,
    inputs: o.Inputs = None,
    sample: o.Sample = None,
    probes: o.Probes = None,
    record: o.Record = None,
    record_from: o.RecordFrom = None,
    resume: o.Resume = None,
    append: o.Append = False,
    spiral: Annotated[bool, option("Start from a spiral wave.", None, "--spiral")] = False,
    device: o.Device = None,
    mpi: o.Mpi = False,
) -> None:
    """Run the float64 reference."""
    from dfc.cardiac.simulation import simulate
    from dfc.tools.cli.invocation import Invocation, prepare_simulation, start_spiral, stepping
    from dfc.tools.cli.saving import run_and_save

    call = Invocation.of(resume, append, out)
    recorded = {"sample": sample, "probes": probes, "record": record, "record_from": record_from}
    tissue = prepare_simulation(call, source_options, duration, inputs=inputs, **recorded)
    call.choose_device(device)
    call.choose_ranks(mpi)
    step = stepping(call, tissue, dt, method)
    if spiral:
        start_spiral(call, tissue, source_options.stimuli, **step)
    run_and_save(out, lambda: simulate(tissue, **step, **call.options), call)


def run(
    out: o.Out,
    folder: o.SavedFolder = None,
    engine: Annotated[str | None, option("One of {engines}. Default: native.", "NAME")] = None,
    port: o.Port = None,
    cells: Annotated[int | None, option("Run a shorter cable than was compiled.", "N")] = None,
    duration: o.Duration = None,
    stimuli: o.Stimuli = None,
    settings: o.Settings = None,
    inputs: o.Inputs = None,
    sample: o.Sample = None,
    probes: o.Probes = None,
    record: o.Record = None,
    record_from: o.RecordFrom = None,
    resume: o.Resume = None,
    append: o.Append = False,
    on_overflow: o.OnOverflow = None,
    ticks: o.Ticks = None,
    memories: Annotated[
        list[str] | None, option("A kernel's memory, as --input.", "NAME=VALUES", "--memory")
    ] = None,
    waveform: Annotated[Path | None, option("Verilator's signals go here.", "F.vcd")] = None,
    device: o.Device = None,
    mpi: o.Mpi = False,
) -> None:
    """Run a saved design."""
    from dfc.driver.designs.kernel import KernelDesign
    from dfc.driver.designs.tissue import TissueDesign
    from dfc.tools.cli import parsing
    from dfc.tools.cli.invocation import Invocation, prepare_design_run, saved_design
    from dfc.tools.cli.saving import run_and_save

    call = Invocation.of(resume, append, out)
    design = saved_design(call, folder)
    running = given(engine=engine and parsing.engine(engine), waveform=waveform, port=port)
    running |= given(on_overflow=on_overflow and on_overflow.lower())
    if isinstance(design, TissueDesign):
        refuse("tissue", ticks=ticks, memory=memories)
        resized = prepare_design_run(
            call,
            design,
            cells=cells,
            duration=duration,
            stimuli=stimuli,
            settings=settings,
            running=running,
            inputs=inputs,
            sample=sample,
            probes=probes,
            record=record,
            record_from=record_from,
        )
        call.choose_device(device)
        call.choose_ranks(mpi)
        run_and_save(out, lambda: resized.run(**call.options), call)
    else:
        assert isinstance(design, KernelDesign)
        refuse("kernel", duration=duration, stimulus=stimuli, sample=sample, probe=probes)
        refuse("kernel", record=record, record_from=record_from)
        refuse("kernel", cells=cells, resume=resume, device=device, mpi=mpi or None)
        running |= {
            "streams": parsing.series(inputs, "--input"),
            "scalars": parsing.settings(settings),
            "memories": parsing.series(memories, "--memory"),
            "ticks": ticks,
        }
        for wrap in run_and_save(out, lambda: design.run(**running)).wraps or ():
            print(f"warning: {wrap}", file=sys.stderr)


@takes_source_options
def check(
    source_options: SourceOptions,
    duration: o.Duration = None,
    dt: o.Dt = None,
    method: o.Method = None,
    tolerance: Annotated[float | None, option("For a design. Default: its own.", "ERROR")] = None,
    cells: Annotated[int | None, option("Run a shorter cable than was compiled.", "N")] = None,
    inputs: o.Inputs = None,
    sample: o.Sample = None,
    probes: o.Probes = None,
    record: o.Record = None,
    record_from: o.RecordFrom = None,
    resume: o.Resume = None,
    as_json: Annotated[bool, option("Print the findings as JSON.", None, "--json")] = False,
) -> None:
    """Measure the error of one run. SOURCE may be a design's folder. Exits 1 if it misses."""
    from dfc.cardiac.tissue.tissue import Tissue
    from dfc.driver.check import check
    from dfc.driver.designs.tissue import TissueDesign
    from dfc.tools.cli.invocation import (
        Invocation,
        prepare_design_run,
        prepare_simulation,
        saved_design,
        stepping,
    )

    call = Invocation.of(resume)
    recorded = {"sample": sample, "probes": probes, "record": record, "record_from": record_from}
    folder = Path(source_options.source) if source_options.source else None
    step: dict[str, Any] = {"dt": dt, "method": method}
    if folder.is_dir() if folder else call.earlier and "design" in call.earlier.files:
        own = ("source", "stimuli", "settings")
        refuse("design", **{name: x for name, x in vars(source_options).items() if name not in own})
        design = saved_design(call, folder)
        if not isinstance(design, TissueDesign):
            raise DfcError(f"{folder} holds a kernel, which has no step. Try `dfc cosim`.")
        source: Tissue | TissueDesign = prepare_design_run(
            call,
            design,
            cells=cells,
            duration=duration,
            stimuli=source_options.stimuli,
            settings=source_options.settings,
            running={},
            inputs=inputs,
            **recorded,
        )
    else:
        refuse("model", cells=cells)
        source = prepare_simulation(call, source_options, duration, inputs=inputs, **recorded)
        step = stepping(call, source, dt, method)
    found = check(source, **given(tolerance=tolerance, **step), **call.options)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
    raise typer.Exit(0 if found.passed else 1)
