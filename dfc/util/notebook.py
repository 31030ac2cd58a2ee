"""Pieces of HTML for a notebook's displays. Every name in them stays text."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import Any


def html_table(rows: Iterable[Iterable[Any]], head: Iterable[str] = ()) -> str:
    """A table with a row of headings."""

    def line(tag: str, entries: Iterable[Any]) -> str:
        shown = (f'<{tag} style="text-align: left">{escape(str(x))}</{tag}>' for x in entries)
        return f"<tr>{''.join(shown)}</tr>"

    return f"<table>{line('th', head)}{''.join(line('td', row) for row in rows)}</table>"


def html_section(title: str, html: str, *, open: bool = False) -> str:
    """A collapsible section around some HTML."""
    return f"<details{' open' * open}><summary>{escape(title)}</summary>{html}</details>"


def html_text(value: Any) -> str:
    """A paragraph of plain text."""
    return f"<p>{escape(str(value))}</p>"


def html_figure(figure: Any) -> str:
    """A matplotlib figure as an embedded PNG image."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    data = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="A plot" style="max-width: 100%" src="data:image/png;base64,{data}">'
