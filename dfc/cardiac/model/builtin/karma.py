"""Karma (1994), Chaos 4:461."""

import sympy as sp

from dfc.cardiac.model.model import Model
from dfc.util.keywords import suggests_keywords


@suggests_keywords
def karma(*, E_star: float = 1.5415, M: float = 4, Re: float = 0.8) -> Model:
    """Two states and a dimensionless voltage u. Higher `Re` and `M` give alternans.

    The options are also the model's parameters. Its tissue has a diffusion of 0.11 mm²/ms.
    """
    model = Model("karma")
    u = model.state("u", 0)
    n = model.state("n", 0)
    e_star = model.parameter("E_star", E_star)
    m = model.parameter("M", M)
    re = model.parameter("Re", Re)
    tau_u = model.parameter("tau_u", 2.5)
    tau_n = model.parameter("tau_n", 250)

    n_max = model.variable("A", 1 / (1 - sp.exp(-re)))
    model.ode(u, (-u + (e_star - n**m) * (1 - sp.tanh(u - 3)) * u**2 / 2) / tau_u)
    model.ode(n, (sp.Piecewise((n_max, u > 1), (0, True)) - n) / tau_n)
    return model
