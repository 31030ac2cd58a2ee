"""The CPU time and the memory that `dfc compile` takes, tuning included, from an empty cache.

python benchmarks/compiling.py [SOURCE ...]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from result_tables import Table

FILES = Path(__file__).resolve().parents[2] / "shared/models/files"
CABLE = ["--shape", "256", "--dx", "0.25", "--diffusion", "0.1"]
# Each with its options, and the time that it is meant to stay under.
SOURCES = {
    "minimal": (["--dt", "0.0125"], "a minute"),
    "beeler_reuter": (["--dt", "0.02"], "two minutes"),
    "tp06": ([], "five minutes"),
    str(FILES / "iyer_2004.cellml"): ([], "fifteen minutes"),
}
TABLE = Table(
    "compiling",
    "python benchmarks/compiling.py",
    "measured",
    {"model": "Model", "seconds": "CPU s", "memory": "Peak memory, MB", "goal": "Goal"},
)


def measure(source: str, options: list[str]) -> tuple[float, float]:
    with TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "dfc", "compile", source, *CABLE, *options]
        environment = os.environ | {"DFC_CACHE": f"{scratch}/cache"}
        compiler = subprocess.Popen(
            [*command, "--out", f"{scratch}/design"], env=environment, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(compiler.pid, 0)
    if status:
        raise SystemExit(f"{source} did not compile.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    for source in sys.argv[1:] or SOURCES:
        options, bound = SOURCES.get(source, ([], "fifteen minutes"))
        seconds, megabytes = measure(source, options)
        TABLE.record(
            model=Path(source).name, seconds=round(seconds), memory=round(megabytes), goal=bound
        )
