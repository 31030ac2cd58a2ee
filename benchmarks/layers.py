"""Draws the layers contract of pyproject.toml as SVG. `figures.py` saves it for the manual."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LEFT, BAR, ROW, GAP, WIDTH = 44, 440, 24, 12, 760

# The colour and the caption of the layers above the cardiac ones, of those, and of the rest.
GROUPS = (
    ("#e4e4e4", "The product", "Joins the other two groups"),
    ("#fbdcd5", "The cardiac layers", "Turn a cell model into a kernel"),
    ("#d6e7f7", "The stream compiler", "Knows no cardiology"),
)


def layers() -> list[list[str]]:
    """The modules of each layer, from the top down."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    contracts = project["tool"]["importlinter"]["contracts"]
    contract = next(each for each in contracts if each["type"] == "layers")
    return [layer.translate(str.maketrans("|:()", "    ")).split() for layer in contract["layers"]]


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{text}</text>'


def _bar(modules: list[str], y: int, colour: str) -> list[str]:
    """One layer, with its modules side by side."""
    shapes, width = [], BAR / len(modules)
    for place, module in enumerate(modules):
        x, size = LEFT + place * width, f'width="{width - 3:g}" height="{ROW - 3}"'
        shapes.append(f'<rect x="{x:g}" y="{y}" {size} rx="4" fill="{colour}"/>')
        shapes.append(_text(x + width / 2, y + 15, module, 'text-anchor="middle"'))
    return shapes


def layers_picture() -> str:
    """The stack of layers in three groups, beside an arrow for the direction of imports."""
    stack = layers()
    cardiac = [row for row, (first, *_) in enumerate(stack) if first.startswith("dfc.cardiac")]
    top, bottom = cardiac[0], cardiac[-1] + 1
    shapes, y, right = [], GAP, LEFT + BAR
    for rows, (colour, title, caption) in zip(
        (stack[:top], stack[top:bottom], stack[bottom:]), GROUPS, strict=True
    ):
        height = ROW * len(rows) - 3
        shapes.append(f'<path d="M{right + 4} {y}h8v{height}h-8" fill="none" stroke="black"/>')
        shapes.append(_text(right + 24, y + height / 2 - 4, title, 'font-weight="bold"'))
        shapes.append(_text(right + 24, y + height / 2 + 14, caption))
        for modules in rows:
            shapes += _bar(modules, y, colour)
            y += ROW
        y += GAP
    upright = 'transform="rotate(-90)" text-anchor="middle"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"',
            ' font-family="Helvetica, Arial, sans-serif" font-size="14">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<path d="M30 {GAP}V{y - GAP}m-6 -10l6 10l6 -10" fill="none" stroke="black"/>',
            _text(-y / 2, 20, "Imports point only downwards", upright),
            *shapes,
            "</svg>\n",
        ]
    )
