"""Runs the tools that dfc is compared with, each in an environment of its own in dfc's cache.

finitewave needs an older NumPy than dfc does, and holoso a newer Python than dfc asks for. So each
gets its own Python too, from conda-forge. Myokit also needs a C compiler on the path.
"""

import asyncio
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rattler

from dfc.util.cache import cached_build
from dfc.util.progress import progress


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    python_version: str
    script: str  # takes JSON as its argument, and prints JSON
    programs: tuple[str, ...] = ()  # what else it needs from conda-forge

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def run(self, task: Any, python: Path | None = None, **variables: str) -> Any:
        """Runs the tool's script on a task, in `python` if that interpreter has the tool."""
        script = Path(__file__).with_name(self.script)
        command = [python or self._python(), script, json.dumps(task)]
        with progress(f"Running {self}"):
            return json.loads(subprocess.check_output(command, env=os.environ | variables))

    def _python(self) -> Path:
        key = [str(self), self.python_version, *self.programs]
        return cached_build("peers", key, f"Installing {self}", self._install) / "bin/python"

    def _install(self, folder: Path) -> None:
        asyncio.run(_install([f"python {self.python_version}.*", "pip", *self.programs], folder))
        pip = [folder / "bin/python", "-m", "pip", "--quiet"]
        subprocess.run([*pip, "install", f"{self.name}=={self.version}"], check=True)


async def _install(packages: list[str], folder: Path) -> None:
    downloads = folder / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, cache_dir=downloads, show_progress=False)


FINITEWAVE = Peer("finitewave", "0.9.3", "3.11", "finitewave_sheet.py")
HOLOSO = Peer("holoso", "0.8.1", "3.14", "holoso_step.py")
MYOKIT = Peer(
    "myokit", "1.41.0", "3.11", "myokit_sheet.py", ("intel-opencl-rt", "ocl-icd", "opencl-headers")
)
