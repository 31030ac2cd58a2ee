"""The record that a kernel's function leaves as it runs: nodes, each with the user's line."""

import linecache
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from dfc.ir import Builder, Format, Origin
from dfc.util import keywords
from dfc.util.errors import KernelError, warn

MAX_NODES = 1_000_000

_LANGUAGE = (f"{Path(__file__).parent}{os.sep}", keywords.__file__)


class Trace:
    """The graph of a kernel while its function runs, and the settings in force."""

    def __init__(self, name: str) -> None:
        self.builder = Builder(name)
        self.pipelining = 1.0
        self.modes: dict[str, str] = {}  # rounding and overflow of fixed-point arithmetic
        self.frames: dict[FrameType, None] = {}  # their variables name the streams afterwards
        self.idle_settings: list[Origin] = []  # asked for, but not yet entered by a `with`
        self.finished = False

    def here(self) -> Origin:
        """The innermost line outside the language itself."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(_LANGUAGE):
            frame = frame.f_back
        self.frames[frame] = None
        file, line = frame.f_code.co_filename, frame.f_lineno
        source = linecache.getline(file, line).strip()
        return Origin(f"{Path(file).name}:{line}", source, self.pipelining)

    def error(self, message: str) -> KernelError:
        """An error that points at the user's current line."""
        return KernelError(f"{message}\n  at {self.here()}")

    def warn(self, message: str) -> None:
        """Warns, pointing at the user's current line."""
        warn(f"{message}\n  at {self.here()}")

    def setting(self, attribute: str, value: Any) -> AbstractContextManager[None]:
        """Gives one of the trace's attributes a value for the length of a `with`."""
        self.idle_settings.append(origin := self.here())

        @contextmanager
        def within() -> Iterator[None]:
            self.idle_settings.remove(origin)
            outer = getattr(self, attribute)
            setattr(self, attribute, value)
            try:
                yield
            finally:
                setattr(self, attribute, outer)

        return within()

    def enter(self) -> Builder:
        """The builder, ready to add nodes for the user's current line."""
        if self.finished:
            raise self.error(
                f"This stream belongs to kernel {self.builder.name!r}, which is finished. "
                "Use a stream only inside the function that made it."
            )
        if len(self.builder.nodes) > MAX_NODES:
            raise self.error(
                f"The kernel has over {MAX_NODES:,} operators. A Python loop makes new hardware "
                "each time round; use a counter to repeat work over ticks."
            )
        self.builder.origin = self.here()
        return self.builder

    def add(self, op: str, args: Sequence[int], format: Format, **attrs: Any) -> int:
        """Adds a node for the user's current line."""
        return self.enter().add(op, args, format, **attrs)
