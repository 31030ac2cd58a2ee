"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A built-in model (such as minimal, or minimal:endo), a .cellml or .mmt file, "
        "or script.py:name.",
    ),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `dfc compile` wrote.")]
Shape = Annotated[str | None, option("Cells on each axis. Default: one cell.", "256x256")]
Dx = Annotated[float | None, option("The distance between cells.", "MM")]
Diffusion = Annotated[str | None, option("In mm²/ms: 0.1, 0.1x0.02 or a .npy file.", "D")]
Fibres = Annotated[str | None, option("A direction, as 1x0.5, or a .npy file of them.", "VECTOR")]
Mask = Annotated[Path | None, option("Which cells are tissue.", "F.npy")]
Mesh = Annotated[Path | None, option("Tetrahedra, to voxelise at --dx as the mask.", "FILE")]
Scale = Annotated[float | None, option("Multiplies the mesh: 10 for one in cm.", "BY")]
Periodic = Annotated[str | None, option("The axes whose ends are joined, as x or xy.", "AXES")]
Activation = Annotated[float | None, option("Keep when each cell first passes this.", "VOLTAGE")]
Dt = Annotated[float | None, option("The time step. Default: dfc chooses.", "MS")]
Method = Annotated[str | None, option("euler, rush-larsen, ... Default: dfc chooses.", "NAME")]
Runtime = Annotated[
    list[str] | None, option("A parameter that stays settable. Repeatable.", "NAME=LOW:HIGH")
]
MaxStimuli = Annotated[int | None, option("Boxes in hardware. Default: 4.", "N")]
Voltage = Annotated[str | None, option("Which of a file's states is the voltage.", "NAME")]
Paced = Annotated[str | None, option("Which of a file's variables is the stimulus.", "NAME")]
Port = Annotated[str | None, option("The board's serial port. Default: found by USB.", "PORT")]
Stimuli = Annotated[
    list[str] | None,
    option(
        "amplitude=50,start=10+400,duration=2,region=:5x: (also period and count), or none. "
        "Repeatable.",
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
    option("An input's values: 1,2,3 or a .npy file. Repeatable.", "NAME=VALUES", "--input"),
]
Duration = Annotated[float | None, option("How long to run a model or tissue.", "MS")]
Ticks = Annotated[int | None, option("How long to run a kernel.", "N")]
Sample = Annotated[str | None, option("Between samples, or none. Default: about 0.1.", "MS")]
Probes = Annotated[
    list[str] | None,
    option("Record this cell, as 80 or 10x20. Repeatable.", "CELL", "--probe"),
]
Record = Annotated[list[str] | None, option("A variable to record too. Repeatable.", "NAME")]
RecordFrom = Annotated[float | None, option("Record from this time on.", "MS")]
Resume = Annotated[Path | None, option("A saved run to go on from.", "F.npz")]
OnOverflow = Annotated[str | None, option("raise (the default) stops; flag goes on.", "HOW")]
Workers = Annotated[int | None, option("Local processes. Default: one for each core.", "N")]
Scheduler = Annotated[str | None, option("A Dask cluster to use instead.", "tcp://HOST:8786")]
Out = Annotated[Path, option("The file to write.", "F.npz")]
