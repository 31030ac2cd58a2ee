"""Finds the model, tissue or kernel that SOURCE names, and changes it as the options say."""

import re
import runpy
import sys
import traceback
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from dfc import models
from dfc.cardiac.model.model import Model
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.lang.manager.manager import Manager
from dfc.lang.stream.kernel import Kernel
from dfc.tools.cli import parsing
from dfc.tools.cli.arrays import read_array
from dfc.tools.cli.meshes import mesh_arguments
from dfc.tools.cli.options import SourceOptions, given, refuse
from dfc.util.checks import finite
from dfc.util.errors import DfcError, unknown_name, warn
from dfc.util.names import by_full_name

_SOURCES = (Model, Tissue, Kernel, Manager)
_SHAPING = (
    "shape",
    "dx",
    "diffusion",
    "extracellular",
    "bath",
    "fibres",
    "sheets",
    "mask",
    "mesh",
    "scale",
    "helix",
    "periodic",
    "activation",
    "repolarisation",
)
# By what Python, NumPy or sympy says of a mistake in an equation.
_REMEDIES = {
    "loop of ufunc does not support|Cannot convert expression to float": (
        "In an equation, use sympy's functions, such as sympy.exp, and not NumPy's or math's."
    ),
    "truth value of Relational": (
        "In an equation, use sympy.Piecewise((a, u > 0), (b, True)) in place of `if`, and "
        "sympy.Max or sympy.Min in place of max or min."
    ),
    r"unsupported operand type\(s\) for \^": "Write a power as u**2, not u^2.",
    "unsupported operand.*(Greater|Less)Than'": (
        "A comparison is not a number. Use sympy.Piecewise((v, u > 0), (0, True))."
    ),
}


class SourceKind(Enum):
    """What SOURCE can name: a built-in model, a Python script, or a model file."""

    BUILT_IN, SCRIPT, FILE = range(3)


def split_source(text: str) -> tuple[SourceKind, str, str]:
    """Splits SOURCE into its kind, its name or path, and the variant or variable after a colon."""
    head, _, tail = text.rpartition(":") if ":" in text else (text, "", "")
    if (built_in := head.lower().replace("-", "_")) in models.__all__:
        return SourceKind.BUILT_IN, built_in, tail
    return (
        (SourceKind.SCRIPT, head, tail)
        if head.lower().endswith(".py")
        else (SourceKind.FILE, text, "")
    )


def to_compile(options: SourceOptions) -> Tissue | Kernel | Manager:
    """What SOURCE names. A model or a tissue is changed as the options say."""
    found = _find(options)
    if isinstance(found, Model | Tissue):
        return make_tissue(found, options, {})
    shaping = {name: vars(options)[name] for name in _SHAPING}
    refuse("kernel", **shaping, stimulus=options.stimuli, set=options.settings)
    return found


def find_tissue(options: SourceOptions) -> Tissue:
    """The tissue that SOURCE and the options describe."""
    return make_tissue(find_cardiac(options), options, {})


def find_cardiac(options: SourceOptions) -> Model | Tissue:
    """The model or the tissue that SOURCE names, before any option changes it."""
    found = _find(options)
    if not isinstance(found, Model | Tissue):
        raise DfcError(f"{options.source} is a kernel, which has no equations. Try `dfc compile`.")
    return found


def _find(options: SourceOptions) -> Model | Tissue | Kernel | Manager:
    text = options.source
    named = given(voltage=options.voltage, stimulus=options.stimulus_variable)
    kind, head, tail = split_source(text)
    if kind is SourceKind.FILE:
        return _from_file(text, named)
    if named:
        raise DfcError(
            "--voltage and --stimulus-variable are only for a model file. Leave them out."
        )
    if kind is SourceKind.SCRIPT:
        return _from_script(Path(head), tail)
    try:
        return getattr(models, head)(*[tail] if tail else [])
    except TypeError:
        raise DfcError(f"The model {head} has no variants. Leave out ':{tail}'.") from None


def _from_file(text: str, roles: dict[str, str]) -> Model:
    from dfc.cardiac.model.importing.loading import load

    if not Path(text).suffix and not Path(text).exists():
        raise DfcError(
            f"{unknown_name('built-in model', text, models.__all__)} "
            "Or give a .cellml, .mmt or SBML file, or script.py:name."
        )
    return load(text, **roles)


def _from_script(path: Path, name: str) -> Any:
    """Runs the user's script for what it defines, and reports a mistake by its line."""
    if not path.is_file():
        raise DfcError(f"There is no script {path}. Check the path.")
    sys.path.insert(0, str(path.parent))  # as Python does, so that it finds its neighbours
    try:
        found = _pick(runpy.run_path(str(path)), path, name)
        if isinstance(found, Kernel | Manager):
            found.trace()  # its function is the user's code too
        return found
    except DfcError:
        raise
    except Exception as error:
        # The line of the script says more than a traceback through dfc would.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}:{lines[-1]}" if lines else path
        said = f"{type(error).__name__}: {error}"
        remedies = [remedy for sign, remedy in _REMEDIES.items() if re.search(sign, said)]
        raise DfcError(". ".join([f"{place}: {said}", *remedies])) from error


def _pick(variables: dict[str, Any], path: Path, name: str) -> Any:
    """The named variable, or what the named function gives. A script's only one needs no name."""
    candidates = [key for key, value in variables.items() if isinstance(value, _SOURCES)]
    if not name and not candidates:
        raise DfcError(
            f"{path} has no model, tissue or kernel in a variable. If a function gives one, name "
            f"it as {path}:function."
        )
    if not name and len(candidates) > 1:
        raise DfcError(
            f"{path} has several models, tissues or kernels: {', '.join(candidates)}. Name one, "
            f"as in {path}:{candidates[-1]}."
        )
    found = variables.get(name or candidates[0])
    if callable(found) and not isinstance(found, _SOURCES):
        found = found()
    if not isinstance(found, _SOURCES):
        missing = unknown_name("model, tissue or kernel", name, candidates)
        raise DfcError(f"{missing} Name one of the script's as script.py:name.")
    return found


def make_tissue(source: Model | Tissue, options: SourceOptions, kept: dict[str, Any]) -> Tissue:
    """The source as a tissue, changed by `kept` from a saved run, and then by the options."""
    settings = options.settings
    base = as_tissue(source)
    model, types = base.given["model"], base.given["cell_types"] or {}
    arguments = {"shape": base.shape, "dx": base.dx, "parameters": base.given["parameters"]} | kept
    arguments |= _geometry(arguments, options)
    arguments |= given(stimuli=parsing.stimuli(options.stimuli), activation=options.activation)
    arguments |= given(repolarisation=options.repolarisation)
    arguments["model"] = _with_settings(model, settings)
    arguments["cell_types"] = {_with_settings(x, settings): y for x, y in types.items()} or None
    if arguments["parameters"]:  # --set holds in every cell
        varied, typed = (
            by_full_name(values, base.model.parameters, "parameter", "parameters")
            for values in (
                arguments["parameters"],
                parsing.split_settings(settings, model.initial)[1],
            )
        )
        arguments["parameters"] = {name: x for name, x in varied.items() if name not in typed}
    return base.changed(**arguments)


def _with_settings(model: Model, texts: list[str] | None) -> Model:
    initial, parameters = parsing.split_settings(texts, model.initial)
    changed = model.with_parameters(parameters)
    changed.initial |= {name: finite(x, f"The initial {name}") for name, x in initial.items()}
    return changed


def _geometry(base: Mapping[str, Any], options: SourceOptions) -> dict[str, Any]:
    """The arguments of `Tissue` that the options change. `base` has its shape and dx so far."""
    shape, dx, mask, mesh = options.shape, options.dx, options.mask, options.mesh
    rates = given(
        diffusion=options.diffusion, extracellular=options.extracellular, bath=options.bath
    )
    periodic = options.periodic
    own_sheets = bool(mesh) and (options.sheets or "").lower() == "mesh"
    directions = given(fibres=options.fibres, sheets=None if own_sheets else options.sheets)
    if mask and mesh:
        raise DfcError("--mask and --mesh both say which cells are tissue. Keep one.")
    for name in () if mesh else given(scale=options.scale, helix=options.helix):
        raise DfcError(f"--{name} applies to a --mesh. Leave it out.")
    if options.helix and directions:
        raise DfcError("--helix gives the fibres and the sheets. Leave out --fibres and --sheets.")
    sizes = tuple(base["shape"]) if shape is None else parsing.shape(shape)
    own = mesh_arguments(mesh, options.scale, options.helix, dx or base["dx"]) if mesh else {}
    if own_sheets and "sheets" not in own:
        raise DfcError(f"{mesh} has no sheets. Give them by --helix, or as a vector or a file.")
    if "fibres" in directions and not own_sheets:
        own.pop("sheets", None)
    own |= {"mask": read_array(mask, sizes)} if mask else {}
    if shape is None and "mask" in own:
        sizes = own["mask"].shape
    for name in () if sizes else given(dx=dx, **rates, periodic=periodic, **directions):
        raise DfcError(f"--{name} needs more than one cell. Give --shape too.")
    rates = {name: parsing.diffusion(text, sizes, f"--{name}") for name, text in rates.items()}
    three = np.shape(rates.get("diffusion", 0)) in ((3,), (3, *sizes))
    if three and "fibres" in own and not (options.helix or own_sheets or directions):
        warn(
            f"The three values of --diffusion are along x, y and z, so the fibres of {mesh} are "
            "not used. To follow them, give two values, or add --sheets mesh."
        )
        own |= {"fibres": None, "sheets": None}
    return own | given(
        shape=sizes,
        dx=dx,
        **rates,
        periodic=None if periodic is None else parsing.periodic(periodic, len(sizes)),
        **{name: parsing.fibres(text, sizes, f"--{name}") for name, text in directions.items()},
    )
