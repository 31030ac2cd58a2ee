"""What `dfc info` says about a model."""

from dfc.cardiac.model.integrators.methods import find_structure
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.stimulus import Shock, Stimulus
from dfc.cardiac.timestep.choose import choose_stepping
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.util.errors import DfcError


def describe(source: Model | Tissue) -> str:
    """A model's states, gates, parameters and pacing, and the dt and method that dfc chooses."""
    tissue = as_tissue(source)
    model = tissue.model
    gates, chains = find_structure(model)
    kinds = dict.fromkeys(gates, "gate") | {model.voltage or "": "voltage"}
    for number, chain in enumerate(chains, 1):
        kinds |= dict.fromkeys(chain, f"chain {number}")
    try:
        stepping = "dt = {:g} ms, {}".format(*choose_stepping(tissue, None, None))
    except DfcError as error:
        stepping = str(error)
    summary = {
        "Model": model.name,
        "Voltage": model.voltage or "none",
        "Stimulus through": model.stimulus_variable or ("dV/dt" if model.voltage else "none"),
        "Pacing": "; ".join(map(_pacing, tissue.stimuli)) or "none",
        "Gates": str(len(gates)),
        "Markov chains": ", ".join(f"{len(chain)} states" for chain in chains) or "none",
        "Suitable step": stepping,
    }
    tables = {
        "States": {n: f"{x:<14.10g}  {kinds.get(n, '')}" for n, x in model.initial.items()},
        "Parameters": {name: f"{value:.10g}" for name, value in model.parameters.items()},
        "Inputs": {n: "{:g} to {:g}".format(*r) if r else "" for n, r in model.inputs.items()},
        "Outputs": dict.fromkeys(model.outputs, ""),
    }
    listed = (f"{title} ({len(t)})\n{_columns(t, '  ')}" for title, t in tables.items() if t)
    return "\n\n".join([_columns(summary, ""), *listed])


def _columns(table: dict[str, str], indent: str) -> str:
    width = max(map(len, table))
    return "\n".join(f"{indent}{key:<{width}}  {value}".rstrip() for key, value in table.items())


def _pacing(stimulus: Stimulus) -> str:
    starts = ", ".join(f"{start:g}" for start in stimulus.start)
    text = f"{stimulus.amplitude:g} per ms for {stimulus.duration:g} ms at {starts} ms"
    text = f"a shock of {text}" if isinstance(stimulus, Shock) else text
    every = f", every {stimulus.period:g} ms" if stimulus.period else ""
    return text + every + (f", {stimulus.count} times" if every and stimulus.count else "")
