import runpy

import numpy as np
import pytest

import dfc
from dfc.fpga.synthesis import synthesise
from tests.examples.twelve import CASES, FOLDER

AT_FULL_RATE = ["2", "7", "8", "10"]
SLOW = [pytest.mark.slow]


@pytest.mark.parametrize(
    ("number", "engine"),
    [
        *((number, engine) for number in CASES for engine in ("golden", "native")),
        *(pytest.param(n, "verilator", marks=SLOW * (n not in AT_FULL_RATE)) for n in CASES),
    ],
)
def test_the_published_answer(number, engine):
    case = CASES[number]
    result = case.design().run(case.streams, engine=engine, **case.options)
    assert {name: np.asarray(values).tolist() for name, values in result.items()} == case.answers


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.py")), ids=lambda path: path.stem)
def test_each_example_prints_its_answer(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    case = next(case for case in CASES.values() if case.name == path.stem)
    last = np.ravel(list(case.answers.values())[-1])[-1]
    assert ("Hello World" if path.stem == "pass_through" else f"{last:g}") in printed


@pytest.mark.parametrize("number", AT_FULL_RATE)
def test_one_token_a_clock(number):
    case = CASES[number]

    def clocks(tokens):
        streams = {name: np.arange(tokens) for name in case.streams}
        options = {"scalars": {"partial.length": tokens}} if number == "10" else case.options
        return case.design().run(streams, engine="verilator", **options).clocks

    assert clocks(1600) - clocks(16) == 1600 - 16


@pytest.mark.slow
def test_a_large_image_keeps_two_rows_in_ram():
    design = dfc.compile(CASES["8"].source()(widest=1024))
    image = np.random.default_rng(8).integers(0, 256, (1024, 1024)).astype(float)
    result = design.run(
        {"x": image.ravel()}, scalars={"width": 1024, "height": 1024}, engine="verilator"
    )

    def window_sums(values):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, 1), (3, 3))
        return windows.sum(axis=(2, 3)).astype(np.float32)

    assert np.array_equal(result["y"], (window_sums(image) / window_sums(image >= 0)).ravel())
    assert result.clocks < 1024 * 1024 + 1024 + 200
    # A row of 1024 binary32 pixels fills two block RAMs of 18 kbit.
    synthesised = synthesise(design.verilog, design.report["top"], "ulx3s-85f")
    assert synthesised.bram == design.report["estimate"]["bram"] == 4
    assert synthesised.ff < 8000
