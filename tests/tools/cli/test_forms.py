"""Options and tables as people type and save them."""

from pathlib import Path

import numpy as np
import pytest

import dfc
from dfc.tools.cli import parsing
from dfc.tools.cli.arrays import read_array
from tests.tools.cli.test_commands import command  # noqa: F401


def table(folder, text):
    (folder / "a.CSV").write_bytes(text.encode())
    return read_array(folder / "a.CSV")


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,-2\n3,0.001,0\n",
        "\ufeff0.5,TRUE,-2\r\n3,1E-03,FALSE\r\n,,\r\n",
        "sep=;\nRates, by cell;;\n\na;b;c\n0,5;1;-2\n;;\n3;0,001;0",
        '"x 1","x 2","x 3"\r"0,5","1","−2"\r"3","0,001","0"\r',
        ",x,y,z,note\nfirst,0.5,1,-2,checked\nsecond,3,0.001,0,\n",
        "\t0.5\t1\t-2\t\n\t3\t0.001\t0\t\n",
        "# from numpy.savetxt\n5.0e-01 1.0e+00  -2.0e+00\n 3 .001 0\n",
    ],
)
def test_a_table(tmp_path, text):
    assert table(tmp_path, text).tolist() == [[0.5, 1, -2], [3, 0.001, 0]]


@pytest.mark.parametrize("text", ["x\n1\n18446744073709551615\n", "1,18446744073709551615"])
def test_one_row_or_column_has_one_axis_and_whole_numbers_stay_exact(tmp_path, text):
    assert table(tmp_path, text).tolist() == [1, 2**64 - 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,\n", "line 3: a value is missing"),
        ("1,2\n3\n4,5", "line 2: a value is missing"),
        (",0,1\n0,5,6\n", "line 1: a value is missing"),
        ("1,2\n#DIV/0!,4\n", "line 2: '#DIV/0!' is not a number"),
        ('1,"1,234"\n3,4\n', "comma in '1,234'"),
        ("1.234;0,5\n", "comma in '0,5'"),
        ("a,b\n", "no numbers"),
        ("drive\n#N/A\n1\n", "line 2: '#N/A' is not"),
        ("Err:502\n1\n2\n", "line 1: 'Err:502' is not"),
        ("x\n#¡DIV/0!\n1\n2\n", "line 2: '#¡DIV/0!' is not"),
        ("0,5\n1\n2,75\n", "one column with decimal commas"),
        ("1\n\n3\n", "line 2: a value is missing"),
    ],
)
def test_a_table_that_is_unclear(tmp_path, text, message):
    with pytest.raises(dfc.DfcError, match=message):
        table(tmp_path, text)


def test_headings_in_a_windows_code_page(tmp_path):
    (path := tmp_path / "a.csv").write_text("µA/cm²,°C\n1.5,2\n3,4\n", "cp1252")
    assert read_array(path).tolist() == [[1.5, 2], [3, 4]]
    path.write_text("1.5\t2\n", "utf-16")
    with pytest.raises(dfc.DfcError, match="not UTF-8"):
        read_array(path)


@pytest.mark.parametrize(
    ("text", "cells", "rates"),
    [
        ("D\r\n0,125\r\n1\r\n2,5E-02\r\n", (3,), [0.125, 1, 0.025]),
        ("0,1\n0,2\n0,3\n0,4\n", (2, 2), [[0.1, 0.2], [0.3, 0.4]]),
        ("0,1\n1,0\n", (2, 2), [[0, 1], [1, 0]]),
        (",1\n,2\n", (2,), [1, 2]),
    ],
)
def test_a_column_of_diffusion_with_decimal_commas(tmp_path, text, cells, rates):
    (path := tmp_path / "a.csv").write_text(text)
    assert parsing.diffusion(str(path), cells).tolist() == rates


def test_tables_give_what_arrays_do(command):  # noqa: F811
    random = np.random.default_rng(0)
    mask, fibres = np.arange(12).reshape(4, 3) != 5, random.random((4, 3, 2))
    arrays = {"mask": mask, "rates": random.random((4, 3)), "fibres": fibres}
    for name, array in arrays.items():
        np.save(name, array)
        np.savetxt(f"{name}.csv", array.reshape(-1, array.shape[-1]), delimiter=",")
    line = "simulate cell.py --dx 2 --dt 0.125 --method euler --duration 1 --mask mask.?"
    line += " --stimulus amplitude=1,duration=1,region=0,0 --out ?.npz"
    for options in ("--diffusion rates.?", "--diffusion 1,0.5 --fibres fibres.?"):
        for kind in ("npy", "csv"):
            assert command(f"{line} {options}".replace("?", kind))[0] == 0
        assert np.array_equal(np.load("npy.npz")["voltage"], np.load("csv.npz")["voltage"])
    Path("mask.xlsx").touch()
    assert "as CSV" in command(line.replace("?", "xlsx"))[1]


@pytest.mark.parametrize("text", ["8x4", "8,4", "(8, 4)", "[8,4,]", "8 X 4", "8 4", "8*4", "8;4"])
def test_a_shape(text):
    assert parsing.shape(text) == (8, 4)


def test_lists_with_commas():
    assert parsing.names(["u,n", "a.b; c"]) == ["u", "n", "a.b", "c"]
    assert parsing.probes(["10,20", "3"], 1) == [(10,), (20,), (3,)]
    assert parsing.probes(["10,20", "1x2,3x4"], 2) == [(10, 20), (1, 2), (3, 4)]
    assert parsing.settings(["a=1, b.c=2e-3"]) == {"a": 1, "b.c": 0.002}
    assert parsing.ranges(["a=0:1,b=2:3"]) == {"a": (0, 1), "b": (2, 3)}
    assert parsing.series(["x=1,2,y=[3, 4]"], "--input") == {"x": [1, 2], "y": [3, 4]}
    assert parsing.diffusion("0.1,0.02", ()) == [0.1, 0.02]
    assert parsing.fibres("1,-1", ()) == [1, -1] and parsing.place("30,0") == [30, 0, 0]
    (pulse,) = parsing.stimuli(["amplitude=5,start=10,400,duration=2,region=[:5, 1:]"])
    assert pulse == dfc.Stimulus(5, start=(10, 400), duration=2, region=np.s_[:5, 1:])


@pytest.mark.parametrize(
    "option",
    [
        "--diffusion 0,1",
        "--diffusion 0,1x0,2",
        "--set leak=0,5",
        "--stimulus amplitude=1,duration=1,start=2,5",
        "--stimulus amplitude=1,5,duration=1",
    ],
)
def test_a_decimal_comma_is_not_read_as_two_numbers(command, option):  # noqa: F811
    status, said = command(f"simulate cell.py --shape 4,4 --dx 1 {option} --duration 1 --out a.npz")
    assert status == 2 and "Write it as" in said
