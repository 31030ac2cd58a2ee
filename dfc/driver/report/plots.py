"""The report's plots, as SVG text that is the same on every run."""

import io

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from dfc.cardiac.tuning.evidence import Example

_STYLE = {
    "svg.hashsalt": "dfc",
    "svg.fonttype": "none",
    "text.parse_math": False,  # a user's name is only text
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def comparison(example: Example) -> str:
    """A variable in float64 and in the design's arithmetic, over their difference."""
    expected, actual = (np.array(values, float) for values in (example.expected, example.actual))
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(9, 4.6), layout="constrained")
        traces, errors = figure.subplots(2, sharex=True, height_ratios=(2, 1))
        traces.plot(example.t, expected, color="0.75", linewidth=4, label="float64")
        traces.plot(example.t, actual, color="C0", linewidth=1.2, label="this design")
        traces.set_ylabel(example.variable)
        traces.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
        errors.plot(example.t, actual - expected, color="C3", linewidth=1)
        errors.set(xlabel="time (ms)", ylabel="difference")
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(_METADATA))
    return text.getvalue()[text.getvalue().index("<svg") :]


_METADATA = ("Creator", "Date", "Format", "Type")
