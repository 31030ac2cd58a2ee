"""Cosimulation passes on a sound design, and finds one wrong table entry or one wrong delay."""

import re
import shutil

import pytest

from dfc.tools.cli import main
from tests.designs import cable_design

pytestmark = pytest.mark.xdist_group("cosim")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return cable_design("minimal", "auto", 3).save(tmp_path_factory.mktemp("sound"))


def cosimulate(folder, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["cosim", str(folder), "--duration", "5"])
    return stop.value.code, "".join(capsys.readouterr())


def wrong_table_entry(cell):
    entries = list(re.finditer(r"\[\d+\] = (\d+)'h([0-9a-f]+);", cell))
    entry = entries[len(entries) // 2]
    inverted = int(entry[2], 16) ^ (1 << int(entry[1])) - 1
    return f"{cell[: entry.start(2)]}{inverted:x}{cell[entry.end(2) :]}"


def missing_delay(cell):
    """One register of the pipeline becomes a wire."""
    registers = re.findall(r"always @\(posedge clk\)\s+(\w+_s\d+) <= (\w+);", cell)
    name, source = registers[len(registers) // 2]
    cell = re.sub(rf"always @\(posedge clk\)\s+{name} <= \w+;", f"assign {name} = {source};", cell)
    return re.sub(rf"\breg (.*\b{name};)", r"wire \1", cell)


def test_a_sound_design_passes(saved, capsys):
    status, said = cosimulate(saved, capsys)
    assert status == 0 and "agree in every bit" in said


@pytest.mark.parametrize("corrupt", [wrong_table_entry, missing_delay])
def test_one_fault_fails_it(saved, tmp_path, capsys, corrupt):
    folder = shutil.copytree(saved, tmp_path / "faulty")
    verilog = (folder / "design.v").read_text()
    (cell,) = re.findall(r"(?s)module \w+__cell\b.*?endmodule", verilog)
    (folder / "design.v").write_text(verilog.replace(cell, corrupt(cell)))
    status, said = cosimulate(folder, capsys)
    assert status == 1
    assert re.search(r"step \d+.*, cell \d+, variable [uvws]: golden has", said)
