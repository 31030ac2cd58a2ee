"""Runs a command's work and saves it, so that no signal or failed write loses the result."""

import itertools
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from dfc.cardiac.sim.results.result import Result, result_so_far
from dfc.tools.cli.invocation import Invocation
from dfc.util.errors import DfcError, RunError
from dfc.util.mpi.signals import STOPPING
from dfc.util.progress import silence

BY_SIGNAL = 128  # a shell's exit status for a signal is its number more than this


def run_and_save(
    out: Path, compute: Callable[[], Any], invocation: Invocation | None = None
) -> Any:
    """Calls `compute`, and saves and gives its result. A run that stops is saved in part.

    Only a tissue's run has an `invocation`.
    """
    _check_destination(out, invocation.least_bytes() if invocation else 0)
    with _stoppable() as stopper:
        try:
            result = compute()
            stopper.armed = False
        except RunError as error:
            stopper.armed = False
            if error.result is None:
                raise
            path = _keep(error.result, out, invocation)
            raise DfcError(f"{error} The run up to there is in {path}.") from error
        except KeyboardInterrupt as stop:
            stopper.armed = False
            if invocation and (kept := result_so_far(stop)) is not None:
                _tell(f"Stopped at {kept.snapshot.time:.12g} ms.")
                path = _keep(kept, out, invocation)
                _tell(f"The run so far is in {path}. To finish it:")
                _tell(invocation.finishing_command(kept, path, out))
            raise typer.Exit(BY_SIGNAL + stopper.number) from None
        result = invocation.appended(result) if invocation else result
        path = _save(result, out, invocation)
    if path != out:
        raise DfcError(f"The run finished, and is in {path} instead of {out}.")
    print(f"Wrote {out}: {result}")
    if isinstance(result, Result) and result.saturated:
        print(f"These variables saturated: {', '.join(result.saturated)}")
    return result


def _check_destination(out: Path, size: float) -> None:
    """Raises before a long run if `out` cannot be written, or has no room for `size` bytes."""
    if out.suffix.lower() != ".npz":
        raise DfcError(f"--out names the .npz file to write, such as run.npz, and not {out}.")
    try:
        if out.is_dir():
            raise DfcError(f"--out names the .npz file to write, and {out} is a folder.")
        folder = next(parent for parent in out.resolve().parents if parent.exists())
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"dfc")
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise DfcError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
    if size > free:
        raise DfcError(
            f"{out} would need {size / 2**30:,.1f} GiB, and {folder} has {free / 2**30:,.1f} free. "
            "Choose another place, a longer --sample, a later --record-from, or --probe."
        )


def _keep(result: Any, out: Path, invocation: Invocation | None) -> Path:
    """Saves a part of a run beside `out`, and never over an earlier part."""
    result = invocation.appended(result) if invocation else result
    return _save(result, _unused(out, ".partial"), invocation)


def _save(result: Any, wanted: Path, invocation: Invocation | None) -> Path:
    """Saves at `wanted`, or else under a new name in the first folder that works.

    Gives the path.
    """
    others = (Path(), Path(os.environ.get("HOME", "")), Path(tempfile.gettempdir()))
    for folder in (None, *others):
        try:
            path = wanted if folder is None else _unused(folder / wanted.name, ".rescued")
            (invocation.with_command(result, path) if invocation else result).save(path)
        except (DfcError, OSError) as error:
            _tell(f"warning: {error}")
        else:
            return path
    tried = ", ".join(str(folder.absolute()) for folder in others)
    raise DfcError(f"The run could not be saved as {wanted}, nor in any of {tried}.")


def _unused(path: Path, kind: str) -> Path:
    numbers = itertools.chain([""], itertools.count(2))
    names = (path.with_suffix(f"{kind}{number}.npz") for number in numbers)
    return next(name for name in names if not os.path.lexists(name))


def _tell(text: str) -> None:
    """Prints to standard error. If that has closed, the run must still be saved."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        silence()


class _Stopper:
    """Turns the first signal into Ctrl-C. Later ones would lose the run, so they are ignored."""

    armed = True
    number = int(signal.SIGINT)

    def __call__(self, number: int, _: object) -> None:
        if number == signal.SIGHUP:
            silence()  # a progress bar would fail on a terminal that has closed
        if self.armed:
            self.armed, self.number = False, number
            raise KeyboardInterrupt


@contextmanager
def _stoppable() -> Iterator[_Stopper]:
    """Handles the signals that stop a run. One that is ignored, as under nohup, stays so."""
    stopper = _Stopper()
    heeded = [number for number in STOPPING if signal.getsignal(number) != signal.SIG_IGN]
    usual = {number: signal.signal(number, stopper) for number in heeded}
    try:
        yield stopper
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
