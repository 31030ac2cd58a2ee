"""Caches the results of functions of a model. A model can change, so its contents are the key."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from dfc.cardiac.model.model import Model

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class _Key:
    """A cache key that compares by a model's contents, and carries the model along."""

    contents: tuple[Any, ...]
    model: Model = field(compare=False)


def cached_per_model(function: Function) -> Function:
    """Caches a function of a model and hashable arguments. Callers must not change the result."""
    cached = lru_cache(maxsize=16)(lambda key, *args: function(key.model, *args))

    @wraps(function)
    def look_up(model: Model, *args: Any) -> Any:
        held = vars(model).values()
        tables = (tuple(value.items()) for value in held if isinstance(value, dict))
        roles = (model.name, model.voltage, model.stimulus_variable)
        return cached(_Key((*roles, model.derive is None, *tables), model), *args)

    return cast(Function, look_up)
