"""Writes the saved figures into the README and the manual, and draws the picture of the layers.

    python benchmarks/figures.py

A page asks for a table with the two lines `<!-- figures: NAME -->` and `<!-- end -->`. What lies
between them is replaced by results/NAME.json, followed by the rows of baselines.json for that name.
`<!-- listing: PATH -->` likewise asks for a copy of a Python file that the tests run.
"""

import re
from pathlib import Path

from layers import layers_picture
from result_tables import Value, as_text, baselines, load, significant

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"(<!-- (figures|listing): (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
MARKS = "¹²³⁴⁵"

# The README's cable: the runs that it shows, and its millions of cell updates in one second.
HEADLINE_RUNS = {
    ("ulx3s-85f", "Activation and APD maps"): "ULX3S-85F, serial",
    ("ecpix5-85f", "Every cell"): "ECPIX-5, Ethernet",
    ("ecpix5-85f", "One probe"): "ECPIX-5, Ethernet",
}
HEADLINE_UPDATES = 8192 * 80_000 / 1e6

Row = dict[str, Value]


def markdown(columns: dict[str, str], rows: list[Row], caption: str) -> str:
    """A table without its empty columns, and a caption that cites the rows from other work."""
    sources = list(dict.fromkeys(row["source"] for row in rows if "source" in row))
    shown = [name for name in columns if any(row.get(name) is not None for row in rows)]
    is_text = [any(isinstance(row.get(name), str) for row in rows) for name in shown]
    lines = [f"| {' | '.join(columns[name] for name in shown)} |"]
    lines.append(f"|{'|'.join('---' if text else '---:' for text in is_text)}|")
    for row in rows:
        entries = [as_text(row.get(name)) for name in shown]
        if "source" in row:
            entries[0] += MARKS[sources.index(row["source"])]
        lines.append(f"| {' | '.join(entries)} |")
    cited = (f"{MARKS[number]}{source}" for number, source in enumerate(sources))
    return "\n".join([*lines, "", caption, *cited, ""])


def provenance(table: dict) -> str:
    """How a table's figures were obtained, by which command and version, and on which machines."""
    versions, machines = (
        ", ".join(dict.fromkeys(row[field] for row in table["rows"] if row[field]))
        for field in ("dfc", "hardware")
    )
    where = f", on {machines}" if machines else ""
    return f"*{table['label'].capitalize()} by `{table['command']}` with dfc {versions}{where}.*"


def headline() -> str:
    """The README's table: the published times for one cable, beside dfc's from call to result."""

    def row(design: str, hardware: str, recorded: str | None, seconds: float) -> Row:
        rate, rounded = significant(HEADLINE_UPDATES / seconds), significant(seconds, 2)
        return dict(zip(columns, (design, hardware, recorded, rate, rounded), strict=True))

    columns = {
        "design": "Design",
        "hardware": "Hardware",
        "recorded": "Recorded",
        "rate": "Million updates/s",
        "seconds": "Seconds",
    }
    cpu, boards, (sketch,) = load("delivered-cpu"), load("delivered"), baselines("hardware-routed")
    cpu["rows"] = [x for x in cpu["rows"] if x["engine"] == "tuned"]
    boards["rows"] = [x for x in boards["rows"] if (x["board"], x["run"]) in HEADLINE_RUNS]
    by_hand = row("Sized by hand, routed", "ULX3S-85F", None, HEADLINE_UPDATES / sketch["rate"])
    rows = [*baselines("headline"), {**by_hand, "source": sketch["source"]}]
    rows += [row("dfc, measured", "One CPU core", "Every cell", x["seconds"]) for x in cpu["rows"]]
    rows += [
        row("**dfc, routed**", HEADLINE_RUNS[x["board"], x["run"]], x["run"], x["counted"])
        for x in sorted(boards["rows"], key=lambda x: -x["counted"])
    ]
    return markdown(columns, rows, f"{provenance(cpu)}\n{provenance(boards)}")


def block(kind: str, name: str) -> str:
    """The text of one marked block."""
    if kind == "listing":
        return f"```py\n{(ROOT / name).read_text(encoding='utf-8')}```\n"
    if name == "headline":
        return headline()
    table = load(name)
    return markdown(table["columns"], table["rows"] + baselines(name), provenance(table))


def rendered() -> dict[Path, str]:
    """What each page, and the picture of the layers, should hold."""
    files = {ROOT / "docs/internals/layers.svg": layers_picture()}
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        files[page] = BLOCK.sub(lambda found: found[1] + block(found[2], found[3]) + found[4], text)
    return files


if __name__ == "__main__":
    for path, text in rendered().items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print(f"Wrote {path.relative_to(ROOT)}")
