from dataclasses import replace

from dfc.cardiac.sim.engines.gpu.tiling import Workload, choose_tiling
from tests.sim.gpu.devices import H100

SHEET = Workload(2048**2, 2048, [-2048, -1, 1, 2048], True, 100, 64, 8, 0)


def test_several_steps_share_a_pass_only_where_memory_is_the_limit():
    assert choose_tiling(SHEET, H100).steps > 1
    assert choose_tiling(replace(SHEET, cost=5000, cell_bytes=300), H100).steps == 1


def test_a_sheet_whose_rows_wrap_round_or_are_packed_takes_single_steps():
    torus = replace(SHEET, shifts=[*SHEET.shifts, 2047 * 2048])
    for work in (torus, replace(SHEET, can_tile=False)):
        assert choose_tiling(work, H100).steps == 1


def test_a_short_cable_and_uncoupled_cells_take_many_steps_in_a_launch():
    cable = replace(SHEET, slots=200, row_length=200, shifts=[-1, 1])
    for work in (cable, replace(SHEET, shifts=[])):
        assert choose_tiling(work, H100).steps > 100


def test_tables_go_to_shared_memory_if_they_leave_room():
    sizes = [choose_tiling(replace(SHEET, table_bytes=x), H100) for x in (0, 8 << 10, 90 << 10)]
    assert [tiling.shared_tables for tiling in sizes] == [False, True, False]
