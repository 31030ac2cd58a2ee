"""What each part of the language means, against plain Python, on every engine."""

import math
import operator

import numpy as np
import pytest

import dfc

FLOAT, INT, BYTE = dfc.dfeFloat(8, 24), dfc.dfeInt(16), dfc.dfeUInt(8)
ENGINES = ["golden", "native", pytest.param("verilator", marks=pytest.mark.slow)]


@pytest.fixture(params=ENGINES)
def run(request):
    def run(function, streams=None, **options):
        result = dfc.compile(dfc.kernel(function)).run(streams, engine=request.param, **options)
        return {name: np.asarray(values).tolist() for name, values in result.items()}

    return run


def test_numbers_take_the_other_operand_s_format(run):
    def f(k):
        x = k.input("x", FLOAT)
        k.output("y", [1 - x, 8 / x, np.float32(2) * x, x**3, -x, abs(x - 3), 2**x])
        k.output("tests", [x < 2, x <= 2, np.int8(2) < x, x >= 2, x == 2, x != 2])

    result = run(f, {"x": [1, 2, 4]})
    assert result["y"] == [[1 - x, 8 / x, 2 * x, x**3, -x, abs(x - 3), 2**x] for x in (1, 2, 4)]
    assert result["tests"] == [[x < 2, x <= 2, x > 2, x >= 2, x == 2, x != 2] for x in (1, 2, 4)]


def test_a_numpy_number_on_the_left_of_each_operator():
    names = ["add", "sub", "mul", "truediv", "pow", "and_", "or_", "xor"]
    names += ["lt", "le", "gt", "ge", "eq", "ne"]

    def traced(six):
        def f(k):
            x = k.input("x", BYTE)
            k.output("y", [getattr(operator, name)(six, x) for name in names])

        return [(n.op, n.args, n.format, n.attrs) for n in dfc.kernel(f).trace().nodes]

    assert traced(np.int64(6)) == traced(np.float32(6)) == traced(6)


def test_a_whole_power_is_a_product_however_it_is_written():
    graph = dfc.kernel(lambda k: k.output("y", k.input("x", FLOAT) ** 3.0)).trace()
    assert [node.op for _, node in graph.find("mul", "pow")] == ["mul", "mul"]


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "sqrt", "tanh", "sin", "cos", "floor"])
def test_mathematics(run, name):
    values = [0.125, 1.5, 7.75]
    result = run(lambda k: k.output("y", getattr(dfc, name)(k.input("x", FLOAT))), {"x": values})
    assert result["y"] == pytest.approx([getattr(math, name)(x) for x in values], rel=2**-23)


def test_mathematics_in_fixed_point(run):
    def f(k):
        x = k.input("x", dfc.dfeFix(5, 8))
        k.output("y", [dfc.exp(x), dfc.log(x), dfc.sqrt(x), dfc.power(x, 1.5), dfc.floor(-x)])

    exact = [math.exp(2.25), math.log(2.25), 1.5, 3.375, -3]
    assert run(f, {"x": [2.25]})["y"][0] == pytest.approx(exact, abs=2**-8)


def test_formats_and_casts(run):
    def f(k):
        x = k.input("x", dfc.dfeFloat(5, 11))
        k.output("whole", x.cast(dfc.dfeInt(8)))
        k.output("narrow", x.cast(dfc.dfeFloat(4, 4)))
        k.output("raw", x.cast(dfc.dfeRawBits(16)))
        k.output("wide", k.input("wide", dfc.dfeUInt(100)) + 1)

    values = [2.5, 3.5, -1.0625, 1000]
    assert run(f, {"x": values, "wide": [2**64 - 1, 2**100 - 1, 0, 1]}) == {
        "whole": [2, 4, -1, 127],
        "narrow": [2.5, 3.5, -1, math.inf],
        "raw": np.float16(values).view(np.uint16).tolist(),
        "wide": [2**64, 0, 1, 2],
    }


def test_a_disabled_input_holds_its_last_token(run):
    def f(k):
        take = k.input("take", dfc.dfeBool())
        held = k.input("x", INT, enable=take)
        k.output("held", held)
        k.output("between", held, enable=~take)

    result = run(f, {"take": [False, True, False, False, True], "x": [7, 8]})
    assert result == {"held": [0, 7, 7, 7, 8], "between": [0, 7, 7]}


def test_backward_edges(run):
    def f(k):
        fibonacci = k.feedback(INT)
        fibonacci.connect(
            fibonacci.offset(-1) + fibonacci.offset(-2) + (k.counter() == 0).cast(INT)
        )
        k.output("fibonacci", fibonacci)
        pair = k.feedback([INT, INT])
        pair.connect(pair.offset(-1)[::-1] + [1, 10])  # noqa: RUF005
        k.output("pair", pair)

    result = run(f, ticks=6)
    assert result["fibonacci"] == [1, 1, 2, 3, 5, 8]
    assert result["pair"][:3] == [[1, 10], [11, 11], [12, 21]]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_kernel_and_the_host_read_an_autoloop(engine):
    @dfc.kernel
    def f(k):
        loop = k.autoloop("loop")
        laps = k.feedback(FLOAT)
        laps.connect(laps.offset(-loop) + 1)
        k.output("y", [laps, loop.stream(FLOAT)])

    design = dfc.compile(f)
    loop = design.autoloops["loop"]
    assert loop > dfc.compile(f, clock_mhz=25).autoloops["loop"]
    rows = design.run(ticks=50, engine=engine)["y"].tolist()
    assert rows == [[tick // loop + 1, loop] for tick in range(50)]


def test_memories(run):
    def f(k):
        at, x = k.input("at", BYTE), k.input("x", INT)
        ram = k.ram("ram", INT, 3, host=True)
        ram.write(at, x, enable=x > 0)
        k.output("fixed", k.rom([5, 6, 7], INT)[at])
        k.output("loaded", k.host_rom("rom", INT, 3)[at])
        k.output("written", [ram[at], ram[0]])

    streams = {"at": [0, 0, 2, 2, 3], "x": [1, 2, -3, 4, 5]}
    assert run(f, streams, memories={"rom": [8, 9], "ram": [10, 20, 30]}) == {
        "fixed": [5, 5, 7, 7, 0],
        "loaded": [8, 8, 0, 0, 0],
        "written": [[10, 10], [1, 1], [30, 2], [30, 2], [0, 2]],
    }


def test_fixed_point_rounding_and_overflow(run):
    def f(k):
        x = k.input("x", dfc.dfeFix(4, 1))
        k.output("plain", [x * 0.5, x + x, x.cast(dfc.dfeInt(3))])
        with k.fixed_point(rounding="floor", overflow="saturate"):
            k.output("asked", [x * 0.5, x + x, x.cast(dfc.dfeInt(3))])

    result = run(f, {"x": [-0.5, 5.5]})
    assert result["plain"] == [[0, -1, 0], [3, -5, -2]]
    assert result["asked"] == [[-0.5, -1, -1], [2.5, 7.5, 3]]


def test_bits(run):
    def f(k):
        x, n = k.input("x", BYTE), k.input("n", dfc.dfeUInt(3))
        k.output("y", [x & 15, x | 1, x ^ 255, ~x, x << 1, x >> 2, x << n, x >> n])
        k.output("parts", [x[7], x[4:8], dfc.concat(x[4:], x[:4]).cast(BYTE)])
        k.output("one", k.constant(1, FLOAT).cast(dfc.dfeRawBits(32)) == 0x3F800000)

    result = run(f, {"x": [0xA6], "n": [3]})
    assert result["y"] == [[0x06, 0xA7, 0x59, 0x59, 0x4C, 0x29, 0x30, 0x14]]
    assert result["parts"] == [[True, 0xA, 0x6A]]
    assert result["one"] == [True]


def test_selection(run):
    def f(k):
        x, i = k.input("x", INT), k.input("i", BYTE)
        k.output("mux", dfc.mux(i, [x, 20, -x]))
        k.output("clipped", dfc.minimum(dfc.maximum(x, 2), 4))

    result = run(f, {"x": [1, 2, 3, 4, 5], "i": [0, 1, 2, 3, 200]})
    assert result == {"mux": [1, 20, -3, -4, -5], "clipped": [2, 2, 3, 4, 4]}


def test_three_kinds_of_offset(run):
    def f(k):
        x = k.input("x", INT)
        n = k.offset_parameter("n", 1, 5)
        k.output("fixed", [x.offset(-2), x.offset(1)])
        k.output("set", [x.offset(1 - 2 * n), x.offset(n), n.stream(INT)])
        k.output("varying", x.offset(k.input("by", dfc.dfeInt(4)), bounds=(-2, 1)))

    result = run(f, {"x": [1, 2, 3, 4], "by": [1, -1, -7, 1]}, scalars={"n": 2})
    assert result["fixed"] == [[0, 2], [0, 3], [1, 4], [2, 0]]
    assert result["set"] == [[0, 3, 2], [0, 4, 2], [0, 0, 2], [1, 0, 2]]
    assert result["varying"] == [2, 1, 1, 0]


def test_counters(run):
    def f(k):
        outer, inner = k.counters(2, 3)
        by_threes = k.counter(7, step=3, enable=inner != 1)
        up_to = k.counter(k.scalar("wrap", BYTE), step=2)
        k.output("chain", [outer, inner])
        k.output("by_threes", by_threes)
        k.output("up_to", up_to)
        k.output("wraps", k.counter(), enable=outer.wraps | by_threes.wraps | up_to.wraps)

    result = run(f, scalars={"wrap": 9}, ticks=7)
    assert result["chain"] == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2], [0, 0]]
    assert result["by_threes"] == [0, 3, 3, 6, 0, 0, 3]
    assert result["up_to"] == [0, 2, 4, 6, 8, 0, 2]
    assert result["wraps"] == [3, 4, 5]


def test_a_histogram_in_ram(run):
    def f(k):
        loop = k.autoloop("loop")
        turn = k.counter(loop) == 0
        counts = k.ram("counts", INT, 4, contents=[100])
        bin = k.input("bin", dfc.dfeUInt(2), enable=turn)
        count = counts[bin] + 1
        counts.write(bin, count, enable=turn, delay=loop - 1)
        k.output("count", count, enable=turn)

    assert run(f, {"bin": [0, 1, 1, 3, 1, 0]})["count"] == [101, 1, 2, 1, 3, 102]


def test_scalar_outputs(run):
    def f(k):
        x = k.input("x", BYTE)
        k.scalar_output("last_small", x, enable=x < 10)
        k.scalar_output("seen", x, sticky=True)

    assert run(f, {"x": [1, 4, 32]}) == {"last_small": 4, "seen": 37}


def test_vectors(run):
    def f(k):
        x = k.input("x", [INT] * 3)
        k.output("slope", x.shift(1) - x.shift(-1))
        k.output("sum", (x * [1, 10, 100]).sum())
        k.output("weighted", (np.array([1, 10, 100]) * x).sum())
        k.output("chosen", dfc.select(x > x[0], 10 - x, x.offset(-1)))

    result = run(f, {"x": [[1, 4, 9], [16, 25, 36]]})
    assert result["slope"] == [[4, 8, 12], [16, 20, -25]]
    assert result["sum"] == result["weighted"] == [941, 3866]
    assert result["chosen"] == [[0, 6, 1], [1, -15, -26]]


@pytest.mark.parametrize("engine", ["golden", "native", "verilator"])
def test_watches_and_prints(engine, capsys):
    @dfc.kernel
    def f(k):
        x = k.input("x", FLOAT)
        k.output("y", x)
        k.watch("next", x.offset(1), when=x > 0)
        k.print("{:.1f} is {{negative}} at {:x}", x, k.counter() + 10, when=x < 0)
        k.watch("both", dfc.Vector([x, -x]), when=x > 0)
        k.print("zero", when=x == 0)

    result = dfc.compile(f).run({"x": [1, -2, 0, 3, -4]}, engine=engine)
    assert list(result) == ["y"]
    assert [field.tolist() for field in result.watches["next"]] == [[0, 3], [-2, -4]]
    assert result.watches["both"].values.tolist() == [[1, -1], [3, -3]]
    assert result.prints == ("-2.0 is {negative} at b", "zero", "-4.0 is {negative} at e")
    assert capsys.readouterr().out.splitlines() == list(result.prints)


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_pipelining_changes_the_latency_and_not_the_result(engine):
    @dfc.kernel
    def f(k, factor):
        x = k.input("x", FLOAT)
        with k.pipelining(factor):
            k.output("y", x + 1.5 + x)

    designs = [dfc.compile(f(factor=factor)) for factor in (0, 0.5, 1, 2)]
    latencies = [design.report["latency"] for design in designs]
    assert latencies == sorted(set(latencies))
    for design in (designs[0], designs[-1]):
        assert design.run({"x": [1, 2]}, engine=engine)["y"].tolist() == [3.5, 5.5]


def test_variables_name_their_streams_in_the_verilog():
    @dfc.kernel
    def f(k):
        x = k.input("x", INT)
        doubled_sum = (x + x.offset(-1)) * 3
        k.output("y", (doubled_sum * x).named("weighted") + 1)

    verilog = dfc.compile(f).verilog
    assert "doubled_sum" in verilog
    assert "weighted" in verilog
