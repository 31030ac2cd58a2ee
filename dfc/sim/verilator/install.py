"""Finds Verilator, or installs conda-forge's into the cache."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import DEVNULL

from dfc.util.cache import build_once
from dfc.util.errors import ToolError
from dfc.util.files import cache_folder

OLDEST = "5.036"  # cocotb does not compile with an older one
INSTALLED = "5.052"


@dataclass(frozen=True)
class Verilator:
    """An installation of Verilator."""

    executable: Path
    version: str
    root: Path  # holds its runtime's sources, in `include`
    compiler: tuple[str, ...]  # the C++ command that it was configured with
    environment: Mapping[str, str]  # to build in: its PATH has Verilator, make and the compiler


def find_verilator() -> Verilator:
    """A new enough Verilator from PATH, or else conda-forge's, which is installed on first use."""
    return _find(os.environ.get("PATH", os.defpath), cache_folder().absolute())


@cache
def _find(path: str, cache: Path) -> Verilator:
    if found := _on_path(path):
        return found
    prefix = cache / f"verilator-{INSTALLED}"
    build_once(prefix, f"Installing Verilator {INSTALLED}", _install)
    if found := _on_path(f"{prefix / 'bin'}{os.pathsep}{path}"):
        return found
    raise ToolError(f"The Verilator in {prefix} does not run. Delete that folder and try again.")


def _on_path(path: str) -> Verilator | None:
    executable = shutil.which("verilator", path=path)
    if not executable:
        return None
    environment = {**os.environ, "PATH": path}

    def ask(*arguments: str) -> str:
        command = [executable, *arguments]
        return subprocess.check_output(command, env=environment, stderr=DEVNULL, text=True).strip()

    try:
        version = re.match(r"Verilator (\d+\.\d+)", ask("--version"))
        if not version or float(version[1]) < float(OLDEST):
            return None
        root = Path(ask("--getenv", "VERILATOR_ROOT"))
        compiler = re.search(r"^CXX = (.+)", (root / "include/verilated.mk").read_text(), re.M)
    except (OSError, subprocess.CalledProcessError):
        return None
    command = tuple(compiler[1].split()) if compiler else ("c++",)
    return Verilator(Path(executable).absolute(), version[1], root, command, environment)


def _install(prefix: Path) -> None:
    try:
        # In a thread, since a notebook's own thread has an event loop already.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _download(prefix)).result()
    except Exception as error:  # rattler's errors have no base class of their own
        raise ToolError(
            f"Cannot install Verilator {INSTALLED} from conda-forge into {prefix}: {error}\n"
            f"Check the network and the disk, or put Verilator {OLDEST} or later on PATH."
        ) from error


async def _download(prefix: Path) -> None:
    import rattler

    downloads = prefix.with_name("downloads")
    records = await rattler.solve(
        ["conda-forge"],
        [f"verilator =={INSTALLED}"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    shutil.rmtree(downloads)
