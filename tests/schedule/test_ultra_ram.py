"""UltraRAM, whose blocks are 4096 words of 72 bits."""

from dataclasses import replace

import pytest

import dfc
from dfc.targets import Synthesis, find_target

VU9P = find_target("vu9p")
DEPTH = 12_000  # three blocks deep


def echo(k):
    x = k.input("x", dfc.dfeUInt(128))
    k.output("y", x ^ x.offset(-DEPTH))


def swap(contents):
    def kernel(k):
        ram = k.ram("store", dfc.dfeUInt(72), 2 * DEPTH, contents=contents)
        at = k.input("at", dfc.dfeUInt(15))
        k.output("old", ram[at])
        ram.write(at, k.input("new", dfc.dfeUInt(72)))

    return kernel


def compiled(*parts, bram=216, uram=48):
    """For a part of a VU9P, so that a small design is short of block RAM."""

    def kernel(k):
        for part in parts:
            part(k)

    logic = VU9P.capacity.logic * bram // VU9P.capacity.bram  # or a RAM would be better as logic
    capacity = replace(VU9P.capacity, logic=logic, bram=bram, uram=uram)
    target = replace(VU9P, name="smaller", capacity=capacity)
    return dfc.compile(dfc.kernel(kernel), target=target)


def test_large_rams_move_only_while_block_ram_is_short():
    alone, both = compiled(echo), compiled(echo, swap(None))
    assert 80 < alone.report["estimate"]["bram"] <= 108
    assert "uram" not in alone.report["estimate"] | alone.report["capacity"]
    assert "ultra" not in alone.verilog
    # The memory fills its six blocks better than the delay would, and then the delay can stay.
    assert both.report["estimate"]["uram"] == 6 and both.report["capacity"]["uram"] == 48
    assert both.report["estimate"]["bram"] == alone.report["estimate"]["bram"]


def test_a_memory_with_contents_stays_in_block_ram():
    assert "uram" in compiled(swap(None), bram=100).report["estimate"]
    assert "uram" not in compiled(swap([1, 2, 3]), bram=100).report["estimate"]


def test_a_million_binary32_cells_fit_on_the_vu9p():
    cable = dfc.Tissue(dfc.models.minimal(), 1_000_000, dx=0.25, diffusion=0.1171)
    design = dfc.compile(
        cable, dt=0.0125, method="euler", precision=dfc.dfeFloat(8, 24), target="vu9p"
    )
    used = design.report["estimate"]
    assert design.report["memory"] == "chip" and design.fits()
    assert used["uram"] * 4096 * 72 + used["bram"] * 18 * 1024 >= 1_000_000 * 4 * 32
    assert 0 < used["uram"] <= 960 and used["bram"] <= 4320


def test_too_little_ultra_ram_is_named_and_the_report_keeps_its_count(tmp_path):
    design = dfc.load_design(compiled(echo, bram=10, uram=5).save(tmp_path))
    assert "<th>UltraRAM</th>" in (tmp_path / "report.html").read_text()
    assert design.hardware.pipeline.in_ultra_ram
    with pytest.raises(dfc.DfcError, match="6 UltraRAM where there are 5"):
        design.check_fit()


@pytest.mark.slow
@pytest.mark.parametrize("option", ["", " -uram"])
def test_yosys_takes_the_estimated_blocks(option):
    design = compiled(echo, swap(None), bram=20)
    synthesis = VU9P.flow.synthesis
    used = Synthesis(synthesis.script + option, synthesis.primitives).area(
        design.verilog, design.hardware.top
    )
    assert (used.uram, used.bram) == (design.report["estimate"]["uram"], 0) == (12, 0)
    assert design.report["estimate"]["logic"] == pytest.approx(used.logic, rel=0.4)


@pytest.mark.slow
def test_ultra_ram_gives_goldens_bits():
    design = compiled(echo, swap(None), bram=20)
    assert design.cosim(ticks=DEPTH + 500) == 2 * (DEPTH + 500)
