"""The CPU time that one beat takes to a given accuracy, with Rush-Larsen of first and second order.

    python benchmarks/accuracy.py [PICTURE.png]

The error is the greatest of those in APD90, in the action potential's height and in the peak of
calcium, against LSODA on the model's own sympy. The time leaves out building the step.
"""

import sys
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from result_tables import Table, significant
from scipy.integrate import solve_ivp

import dfc
from dfc.cardiac.model.expressions import in_order
from dfc.cardiac.model.model import dependencies
from dfc.cardiac.simulation import simulator

FILES = Path(__file__).resolve().parents[2] / "shared/models/files"
METHODS = ("rush-larsen", "rush-larsen-2")
STEPS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005)
GOALS = (0.01, 0.001)
PULSE = dfc.Stimulus(52, start=10, duration=1)
SHOWN, BEAT, TIMED_STEPS = 500, 1000, 1_000_000
TIMES = np.arange(10 * SHOWN + 1) / 10
TABLE = Table(
    "accuracy",
    "python benchmarks/accuracy.py",
    "measured",
    {
        "model": "Model",
        "method": "Method",
        "order": "Order",
        "error": "Error at dt = 0.02 ms, %",
        "coarse": "CPU ms per beat to 1 %",
        "fine": "To 0.1 %",
    },
    keys=2,
)


def lsoda(model: dfc.Model) -> dict[str, np.ndarray]:
    """One beat by LSODA. The pulse enters the voltage alone, and not as an ion's current."""
    names = [*model.initial, *model.parameters, *in_order(model.variables)]
    symbols = {name: sp.Symbol(f"x{number}") for number, name in enumerate(names)}

    def renamed(expression: sp.Expr) -> sp.Expr:
        return expression.xreplace({x: symbols[x.name] for x in expression.free_symbols})

    used = dependencies(model, *model.rates.values())
    steps = [
        (symbols[x], renamed(model.variables[x])) for x in in_order(model.variables) if x in used
    ]
    rates = [renamed(model.rates[name]) for name in model.initial]
    arguments = [symbols[name] for name in (*model.initial, *model.parameters)]
    of = sp.lambdify(arguments, rates, "math", cse=lambda wanted: (steps, wanted))
    into = np.array([name == model.voltage for name in model.initial])
    state, parts = list(model.initial.values()), []
    for begin, end, level in ((0, 10, 0), (10, 11, PULSE.amplitude), (11, SHOWN, 0)):
        solved = solve_ivp(
            lambda _, y, level=level: of(*y, *model.parameters.values()) + level * into,
            (begin, end),
            state,
            "LSODA",
            TIMES[10 * begin : 10 * end + 1],
            rtol=1e-11,
            atol=1e-14,
        )
        state = solved.y[:, -1]
        parts.append(solved.y[:, bool(parts) :])
    return dict(zip(model.initial, np.hstack(parts), strict=True))


def measures(voltage: np.ndarray, calcium: np.ndarray) -> np.ndarray:
    (beat,) = dfc.analysis.beats(TIMES, voltage)
    return np.array([beat.apd(), beat.peak - beat.rest, calcium.max()])


def errors_and_times(model: dfc.Model, calcium: str) -> dict[str, np.ndarray]:
    """For each method, a row of errors and one of seconds a beat, with a column for each step."""
    model, calcium = model.copy(), model.resolve(calcium)
    model.stimulus_variable = None
    exact = lsoda(model)
    expected, found = measures(exact[model.voltage], exact[calcium]), {}
    for method in METHODS:
        rows = []
        for dt in STEPS:
            run = simulator(model, dt=dt, method=method)
            result = run(duration=SHOWN, sample=0.1, stimuli=PULSE, record=[calcium])
            error = np.abs(measures(result.voltage, result[calcium]) / expected - 1).max()
            start = time.process_time()
            run(duration=dt * TIMED_STEPS, sample=None, stimuli=PULSE)
            rows.append((error, (time.process_time() - start) / TIMED_STEPS * BEAT / dt))
        found[method] = np.transpose(rows)
    return found


def milliseconds_to(goal: float, errors: np.ndarray, seconds: np.ndarray) -> int | None:
    """The time of a beat with that error, interpolated between steps, if any step reaches it."""
    found = np.exp(np.interp(-np.log(goal), -np.log(errors), np.log(seconds), right=np.nan))
    return None if np.isnan(found) else round(1000 * found)


def main() -> None:
    cases = {
        "TP06": (dfc.models.tp06(), "Ca_i"),
        "O'Hara-Rudy (CiPA)": (dfc.load(FILES / "ohara_rudy_cipa_v1_2017.cellml"), "cai"),
    }
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
    for panel, (name, case) in zip(panels, cases.items(), strict=True):
        for method, (errors, seconds) in errors_and_times(*case).items():
            order = np.log(errors[3] / errors[5]) / np.log(STEPS[3] / STEPS[5])
            coarse, fine = (milliseconds_to(goal, errors, seconds) for goal in GOALS)
            TABLE.record(
                model=name,
                method=method,
                order=round(order, 2),
                error=significant(100 * errors[STEPS.index(0.02)], 2),
                coarse=coarse,
                fine=fine,
            )
            panel.loglog(seconds, 100 * errors, "o-", label=method)
        panel.set(title=name, xlabel="CPU seconds for a beat of 1000 ms")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Error, %")
    panels[0].legend()
    if sys.argv[1:]:
        figure.savefig(sys.argv[1], dpi=100)


if __name__ == "__main__":
    main()
