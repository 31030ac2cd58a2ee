"""A kernel's arithmetic gives what is written. Exact fractions and Python's integers judge it."""

import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import dfc
from dfc.ir import Fix
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import encode, to_ints
from dfc.sim import golden
from dfc.util.errors import KernelError

BYTE, INT, BOOL = dfc.dfeUInt(8), dfc.dfeInt(16), dfc.dfeBool()
SMALL = [Fix(4, 3), Fix(3, 4, False), Fix(1, 6), Fix(7, 0), Fix(-1, 7), Fix(8, -2), Fix(2, 2)]
MODES = list(itertools.product(["nearest", "floor"], ["wrap", "saturate"]))
# Each number as it is typed, and what that means.
NUMBERS = [(float(text), Fraction(text)) for text in ("0.04", "0.3", "-0.7", "1.1", "-1.01", "2.5")]
NUMBERS += [(1 / 3, Fraction(1, 3)), (math.pi, Fraction(math.pi)), (3, 3), (1e-9, Fraction("1e-9"))]


def outputs(body, format, tokens, engine="native"):
    kernel = dfc.kernel(lambda k: k.output("y", body(k, k.input("x", format))))
    return dfc.compile(kernel).run({"x": tokens}, engine=engine)["y"].tolist()


def fitted(value, format, rounding="nearest", overflow="wrap"):
    """In units of the last place."""
    units = value / format.ulp
    whole = math.floor(units + Fraction(rounding == "nearest", 2))
    if overflow == "saturate" or math.floor(units) == format.max_int:
        return min(max(whole, format.min_int), format.max_int)
    return (whole - format.min_int) % 2**format.width + format.min_int


def every(format):
    return [n * format.ulp for n in range(format.min_int, format.max_int + 1)]


def traced_units(function, **streams):
    """A kernel's output `y` on golden, with no time spent on scheduling."""
    graph = dfc.kernel(function).trace()
    formats = {node["label"]: node["formats"][0] for _, node in graph.find("input")}
    inputs = KernelInputs(
        {x: [encode(np.array(v, object), formats[x])] for x, v in streams.items()}
    )
    fields = golden.run(graph, inputs).streams["y"]
    given = graph.operand_formats(next(graph.find("output"))[1])[1:]
    return [to_ints(*pair).tolist() for pair in zip(fields, given, strict=True)]


@pytest.mark.parametrize(
    ("format", "body", "tokens", "right"),
    [
        (dfc.dfeFix(12, 4), lambda k, x: x * 0.04, [1000], 40),
        (dfc.dfeFix(12, 4), lambda k, x: x / 0.04, [40], 1000),
        (dfc.dfeFix(1, 15), lambda k, x: x / 3, [0.75], 0.25),
        (INT, lambda k, x: 1.5 * x, [100], 150),
        (BYTE, lambda k, x: sum(x[i] for i in range(8)), [255], 8),
        (BYTE, lambda k, x: (x > 1) + (x > 2) + (x > 9), [5], 2),
        (BYTE, lambda k, x: sum(k.counters(8, 8)), [0] * 64, 14),
        (dfc.dfeFix(1, 31), lambda k, x: x.cast(dfc.dfeFix(1, 15)), [0.99999], 1 - 2**-15),
        (dfc.dfeFix(1, 15), lambda k, x: x, [0.99999], 1 - 2**-15),
        (dfc.dfeFix(1, 15), lambda k, x: x + 0.99999, [0], 1 - 2**-15),
        (dfc.dfeFix(66, 2), lambda k, x: x + x + x, [2**63 - 1], 3 * (2**63 - 1)),
    ],
)
def test_what_is_written(format, body, tokens, right):
    assert outputs(body, format, tokens)[-1] == right


@pytest.mark.parametrize("format", SMALL, ids=str)
def test_only_the_result_of_a_constant_factor_divisor_or_dividend_is_rounded(format):
    xs = [x for x in every(format) if x]
    numbers = [pair for pair in NUMBERS if format.signed or pair[0] > 0]
    cases = [(*number, *modes) for number in numbers if number[0] > 1e-9 for modes in MODES]
    cases += [(*number, *MODES[0]) for number in numbers if number[0] < 0]

    def f(k):
        x, results = k.input("x", format), []
        for typed, _, rounding, overflow in cases:
            with k.fixed_point(rounding=rounding, overflow=overflow):
                results += [x * typed, typed / x, x / typed if format.width > 4 else x * typed]
        k.output("y", results)

    found = iter(traced_units(f, x=xs))
    for typed, meant, *modes in cases:
        last = operator.truediv if format.width > 4 else operator.mul
        for exact in (operator.mul, lambda x, c: c / x, last):
            assert next(found) == [fitted(exact(x, meant), format, *modes) for x in xs], typed


@pytest.mark.parametrize("format", [Fix(12, 4), Fix(8, 24), Fix(40, 30, False)], ids=str)
def test_constant_factors_in_wide_formats(format):
    rng = random.Random(1)
    units = [format.min_int, format.max_int, *range(50)]
    units += [rng.randint(format.min_int, format.max_int) // n * n for n in (1, 5, 15) * 100]
    xs = [n * format.ulp for n in units if n >= format.min_int]
    numbers = [pair for pair in NUMBERS if format.signed or pair[0] > 0]

    def f(k):
        x = k.input("x", format)
        k.output("y", [x * typed for typed, _ in numbers])

    assert traced_units(f, x=xs) == [[fitted(x * c, format) for x in xs] for _, c in numbers]


def test_a_constant_factor_has_no_more_bits_than_its_results_need():
    def widest(factor):
        graph = dfc.kernel(lambda k: k.output("y", k.input("x", Fix(12, 4)) * factor)).trace()
        return graph.operand_formats(next(graph.find("mul"))[1])[1].width

    assert widest(0.04) <= 18
    assert widest(math.pi) <= 2 * 16 + 4


@pytest.mark.parametrize("source", SMALL, ids=str)
def test_a_cast_that_overflows_only_by_rounding_stays_at_the_largest_value(source):
    targets = [*SMALL, Fix(1, 2), Fix(2, 0, False), Fix(0, 3), Fix(4, -1)]

    def f(k):
        x = k.input("x", source)
        k.output("y", [x.cast(format) for format in targets])

    xs = every(source)
    assert traced_units(f, x=xs) == [[fitted(x, format) for x in xs] for format in targets]


@pytest.mark.parametrize("format", [Fix(3, 2), Fix(2, 3, False), Fix(1, 4), Fix(0, 5)], ids=str)
def test_so_do_products_and_quotients(format):
    pairs = [(a, b) for a in every(format) for b in every(format) if b]

    def f(k):
        a, b = k.input("a", format), k.input("b", format)
        k.output("y", [a * b, a / b])

    found = traced_units(f, a=[a for a, _ in pairs], b=[b for _, b in pairs])
    signs = (operator.mul, operator.truediv)
    assert found == [[fitted(sign(a, b), format) for a, b in pairs] for sign in signs]


def test_whole_numbers_are_compared_with_a_fraction_exactly():
    def tests(x):
        return [x < 2.4, x <= 2.6, x > -2.5, x >= 2.4, x == 2.5, x != 2.5]

    xs = list(range(-4, 5))
    assert outputs(lambda k, x: tests(x), INT, xs) == [tests(x) for x in xs]


def nearest(value):
    return math.floor(value + Fraction(1, 2))


COUNTING = [
    "a + b + p + q",
    "a * 100 - b",
    "(a - b) * (b - 3) * 1000",
    "-a + abs(b - a)",
    "a ** 3",
    "2 ** a",
    "(a << 6) + (p << b) + ((a - b) >> 1)",
    "(a - b) & 3",
    "(a | 1) + 7",
    "select(p, a, b - 20) * 9",
    "maximum(a, 100) + minimum(a - b, q)",
    "(a + 1 < 8) + (a - 1 == b) + (b < 1000) + (a >= -1)",
    "nearest(a / 2) + nearest((a - 9) / (b + 1)) + nearest(100 / (a + 1)) + nearest(b * 2.5)",
    "p - q",
    "(p & q) + (p ^ q) + p * q",
]


def counting(k):
    a, b = k.counters(8, 5)
    x = k.input("x", dfc.dfeUInt(2))
    names = {"a": a, "b": b, "p": x[0], "q": x > 1, "nearest": lambda x: x}
    names |= {"select": dfc.select, "maximum": dfc.maximum, "minimum": dfc.minimum}
    k.output("counts", [eval(text, names) for text in COUNTING])
    y = k.input("y", Fix(4, 4))
    k.output("fixed", [y * 0.3, y / -0.7, 1.1 / y, y * y, y.cast(Fix(2, 1)), y * 1.01])


@pytest.mark.parametrize("engine", ["golden", "native"])
def test_arithmetic_on_bits_and_counters_is_python_s(engine):
    xs = [tick // 40 for tick in range(160)]
    design = dfc.compile(dfc.kernel(counting))
    found = design.run({"x": xs, "y": [0] * 160}, engine=engine)["counts"].tolist()
    for tick, (x, row) in enumerate(zip(xs, found, strict=True)):
        names = {"a": tick // 5 % 8, "b": tick % 5, "p": x & 1, "q": x > 1, "nearest": nearest}
        names |= {"select": lambda c, a, b: a if c else b, "maximum": max, "minimum": min}
        assert row == [eval(text, names) for text in COUNTING]


@pytest.mark.slow
def test_the_verilog_agrees():
    assert dfc.compile(dfc.kernel(counting)).cosim(ticks=3000) > 0


def test_counts_keep_counting_through_offsets_and_vectors():
    def body(k, x):
        bits = dfc.Vector(x[i] for i in range(8))
        return [bits.sum(), k.counter(4).offset(-1) + 3, x.offset(-k.counter(3), bounds=(-2, 0))]

    assert outputs(body, BYTE, [255, 7, 0, 1]) == [[8, 3, 255], [3, 3, 255], [0, 4, 255], [1, 5, 1]]


def test_a_count_goes_into_a_format_that_holds_it_or_that_its_counter_has():
    def body(k, x):
        total = k.feedback(INT)
        total.connect(total.offset(-1) + (x > 250))
        return [total, x + (k.counter(256) + 3), dfc.minimum(k.counter(256) + 254, x)]

    assert outputs(body, BYTE, [255, 0, 251]) == [[1, 2, 254], [1, 4, 0], [2, 0, 251]]
    with pytest.raises(KernelError, match="different formats"):
        outputs(lambda k, x: x + k.counter(1000), BYTE, [0])
    with pytest.raises(KernelError, match="different formats"):
        outputs(lambda k, x: x & (x > 1), BYTE, [0])


def test_a_format_that_the_user_chose_still_wraps():
    def body(k, x):
        return [k.counter(format=dfc.dfeUInt(2)) + 3, k.counter(4).cast(dfc.dfeUInt(2)) + 3, x + x]

    assert outputs(body, BYTE, [1, 200]) == [[3, 3, 2], [0, 0, 144]]


def test_an_address_outside_a_memory_reads_zero():
    def body(k, x):
        table, at = k.rom([5, 6, 7, 8], BYTE), k.counter(4)
        return [table[at - 1], table[at + 1], table[(at - 1) & 3]]

    assert outputs(body, BYTE, [0] * 4) == [[0, 6, 8], [5, 7, 5], [6, 8, 6], [7, 0, 7]]


def test_wide_outputs_come_back_exact(tmp_path):
    wide, value = dfc.dfeFix(60, 4), 2**58 + Fraction(1, 16)

    @dfc.kernel
    def f(k):
        x = k.input("x", wide)
        k.output("fixed", x)
        k.output("float", x.cast(dfc.dfeFloat(15, 64)) * 2**2000)
        k.output("narrow", x.cast(dfc.dfeFloat(11, 53)))
        k.scalar_output("last", x)
        k.watch("seen", x)
        k.print("{} {:.2f}", x, x)

    result = dfc.compile(f).run({"x": [value]})
    assert result["fixed"][0] == result["last"] == result.watches["seen"].values[0] == value
    assert result["float"][0] == value * 2**2000
    assert result["narrow"].dtype == np.float64
    assert result.prints == (f"{2**58}.0625 {2**58}.06",)
    result.save(tmp_path / "result.npz")
    saved = np.load(tmp_path / "result.npz")
    assert Fraction(saved["fixed"][0]) == Fraction(saved["last"].item()) == value
    assert Fraction(saved["float"][0]) == value * 2**2000


@dfc.kernel
def wrapping(k):
    x = k.input("x", BYTE)
    doubled = x + x
    k.output("less", x - 10)
    k.output("doubled", doubled)
    k.output("guarded", dfc.select(x > 50, x - 50, 0))
    k.output("enabled", x - 60, enable=x >= 60)
    k.output("counted", [k.counter(2) + x[0] - 3, x / (x & 1)])
    with k.fixed_point(overflow="saturate"):
        k.output("saturated", x * 3)


@pytest.mark.parametrize("engine", ["golden", "native"])
def test_the_software_engines_say_which_line_wrapped_first(engine, tmp_path):
    design = dfc.load_design(dfc.compile(wrapping).save(tmp_path / "design"))
    streams = {"x": [20, 100, 128, 200, 5, 6]}
    plain = design.run(streams, engine=engine)
    result = design.run(streams, engine=engine, on_overflow="flag")
    assert plain.wraps is None
    assert all(np.array_equal(plain[name], result[name]) for name in plain)
    assert [(wrap.tick, wrap.line.split(": ")[1], wrap.format) for wrap in result.wraps] == [
        (2, "doubled = x + x", BYTE),
        (4, 'k.output("less", x - 10)', BYTE),
    ]
    with pytest.raises(KernelError, match=r"tick 2 .* dfeUInt\(8\).\n.*doubled = x \+ x"):
        design.run(streams, engine=engine, on_overflow="raise")
    assert design.run({"x": [20, 100]}, engine=engine, on_overflow="raise").wraps == ()
    with pytest.raises(KernelError, match="cannot find where arithmetic wraps"):
        design.run(streams, engine="verilator", on_overflow="flag")


@pytest.mark.parametrize("engine", ["golden", "native"])
def test_wraps_are_found_in_loops_and_managers(engine):
    @dfc.kernel
    def running(k):
        earlier = k.feedback(BYTE)
        total = earlier + k.input("x", BYTE)
        earlier.connect(total.offset(-1))
        k.output("y", total)

    manager = dfc.Manager("twice")
    first = manager.add(running, {"x": manager.input("x", BYTE)}, name="first")
    manager.output("y", manager.add(running, {"x": first["y"]}, name="second")["y"])
    wraps = dfc.compile(manager).run({"x": [60] * 6}, engine=engine, on_overflow="flag").wraps
    assert [(wrap.kernel, wrap.tick) for wrap in wraps] == [("second", 2), ("first", 4)]
