"""The tools that run as WebAssembly, under `ulimit -v`."""

import subprocess
import sys

import pytest

from dfc.util import wasm
from dfc.util.errors import ToolError

GROWS = """\
import wasmtime
store = wasmtime.Store(wasmtime.Engine(wasmtime.Config()))
module = wasmtime.Module(store.engine, '(module (memory (export "m") 1))')
wasmtime.Instance(store, module, []).exports(store)["m"].grow(store, 8000)
"""
COMPILES = """\
import dfc
@dfc.kernel
def add(k):
    k.output("y", k.input("x", dfc.dfeUInt(4)) + 1)
print(dfc.compile(add).verilog)
"""


def limited(command, gigabytes):
    shell = ["sh", "-c", f'ulimit -v {gigabytes << 20} && exec "$@"', "sh"]
    return subprocess.run([*shell, *command], capture_output=True, text=True)


def test_a_memory_is_made_and_grows_where_wasmtimes_defaults_fail(monkeypatch):
    assert limited([sys.executable, "-c", GROWS], 2).returncode
    monkeypatch.setattr(wasm, "_tight_limit", lambda: 2 << 30)
    done = limited(wasm.tool_command(GROWS), 2)
    assert done.returncode == 0, done.stderr


def test_a_failure_under_a_limit_names_it(monkeypatch):
    monkeypatch.setattr(wasm, "_tight_limit", lambda: 500 << 20)
    monkeypatch.setattr(wasm, "_AMARANTHS_YOSYS", "raise MemoryError")
    with pytest.raises(ToolError, match=r"`ulimit -v` allows a process only 500 MB") as caught:
        wasm.amaranths_yosys("")
    assert "Reinstall" not in str(caught.value)


@pytest.mark.slow
def test_the_verilog_is_the_same_under_a_limit():
    command = [sys.executable, "-c", COMPILES]
    done = limited(command, 4)
    assert done.stdout == subprocess.check_output(command, text=True), done.stderr
