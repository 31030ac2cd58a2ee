"""A design's figures in words, for the terminal and for the report's page."""

from collections.abc import Mapping
from typing import Any

RESOURCES = {
    "logic": "logic",
    "ff": "flip-flops",
    "dsp": "DSP",
    "bram": "block RAM",
    "uram": "UltraRAM",
}
# Where each set of resource counts comes from, the least certain first.
SOURCES = {"estimate": "estimated", "synthesised": "synthesised", "placed": "routed"}


def facts(report: Mapping[str, Any]) -> dict[str, str]:
    """Lines that say what a design is and how fast it runs, by their headings."""
    placed = report.get("placed")
    clock = placed["clock_mhz"] if placed else report["clock_mhz"]
    standing = f"routed; it would pass {placed['fmax_mhz']:g} MHz" if placed else "not routed"
    lines = {"Target": f"{report['target']} at {clock:g} MHz ({standing})"}
    every = "every clock" if report["interval"] == 1 else f"every {report['interval']} clocks"
    if report["kind"] != "tissue":
        lines["Pipeline"] = f"{report['latency']} clocks deep, one tick {every}"
        lines["Run time"] = f"{report['latency']} + (ticks − 1) × {report['interval']} clocks"
        lines["Run time"] += ", besides those that start and end a run"
        if report["autoloops"]:
            lines["Autoloops"] = ", ".join(f"{x} = {n}" for x, n in report["autoloops"].items())
        return lines
    shape = " × ".join(map(str, report["shape"]))
    lines["Tissue"] = f"{shape + ' cells' if shape else 'one cell'}, {report['method']}"
    lines["Tissue"] += f", dt = {report['dt']:g} ms"
    lines["Precision"] = report["precision"]
    lines["Pipeline"] = (
        f"{report['latency']} clocks deep, {report['pipes']} × one cell {every}, "
        f"{report['cycles_per_step']:,.0f} clocks a step"
    )
    if "steps_per_pass" in report:
        lines["Memory"] = (
            f"{report['external_bytes']:,} bytes outside the chip, "
            f"{report['steps_per_pass']} steps a pass"
        )
    lines["Speed"] = (
        f"{report['updates_per_second'] / 1e6:,.1f} million cell updates a second, "
        f"{report['times_real_time']:,.3g} times real time"
        f" ({'from the routed clock' if placed else 'predicted'})"
    )
    if run := report.get("default_run"):
        lines["Run time"] = (
            f"{run['seconds']:,.3g} s for {run['ms']:g} ms with the default samples, over the "
            f"{run['link']} (predicted)"
        )
    if "pin_latency_us" in report:
        lines["Pins"] = f"at most {report['pin_latency_us']:.4g} µs from an input to an output"
    return lines


def outline(report: Mapping[str, Any]) -> dict[str, str]:
    """The lines of `facts`, and the design's size by the most certain count."""
    lines = facts(report)
    source = [key for key in SOURCES if key in report][-1]
    lines["Size"] = f"{_counts(report[source])} ({SOURCES[source]})"
    # A build's counts have the link in them.
    if source == "estimate" and (whole := report.get("with_link")):
        shares = {kind: whole[kind] / max(report["capacity"].get(kind, 0), 1) for kind in whole}
        fullest = max(shares, key=shares.__getitem__)
        lines["With link"] = (
            f"{_counts(whole)} (estimated: {100 * shares[fullest]:.0f} % of the board's "
            f"{RESOURCES[fullest]})"
        )
    return lines


def _counts(used: Mapping[str, int]) -> str:
    return ", ".join(f"{used[kind]:,} {word}" for kind, word in RESOURCES.items() if kind in used)


def summary(report: Mapping[str, Any]) -> str:
    """The text for a terminal."""
    lines = outline(report)
    return "\n".join([report["name"], *(f"  {key:10} {text}" for key, text in lines.items())])
