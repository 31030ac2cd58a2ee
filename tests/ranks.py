"""Starts programs on several MPI ranks."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.paths import ROOT

SECONDS = 240  # after which the ranks count as hung


@contextmanager
def launched(ranks, *arguments, **options):
    """mpiexec, running Python with those arguments. Whatever is left of it is killed."""
    command = [Path(sys.executable).with_name("mpiexec"), "-n", ranks, sys.executable, *arguments]
    with subprocess.Popen(
        [*map(str, command)],
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def on_ranks(ranks, *arguments, **options):
    """Runs to the end, and gives the exit status and what was printed."""
    with launched(ranks, *arguments, **options) as process:
        printed = process.communicate(timeout=SECONDS)
        return subprocess.CompletedProcess(arguments, process.returncode, *printed)
