"""The diffusion coefficient as a parameter that a run can set."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.checks import finite
from dfc.util.errors import DfcError
from dfc.util.names import Named


def with_settable_diffusion(tissue: Tissue, settings: Any) -> tuple[Tissue, Tissue]:
    """The tissue, with a diffusion parameter if `settings` give that a value or a range.

    It also gives the tissue with the most diffusion that they ask for, which dt must suit. The
    parameter stands for the largest coefficient, and the others keep their ratio to it.
    """
    tissue = tissue.with_settable(settings)
    own = Named(tissue.model.parameters, "parameter")
    names = [x for x in (DIFFUSION, "diffusion") if isinstance(settings, Mapping) and x in settings]
    if not tissue.grid.weights or not names or names[0] in own:
        return tissue, tissue
    if tissue.extracellular:
        raise DfcError(
            "A run cannot set the diffusion of a bidomain tissue, which has two. Use "
            "tissue.changed(diffusion=..., extracellular=...)."
        )
    nominal = tissue.most_diffusion
    most = max(
        [0, *(finite(x, "The diffusion") for x in np.array(settings[names[0]], object).flat)]
    )
    settable = copy.copy(tissue)
    settable.model = tissue.model.copy()
    settable.model.parameter(DIFFUSION, nominal)
    if most <= nominal:
        return settable, tissue
    return settable, tissue.changed(diffusion=[x * (most / nominal) for x in tissue.diffusion])
