"""One Euler step of Beeler-Reuter for the ULX3S, from the same equations by holoso and by dfc.

holoso's module is the step alone. dfc's core is a whole 256-cell cable, with its memory, stimuli
and ports. Its sizes here are estimated; `hardware.py beeler-reuter-size` synthesises a tuned one.
"""

import numpy as np
import sympy as sp
from peers import HOLOSO
from result_tables import Table

import dfc
from dfc.cardiac.model.expressions import symbol
from dfc.fpga.synthesis import synthesise

TARGET = "ulx3s-85f"
STEPPING = {"dt": 0.02, "method": "euler"}
BINARY32 = dfc.dfeFloat(8, 24)
# In mid-beat, so that a step moves every state.
STATE = {"V": -30, "Cai": 2e-3, "m": 0.4, "h": 0.5, "j": 0.6, "d": 0.1, "f": 0.3, "x1": 0.6}
TABLE = Table(
    "compilers",
    "python benchmarks/compilers.py",
    "estimated",
    {
        "compiler": "Compiler",
        "clocks": "Clocks per update",
        "label": "Size is",
        "logic": "Logic",
        "ff": "FF",
        "dsp": "DSP",
        "bram": "Block RAM",
        "product": "Logic × clocks",
    },
    keys=2,
)


def python_step(model: dfc.Model, dt: float) -> str:
    """The source of a function from the states to the next ones."""
    known = {symbol(name): sp.Float(value) for name, value in model.parameters.items()}
    for name, expression in model.variables.items():
        known[symbol(name)] = expression.xreplace(known)
    following = [symbol(name) + dt * model.rates[name].xreplace(known) for name in model.initial]
    shared, results = sp.cse(following, sp.numbered_symbols("shared"))
    arguments = ", ".join(f"{name}: float" for name in model.initial)
    lines = [f"def step({arguments}) -> tuple[{', '.join(['float'] * len(results))}]:"]
    lines += [f"    {name} = {sp.pycode(expression)}" for name, expression in shared]
    lines += [f"    return {', '.join(map(sp.pycode, results))}"]
    return "\n".join(["import math", *lines])


def by_holoso(model: dfc.Model) -> tuple[int, dict[str, int]]:
    """holoso's clocks per update and its size, after a check of one step of its model."""
    state = np.array([STATE[name] for name in model.initial], float)
    source = python_step(model, STEPPING["dt"])
    made = HOLOSO.run({"source": source, "format": (8, 24), "state": state.tolist()})
    final = dfc.simulate(model, duration=STEPPING["dt"], initial=STATE, **STEPPING).final
    expected = np.array([final[name] for name in model.initial])
    np.testing.assert_allclose(made["next"] - state, expected - state, rtol=0.01)
    return made["clocks"], vars(synthesise(made["verilog"], made["top"], TARGET))


def record(compiler: str, label: str, clocks: int, size: dict[str, int]) -> None:
    product = clocks * size["logic"]
    TABLE.record(compiler=compiler, clocks=clocks, label=label, **size, product=product)


def main() -> None:
    model = dfc.models.beeler_reuter()
    record(f"{HOLOSO}, (8, 24)", "synthesised", *by_holoso(model))
    cable = dfc.Tissue(model, 256, dx=0.25, diffusion=0.1)
    for precision, interval in ((BINARY32, 16), (BINARY32, 1), ("auto", 1)):
        options = {"precision": precision, "interval": interval, "target": TARGET}
        report = dfc.compile(cable, **STEPPING, **options).report
        clocks = round(report["cycles_per_step"] / cable.grid.cells)
        record(f"dfc, {precision}", "estimated", clocks, report["estimate"])


if __name__ == "__main__":
    main()
