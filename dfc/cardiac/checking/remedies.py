"""What to change so that a run meets its bounds, as it would be typed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from dfc.cardiac.bench.runner import RunOptions
from dfc.cardiac.checking.reduced_run import representative_probes
from dfc.cardiac.model.stimulus import Near, Stimulus, as_stimuli
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.timestep.constants import STEPS
from dfc.cardiac.timestep.convergence import order_of
from dfc.cardiac.tissue.regions import region_text
from dfc.cardiac.tuning.accuracy.constants import MOST_PROBES
from dfc.cardiac.tuning.accuracy.user_trials import PROTOCOL_OPTIONS
from dfc.util.checks import round_down

MOST_TYPED = 32  # an array or a list of stimuli with more entries is named and not printed
SHORTER = 4  # dt is divided by this where the error has no size to go by
FURTHEST = 20  # dt is divided by at most this, since no error can be extrapolated further


def shorter_step(dt: float, method: str, share: float, is_design: bool) -> str:
    """Advises a dt that should meet the bounds. `share` is the worst error over its bound."""
    times = min(share ** (1 / order_of(method)), FURTHEST) if math.isfinite(share) else SHORTER
    enough = next((step for step in STEPS if step <= dt / times), round_down(dt / times))
    first_order = method in ("euler", "euler-sequential", "rush-larsen")
    other = ', or try method="rush-larsen-2"' if first_order else ""
    return f"{'Compile' if is_design else 'Run'} with dt={enough:g}{other}, and check again."


def calibration_run(setup: Setup, given: RunOptions, filled: RunOptions) -> dict[str, Any]:
    """A run's options as an entry of `calibrate=`.

    `given` are the user's, and `filled` also has those that the run took from the one it resumed.
    """
    entry = {x: given[x] for x in (*PROTOCOL_OPTIONS, "probes") if given.get(x) is not None}
    if "stimuli" in entry:
        entry["stimuli"] = [*entry["stimuli"]]
    if not setup.grid.weights and setup.grid.cells > MOST_PROBES:
        entry["probes"] = representative_probes(
            setup, filled, MOST_PROBES
        )  # tuning scores only some
    return entry


def how_to_compile(run: RunOptions, tuned: bool, tolerance: Any = None) -> str:
    """Advises a `calibrate=` for a run. A value too long to print stands as its option's name."""
    given = {name: x for name, x in run.items() if not isinstance(x, Mapping) or x}
    typed = {name: _as_typed(name, value) for name, value in given.items()}
    entries = ", ".join(f'"{name}": {text or name}' for name, text in typed.items())
    named = [name for name, text in typed.items() if not text]
    precision = "" if tuned else 'precision="auto" and '
    precision += "" if tolerance is None else f"tolerance={tolerance!r} and "
    ending = f", with this run's own {' and '.join(named)}" if named else ""
    return (
        f"To tune for this run, compile with {precision}calibrate=[{{{entries}}}]{ending}. "
        "On the command line, give its saved file to --calibrate."
    )


def _as_typed(option: str, value: Any) -> str | None:
    if option == "resume":
        return None
    if option == "stimuli":
        return _joined("[{}]", map(_stimulus_as_typed, as_stimuli(value)))
    if option == "probes" and isinstance(value, list | tuple):
        named = any(isinstance(probe, str | Near) for probe in value)
        return _joined("[{}]", map(repr, value)) if named else _numbers_as_typed(value)
    if isinstance(value, Mapping):
        texts = ((str(name), _numbers_as_typed(x)) for name, x in value.items())
        return _joined("{{{}}}", (text and f'"{name}": {text}' for name, text in texts))
    return _numbers_as_typed(value)


def _numbers_as_typed(value: Any) -> str | None:
    return repr(np.asarray(value).tolist()) if np.size(value) <= MOST_TYPED else None


def _stimulus_as_typed(stimulus: Stimulus) -> str | None:
    values = {field.name: getattr(stimulus, field.name) for field in fields(stimulus)}
    values["start"] = stimulus.start if stimulus.start[1:] else stimulus.start[0] or None
    texts: list[str | None] = [repr(values.pop("amplitude"))]
    for name, value in values.items():
        if name == "region" and isinstance(value, tuple):
            texts.append(f"region=np.s_{region_text(value)}")
        elif isinstance(value, str | Near):
            texts.append(f"region={value!r}")
        elif value is not None:
            texts.append((text := _numbers_as_typed(value)) and f"{name}={text}")
    return _joined("dfc.Stimulus({})", texts)


def _joined(frame: str, parts: Iterable[str | None]) -> str | None:
    listed = list(parts)
    fits = all(listed) and len(listed) <= MOST_TYPED
    return frame.format(", ".join(map(str, listed))) if fits else None
