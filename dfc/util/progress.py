"""Progress of long work, shown on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

QUIET_SECONDS = 5.0  # between the lines written to a log or a pipe


@cache
def _bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def silence() -> None:
    """Turns off this process's progress, as in a worker whose parent shows it."""
    _bars().console.quiet = True


@contextmanager
def quietly(quiet: bool = True) -> Iterator[None]:
    """Shows no progress within the block, if `quiet`."""
    console = _bars().console
    before, console.quiet = console.quiet, console.quiet or quiet
    try:
        yield
    finally:
        console.quiet = before


class _PlainLog:
    """Plain lines for where a bar cannot be drawn, at most one in `QUIET_SECONDS`."""

    last = 0.0

    @classmethod
    def note(cls, text: str) -> None:
        if time.monotonic() - cls.last > QUIET_SECONDS:
            cls.last = time.monotonic()
            _bars().console.print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Shows a progress bar, and yields a function that advances it by an amount. Bars nest."""
    bars = _bars()
    drawn = bars.console.is_terminal or bars.console.is_jupyter
    outermost = not bars.tasks
    task = bars.add_task(description, total=total)
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        bars.advance(task, amount)
        if not drawn:
            _PlainLog.note(f"{description}: {done / total:.0%}" if total else description)

    if outermost:
        _PlainLog.last = time.monotonic()
        if drawn:
            bars.start()
    try:
        advance(0)
        yield advance
    finally:
        bars.remove_task(task)
        if outermost and drawn:
            bars.stop()
