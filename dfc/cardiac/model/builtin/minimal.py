"""The Minimal model of Bueno-Orovio, Cherry and Fenton (2008), J Theor Biol 253:544."""

from types import SimpleNamespace
from typing import Any

import sympy as sp

from dfc.cardiac.model.builtin.parameter_sets import parameter_set_index
from dfc.cardiac.model.model import Model
from dfc.util.keywords import suggests_keywords

_KINDS = ("epi", "endo", "m", "pb", "tnnp")
_PARAMETERS = {
    "u_o": (0, 0, 0, 0, 0),
    "u_u": (1.55, 1.56, 1.61, 1.45, 1.58),
    "theta_v": (0.3, 0.3, 0.3, 0.35, 0.3),
    "theta_w": (0.13, 0.13, 0.13, 0.13, 0.015),
    "theta_vm": (0.006, 0.2, 0.1, 0.175, 0.015),
    "theta_o": (0.006, 0.006, 0.005, 0.006, 0.006),
    "tau_v1m": (60, 75, 80, 10, 60),
    "tau_v2m": (1150, 10, 1.4506, 1150, 1150),
    "tau_vp": (1.4506, 1.4506, 1.4506, 1.4506, 1.4506),
    "tau_w1m": (60, 6, 70, 140, 70),
    "tau_w2m": (15, 140, 8, 6.25, 20),
    "k_wm": (65, 200, 200, 65, 65),
    "u_wm": (0.03, 0.016, 0.016, 0.015, 0.03),
    "tau_wp": (200, 280, 280, 326, 280),
    "tau_fi": (0.11, 0.1, 0.078, 0.105, 0.11),
    "tau_o1": (400, 470, 410, 400, 6),
    "tau_o2": (6, 6, 7, 6, 6),
    "tau_so1": (30.0181, 40, 91, 30.0181, 43),
    "tau_so2": (0.9957, 1.2, 0.8, 0.9957, 0.2),
    "k_so": (2.0458, 2, 2.1, 2.0458, 2),
    "u_so": (0.65, 0.65, 0.6, 0.65, 0.65),
    "tau_s1": (2.7342, 2.7342, 2.7342, 2.7342, 2.7342),
    "tau_s2": (16, 2, 4, 16, 3),
    "k_s": (2.0994, 2.0994, 2.0994, 2.0994, 2.0994),
    "u_s": (0.9087, 0.9087, 0.9087, 0.9087, 0.9087),
    "tau_si": (1.8875, 2.9013, 3.3849, 1.8875, 2.8723),
    "tau_winf": (0.07, 0.0273, 0.01, 0.175, 0.07),
    "w_infstar": (0.94, 0.78, 0.5, 0.9, 0.94),
}


@suggests_keywords
def minimal(kind: str = "epi") -> Model:
    """Four states and a dimensionless voltage u. `kind` is epi, endo, m, pb or tnnp.

    Its tissue has a diffusion of 0.1171 mm²/ms.
    """
    column = parameter_set_index(kind, _KINDS)
    model = Model(f"minimal_{_KINDS[column]}")
    u, v, w, s = (model.state(*state) for state in (("u", 0), ("v", 1), ("w", 1), ("s", 0)))
    p = SimpleNamespace(**{n: model.parameter(n, row[column]) for n, row in _PARAMETERS.items()})
    let = model.variable

    def above(threshold: sp.Expr, value: Any, otherwise: Any) -> sp.Expr:
        return sp.Piecewise((value, u > threshold), (otherwise, True))

    def rising(slope: sp.Expr, middle: sp.Expr) -> sp.Expr:
        return (1 + sp.tanh(slope * (u - middle))) / 2

    tau_vm = let("tau_vm", above(p.theta_vm, p.tau_v2m, p.tau_v1m))
    tau_s = let("tau_s", above(p.theta_w, p.tau_s2, p.tau_s1))
    tau_o = let("tau_o", above(p.theta_o, p.tau_o2, p.tau_o1))
    tau_wm = let("tau_wm", p.tau_w1m + (p.tau_w2m - p.tau_w1m) * rising(p.k_wm, p.u_wm))
    tau_so = let("tau_so", p.tau_so1 + (p.tau_so2 - p.tau_so1) * rising(p.k_so, p.u_so))
    v_inf = let("v_inf", above(p.theta_vm, 0, 1))
    w_inf = let("w_inf", above(p.theta_o, p.w_infstar, 1 - u / p.tau_winf))
    s_inf = let("s_inf", rising(p.k_s, p.u_s))

    j_fi = let("J_fi", above(p.theta_v, -v * (u - p.theta_v) * (p.u_u - u) / p.tau_fi, 0))
    j_so = let("J_so", above(p.theta_w, 1 / tau_so, (u - p.u_o) / tau_o))
    j_si = let("J_si", above(p.theta_w, -w * s / p.tau_si, 0))

    model.ode(u, -(j_fi + j_so + j_si))
    model.ode(v, above(p.theta_v, -v / p.tau_vp, (v_inf - v) / tau_vm))
    model.ode(w, above(p.theta_w, -w / p.tau_wp, (w_inf - w) / tau_wm))
    model.ode(s, (s_inf - s) / tau_s)
    return model
