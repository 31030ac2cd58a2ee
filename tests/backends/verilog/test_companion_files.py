import subprocess

import pytest

from dfc.sim.verilator.install import find_verilator
from tests.backends.verilog.kernels import awkward, design_of, plus
from tests.designs import small_design

PROGRAM = """
#include <stdio.h>
#include "first.h"
#include "second.h"
#include "first.h"

int main(void) {
    uint32_t core[64] = {0};
    plus_start_for(core, 0x500000007);
    core[2] = 2;
    printf("%u %u %u %d ", core[1], core[5], core[6], dfc_class_is_done(core));
    printf("%d %d ", PLUS_ADDRESS_SCALAR_C, DFC_CLASS_STRIDE_MEMORY_TAU);
    printf("%d %d ", DFC_CLASS_BYTES_S_AXIS_CLK, DFC_CLASS_OFFSET_S_AXIS_CLK_1);
    printf("%d %d ", DFC_CLASS_BITS_S_AXIS_CLK_1, DFC_CLASS_FRACTION_S_AXIS_CLK_1);
    printf("%d %d", DFC_CLASS_BITS_SCALAR_CLASS, DFC_CLASS_BITS_SCALAR_CLASS_2);
    return 0;
}
"""


@pytest.mark.parametrize("language", [("c", "c99"), ("c++", "c++17")], ids=lambda pair: pair[0])
def test_two_headers_in_one_program(language, tmp_path):
    (tmp_path / "first.h").write_text(design_of(plus).side_files()["design.h"])
    (tmp_path / "second.h").write_text(design_of(awkward, "class").side_files()["design.h"])
    (tmp_path / "main.c").write_text(PROGRAM)
    tools = find_verilator()
    options = ["-x", language[0], f"-std={language[1]}", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    command = [*tools.compiler, *options, "main.c"]
    subprocess.run(command, cwd=tmp_path, env=tools.environment, check=True)
    assert subprocess.check_output(tmp_path / "a.out") == b"3 7 5 1 44 16 17 1 70 30 3 16"


def test_the_register_map_keeps_names_as_text():
    lines = design_of(awkward, "class").side_files()["registers.md"].splitlines()
    assert (
        "| `s_axis_clk_*` | clk, field 1 | 77:8 | dfeFix(40, 30) | two's complement × 2^-30 |"
        in lines
    )
    (row,) = (line for line in lines if "`scalar_n1`" in line)
    assert row.endswith(r"| 3 | write | \*/ 1\|, a dfeFix(40, 30): two's complement × 2^-30 |")


def test_a_tissues_map_names_each_state_and_pipe():
    text = small_design().side_files()["registers.md"]
    assert "| `s_axis_load_*` | v, pipe 0 | 17:0 | dfeFloat(6, 12) |" in text
    assert "| `m_axis_states_*` | w, pipe 1 | 113:96 | dfeFloat(6, 12) |" in text
