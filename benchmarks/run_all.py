"""Runs the benchmarks that the manual quotes, and then writes their figures into it.

    python benchmarks/run_all.py [BENCHMARK ...]

All of them take about five CPU hours, most of it routing. One that fails does not stop the rest.
The published models are read from ../shared/models/files.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent

# The arguments of each run of each benchmark, the quickest benchmarks first.
RUNS = {
    "stencils": [""],
    "growth": [""],
    "anatomy": ["", "--engine native --models Minimal --sizes"],
    "ethernet": [""],
    "recording": [""],
    "one_cell": [""],
    "maps": [""],
    "bidomain": [""],
    "mpi": [""],
    "accuracy": ["docs/reference/pictures/accuracy.png"],
    "software": ["", "--threads 2"],
    "gpu": [""],  # with no GPU; see its help for one
    "scheduling": [""],
    "automaton": ["--hardware", "--growth"],
    "niederer": [""],
    "thesis": ["--picture docs/reference/pictures/thesis.png"],
    "compilers": [""],
    "operators": [""],
    "estimates": [""],
    "tolerances": [""],
    "published": [""],
    "compiling": [""],
    "hardware": [""],
    "delivered": [""],
}
NEEDS_EMPTY_CACHE = {"published"}  # it times tuning, so it must find no tuning in the cache


def run(name: str, arguments: str = "") -> bool:
    """Runs one script, and says whether it succeeded."""
    print(f"\n## {name}.py {arguments}", flush=True)
    with TemporaryDirectory() as empty:
        cache = {"DFC_CACHE": empty} if name in NEEDS_EMPTY_CACHE else {}
        command = [sys.executable, HERE / f"{name}.py", *arguments.split()]
        return subprocess.run(command, cwd=HERE.parent, env=os.environ | cache).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="benchmark", help=", ".join(RUNS))
    names = parser.parse_args().names or list(RUNS)
    if unknown := [name for name in names if name not in RUNS]:
        parser.error(f"there is no benchmark {unknown[0]}. Choose from {', '.join(RUNS)}.")
    runs = [(name, arguments) for name in names for arguments in RUNS[name]]
    if failed := [name for name, arguments in (*runs, ("figures", "")) if not run(name, arguments)]:
        raise SystemExit(f"These failed or missed a goal: {', '.join(failed)}")


if __name__ == "__main__":
    main()
