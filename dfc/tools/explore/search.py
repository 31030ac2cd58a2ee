"""Design-space exploration: compiles and measures every combination of some options."""

import inspect
import itertools
import json
import math
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.model.integrators.methods import known_method
from dfc.cardiac.model.model import Model
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.driver.api import NO_SOLVE, compile
from dfc.fpga.target import find_target
from dfc.ir import Float
from dfc.tools.explore.exploration import Exploration
from dfc.tools.explore.points import Point, figures_of
from dfc.util.cache import cached_build
from dfc.util.errors import DfcError
from dfc.util.files import replacing
from dfc.util.hashing import key_of, source_key
from dfc.util.keywords import check_keywords, suggests_keywords
from dfc.util.pool import FailedItem, Pool
from dfc.util.progress import progress

TUNED = ("target", "method", "dt", "precision", "tolerance")  # each value needs a tuning
AXES = (*TUNED, "pipes", "interval", "clock_mhz")
MAX_POINTS = 10_000


@suggests_keywords
def designs(
    source: Model | Tissue,
    *,
    build: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Exploration:
    """Gives a design's error, size and speed for each combination of `dfc.compile`'s options.

    Those that can be a list are `precision`, `tolerance`, `dt`, `method`, `pipes`, `interval`,
    `clock_mhz` and `target`. With `build`, each design is placed and routed. Finished points are
    kept in the cache, so the same call goes on from where it stopped.
    """
    tissue, pool = as_tissue(source), Pool.of(workers, scheduler)
    tissue.require_monodomain(NO_SOLVE)
    axes, fixed = _split(options)
    combinations = _combinations(axes, fixed)
    common = [source_key(), tissue, _build_tools() if build else None]
    folder = cached_build("points", common, "Looking for finished points", lambda _: None)
    files = [folder / f"{key}.json" for key in _keys(combinations, fixed)]
    found = {index: kept for index, file in enumerate(files) if (kept := _kept(file))}

    # Workers begin on different tunings, since those that need the same one wait for each other.
    missing = [index for index in range(len(combinations)) if index not in found]
    missing.sort(
        key=lambda index: [axes[x].index(combinations[index][x]) for x in axes if x not in TUNED]
    )
    outcomes = pool.completed(
        partial(figures_of, tissue, fixed, bool(build)), [combinations[index] for index in missing]
    )
    doing = f"Exploring {len(combinations)} designs" + (
        f", {len(found)} from before" if found else ""
    )
    with progress(doing, len(missing)) as advance, closing(outcomes):
        for number, outcome in outcomes:
            index = missing[number]
            if isinstance(outcome, FailedItem):
                found[index] = {"failure": outcome.message}
            else:
                found[index] = outcome
                with replacing(files[index]) as draft:
                    draft.write_text(json.dumps(outcome))
            advance(1)

    points = tuple(Point(varied, **found[index]) for index, varied in enumerate(combinations))
    if all(point.failure for point in points):
        raise DfcError(f"No design could be made. The first said: {points[0].failure}")
    return Exploration(tissue.model.name, points)


def _split(options: Mapping[str, Any]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """Separates the options that list values from the fixed ones, and checks their names."""
    check_keywords(options, list(inspect.signature(compile).parameters)[1:], "designs")
    axes = {
        name: _values(name, options[name])
        for name in AXES
        if isinstance(options.get(name), list | tuple | range | np.ndarray)
    }
    given = {name: value for name, value in options.items() if value is not None}
    for target in axes.get("target", [given["target"]] if "target" in given else []):
        find_target(target)
    for method in axes.get("method", [given.get("method")]):
        if method is not None:  # dfc chooses
            known_method(method)
    return axes, {name: value for name, value in given.items() if name not in axes}


def _values(name: str, given: Any) -> list[Any]:
    if not 1 <= len(given) <= MAX_POINTS:
        raise DfcError(f"{name} must list from 1 to {MAX_POINTS:,} values, not {len(given):,}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in given]
    return list({key_of(value): value for value in values}.values())


def _combinations(axes: Mapping[str, list[Any]], fixed: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every distinct choice of one value from each axis."""
    if (number := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise DfcError(
            f"These options make {number:,} designs, and the most is {MAX_POINTS:,}. Use fewer."
        )
    combinations = {}
    for values in itertools.product(*axes.values()):
        varied = dict(zip(axes, values, strict=True))
        if isinstance(varied.get("precision", fixed.get("precision")), Float):
            varied.pop("tolerance", None)  # it would change nothing
        combinations[key_of(varied)] = varied
    return list(combinations.values())


def _keys(combinations: list[dict[str, Any]], fixed: Mapping[str, Any]) -> list[str]:
    """Each point's key. A target counts by its description, which can change under one name."""
    default = inspect.signature(compile).parameters["target"].default
    # Each value is read once, however many points share it.
    shared = {name: _key(name, x) for name, x in {"target": default, **fixed}.items()}
    own = {(name, id(x)): x for varied in combinations for name, x in varied.items()}
    keys = {place: _key(place[0], x) for place, x in own.items()}
    points = (
        shared | {name: keys[name, id(x)] for name, x in varied.items()} for varied in combinations
    )
    return [key_of(sorted(point.items())) for point in points]


def _key(option: str, value: Any) -> str:
    return key_of(find_target(value) if option == "target" else value)


def _build_tools() -> dict[str, str]:
    """The versions of the installed tools that synthesise, place and route."""
    found = (x for x in distributions() if x.name.lower().startswith("yowasp"))
    return dict(sorted((x.name, x.version) for x in found))


def _kept(file: Path) -> dict[str, Any] | None:
    """A point's figures from an earlier call, or None if its file is missing or damaged."""
    try:
        return dict(json.loads(file.read_text()))
    except (OSError, ValueError):
        return None
