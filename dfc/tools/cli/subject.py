"""SOURCE and the options that change it, which `simulate`, `compile` and `explore` all take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from dfc.tools.cli import options as o
from dfc.tools.cli.running import refuse
from dfc.util.errors import DfcError

_SHAPING = ("shape", "dx", "diffusion", "fibres", "mask", "mesh", "scale", "periodic", "activation")


@dataclass(frozen=True)
class Subject:
    source: o.Source
    shape: o.Shape = None
    dx: o.Dx = None
    diffusion: o.Diffusion = None
    fibres: o.Fibres = None
    mask: o.Mask = None
    mesh: o.Mesh = None
    scale: o.Scale = None
    periodic: o.Periodic = None
    activation: o.Activation = None
    stimuli: o.Stimuli = None
    settings: o.Settings = None
    voltage: o.Voltage = None
    stimulus_variable: o.Paced = None

    def made(self) -> Any:
        """A tissue, a kernel or a manager."""
        from dfc.tools.cli.sources import is_cardiac

        if is_cardiac(found := self._found()):
            return self.changed(found, {})
        refuse("kernel", **self._shaping(), stimulus=self.stimuli, set=self.settings)
        return found

    def tissue(self) -> Any:
        return self.changed(self.cardiac(), {})

    def cardiac(self) -> Any:
        """The model or the tissue, before any option changes it."""
        from dfc.tools.cli.sources import is_cardiac

        if not is_cardiac(found := self._found()):
            raise DfcError(f"{self.source} is a kernel, which has no equations. Try `dfc compile`.")
        return found

    def changed(self, found: Any, kept: dict[str, Any]) -> Any:
        """As a tissue. `kept` has the arguments of `Tissue` that come from a saved run."""
        from dfc.tools.cli.sources import make_tissue

        return make_tissue(found, self.stimuli, self.settings, kept, **self._shaping())

    def _found(self) -> Any:
        from dfc.tools.cli.sources import find_source

        return find_source(self.source, voltage=self.voltage, stimulus=self.stimulus_variable)

    def _shaping(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SHAPING}


def takes_subject(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Subject` in place of the command's first parameter."""
    shared = dict(inspect.signature(Subject).parameters)
    _, *own = inspect.signature(command).parameters.values()
    if any(option.name == "resume" for option in own):  # it can take SOURCE from a saved run
        shared["source"] = shared["source"].replace(annotation=o.SavedSource, default=None)

    @wraps(command)
    def gathered(**options: Any) -> None:
        subject = Subject(**{name: options.pop(name) for name in shared})
        command(subject, **options)

    required_first = sorted([*shared.values(), *own], key=lambda x: x.default is not x.empty)
    gathered.__signature__ = inspect.Signature(required_first)  # type: ignore[attr-defined]
    gathered.__annotations__ = {x.name: x.annotation for x in required_first}
    return gathered
