import json

import pytest

import dfc
from dfc.fpga.flow import yosys
from dfc.fpga.flow.yosys import run_yosys
from dfc.fpga.synthesis import synthesise
from dfc.ir.resources import Resources
from tests.examples.twelve import CASES

pytestmark = pytest.mark.slow

PARITY = """
module parity(input clk, input [3:0] x, output reg y);
  always @(posedge clk) y <= ^x;
endmodule
"""


def test_a_circuit_of_known_size():
    assert synthesise(PARITY, "parity", "ulx3s-85f") == Resources(logic=1, ff=1)


def test_large_tables_reach_yosys_whole_through_files(monkeypatch, tmp_path):
    tables = [[n**power % 1021 for n in range(512)] for power in (2, 3)]

    def lookup(k):
        x = k.input("x", dfc.dfeUInt(9))
        k.output("y", k.rom(tables[0], dfc.dfeUInt(10))[x])
        k.output("z", k.rom(tables[1], dfc.dfeUInt(10))[~x])

    verilog = dfc.compile(dfc.kernel(lookup)).verilog
    monkeypatch.setenv("DFC_CACHE", str(tmp_path))
    monkeypatch.setattr(yosys, "MANY_ENTRIES", 100)
    assert len(yosys._source_files(verilog)) == 3
    folder = run_yosys(verilog, "lookup", "proc; memory_collect; write_json read.json")
    modules = json.loads((folder / "read.json").read_text())["modules"].values()
    memories = [c["parameters"].get("INIT") for m in modules for c in m["cells"].values()]
    for table in tables:
        assert "".join(f"{entry:010b}" for entry in reversed(table)) in memories


def test_an_error_after_synthesis_is_shown():
    with pytest.raises(dfc.DfcError, match="Assertion failed"):
        run_yosys(PARITY, "parity", "synth_ecp5; select -assert-none t:LUT4")


@dfc.kernel
def one_of_each(k):
    word = dfc.dfeUInt(16)
    x, row = k.input("x", word), k.counter(512)
    table = k.rom([pow(3, n, 65521) for n in range(512)], word)
    k.output("product", x.offset(-512) * table[row])
    k.output("loaded", k.host_rom("long", word, 512)[row] ^ k.host_rom("short", word, 16)[row[:4]])


# The iCE40 takes two of its small block RAMs for 512 words, and one for the short table too.
@pytest.mark.parametrize(
    ("target", "distributed", "brams"),
    [("ulx3s-85f", "TRELLIS_DPR16X4", 3), ("icebreaker", None, 7), ("vu9p", "RAM32M16", 3)],
)
def test_multipliers_and_rams_are_inferred(target, distributed, brams):
    design = dfc.compile(one_of_each, target=target)
    used = synthesise(design.verilog, "one_of_each", target)
    assert (used.dsp, used.bram) == (1, brams)
    assert used.logic < 900 and used.ff < 900
    primitives = design.hardware.flow.synthesis.primitive_counts(design.verilog, "one_of_each")
    assert not distributed or distributed in primitives


def test_a_large_image_keeps_only_two_rows_in_ram():
    design = dfc.compile(CASES["8"].source()(widest=1024))
    used = synthesise(design.verilog, "image_average", "ulx3s-85f")
    # A row of 1024 binary32 pixels fills two block RAMs, and would take 32768 flip-flops.
    assert used.bram == 4 and used.ff < 8000


def test_each_large_block_keeps_its_own_enable(monkeypatch):
    @dfc.kernel
    def three(k):
        with k.pipelining(3):
            k.output("y", [x + x.offset(-1) for x in k.input("x", [dfc.dfeFloat(4, 4)] * 3)])

    shared = synthesise(dfc.compile(three).verilog, "three", "ulx3s-85f")
    monkeypatch.setattr("dfc.backends.verilog.datapath.OWN_ENABLE_NODES", 0)
    design = dfc.compile(three)
    assert design.cosim(ticks=300) == 900
    assert synthesise(design.verilog, "three", "ulx3s-85f").ff == shared.ff + 3


def test_a_table_that_is_timed_as_logic_stays_in_logic():
    """Filled up to 128 entries, it is large enough for Yosys to prefer a block RAM."""

    @dfc.kernel
    def lookup(k):
        table = k.rom([pow(3, n, 1_000_003) for n in range(20, 100)], dfc.dfeUInt(20))
        k.output("y", table[k.input("x", dfc.dfeUInt(7))])

    design = dfc.compile(lookup)
    synthesised = synthesise(design.verilog, design.report["top"], "ulx3s-85f")
    assert synthesised.bram == design.report["estimate"]["bram"] == 0
