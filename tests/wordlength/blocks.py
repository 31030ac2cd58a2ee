"""Small blocks, and an error measure on their output `y`, that owe nothing to cardiology."""

from fractions import Fraction

import numpy as np

from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import evaluate
from dfc.ir.values import decode, encode
from dfc.sim import golden
from dfc.wordlength.measure import ErrorMeasure, Findings, Goals, Group, Measurement
from dfc.wordlength.problem import (
    BlockPorts,
    FeedbackPort,
    InputPort,
    Problem,
    Samples,
    Trajectory,
    Update,
)
from dfc.wordlength.spans import Span

STEPS = 120
OUTPUT = Group("output")
DRIVE = InputPort("u", Span(-1, 1))
NUMERATOR, DENOMINATOR = (0.0675, 0.135, 0.0675), (1, -1.143, 0.4128)


def oscillator():
    """A damped oscillator, x'' = u - x - exp(x) x' / 4, by Euler's method."""
    a, dt = Algebra("oscillator"), Fraction(1, 8)
    x, v, u = map(a.argument, "xvu")
    drag = a.scale(Fraction(1, 4), a.times(a.apply("exp", x), v))
    a.ret("x'", a.plus(x, a.scale(dt, v)))
    a.ret("v'", a.plus(v, a.scale(dt, a.minus(a.minus(u, x), drag))))
    a.ret("y", x)
    arguments = {"x": FeedbackPort("x", "x'"), "v": FeedbackPort("v", "v'"), "u": DRIVE}
    return a.finish(), BlockPorts(arguments)


def biquad(drive=DRIVE):
    """A low-pass filter in transposed direct form II."""
    a = Algebra("biquad")
    u, first, second = map(a.argument, ("u", "s1", "s2"))
    b0, b1, b2 = (a.scale(Fraction(k), u) for k in NUMERATOR)
    y = a.plus(b0, first)
    _, a1, a2 = (a.scale(Fraction(k), y) for k in DENOMINATOR)
    a.ret("s1'", a.plus(a.minus(b1, a1), second))
    a.ret("s2'", a.minus(b2, a2))
    a.ret("y", y)
    delays = {x: FeedbackPort(x, f"{x}'", Update.REPLACEMENT) for x in ("s1", "s2")}
    return a.finish(), BlockPorts({"u": drive, **delays})


def gaussian():
    """exp(-4 u²), which has no feedback at all."""
    a = Algebra("gaussian")
    u = a.argument("u")
    a.ret("y", a.apply("exp", a.scale(-4, a.times(u, u))))
    return a.finish(), BlockPorts({"u": DRIVE})


def drive(seed, runs=()):
    """Random levels that each last for ten steps, and have few bits."""
    levels = np.random.default_rng(seed).integers(-1900, 1900, (STEPS // 10, *runs))
    return {"u": levels.repeat(10, axis=0) / 2048}


def simulate(block, ports, inputs, step=None):
    """Every argument and result on each step, from registers of zero. By default it is float64."""
    labels = list(block.labelled("ret"))

    def in_float64(_, given):
        return dict(zip(labels, evaluate(block, given, labels), strict=True))

    held, rows = dict.fromkeys(ports.registers, 0 * inputs["u"][0]), []
    for number in range(len(inputs["u"])):
        given = held | {label: x[number] for label, x in inputs.items()}
        rows.append(given | (step or in_float64)(number, given))
        held = {label: rows[-1][port.result] for label, port in ports.registers.items()}
    return {label: np.array([row[label] for row in rows]) for label in rows[0]}


def in_golden(block, ports, inputs):
    """The same run of a fixed-point block, bit for bit."""

    def step(_, given):
        args = [encode(given[node["label"]], node.format) for _, node in block.find("arg")]
        pairs = zip(block.find("ret"), golden.evaluate(block, args), strict=True)
        return {node["label"]: decode(x, node.format) for (_, node), x in pairs}

    return simulate(block, ports, inputs, step)


def problem_of(block, ports):
    run = simulate(block, ports, drive(0))
    trajectories = [Trajectory({label: run[label] for label in ports.arguments})]
    return Problem(block, ports, Samples.along(trajectories), trajectories)


class OutputError(ErrorMeasure):
    """Bounds the absolute error of `y`. Its goals are that error on a few of the steps."""

    def __init__(self, problem, tolerance):
        self.problem, self.tolerance, self.budgets = problem, tolerance, {OUTPUT: 0.3}
        self.weights = np.eye(STEPS)[:, 14::15] / tolerance

    def goals(self, trajectory, jacobians):
        return Goals([OUTPUT] * self.weights.shape[1], {"y": self.weights})

    def calibrate(self, block):
        return self.findings(block, drive(1, [16]))

    def validate(self, block):
        return self.findings(block, drive(2, [16]))

    def findings(self, block, inputs):
        ports = self.problem.ports
        actual = in_golden(block, ports, inputs)
        error = np.abs(actual["y"] - simulate(self.problem.block, ports, inputs)["y"]).max()
        flags = [x for x in actual if x.endswith(" saturated") and actual[x].any()]
        overflows = [label.removesuffix(" saturated") for label in flags]
        return Findings([Measurement((OUTPUT,), error / self.tolerance)], overflows)
