"""Kernels that use every kind of port, and the tools that check their Verilog."""

import subprocess
from functools import cache

import dfc
from dfc.sim.verilator.install import find_verilator

BYTE, WORD = dfc.dfeUInt(8), dfc.dfeInt(16)
WIDE = dfc.dfeFix(40, 30)


@dfc.kernel
def awkward(k):
    """Its names are keywords, ports' names, not ASCII, or equal but for case."""
    reg = k.input("reg", WORD)
    clk, wide = k.input("clk", [BYTE, WIDE], enable=reg > 0)
    tau = k.host_rom("τ", WIDE, 5)[k.counter(6)]
    seen = k.ram("a.b", BYTE, 6, contents=[7, 8, 9])
    place = k.counter(k.scalar("class", dfc.dfeUInt(3)))
    seen.write(place, clk)
    k.output("a.b", (reg.offset(-70) + reg.offset(2) * k.scalar("Class", WORD)).named("wire"))
    k.output(
        "A_b", [(wide + tau + k.scalar("*/ 1|", WIDE)).named("τ"), seen[place]], enable=clk > 9
    )
    k.output("a_b", reg.offset(-k.offset_parameter("end", 0, 20)).named("clk"))
    k.scalar_output("module", wide)
    k.scalar_output("Module", clk, sticky=True)


@dfc.kernel
def plus(k):
    k.output("y", k.input("x", BYTE) + k.scalar("c", BYTE))


@cache
def design_of(kernel, name=None):
    return dfc.compile(kernel, name=name)


def lint(folder, *texts):
    """What `verilator --lint-only -Wall` says of some Verilog."""
    (folder / "design.v").write_text("".join(texts))
    verilator = find_verilator()
    command = [verilator.executable, "--lint-only", "--quiet", "-Wall", "design.v"]
    done = subprocess.run(
        command, cwd=folder, env=verilator.environment, capture_output=True, text=True
    )
    return done.returncode, done.stderr
