"""How many threads or processes dfc may use."""

import os

from dfc.util.errors import DfcError

MAX_THREADS = 1024


def thread_limit() -> int:
    """`DFC_THREADS`, or else the number of cores that this process may use."""
    text = os.environ.get("DFC_THREADS")
    if not text:
        pinned = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if pinned else os.cpu_count() or 1
    if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise DfcError(
            f"DFC_THREADS must be a whole number from 1 to {MAX_THREADS}, not {text!r}. "
            "Unset it to use every core."
        )
    return int(text)
