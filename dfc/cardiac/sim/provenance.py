"""The description of a model and a tissue as plain data, for a result's provenance."""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.model.stimulus import Near, Stimulus
from dfc.cardiac.tissue.live_cells import MeshDirections
from dfc.cardiac.tissue.regions import region_text
from dfc.util.hashing import sha256
from dfc.util.names import by_full_name

if TYPE_CHECKING:
    from dfc.cardiac.model.model import Model
    from dfc.cardiac.tissue.tissue import Tissue

MOST_LISTED = 1024  # values of an array; a larger one is known by its hash

Description = Mapping[str, Any]  # has the entries "model" and "tissue"


@cache
def version() -> str:
    """dfc's version."""
    return metadata.version("dfc")


def as_text(data: Any) -> str:
    """The data as JSON, with its keys in order."""
    return json.dumps(data, sort_keys=True)


def plain(value: Any) -> Any:
    """The value in the types of JSON. A large array is replaced by its shape and its hash."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, Near):
        return repr(value)
    if isinstance(value, MeshDirections):
        return {"shape": [*value.inside.shape, 3], "sha256": sha256(value.vectors)}
    if isinstance(value, Stimulus):
        data = {field.name: getattr(value, field.name) for field in fields(value)}
        regions = data.keys() & {"region", "anode", "cathode"}
        return plain(data | {name: _region(data[name]) for name in regions})
    if isinstance(value, list | tuple) and len(value) <= MOST_LISTED:
        return [plain(each) for each in value]
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return [plain(each) for each in value] if array.ndim else str(value)
    if array.size <= MOST_LISTED and np.isfinite(array).all():
        return array.tolist()
    numbers = np.ascontiguousarray(array, bool if array.dtype == bool else "<f8")
    return {"shape": list(array.shape), "sha256": sha256(numbers)}


def describe(tissue: "Tissue") -> dict[str, Any]:
    """The description of a tissue's model, and of the arguments that it was made with."""
    given = tissue.given
    varied = by_full_name(given["parameters"], tissue.model.parameters, "parameter", "parameters")
    types = (given["cell_types"] or {}).items()
    arguments = {name: given[name] for name in ("diffusion", "fibres", "mask", "periodic")}
    arguments |= {name: getattr(tissue, name) for name in ("shape", "dx", "activation", "stimuli")}
    if tissue.repolarisation is not None:
        arguments["repolarisation"] = tissue.repolarisation
    arguments |= {x: given[x] for x in ("sheets", "extracellular", "bath") if given[x] is not None}
    if placed := tissue.grid.anatomy:
        arguments["origin"] = placed.origin
        arguments["tags"] = {name: sha256(mask.packed) for name, mask in placed.tags}
    arguments |= {"parameters": varied, "paces_itself": tissue.paces_itself}
    arguments["cell_types"] = [_model(x) | {"region": _region(region)} for x, region in types]
    return {"model": plain(_model(given["model"])), "tissue": plain(arguments)}


def own_value(source: Description, name: str) -> Any:
    """A parameter's value in a run that does not set it, or None if that is not known."""
    tissue = source["tissue"]
    if name == DIFFUSION:
        return tissue.get("diffusion")
    if name in tissue.get("parameters", ()):
        return tissue["parameters"][name]
    models = [source["model"], *tissue.get("cell_types", ())]
    values = [model["parameters"].get(name) for model in models]
    return values[0] if len(set(values)) == 1 else values


def model_hash(model: "Model") -> str:
    """A hash of a model's equations, values and pacing, which is the same in every process."""
    known: dict[int, str] = {}

    def of(expression: Any) -> str:
        if id(expression) not in known:
            if expression.args:
                text = sha256(" ".join([type(expression).__name__, *map(of, expression.args)]))
            elif expression.is_Symbol:
                text = repr(expression.name)
            else:
                text = repr(float(expression)) if expression.is_Float else str(expression)
            known[id(expression)] = text
        return known[id(expression)]

    tables = (model.variables, model.outputs, model.rates)
    equations = [{name: of(expression) for name, expression in x.items()} for x in tables]
    roles = [model.voltage, model.stimulus_variable, model.stimuli]
    return sha256(as_text(plain([equations, model.initial, model.parameters, model.inputs, roles])))


def _model(model: "Model") -> dict[str, Any]:
    return {"name": model.name, "hash": model_hash(model), "parameters": model.parameters}


def _region(region: Any) -> Any:
    if region is None or isinstance(region, np.ndarray | list | str | Near):
        return region
    return region_text(region if isinstance(region, tuple) else (region,))
