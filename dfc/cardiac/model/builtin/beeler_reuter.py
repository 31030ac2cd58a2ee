"""Beeler and Reuter (1977), J Physiol 268:177. Currents are in µA/mm², and calcium in mM."""

import sympy as sp
from sympy import exp

from dfc.cardiac.model.model import Model


def beeler_reuter() -> Model:
    """A mammalian ventricular cell with eight states."""
    model = Model("beeler_reuter")
    v = model.state("V", -84.624)
    cai = model.state("Cai", 1e-4)
    let, constant = model.variable, model.parameter

    def gate(name: str, initial: float, opening: sp.Expr, closing: sp.Expr) -> sp.Symbol:
        x = model.state(name, initial)
        model.ode(x, let(f"alpha_{name}", opening) * (1 - x) - let(f"beta_{name}", closing) * x)
        return x

    def e(shift: float, width: float) -> sp.Expr:
        # With floats, sympy would take e^(shift / width) out as a factor.
        return exp((v + sp.Rational(str(shift))) / sp.Rational(str(width)))

    m = gate("m", 0.011, (v + 47) / (1 - e(47, -10)), 40 * exp(-56 * (v + 72) / 1000))
    h = gate("h", 0.988, 0.126 * e(77, -4), 1.7 / (exp(-41 * (2 * v + 45) / 1000) + 1))
    j = gate("j", 0.975, 0.055 * e(78, -4) / (e(78, -5) + 1), 0.3 / (e(32, -10) + 1))
    d = gate(
        "d",
        0.003,
        0.095 * e(-5, -100) / (1 + e(-5, -13.89)),
        0.07 * e(44, -59) / (1 + e(44, 20)),
    )
    f = gate(
        "f",
        0.994,
        0.012 * e(28, -125) / (1 + e(28, 6.67)),
        0.0065 * e(30, -50) / (1 + e(30, -5)),
    )
    x1 = gate(
        "x1",
        0.0001,
        0.0005 * e(50, 12.1) / (1 + e(50, 17.5)),
        0.0013 * e(20, -16.67) / (1 + e(20, -25)),
    )

    sodium = constant("g_Na", 0.04) * m**3 * h * j + constant("g_Nac", 3e-5)
    i_na = let("i_Na", sodium * (v - constant("E_Na", 50)))
    e_s = let("E_s", -82.3 - 13.0287 * sp.log(cai / 1000))
    i_s = let("i_s", constant("g_s", 9e-4) * d * f * (v - e_s))
    i_x1 = let("i_x1", constant("g_x1", 0.008) * x1 * (e(77, 25) - 1) / e(35, 25))
    rectified = 4 * (e(85, 25) - 1) / (e(53, 12.5) + e(53, 25)) + (v + 23) / 5 / (1 - e(23, -25))
    i_k1 = let("i_K1", constant("g_K1", 0.0035) * rectified)

    model.ode(v, -(i_na + i_s + i_x1 + i_k1) / constant("C", 0.01))
    model.ode(cai, -0.01 * i_s + 0.07 * (1e-4 - cai))
    return model
