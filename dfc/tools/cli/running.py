"""From the options that every kind of run has to its arguments."""

from typing import Any

from dfc.util.errors import DfcError


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def refuse(kind: str, **values: Any) -> None:
    for name in given(**values):
        raise DfcError(f"--{name.replace('_', '-')} does not apply to a {kind} here. Leave it out.")


def protocol(
    design: Any, duration: float | None, stimuli: list[str] | None, settings: list[str] | None
) -> dict[str, Any]:
    from dfc.tools.cli import parsing

    if duration is None:
        raise DfcError("Say how long to run, with --duration MS.")
    initial, parameters = parsing.split_settings(settings, design.states)
    pulses = parsing.stimuli(stimuli)
    return given(duration=duration, stimuli=pulses, initial=initial, parameters=parameters)


def recording(
    inputs: list[str] | None,
    sample: str | None = None,
    probes: list[str] | None = None,
    record: list[str] | None = None,
    record_from: float | None = None,
    *,
    axes: int | None = None,
) -> dict[str, Any]:
    """Only the options that were given. `axes` is how many the tissue has."""
    import numpy as np

    from dfc.tools.cli import parsing

    values = parsing.series(inputs, "--input")
    constant = {name: x[0] for name, x in values.items() if np.shape(x) == (1,)}
    options = given(inputs=values | constant or None, record_from=record_from)
    if sample is not None:
        options["sample"] = parsing.sample(sample)
    if probes:
        options["probes"] = parsing.probes(probes, axes)
    if record:
        options["record"] = parsing.names(record)
    return options
