"""The public module for the authors of boards."""

import ast
from dataclasses import replace

import dfc
from hw_targets.ulx3s import target as large
from tests.fpga.flow.test_build import tiny
from tests.paths import ROOT


def test_the_built_in_targets_need_no_other_module_of_dfc():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "hw_targets").glob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name for name in imported if name.startswith("dfc")} == {"dfc.targets"}


def test_a_board_is_added_by_changing_another():
    part = ("--45k", "--package", "CABGA381", "--speed", "6")
    target = replace(
        large,
        name="ulx3s-45f",
        capacity=replace(large.capacity, logic=43_848, ff=43_848, dsp=72, bram=108),
        board=replace(
            large.board, platform="amaranth_boards.ulx3s:ULX3S_45F_Platform", device=part
        ),
    )
    assert dfc.compile(tiny, target=target).report["capacity"]["dsp"] == 72
    assert target.flow.nextpnr.part(target.board) == part and target.board.clock(100).mhz == 100
    assert (target.board.link.baud, target.board.loader) == (3_000_000, ("--board", "ulx3s"))
