"""The options that several commands share. This module imports nothing that is slow."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from dfc.util.errors import DfcError


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    """A Typer option whose help text states its own default."""
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


_SOURCE = "A built-in model (such as minimal, or minimal:endo), a model file, or script.py:name."
_FOLDER = "A folder that `dfc compile` wrote."
_SAVED = " Default: that of --resume."

Source = Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE)]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help=_FOLDER)]
SavedSource = Annotated[str | None, typer.Argument(metavar="SOURCE", help=_SOURCE + _SAVED)]
SavedFolder = Annotated[Path | None, typer.Argument(metavar="DIR", help=_FOLDER + _SAVED)]
Shape = Annotated[str | None, option("Cells on each axis. Default: one cell.", "256x256")]
Dx = Annotated[float | None, option("The distance between cells.", "MM")]
Diffusion = Annotated[str | None, option("In mm²/ms: 0.1, 0.1x0.02, or a .npy or .csv file.", "D")]
Extracellular = Annotated[str | None, option("As --diffusion. It makes a bidomain tissue.", "D")]
Bath = Annotated[str | None, option("The same outside the mask: a number or a file.", "D")]
Fibres = Annotated[str | None, option("A direction, as 1x0.5, or a .npy or .csv file.", "VECTOR")]
Sheets = Annotated[str | None, option("Their sheets, in the same forms, or mesh.", "VECTOR")]
Mask = Annotated[Path | None, option("Which cells are tissue: a .npy or .csv file.", "FILE")]
Mesh = Annotated[Path | None, option("Tetrahedra to fill at --dx, or ventricles.", "FILE")]
Scale = Annotated[float | None, option("Multiplies the mesh: 10 for one in cm.", "BY")]
Helix = Annotated[str | None, option("Gives the mesh fibres by rule, as 60x-60.", "ENDOxEPI")]
Periodic = Annotated[str | None, option("The axes whose ends are joined, as x or xy.", "AXES")]
Activation = Annotated[float | None, option("Keep when each cell first passes this.", "VOLTAGE")]
Repolarisation = Annotated[float | None, option("Keep when it then falls to this.", "VOLTAGE")]
Dt = Annotated[float | None, option("The time step. Default: dfc chooses.", "MS")]
Method = Annotated[str | None, option("euler, rush-larsen, ... Default: dfc chooses.", "NAME")]
Runtime = Annotated[
    list[str] | None, option("A parameter that stays settable. Repeatable.", "NAME=LOW:HIGH")
]
MaxStimuli = Annotated[int | None, option("Boxes in hardware. Default: 4.", "N")]
Voltage = Annotated[str | None, option("Which of a file's states is the voltage.", "NAME")]
StimulusVariable = Annotated[
    str | None, option("Which of a file's variables is the stimulus.", "NAME")
]
Port = Annotated[
    str | None,
    option("The board's serial port, or udp://HOST:PORT. Default: found by USB.", "PORT"),
]
Mpi = Annotated[bool, option("Divide the tissue among the ranks of mpiexec.", None, "--mpi")]
Device = Annotated[
    str | None, option("cpu, cuda or opencl; cuda:1 is a second GPU. Default: cpu.", "NAME")
]
Stimuli = Annotated[
    list[str] | None,
    option(
        "amplitude=50,start=10+400,duration=2,region=:5x: (also period and count), or none. "
        "With anode= or cathode= in place of region=, it is a shock. Repeatable.",
        "FIELDS",
        "--stimulus",
    ),
]
Settings = Annotated[
    list[str] | None,
    option("A parameter, an initial state, or a scalar. Repeatable.", "NAME=VALUE", "--set"),
]
Inputs = Annotated[
    list[str] | None,
    option("An input's values: 1,2,3, .npy or .csv. Repeatable.", "NAME=VALUES", "--input"),
]
Duration = Annotated[float | None, option("How long to run a model or tissue.", "MS")]
Ticks = Annotated[int | None, option("How long to run a kernel.", "N")]
Sample = Annotated[str | None, option("Between samples, none, or auto: about 0.1.", "MS")]
Probes = Annotated[
    list[str] | None,
    option("Record this cell, as 80, 10x20 or near:PLACE, or all. Repeatable.", "CELL", "--probe"),
]
Record = Annotated[list[str] | None, option("Variables to record too, as u,n.", "NAMES")]
RecordFrom = Annotated[float | None, option("Record from this time on.", "MS")]
Resume = Annotated[Path | None, option("A saved run to go on from, with its options.", "F.npz")]
Append = Annotated[bool, option("Keep its samples in front of the new ones.", None, "--append")]
OnOverflow = Annotated[
    str | None, option("raise stops, as a tissue does by default; flag goes on.", "HOW")
]
Workers = Annotated[int | None, option("Local processes. Default: one for each core.", "N")]
Scheduler = Annotated[str | None, option("A Dask cluster to use instead.", "tcp://HOST:8786")]
Out = Annotated[Path, option("The file to write.", "F.npz")]


@dataclass(frozen=True)
class SourceOptions:
    """SOURCE and the options that change it, which several commands take."""

    source: Source
    shape: Shape = None
    dx: Dx = None
    diffusion: Diffusion = None
    extracellular: Extracellular = None
    bath: Bath = None
    fibres: Fibres = None
    sheets: Sheets = None
    mask: Mask = None
    mesh: Mesh = None
    scale: Scale = None
    helix: Helix = None
    periodic: Periodic = None
    activation: Activation = None
    repolarisation: Repolarisation = None
    stimuli: Stimuli = None
    settings: Settings = None
    voltage: Voltage = None
    stimulus_variable: StimulusVariable = None


def takes_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `SourceOptions` in place of the command's first parameter."""
    shared = dict(inspect.signature(SourceOptions).parameters)
    _, *own = inspect.signature(command).parameters.values()
    if any(option.name == "resume" for option in own):  # it can take SOURCE from a saved run
        shared["source"] = shared["source"].replace(annotation=SavedSource, default=None)

    @wraps(command)
    def gathered(**options: Any) -> None:
        source_options = SourceOptions(**{name: options.pop(name) for name in shared})
        command(source_options, **options)

    required_first = sorted([*shared.values(), *own], key=lambda x: x.default is not x.empty)
    gathered.__signature__ = inspect.Signature(required_first)  # type: ignore[attr-defined]
    gathered.__annotations__ = {x.name: x.annotation for x in required_first}
    return gathered


class CommandWithEngines(TyperCommand):
    """Fills in "{engines}" in its options' help from the registry, which is slow to import."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for each in self.params:
            if isinstance(each, TyperOption) and each.help and "{engines}" in each.help:
                from dfc.driver.engines.registry import engine_names

                each.help = each.help.replace("{engines}", ", ".join(engine_names()))
        super().format_help(ctx, formatter)


def given(**values: Any) -> dict[str, Any]:
    """Those of the values that the user gave, which are not None."""
    return {name: value for name, value in values.items() if value is not None}


def refuse(kind: str, **values: Any) -> None:
    """Raises if any of these options was given, since none applies to that `kind` of thing."""
    for name in given(**values):
        raise DfcError(f"--{name.replace('_', '-')} does not apply to a {kind} here. Leave it out.")
