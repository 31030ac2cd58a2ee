"""Each mistake names its cause, its line and a remedy."""

import math
import re
from operator import setitem

import numpy as np
import pytest

import dfc

FLOAT, INT = dfc.dfeFloat(8, 24), dfc.dfeInt(32)


def complaint(function):
    with pytest.raises(dfc.DfcError) as caught:
        dfc.compile(dfc.kernel(function))
    return re.sub(r"test_errors\.py:\d+", "HERE", str(caught.value))


def test_mismatched_formats_show_where_each_was_made():
    def f(k):
        a = k.input("a", FLOAT)
        b = k.input("b", INT)
        k.output("sum", a + b)

    assert complaint(f).splitlines() == [
        "The operands have different formats, dfeFloat(8, 24) and dfeInt(32). Casts are explicit: "
        "write .cast(dfeFloat(8, 24)) on the second, or .cast(dfeInt(32)) on the first.",
        '  dfeFloat(8, 24) from HERE: a = k.input("a", FLOAT)',
        '  dfeInt(32) from HERE: b = k.input("b", INT)',
        '  at HERE: k.output("sum", a + b)',
    ]


def test_an_unconnected_backward_edge():
    def f(k):
        total = k.feedback(INT)
        k.output("y", total)

    assert complaint(f) == (
        "A backward edge is never connected. Close its loop with total.connect(value), "
        "or remove it.\n  at HERE: total = k.feedback(INT)"
    )


def test_a_loop_with_no_offset():
    def f(k):
        earlier = k.feedback(INT)
        total = earlier + k.input("x", INT)
        earlier.connect(total)
        k.output("y", total)

    first, *lines, remedy = complaint(f).splitlines()
    assert first == "This loop has no offset, so a value would depend on itself:"
    assert '    HERE: total = earlier + k.input("x", INT)' in lines
    assert remedy == "Close it through a negative offset, such as .offset(-1), or an autoloop."


def test_a_stream_in_an_if():
    def f(k):
        if k.input("x", INT) > 0:
            pass

    assert complaint(f) == (
        "A stream has a new token on every tick, so Python's `if`, `while`, `and`, `or`, `not`, "
        "`min` and `max` cannot test it while the kernel is being built. Choose with "
        "dfc.select(condition, a, b); combine conditions with &, | and ~, in brackets as in "
        "(a < x) & (x < b); and use dfc.minimum and "
        'dfc.maximum.\n  at HERE: if k.input("x", INT) > 0:'
    )


def test_a_loop_shorter_than_its_latency():
    def running_sum(back):
        def f(k):
            earlier = k.feedback(FLOAT)
            total = earlier + k.input("x", FLOAT)
            earlier.connect(total.offset(back(k)))
            k.output("y", total)

        return f

    shortest = dfc.compile(dfc.kernel(running_sum(lambda k: -k.autoloop("n")))).autoloops["n"]
    message = complaint(running_sum(lambda k: -1))
    assert 'HERE: total = earlier + k.input("x", FLOAT)' in message
    assert "HERE: earlier.connect(total.offset(back(k)))" in message
    assert f"-{shortest}" in message
    assert "autoloop" in message
    dfc.compile(dfc.kernel(running_sum(lambda k: -shortest)))
    assert "autoloop" in complaint(running_sum(lambda k: 1 - shortest))


def test_a_loop_through_an_input_s_enable():
    def f(k):
        wanted = k.feedback(dfc.dfeBool())
        x = k.input("x", INT, enable=~wanted)
        wanted.connect((x > 0).offset(-1))
        k.output("y", x)

    assert "An input's enable is in this loop" in complaint(f)


def twice_connected(k, x):
    edge = k.feedback(FLOAT)
    edge.connect(x)
    edge.connect(x)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda k, x: [1, 2][x], "k.rom to index a table with it"),
        (lambda k, x: setitem(k.ram("m", FLOAT, 2), 0, x), "memory.write(address, value"),
        (lambda k, x: dfc.concat(*[x] * 200), "The width of a concat must be a whole number"),
        (lambda k, x: k.feedback([FLOAT] * 2).connect(x), "Connect a vector of 2 streams"),
        (lambda k, x: k.autoloop("n", minimum="1"), "The minimum must be a whole number"),
        (lambda k, x: max(x, 0), "use dfc.minimum and dfc.maximum"),
        (lambda k, x: math.exp(x), "Use dfc's functions (dfc.exp, dfc.sqrt, ...)"),
        (lambda k, x: sum(x), "A stream cannot be looped over"),
        (lambda k, x: x % 2, "Streams have no // or %"),
        (lambda k, x: x + 1e40, "The number 1e+40 overflows dfeFloat(8, 24)"),
        (lambda k, x: x * 1e-40, "The number 1e-40 rounds to zero in dfeFloat(8, 24)"),
        (lambda k, x: x.cast(INT) + 0.25, "The number 0.25 rounds to zero in dfeInt(32)"),
        (lambda k, x: x.cast(dfc.dfeUInt(8)) * -2, "does not fit dfeUInt(8) unless it is zero"),
        (lambda k, x: k.counter() << x.cast(dfc.dfeUInt(16)), "needs over 4,096 bits"),
        (lambda k, x: x.cast(dfc.dfeInt(8)) + 200, "200 does not fit dfeInt(8)"),
        (lambda k, x: x + "1", "Expected a stream or a number, not '1'"),
        (lambda k, x: x & x, "Bit operations do not apply to dfeFloat(8, 24)"),
        (lambda k, x: x[0:8] + 1, "dfeRawBits(8) is not a number"),
        (lambda k, x: x.cast(dfc.dfeRawBits(8)), "Raw bits cast only to the same width"),
        (lambda k, x: x.cast(float), "<class 'float'> is not a format"),
        (lambda k, x: x.cast(INT, rounding="floor"), "only between fixed-point formats"),
        (lambda k, x: x.cast(INT, overflow="clip"), "overflow is 'wrap' or 'saturate', not 'clip'"),
        (lambda k, x: x.offset(1.5), "An offset must be a whole number"),
        (lambda k, x: x.offset(x.cast(INT)), "An offset that is a stream needs bounds"),
        (lambda k, x: x + k.autoloop("n"), "Read its value with .stream(format)"),
        (lambda k, x: dfc.select(x, x, 0), "The condition must be dfeBool(), but is dfeFloat"),
        (lambda k, x: dfc.select(x > 0, 1, 0), "Give a number a format with k.constant"),
        (lambda k, x: k.rom([1, 2], INT)[x], "An address must be a dfeUInt"),
        (lambda k, x: k.input("x", INT), "The name 'x' was taken at HERE"),
        (lambda k, x: k.counter(0), "A counter's wrap must be a whole number from 1"),
        (lambda k, x: k.print("{} {}", x), "needs one {} for each of its 1 values"),
        (lambda k, x: k.print("{:x}", x), "with a format that suits it"),
        (lambda k, x: dfc.Vector([x, x]) + [1, 2, 3], "different sizes, [2, 3]"),  # noqa: RUF005
        (lambda k, x: k.feedback(INT).connect(x), "must be dfeInt(32), but is dfeFloat(8, 24)"),
        (lambda k, x: k.autoloop("n") == 1, "The offset n has no value while the kernel is being"),
        (lambda k, x: x if k.offset_parameter("n", 0, 1) else -x, "The offset n has no value"),
        (lambda k, x: range(k.autoloop("n") - 1), "The offset n - 1 has no value"),
        (lambda k, x: k.autoloop("n") // 2, "read its value with .stream(format)"),
        (
            lambda k, x: x.offset(-x.cast(dfc.dfeUInt(2)), bounds=(-3, 0)),
            "as in -n.cast(dfeInt(3))",
        ),
        (lambda k, x: k.rom({0: 5, 1: 7}, INT), "The contents must be a list of numbers"),
        (lambda k, x: k.fixed_point(overflow="saturate"), "Put `with` before it"),
        (lambda k, x: k.pipelining(0), "Put `with` before it"),
        (
            lambda k, x: k.counter(k.offset_parameter("n", 1, 257), format=dfc.dfeUInt(8)),
            "n can be 257, and dfeUInt(8) cannot count that far",
        ),
        (lambda k, x: np.exp(x), "NumPy's exp does not work on a stream"),
        (lambda k, x: np.where(x > 0, x, 0), "NumPy's where does not work on a stream"),
        (lambda k, x: np.ones(2) * x, "Expected a stream or a number, not array([1., 1.])"),
        (lambda k, x: round(x), "x.cast(format) to convert it"),
        (lambda k, x: 1 << k.counter(8), "Write k.constant(1, format) in its place"),
        (lambda k, x: x > 1 & x < 3, "put each in brackets"),
        (lambda k, x: k.print(f"x = {x}"), "An f-string is filled in once"),
        (lambda k, x: k.print(f"{x:.2f}"), 'k.print("{:.2f}", x), with no f before the text'),
        (lambda k, x: (k.feedback(FLOAT) + x).connect(x), "Only what k.feedback gave"),
        (twice_connected, "This feedback is connected already, at HERE"),
    ],
)
def test_a_mistake_in_one_line(mistake, words):
    message = complaint(lambda k: mistake(k, k.input("x", FLOAT)))
    assert words in message
    assert "\n  at HERE: " in message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda k, x: x + 1.5, "1.5 becomes 2 in dfeInt(32)"),
        (lambda k, x: dfc.minimum(x, 2.4), "2.4 becomes 2 in dfeInt(32)"),
        (lambda k, x: k.rom([1, 0.25, 0.5], INT)[k.counter(3)], "0.25 becomes 0 in dfeInt(32)"),
    ],
)
def test_a_fraction_in_an_integer_format_is_warned_of_once(body, words):
    with pytest.warns(dfc.DfcWarning, match=re.escape(words)) as caught:
        dfc.kernel(lambda k: k.output("y", body(k, k.input("x", INT) * 2.0))).trace()
    (warning,) = caught
    assert "\n  at test_errors.py:" in str(warning.message)


def test_a_kernel_with_no_output_or_a_missing_argument():
    assert "gives nothing out" in complaint(lambda k: k.input("x", INT))
    assert "missing a required argument: 'taps'" in complaint(lambda k, taps: None)


def test_a_kernel_s_parameters_misspelt_or_unnamed():
    scaled = dfc.kernel(lambda k, by=1: k.output("y", k.input("x", INT) * by))
    with pytest.raises(dfc.DfcError, match="unexpected keyword argument 'bye'"):
        dfc.compile(scaled(bye=2))
    with pytest.raises(dfc.DfcError, match="by name, as"):
        scaled(2)
    assert "write a plain function" in complaint(lambda k: scaled(k))


def test_a_stream_from_another_kernel():
    kept = []
    dfc.compile(dfc.kernel(lambda k: k.output("y", kept.append(k.input("x", INT)) or kept[0])))
    assert "belongs to another kernel" in complaint(lambda k: k.output("y", kept[0]))


@pytest.fixture(scope="module")
def design():
    @dfc.kernel
    def f(k):
        a, b = k.input("a", FLOAT), k.input("b", dfc.dfeUInt(2))
        gain = k.host_rom("gains", FLOAT, 4)[b]
        k.output("y", a.offset(-k.offset_parameter("lag", 0, 3)) * gain + k.scalar("c", FLOAT))

    return dfc.compile(f)


GOOD = {
    "streams": {"a": [1, 2], "b": [0, 1]},
    "scalars": {"c": 1, "lag": 0},
    "memories": {"gains": [2, 3]},
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ticks": -1}, "ticks must be a whole number"),
        ({"streams": {"a": [1]}}, "The input 'b' has no value"),
        ({"streams": {"A": [1]}}, "There is no input 'A'. Choose from: a, b."),
        ({"streams": [1, 2]}, "streams must be a dict by name"),
        ({"streams": {"a": [[1, 2]], "b": [0]}}, "takes numbers of shape (tokens,), not (1, 2)"),
        ({"streams": {"a": ["1"], "b": [0]}}, "Input 'a' takes numbers, but item 0 is '1'"),
        ({"streams": {"a": [1, 1e39], "b": [0, 0]}}, "item 1, 1e+39, overflows dfeFloat(8, 24)"),
        ({"streams": {"a": [1], "b": [4]}}, "Input 'b': 4 does not fit dfeUInt(2)"),
        ({"streams": {"a": [1], "b": [1.5]}}, "item 0, 1.5, is not a whole number"),
        ({"scalars": {"c": 1}}, "The scalar 'lag' has no value"),
        ({"scalars": {"c": 1, "lag": 4}}, "takes a whole number from 0 to 3, not 4"),
        ({"memories": None}, "The host-loaded memory 'gains' has no value"),
        ({"memories": {"gains": [1] * 5}}, "takes a list of up to 4 numbers"),
        ({"engine": "reference"}, "Choose from: golden, native, verilator"),
    ],
)
def test_a_mistake_in_a_run(design, change, words):
    with pytest.raises(dfc.DfcError, match=re.escape(words)):
        design.run(**GOOD | change)


@pytest.mark.parametrize(
    "engine", ["golden", "native", pytest.param("verilator", marks=pytest.mark.slow)]
)
def test_too_few_tokens(design, engine):
    with pytest.raises(dfc.DfcError) as caught:
        design.run(**GOOD | {"streams": {"a": [1, 2, 3], "b": [0, 1]}}, ticks=3, engine=engine)
    assert str(caught.value) == (
        "Too few input tokens: the run was to last 3 ticks, but on tick 2 an enabled input had "
        "none left ('a' took 2 of 3, 'b' took 2 of 2). Give more tokens, ask for fewer ticks, or "
        "give the input an enable."
    )


def test_tokens_left_over_are_a_warning(design):
    with pytest.warns(dfc.DfcWarning, match="'a' took 1 of 2, 'b' took 1 of 1"):
        assert design.run(**GOOD | {"streams": {"a": [1, 2], "b": [1]}})["y"].tolist() == [4]
