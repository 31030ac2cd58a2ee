"""ten Tusscher and Panfilov (2006), Am J Physiol 291:H1088, in parts.

Currents are in pA/pF and concentrations in mM. Each channel adds its current to the total of the
ion that carries it, and the voltage follows from those totals, so charge is kept by construction.
"""

from functools import partial

import sympy as sp
from sympy import exp, log, sqrt

from dfc.cardiac.model.builtin.parameter_sets import parameter_set_index
from dfc.cardiac.model.model import Model, Part
from dfc.util.keywords import suggests_keywords

_KINDS = ("epi", "m", "endo")
_INITIAL = {
    "V": (-85.23, -85.423, -86.709),
    "m": (0.00172, 0.00165, 0.00155),
    "h": (0.7444, 0.749, 0.7573),
    "j": (0.7045, 0.6788, 0.7225),
    "d": (3.373e-5, 3.288e-5, 3.164e-5),
    "f": (0.7888, 0.7026, 0.8009),
    "f2": (0.9755, 0.9526, 0.9778),
    "fCass": (0.9953, 0.9942, 0.9953),
    "r": (2.42e-8, 2.347e-8, 2.235e-8),
    "s": (0.999998, 0.999998, 0.3212),
    "Xr1": (0.00621, 0.0165, 0.00448),
    "Xr2": (0.4712, 0.473, 0.476),
    "Xs": (0.0095, 0.0174, 0.0087),
    "Ca_i": (0.000126, 0.000153, 0.00013),
    "Ca_SR": (3.64, 4.272, 3.715),
    "Ca_ss": (0.00036, 0.00042, 0.00036),
    "R_prime": (0.9073, 0.8978, 0.9068),
    "Na_i": (8.604, 10.132, 10.355),
    "K_i": (136.89, 138.52, 138.4),
}
_SHARED = {
    "R": 8314.472,
    "T": 310,
    "F": 96485.3415,
    "Cm": 0.185,
    "V_c": 0.016404,
    "Na_o": 140,
    "K_o": 5.4,
    "Ca_o": 2,
    "i_Stim": 0,
}


@suggests_keywords
def tp06(kind: str = "epi") -> Model:
    """A human ventricular cell with nineteen states. `kind` is epi, M or endo."""
    column = parameter_set_index(kind, _KINDS)
    model = Model(f"tp06_{_KINDS[column]}")
    v, na_i, k_i = (model.state(name, _INITIAL[name][column]) for name in ("V", "Na_i", "K_i"))
    r, t, f, cm, volume, na_o, k_o, _, stimulus = map(model.parameter, _SHARED, _SHARED.values())
    model.stimulus_variable = "i_Stim"  # carried by potassium

    rt_f = model.variable("RT_F", r * t / f)
    model.variable("E_Na", rt_f * log(na_o / na_i))
    model.variable("E_K", rt_f * log(k_o / k_i))
    sodium, potassium, calcium, subspace = map(model.total, ("I_Na", "I_K", "I_Ca", "I_Ca_ss"))
    outward = model.variable("I_K_stimulated", potassium + stimulus)
    model.ode(v, -(sodium + outward + calcium + subspace))
    model.ode(na_i, -sodium * cm / (volume * f))
    model.ode(k_i, -outward * cm / (volume * f))
    for name, build in _PARTS.items():
        model.add_part(name, partial(build, column=column))
    return model


def _e(p: Part, middle: float, width: float) -> sp.Expr:
    # With floats, sympy would take e^(middle / width) out as a factor.
    return exp((p.shared("V") - sp.Rational(str(middle))) / sp.Rational(str(width)))


def _falling(p: Part, middle: float, width: float) -> sp.Expr:
    """A logistic function of V, which rises instead if the width is negative."""
    return 1 / (1 + _e(p, middle, width))


def _bell(p: Part, middle: int, spread: int) -> sp.Expr:
    return exp(-((p.shared("V") - middle) ** 2) / spread)


def _gate(p: Part, name: str, column: int, steady: sp.Expr, tau: sp.Expr) -> sp.Symbol:
    """Adds a Hodgkin-Huxley gate with a steady state and a time constant."""
    x = p.state(name, _INITIAL[name][column])
    p.ode(x, (p.variable(f"{name}_inf", steady) - x) / p.variable(f"tau_{name}", tau))
    return x


def _fast_sodium(p: Part, column: int) -> None:
    v, e, s = p.shared("V"), partial(_e, p), partial(_falling, p)

    def tau(below: sp.Expr, above: sp.Expr) -> sp.Expr:
        return 1 / sp.Piecewise((below, v < -40), (above, True))

    m = _gate(p, "m", column, s(-56.86, -9.03) ** 2, s(-60, -5) * (s(-35, 5) + s(50, 200)) / 10)
    available = s(-71.55, 7.43) ** 2
    h_below = 0.057 * e(-80, -6.8) + 2.7 * exp(0.079 * v) + 310000 * exp(0.3485 * v)
    h = _gate(p, "h", column, available, tau(h_below, 77 * s(-10.66, -11.1) / 13))
    alpha_j = (-25428 * exp(0.2444 * v) - 6.948e-6 * exp(-0.04391 * v)) * (v + 37.78)
    j_below = alpha_j * s(-79.23, 1 / 0.311) + 0.02424 * exp(-0.01052 * v) * s(-40.14, -1 / 0.1378)
    j = _gate(p, "j", column, available, tau(j_below, 0.6 * exp(0.057 * v) * s(-32, -10)))
    current = p.parameter("g_Na", 14.838) * m**3 * h * j * (v - p.shared("E_Na"))
    p.add_to("I_Na", p.variable("i_Na", current))


def _l_type_calcium(p: Part, column: int) -> None:
    v, ca_ss, s = p.shared("V"), p.shared("calcium.Ca_ss"), partial(_falling, p)
    tau_d = (1.4 * s(-35, -13) + 0.25) * 1.4 * s(-5, 5) + s(50, -20)
    d = _gate(p, "d", column, s(-8, -7.5), tau_d)
    tau_f = 1102.5 * _bell(p, -27, 225) + 200 * s(13, -10) + 180 * s(-30, 10) + 20
    f = _gate(p, "f", column, s(-20, 7), tau_f)
    tau_f2 = 562 * _bell(p, -27, 240) + 31 * s(25, -10) + 80 * s(-30, 10)
    f2 = _gate(p, "f2", column, 0.67 * s(-35, 7) + 0.33, tau_f2)
    unbound = 1 / (1 + (20 * ca_ss) ** 2)
    f_ca = _gate(p, "fCass", column, 0.6 * unbound + 0.4, 80 * unbound + 2)
    z = p.variable("z", 2 * (v - 15) / p.shared("RT_F"))
    flux = 2 * p.shared("F") * z * (ca_ss * exp(z) / 4 - p.shared("Ca_o")) / (exp(z) - 1)
    current = p.parameter("g_CaL", 3.98e-5) * d * f * f2 * f_ca * flux
    p.add_to("I_Ca_ss", p.variable("i_CaL", current))


def _transient_outward(p: Part, column: int) -> None:
    r = _gate(p, "r", column, _falling(p, 20, -6), 9.5 * _bell(p, -40, 1800) + 0.8)
    if _KINDS[column] == "endo":
        s = _gate(p, "s", column, _falling(p, -28, 5), 1000 * _bell(p, -67, 1000) + 8)
    else:
        tau_s = 85 * _bell(p, -45, 320) + 5 * _falling(p, 20, 5) + 3
        s = _gate(p, "s", column, _falling(p, -20, 5), tau_s)
    g = p.parameter("g_to", (0.294, 0.294, 0.073)[column])
    p.add_to("I_K", p.variable("i_to", g * r * s * (p.shared("V") - p.shared("E_K"))))


def _rapid_potassium(p: Part, column: int) -> None:
    s = partial(_falling, p)
    xr1 = _gate(p, "Xr1", column, s(-26, -7), 2700 * s(-45, -10) * s(-30, 11.5))
    xr2 = _gate(p, "Xr2", column, s(-88, 24), 3.36 * s(-60, -20) * s(60, 20))
    g = p.parameter("g_Kr", 0.153) * sqrt(5 * p.shared("K_o") / 27)
    p.add_to("I_K", p.variable("i_Kr", g * xr1 * xr2 * (p.shared("V") - p.shared("E_K"))))


def _slow_potassium(p: Part, column: int) -> None:
    v, rt_f, k_o, k_i, na_o, na_i = map(p.shared, ("V", "RT_F", "K_o", "K_i", "Na_o", "Na_i"))
    tau = 1400 / sqrt(1 + _e(p, 5, -6)) * _falling(p, 35, 15) + 80
    xs = _gate(p, "Xs", column, _falling(p, -5, -14), tau)
    leak = p.parameter("P_kna", 0.03)
    reversal = p.variable("E_Ks", rt_f * log((k_o + leak * na_o) / (k_i + leak * na_i)))
    g = p.parameter("g_Ks", (0.392, 0.098, 0.392)[column])
    p.add_to("I_K", p.variable("i_Ks", g * xs**2 * (v - reversal)))


def _inward_rectifier(p: Part, column: int) -> None:
    drive = p.variable("drive", p.shared("V") - p.shared("E_K"))
    alpha = p.variable("alpha_K1", 0.1 / (1 + exp(3 * (drive - 200) / 50)))
    beta = (3 * exp((drive + 100) / 5000) + exp((drive - 10) / 10)) / (1 + exp(-drive / 2))
    g = p.parameter("g_K1", 5.405) * sqrt(5 * p.shared("K_o") / 27)
    p.add_to("I_K", p.variable("i_K1", g * drive * alpha / (alpha + p.variable("beta_K1", beta))))


def _sodium_pump(p: Part, column: int) -> None:
    k_o, na_i, u = p.shared("K_o"), p.shared("Na_i"), p.shared("V") / p.shared("RT_F")
    bound = k_o / (k_o + p.parameter("K_mk", 1)) * na_i / (na_i + p.parameter("K_mNa", 40))
    rate = p.parameter("P_NaK", 2.724) / (1 + 0.1245 * exp(-u / 10) + 0.0353 * exp(-u))
    current = p.variable("i_NaK", rate * bound)
    p.add_to("I_Na", 3 * current)
    p.add_to("I_K", -2 * current)


def _exchanger(p: Part, column: int) -> None:
    na_o, na_i, ca_o, ca_i = map(p.shared, ("Na_o", "Na_i", "Ca_o", "calcium.Ca_i"))
    u, gamma = p.shared("V") / p.shared("RT_F"), p.parameter("gamma", 0.35)
    outward, inward = exp(gamma * u), exp((gamma - 1) * u)
    net = outward * na_i**3 * ca_o - inward * na_o**3 * ca_i * p.parameter("alpha", 2.5)
    half = (p.parameter("Km_Nai", 87.5) ** 3 + na_o**3) * (p.parameter("Km_Ca", 1.38) + ca_o)
    saturation = 1 + p.parameter("K_sat", 0.1) * inward
    current = p.variable("i_NaCa", p.parameter("K_NaCa", 1000) * net / (half * saturation))
    p.add_to("I_Na", 3 * current)
    p.add_to("I_Ca", -2 * current)


def _background(p: Part, column: int) -> None:
    v, ca_i, let, constant = p.shared("V"), p.shared("calcium.Ca_i"), p.variable, p.parameter
    e_ca = let("E_Ca", p.shared("RT_F") * log(p.shared("Ca_o") / ca_i) / 2)
    p.add_to("I_Na", let("i_b_Na", constant("g_bna", 0.00029) * (v - p.shared("E_Na"))))
    p.add_to("I_Ca", let("i_b_Ca", constant("g_bca", 0.000592) * (v - e_ca)))
    pumped = constant("g_pCa", 0.1238) * ca_i / (ca_i + constant("K_pCa", 0.0005))
    p.add_to("I_Ca", let("i_p_Ca", pumped))
    plateau = constant("g_pK", 0.0146) * (v - p.shared("E_K")) * _falling(p, 25, -5.98)
    p.add_to("I_K", let("i_p_K", plateau))


def _calcium(p: Part, column: int) -> None:
    names = ("Ca_i", "Ca_SR", "Ca_ss", "R_prime")
    ca_i, ca_sr, ca_ss, ready = (p.state(name, _INITIAL[name][column]) for name in names)
    let, constant = p.variable, p.parameter

    def free(space: str, ca: sp.Symbol, amount: float, half: float) -> sp.Expr:
        k = constant(f"K_buf_{space}", half)
        return let(f"free_{space}", 1 / (1 + constant(f"Buf_{space}", amount) * k / (ca + k) ** 2))

    most, least = constant("max_sr", 2.5), constant("min_sr", 1)
    load = let("kcasr", most - (most - least) / (1 + (constant("EC", 1.5) / ca_sr) ** 2))
    opening = let("opening", constant("k1_prime", 0.15) / load * ca_ss**2)
    opened = let("O", opening * ready / (constant("k3", 0.06) + opening))
    closing = constant("k2_prime", 0.045) * load * ca_ss
    p.ode(ready, constant("k4", 0.005) * (1 - ready) - closing * ready)

    release = let("i_rel", constant("V_rel", 0.102) * opened * (ca_sr - ca_ss))
    uptake = let(
        "i_up", constant("Vmax_up", 0.006375) / (1 + (constant("K_up", 25e-5) / ca_i) ** 2)
    )
    leak = let("i_leak", constant("V_leak", 0.00036) * (ca_sr - ca_i))
    transfer = let("i_xfer", constant("V_xfer", 0.0038) * (ca_ss - ca_i))
    v_c, v_sr, v_ss = p.shared("V_c"), constant("V_sr", 0.001094), constant("V_ss", 5.468e-5)
    per_charge = p.shared("Cm") / (2 * p.shared("F"))
    to_cytosol = ((leak - uptake) * v_sr - p.shared("I_Ca") * per_charge) / v_c + transfer
    to_subspace = (release * v_sr - transfer * v_c - p.shared("I_Ca_ss") * per_charge) / v_ss
    p.ode(ca_i, free("c", ca_i, 0.2, 0.001) * to_cytosol)
    p.ode(ca_sr, free("sr", ca_sr, 10, 0.3) * (uptake - release - leak))
    p.ode(ca_ss, free("ss", ca_ss, 0.4, 0.00025) * to_subspace)


_PARTS = {
    "fast_sodium": _fast_sodium,
    "l_type_calcium": _l_type_calcium,
    "transient_outward": _transient_outward,
    "rapid_potassium": _rapid_potassium,
    "slow_potassium": _slow_potassium,
    "inward_rectifier": _inward_rectifier,
    "sodium_pump": _sodium_pump,
    "exchanger": _exchanger,
    "background": _background,
    "calcium": _calcium,
}
