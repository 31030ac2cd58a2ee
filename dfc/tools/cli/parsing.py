"""Converts the text of options to Python values, in the forms that people type."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from dfc.cardiac.model.stimulus import Near, Shock, Stimulus
from dfc.ir.formats import dfeFloat
from dfc.tools.cli.arrays import names_array, number, read_array
from dfc.util.errors import DfcError, unknown_name
from dfc.util.names import Named, full_name

T = TypeVar("T")

_BEFORE_A_NAME = re.compile(r"[,;](?=\s*[^\W\d][\w.]*\s*=)")  # as in a=1,b=2


def _read(text: str, convert: Callable[[str], T], option: str, example: str) -> T:
    try:
        return convert(text.strip())
    except ValueError:
        raise DfcError(f"Cannot read {text!r} in {option}. Write it as in {example}.") from None


def _axes(text: str) -> list[str]:
    """Splits text with one item for each axis: 8x8, or 8,8 as in Python."""
    bare = text.strip().strip("()[]").strip().removesuffix(",")
    if "," in bare and re.search(r"[xX×*;]|,0\d", bare):
        raise ValueError(text)  # its commas are decimal points, or stand between thousands
    return re.split(r"\s*[xX×*,;]\s*|(?<=\d)\s+(?=[-\d])", bare)


def shape(text: str, option: str = "--shape") -> tuple[int, ...]:
    """A whole number for each axis, as in 128x128."""
    return _read(text, lambda x: tuple(map(int, _axes(x))), option, "256, 128x128 or 128,128")


def probes(texts: list[str], axes: int | None) -> list[Any] | None:
    """The probes, or None for all. On a cable, 10,20 is two cells."""
    if [text.strip().lower() for text in texts] == ["all"]:
        return None
    cells: list[Any] = []
    for text in texts:
        if named := _read(text, _named_region, "--probe", "10x20, tag:septum or near:0x0x-80"):
            cells.append(named)
            continue
        several = re.search("[xX×]", text) or axes == 1
        cells += [shape(x, "--probe") for x in (re.split("[,;]", text) if several else [text])]
    return cells


def names(texts: list[str]) -> list[str]:
    """A list of variables' names, which "none" leaves empty."""
    listed = re.findall(r"[^\s,;]+", " ".join(texts))
    return [] if listed == ["none"] else listed


def diffusion(text: str, cells: tuple[int, ...], option: str = "--diffusion") -> Any:
    """One rate, a rate for each direction, or a file's array for a tissue of shape `cells`."""
    if names_array(text):
        return read_array(text, cells, one_each=True)
    if re.fullmatch(r"\s*\d+,\d+\s*", text):
        raise DfcError(
            f"{option} {text} may be one number or two. Write it as "
            f"{text.replace(',', '.')} or as {text.replace(',', 'x')}."
        )
    rates = _read(text, _floats, option, "0.1, 0.1x0.02, rates.npy or rates.csv")
    return rates[0] if len(rates) == 1 else rates


def fibres(text: str, cells: tuple[int, ...], option: str = "--fibres") -> Any:
    """One direction, or a file's array of them for a tissue of shape `cells`."""
    if names_array(text):
        return read_array(text, cells)
    return _read(text, _floats, option, "1x0.5, f.npy or f.csv")


def helix(text: str) -> tuple[float, float]:
    """The helix angles at the endocardium and at the epicardium."""

    def pair(text: str) -> tuple[float, float]:
        endo, epi = _floats(text)
        return endo, epi

    return _read(text, pair, "--helix", "60x-60")


def place(text: str) -> list[float]:
    """An electrode's x, y and z. Those left out are 0."""
    given = _read(text, _floats, "--electrode", "30x0x0")
    return [*given, 0, 0][: max(len(given), 3)]


def periodic(text: str, axes: int) -> list[bool]:
    """A flag for each axis, from letters such as xy."""
    names, asked = "xyz"[:axes], set(re.sub(r"[\s,;]", "", text.lower()))
    if not asked or not asked <= set(names):
        raise DfcError(f"Cannot read {text!r} in --periodic. Name some of the axes {names}.")
    return [name in asked for name in names]


def _floats(text: str) -> list[float]:
    return list(map(float, _axes(text)))


def sample(text: str) -> float | str | None:
    """The time between samples, "auto", or None for no samples."""
    words = {"none": None, "auto": "auto"}
    if (word := text.strip().lower()) in words:
        return words[word]
    return _read(text, float, "--sample", "auto, 0.5 or none")


def precision(text: str) -> Any:
    """The word "auto" or "float", or a floating-point format from its two widths."""

    def convert(text: str) -> Any:
        if text.lower() in ("auto", "float"):
            return text.lower()
        exponent, mantissa = map(int, _axes(text))
        return dfeFloat(exponent, mantissa)

    return _read(text, convert, "--precision", "auto, float or 8,24")


def engine(text: str) -> str:
    """An engine's registered name, matched without regard to case. Unknown text is unchanged."""
    from dfc.driver.engines.registry import engine_names  # slow, and only a design needs it

    known = engine_names()
    return text if text in known else {x.lower(): x for x in known}.get(text.lower(), text)


def pipes(text: str) -> int | str:
    return _read(text.lower(), lambda x: x if x == "auto" else int(x), "--pipes", "8 or auto")


def budget(text: str) -> float | dict[str, int]:
    """A share of the device, or an amount of each resource."""
    example = "0.5 or dsp=40,logic=9000"
    if "=" not in text:
        return _read(text, float, "--budget", example)
    return _named([text.lower()], int, "--budget", example)


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in (part for each in texts or [] for part in _BEFORE_A_NAME.split(each)):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not name:
            raise DfcError(f"Cannot read {text!r} in {option}. Write it as in {example}.")
        if name in pairs:
            raise DfcError(f"{option} gives {name!r} twice. Keep one.")
        pairs[name] = value
    return pairs


def _named(
    texts: list[str] | None, convert: Callable[[str], T], option: str, example: str
) -> dict[str, T]:
    pairs = _pairs(texts, option, example)
    return {name: _read(value, convert, option, example) for name, value in pairs.items()}


def settings(texts: list[str] | None) -> dict[str, int | float]:
    """The numbers that `--set` gives, by name."""
    return _named(texts, number, "--set", "g_Na=0.04")


def split_settings(
    texts: list[str] | None, states: Collection[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """Splits `--set` into the initial values of states, by full name, and the others."""
    given, known = settings(texts), Named(dict.fromkeys(states), "state")
    initial = {full_name(name, states, "state"): x for name, x in given.items() if name in known}
    return initial, {name: value for name, value in given.items() if name not in known}


def ranges(texts: list[str] | None) -> dict[str, Any]:
    """The lowest and the highest value that `--runtime` gives each name."""
    return _named(texts, lambda x: tuple(map(float, x.split(":"))), "--runtime", "g_Na=0.02:0.05")


def series(texts: list[str] | None, option: str) -> dict[str, Any]:
    """Each name's list of numbers, typed or in a file."""
    return _named(texts, _series, option, "x=1,2,3, x=tokens.npy or x=tokens.csv")


def _series(text: str) -> Any:
    if names_array(text):
        return read_array(text)
    return [number(item) for item in text.strip("()[]").split(",")]


def _named_region(text: str) -> str | Near | None:
    """A region written as tag:NAME, near:PLACE or near:PLACE:RADIUS. None for any other text."""
    kind, _, rest = (part.strip() for part in text.partition(":"))
    if kind.lower() == "near":
        where, _, radius = rest.partition(":")
        return Near(_floats(where), radius=float(radius or 0))
    return rest if kind.lower() == "tag" else None


def _region(text: str) -> Any:
    def axis(part: str) -> int | slice:
        ends = [int(end) if end.strip() else None for end in part.split(":", 2)]
        return slice(*ends) if len(ends) > 1 else int(part)

    if named := _named_region(text):
        return named
    box = tuple(map(axis, _axes(text)))
    return (*box, ...) if len(box) == 1 and isinstance(box[0], int) else box  # a plane, not a tag


def _starts(text: str) -> list[float]:
    if re.search(r"(?<![\d,])\d+,\d\d?(?![\d,.])", text):
        raise ValueError(text)  # its comma may be a decimal point
    return [float(time) for time in re.split(r"(?<![eE])\+|,", text.strip("()[]"))]


_STIMULUS_EXAMPLE = "amplitude=50,start=10+400,duration=2,region=:5"
_STIMULUS_FIELDS: dict[str, Callable[[str], Any]] = {
    "amplitude": float,
    "start": _starts,
    "duration": float,
    "period": float,
    "count": int,
    "region": _region,
    "anode": _region,
    "cathode": _region,
}


def stimuli(texts: list[str] | None) -> list[Stimulus] | None:
    """The stimuli that `--stimulus` describes, or None if it was not given."""
    if not texts:
        return None
    return [_stimulus(text) for text in texts if text.strip().lower() != "none"]


def _stimulus(text: str) -> Stimulus:
    parts = [text.lower().strip(" ,;")]
    fields = {}
    for name, value in _pairs(parts, "--stimulus", _STIMULUS_EXAMPLE).items():
        if name not in _STIMULUS_FIELDS:
            raise DfcError(unknown_name("field of --stimulus", name, _STIMULUS_FIELDS))
        fields[name] = _read(value, _STIMULUS_FIELDS[name], "--stimulus", _STIMULUS_EXAMPLE)
    for name in ("amplitude", "duration"):
        if name not in fields:
            raise DfcError(f"--stimulus {text} has no {name}. Write it as in {_STIMULUS_EXAMPLE}.")
    return Shock(**fields) if fields.keys() & {"anode", "cathode"} else Stimulus(**fields)


def inputs(texts: list[str] | None) -> dict[str, Any]:
    """A tissue's `--input`s. One value alone holds for the whole run."""
    values = series(texts, "--input")
    return values | {name: x[0] for name, x in values.items() if np.shape(x) == (1,)}
