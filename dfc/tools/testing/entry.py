"""The module in which cocotb looks for tests. It takes them from the user's file."""

import os
import sys
from pathlib import Path
from runpy import run_path
from typing import Any

from dfc.tools.testing.launch import TESTS_VARIABLE


def _contents(file: Path) -> dict[str, Any]:
    sys.path.insert(0, str(file.parent))
    found = run_path(str(file), run_name=file.stem)
    return {name: value for name, value in found.items() if not name.startswith("__")}


if TESTS_VARIABLE in os.environ:
    globals().update(_contents(Path(os.environ[TESTS_VARIABLE])))
