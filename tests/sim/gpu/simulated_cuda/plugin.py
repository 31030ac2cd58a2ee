"""A pytest plugin for a process that has the stand-in driver: its kernels run on the processor.

NVRTC still compiles each one. Its machine code is then exchanged for g++'s, of the same text.
"""

import re
import subprocess
import tempfile
from pathlib import Path

from dfc.sim.gpu import cuda
from dfc.sim.gpu.device import in_dialect

HERE = Path(__file__).parent
FOLDER = tempfile.TemporaryDirectory()
compile_with_nvrtc = cuda.compile_source


def compile_for_processor(source, architecture):
    _, ptx = compile_with_nvrtc(source, architecture)
    kernels = re.findall(r"\.entry (\w+)\(.*?\.maxntid (\d+)", ptx.decode(), re.DOTALL)
    entries = [f"ENTRY({name}, {threads}, {int('BARRIER' in source)})" for name, threads in kernels]
    library = Path(tempfile.mkdtemp(dir=FOLDER.name), "kernel.so")
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-w", "-o", library]
    command += ["-fsanitize=alignment,bounds,shift-exponent", "-fsanitize-undefined-trap-on-error"]
    text = "\n".join(['#include "kernel.hpp"', in_dialect(source), *entries])
    subprocess.run([*command, f"-I{HERE}", "-xc++", "-"], input=text, text=True, check=True)
    return bytes(library) + b"\0", ptx


def in_this_process(kind, key, description, build):
    """The user's cache must never hold these, in place of a real GPU's code."""
    folder = Path(FOLDER.name, str(hash(repr(key))))
    if not folder.exists():
        folder.mkdir()
        build(folder)
    return folder


cuda.compile_source, cuda.cached_build = compile_for_processor, in_this_process
