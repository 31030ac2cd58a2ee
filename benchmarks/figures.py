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

# The README's cable: its row in the routed table, and its millions of cell updates in one second.
HEADLINE_TISSUE = "Minimal, 8192 cells, `dt` 0.0125"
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
    """The README's table: the published rates for one cable, beside the two routed ones."""

    def routed(design: str, row: Row) -> Row:
        seconds = significant(HEADLINE_UPDATES / row["rate"], 2)
        return {"design": design, "hardware": "ULX3S-85F", "rate": row["rate"], "seconds": seconds}

    table, (sketch,) = load("hardware-routed"), baselines("hardware-routed")
    (own,) = (row for row in table["rows"] if row["tissue"] == HEADLINE_TISSUE)
    rows = [
        *baselines("headline"),
        {**routed("Sized by hand, routed", sketch), "source": sketch["source"]},
        routed("**dfc, from the equations alone, routed**", own),
    ]
    columns = {
        "design": "Design",
        "hardware": "Hardware",
        "rate": "Million updates/s",
        "seconds": "Seconds",
    }
    return markdown(columns, rows, provenance({**table, "rows": [own]}))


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
