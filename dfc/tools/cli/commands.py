"""The commands. Each imports what it needs when it runs, so that `dfc --help` is quick."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dfc.tools.cli import options as o
from dfc.tools.cli.options import option
from dfc.tools.cli.running import given, protocol, recording, refuse
from dfc.tools.cli.subject import Subject, takes_subject
from dfc.tools.cli.tools import setup
from dfc.util.errors import DfcError

app = typer.Typer(
    help="A dataflow hardware compiler for heart cells and stream kernels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(setup)


@app.command()
def info(source: o.Source, voltage: o.Voltage = None, stimulus_variable: o.Paced = None) -> None:
    """List a model's states, parameters and gates, and a dt that suits it."""
    from dfc.tools.cli.info import describe
    from dfc.tools.cli.sources import find_source, is_cardiac

    found = find_source(source, voltage=voltage, stimulus=stimulus_variable)
    if not is_cardiac(found):
        raise DfcError(f"{source} is a kernel, which has no equations. Try `dfc compile`.")
    print(describe(found))


@app.command()
@takes_subject
def simulate(
    subject: Subject,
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
) -> None:
    """Run the float64 reference."""
    from dfc.cardiac.simulation import simulate
    from dfc.tools.cli.invocation import Invocation
    from dfc.tools.cli.preparing import for_simulate, start_spiral, stepping
    from dfc.tools.cli.writing import write

    call = Invocation.of(resume, append, out)
    recorded = {"sample": sample, "probes": probes, "record": record, "record_from": record_from}
    tissue = for_simulate(call, subject, duration, inputs=inputs, **recorded)
    step = stepping(call, tissue, dt, method)
    if spiral:
        start_spiral(call, tissue, subject.stimuli, **step)
    write(out, lambda: simulate(tissue, **step, **call.options), call)


@app.command()
@takes_subject
def compile(
    subject: Subject,
    out: Annotated[Path, option("The folder to write.", "DIR")],
    dt: o.Dt = None,
    method: o.Method = None,
    precision: Annotated[str | None, option("auto (the default), float, or 8,24.", "HOW")] = None,
    tolerance: Annotated[float | None, option("Against float64. Default: 0.002.", "ERROR")] = None,
    calibrate: Annotated[
        list[Path] | None, option("A saved run to tune for too. Repeatable.", "F.npz")
    ] = None,
    runtime: o.Runtime = None,
    max_stimuli: o.MaxStimuli = None,
    pipes: Annotated[str | None, option("Cells a clock, or auto. Default: 1.", "N")] = None,
    budget: Annotated[str | None, option("For --pipes auto: 0.5, or dsp=40,bram=9.", "HOW")] = None,
    memory: Annotated[str | None, option("chip or external. Default: auto.", "WHERE")] = None,
    interval: Annotated[int | None, option("Clocks a cell, sharing operators.", "N")] = None,
    target: Annotated[str, option("ulx3s-85f (the default), vu9p, ...", "NAME")] = "ulx3s-85f",
    clock_mhz: Annotated[float | None, option("Default: the target's.", "MHZ")] = None,
    name: Annotated[str | None, option("Prefixes every Verilog module.", "TEXT")] = None,
) -> None:
    """Tune, schedule and write a design."""
    from dfc.driver.compiler import compile
    from dfc.driver.folder import check_folder
    from dfc.driver.summary import summary
    from dfc.tools.cli import parsing
    from dfc.tools.cli.calibration import calibration_runs

    check_folder(out)
    source = subject.tissue() if calibrate else subject.made()
    design = compile(
        source,
        dt=dt,
        method=method,
        precision=None if precision is None else parsing.precision(precision),
        tolerance=tolerance,
        calibrate=calibration_runs(calibrate, source) if calibrate else None,
        runtime=parsing.ranges(runtime) or None,
        max_stimuli=max_stimuli,
        pipes=None if pipes is None else parsing.pipes(pipes),
        budget=None if budget is None else parsing.budget(budget),
        interval=interval,
        memory=memory and memory.lower(),
        target=target.lower(),
        clock_mhz=clock_mhz,
        name=name,
    )
    design.save(out)
    hardware = design.hardware
    print(summary(design.report, asdict(hardware.total_area) if hardware.target.board else None))
    print(f"The report is {out / 'report.html'}")


@app.command()
def run(
    out: o.Out,
    folder: o.SavedFolder = None,
    engine: Annotated[
        str | None, option("golden, native (default), verilator, board.", "NAME")
    ] = None,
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
) -> None:
    """Run a saved design."""
    from dfc.tools.cli import parsing
    from dfc.tools.cli.invocation import Invocation
    from dfc.tools.cli.preparing import for_run, saved_design
    from dfc.tools.cli.writing import write

    call = Invocation.of(resume, append, out)
    design = saved_design(call, folder)
    running = given(engine=engine and engine.lower(), waveform=waveform, port=port)
    running |= given(on_overflow=on_overflow and on_overflow.lower())
    if design.report["kind"] == "tissue":
        refuse("tissue", ticks=ticks, memory=memories)
        design = for_run(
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
        write(out, lambda: design.run(**call.options), call)
    else:
        refuse("kernel", duration=duration, stimulus=stimuli, sample=sample, probe=probes)
        refuse("kernel", record=record, record_from=record_from)
        refuse("kernel", cells=cells, resume=resume)
        running |= {
            "streams": parsing.series(inputs, "--input"),
            "scalars": parsing.settings(settings),
            "memories": parsing.series(memories, "--memory"),
            "ticks": ticks,
        }
        write(out, lambda: design.run(**running))


@app.command()
def cosim(
    folder: o.Folder,
    duration: o.Duration = None,
    stimuli: o.Stimuli = None,
    settings: o.Settings = None,
    inputs: o.Inputs = None,
    ticks: o.Ticks = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random states and stalls.")] = 0,
) -> None:
    """Check the Verilog against the golden model. Exit 1 at the first bit that differs."""
    from dfc.driver.folder import load_design

    design = load_design(folder)
    if design.report["kind"] == "tissue":
        refuse("tissue", ticks=ticks)
        arguments = protocol(design, duration, stimuli, settings) | recording(inputs)
    else:
        refuse("kernel", duration=duration, stimulus=stimuli, set=settings, input=inputs)
        arguments = given(ticks=ticks)
    compared = design.cosim(seed=seed, **arguments)
    print(f"Verilator and golden agree in every bit of {compared:,} values.")


@app.command()
def build(
    folder: o.Folder,
    attempts: Annotated[int, option("Tries before the clock is lowered. Default: 3.", "N")] = 3,
    fastest: Annotated[
        bool, option("Use the fastest clock that passes.", None, "--fastest")
    ] = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Place and route a design, and write its bitstream if timing is met."""
    from dfc.driver.folder import BITSTREAM, load_design
    from dfc.driver.summary import summary

    pool = given(workers=workers, scheduler=scheduler)
    design = load_design(folder).build(attempts=attempts, fastest=fastest, **pool)
    folder = design.save(folder if folder.is_dir() else folder.parent)
    print(summary(design.report))
    if "placed" in design.report:
        print("The critical path:", *design.report["critical_path"], sep="\n  ")
        print(f"The bitstream is {folder / BITSTREAM}")
    else:
        print("The open tools cannot route this target, so there is no bitstream.")


@app.command()
def program(
    folder: o.Folder,
    flash: Annotated[
        bool,
        option("Overwrite the board's flash, to keep it when the power is off.", None, "--flash"),
    ] = False,
) -> None:
    """Load a design's bitstream into its board, with openFPGALoader."""
    from dfc.driver.folder import bitstream_to_load
    from dfc.fpga.board.program import program

    program(*bitstream_to_load(folder), flash=flash)
