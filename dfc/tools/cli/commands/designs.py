"""The commands that make a design, check it and take it to a board."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dfc.tools.cli import options as o
from dfc.tools.cli.options import SourceOptions, given, option, refuse, takes_source_options
from dfc.util.errors import DfcError


@takes_source_options
def compile(
    source_options: SourceOptions,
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
    from dfc.driver.api import compile
    from dfc.driver.folder.storing import check_folder
    from dfc.driver.report.summary import summary
    from dfc.tools.cli import parsing
    from dfc.tools.cli.calibration import calibration_runs
    from dfc.tools.cli.sources import find_tissue, to_compile

    check_folder(out)
    tissue = find_tissue(source_options) if calibrate else None
    source: Any = tissue or to_compile(source_options)  # `compile` refuses what does not suit it
    design = compile(
        source,
        dt=dt,
        method=method,
        precision=None if precision is None else parsing.precision(precision),
        tolerance=tolerance,
        calibrate=calibration_runs(calibrate, tissue) if calibrate and tissue else None,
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
    print(summary(design.report))
    print(f"The report is {out / 'report.html'}")


def cosim(
    folder: o.Folder,
    duration: o.Duration = None,
    stimuli: o.Stimuli = None,
    settings: o.Settings = None,
    inputs: o.Inputs = None,
    ticks: o.Ticks = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random states and stalls.")] = 0,
    engine: Annotated[str, option("verilator (the default), or board.", "NAME")] = "verilator",
    port: o.Port = None,
) -> None:
    """Check the Verilog, or a board, against the golden model. Exit 1 if a bit differs."""
    from dfc.driver.designs.kernel import KernelDesign
    from dfc.driver.designs.loading import load_design
    from dfc.driver.designs.tissue import TissueDesign
    from dfc.driver.engines.registry import find_engine
    from dfc.tools.cli import parsing

    design, shared = load_design(folder), given(seed=seed, engine=engine, port=port)
    if isinstance(design, TissueDesign):
        refuse("tissue", ticks=ticks)
        if duration is None:
            raise DfcError("Say how long to run, with --duration MS.")
        initial, parameters = parsing.split_settings(settings, design.states)
        run = given(stimuli=parsing.stimuli(stimuli), inputs=parsing.inputs(inputs) or None)
        compared = design.cosim(
            duration=duration, initial=initial, parameters=parameters, **run, **shared
        )
    else:
        assert isinstance(design, KernelDesign)
        refuse("kernel", duration=duration, stimulus=stimuli, set=settings, input=inputs)
        compared = design.cosim(**shared, **given(ticks=ticks))
    running = find_engine(engine).subject.running
    print(
        f"{running[0].upper()}{running[1:]} and golden agree in every bit of {compared:,} values."
    )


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
    from dfc.driver.designs.loading import load_design
    from dfc.driver.folder.listing import BITSTREAM
    from dfc.driver.report.summary import summary

    pool = given(workers=workers, scheduler=scheduler)
    design = load_design(folder).build(attempts=attempts, fastest=fastest, **pool)
    folder = design.save(folder if folder.is_dir() else folder.parent)
    print(summary(design.report))
    if "placed" in design.report:
        print("The critical path:", *design.report["critical_path"], sep="\n  ")
        print(f"The bitstream is {folder / BITSTREAM}")
    else:
        print(design.hardware.flow.without_bitstream(folder, design.hardware.target.board))


def program(
    folder: o.Folder,
    flash: Annotated[
        bool,
        option("Overwrite the board's flash, to keep it when the power is off.", None, "--flash"),
    ] = False,
) -> None:
    """Load a design's bitstream into its board, with openFPGALoader."""
    from dfc.driver.designs.loading import bitstream_to_load
    from dfc.fpga.board.program import program

    program(*bitstream_to_load(folder), flash=flash)


def doctor(folder: o.Folder, port: o.Port = None) -> None:
    """Find what is wrong with a board's connection, and measure it. Exit 1 if there is a fault."""
    from dfc.driver.designs.loading import load_design
    from dfc.fpga.core import host_ports
    from dfc.fpga.doctor import diagnose

    hardware = load_design(folder).hardware
    diagnosis = diagnose(hardware.board, host_ports(hardware), port)
    for topic, finding in diagnosis.findings.items():
        print(f"{topic:10}  {finding}")
    if diagnosis.fault:
        print(diagnosis.fault.message)
        raise typer.Exit(1)
    print("The board is ready. `dfc cosim --engine board` checks what it computes.")
