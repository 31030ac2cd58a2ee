import os
import subprocess
import sys
from xml.etree import ElementTree

import dfc
from dfc.ir.drawing.graphs import MAX_BOXES, draw_graph
from tests.examples.twelve import CASES

INT = dfc.dfeInt(16)


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_loop_before_and_after_scheduling():
    design = CASES["9"].design()
    before, after = design.drawings().values()
    assert {"input x", "+", "total", "offset -loop", "output sum", "enable"} <= set(texts(before))
    assert before.count("stroke-dasharray") == 1  # the backward edge
    assert texts(after).count("add_f8_24") == 1  # the whole adder is one box
    assert f"stage {design.report['latency']}" in texts(after)
    assert before in design._repr_html_()


def test_a_manager_shows_its_links():
    svg = CASES["10"].source()._repr_svg_()
    assert set(texts(svg)) == {"x", "partial", "depth 256", "gather", "gather.sum"}
    titles = [
        f"{x}, {when} scheduling" for x in ("partial", "gather") for when in ("before", "after")
    ]
    assert list(CASES["10"].design().drawings()) == ["Kernels and links", *titles]


def test_names_stay_text():
    name = '</text><script>&amp;"\\N τ'

    @dfc.kernel
    def f(k):
        k.output("y\0", (k.input(name, INT) + 1).named("n" * 1000))

    assert {f"input {name}", "output y\ufffd", "n" * 43 + "…"} <= set(texts(f._repr_svg_()))


def test_a_large_graph_is_summarised():
    @dfc.kernel
    def f(k):
        x = k.input("x", INT)
        k.output("y", sum(x.offset(-n) for n in range(1, MAX_BOXES + 1)))

    title, *rows = texts(draw_graph(f.trace()))
    assert title == "402 operators, too many to draw: how many of each kind"
    assert rows == ["offset", "200", "add", "200", "input", "1", "output", "1"]
    assert "the stages of each part" in dfc.compile(f).drawings()["After scheduling"]


def test_another_process_draws_the_same():
    script = "from tests.examples.twelve import CASES; print(CASES['8'].source()._repr_svg_())"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.stdout.decode(), done.stderr) == (CASES["8"].source()._repr_svg_() + "\n", b"")
