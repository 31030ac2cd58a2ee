"""Reads a model file's bytes, and parses XML, with limits on size and depth."""

from pathlib import Path
from typing import Any

from lxml import etree

from dfc.cardiac.model.expressions import too_deep
from dfc.util.errors import ModelError

MAX_BYTES = 32 << 20
MAX_ELEMENTS = 1_000_000
DOWNLOAD_HINT = "If it was saved from a browser, download the raw file instead."

Element = Any  # of lxml, which has no annotations


def read_bytes(path: Path) -> bytes:
    """A file's contents, or an error that says why it cannot be read."""
    try:
        if not path.is_file():
            raise ModelError(f"There is no file {path}. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path.name} is over {MAX_BYTES >> 20} MB. Is it a model?")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error


def parsed(path: Path) -> Element:
    """The root element of an XML file. No external entity is resolved."""
    content = read_bytes(path)
    parser = etree.XMLParser(remove_comments=True, remove_pis=True, resolve_entities="internal")
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise too_deep(path.name) from None
        raise ModelError(
            f"{path.name} is not whole, well-formed XML: {error.msg}. "
            f"It may be cut short, or be a web page. {DOWNLOAD_HINT}"
        ) from error
