"""The two kinds of picture: boxes and arrows, and rows of bars.

Graphviz places the boxes but never sees the text, so a picture does not depend on the fonts there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pygraphviz

LONGEST_LINE = 44
MAX_BARS = 40
LETTER, LINE, MARGIN = 6.7, 13, 12  # pixels, for an 11-pixel monospaced font
POINTS_PER_INCH = 72


@dataclass(frozen=True)
class TextBox:
    """A coloured box with lines of text."""

    lines: Sequence[str]  # the first is bold, and empty ones are left out
    colour: str
    tip: str = ""  # shown under the pointer

    @property
    def shown(self) -> list[str]:
        return [_shortened(line) for line in self.lines if line]

    @property
    def size(self) -> tuple[float, float]:
        return LETTER * max(map(len, self.shown)) + 14, LINE * len(self.shown) + 8


@dataclass(frozen=True)
class Arrow:
    """An arrow between two boxes. A backward one closes a loop, and is dashed."""

    source: int  # boxes, by their key
    sink: int
    label: str = ""
    backward: bool = False


@dataclass(frozen=True)
class Bar:
    """One row of a bar chart."""

    label: str
    start: int
    end: int
    note: str


def draw_boxes(boxes: Mapping[int, TextBox], arrows: Sequence[Arrow]) -> str:
    """The boxes and arrows as SVG, laid out from top to bottom by Graphviz's dot."""
    graph = pygraphviz.AGraph(directed=True, strict=False, nslimit=4, ranksep=0.45, nodesep=0.4)
    graph.node_attr.update(shape="box", fixedsize=True, label="")
    graph.edge_attr.update(dir="none")
    for key, box in boxes.items():
        width, height = (side / POINTS_PER_INCH for side in box.size)
        graph.add_node(key, width=width, height=height)
    # A backward arrow is laid out forwards, so that the rest still reads from top to bottom.
    ends = [(a.sink, a.source) if a.backward else (a.source, a.sink) for a in arrows]
    for number, pair in enumerate(ends):
        graph.add_edge(*pair, key=str(number))
    graph.layout(prog="dot")
    *_, width, height = map(float, graph.graph_attr["bb"].split(","))

    def places(item: pygraphviz.Node | pygraphviz.Edge) -> list[complex]:
        pairs = (pair.split(",") for pair in item.attr["pos"].split())
        return [complex(float(x) + MARGIN, height - float(y) + MARGIN) for x, y in pairs]

    parts = [_box(box, *places(graph.get_node(key))) for key, box in boxes.items()]
    for number, (arrow, pair) in enumerate(zip(arrows, ends, strict=True)):
        curve = places(graph.get_edge(*pair, key=str(number)))
        parts.append(_arrow(arrow, curve[::-1] if arrow.backward else curve))
    return _picture(width + 4 * MARGIN, height + 2 * MARGIN, parts)


def _box(box: TextBox, centre: complex) -> str:
    (width, height), x, y = box.size, centre.real, centre.imag
    tip = f"<title>{escape(_printable(box.tip))}</title>" if box.tip else ""
    texts = (
        _text(
            x, y - height / 2 + LINE * row + 14, line, "middle", ' font-weight="bold"' * (not row)
        )
        for row, line in enumerate(box.shown)
    )
    return (
        f'<g>{tip}<rect x="{x - width / 2:.0f}" y="{y - height / 2:.0f}" width="{width:.0f}" '
        f'height="{height:.0f}" rx="5" fill="{box.colour}" stroke="#666"/>{"".join(texts)}</g>'
    )


def _arrow(arrow: Arrow, curve: list[complex]) -> str:
    """Points are complex numbers. The curve is a series of cubic Bézier segments."""

    def listed(points: Sequence[complex]) -> str:
        return " ".join(f"{point.real:.0f},{point.imag:.0f}" for point in points)

    tip = curve[-1]
    back = next((point - tip for point in reversed(curve) if point != tip), -1j)
    back /= abs(back)
    head = [tip, tip + back * (7 + 3j), tip + back * (7 - 3j)]
    colour, dashes = ("#c0392b", ' stroke-dasharray="5 3"') if arrow.backward else ("#666", "")
    middle = (curve[-4] + 3 * curve[-3] + 3 * curve[-2] + tip) / 8
    label = _text(middle.real + 3, middle.imag + 2, arrow.label, "start", ' fill="#1a5fa8"')
    return (
        f'<path d="M{listed(curve[:1])} C{listed(curve[1:])}" fill="none" stroke="{colour}"'
        f'{dashes}/><polygon points="{listed(head)}" fill="{colour}"/>{label * bool(arrow.label)}'
    )


def draw_bars(title: str, bars: Sequence[Bar]) -> str:
    """The first `MAX_BARS` bars as SVG, on one scale."""
    if len(bars) > MAX_BARS:
        title += f" ({MAX_BARS} of {len(bars):,} rows)"
    shown = bars[:MAX_BARS]
    scale = 340 / max(1, *(bar.end for bar in shown))
    parts = [_text(8, 18, title, "start", ' font-weight="bold"')]
    for row, bar in enumerate(shown):
        y, left, right = 42 + 16 * row, 318 + bar.start * scale, 320 + bar.end * scale
        parts.append(
            _text(310, y, _shortened(bar.label), "end")
            + f'<rect x="{left:.0f}" y="{y - 10}" width="{right - left:.0f}" height="12" '
            + f'fill="#7aa9d6"/>{_text(right + 5, y, bar.note, "start")}'
        )
    return _picture(760, 40 + 16 * len(shown), parts)


def _picture(width: float, height: float, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _text(x: float, y: float, text: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(text)}</text>'


def _shortened(text: str) -> str:
    shown = _printable(text)
    return shown if len(shown) <= LONGEST_LINE else shown[: LONGEST_LINE - 1] + "…"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)
