"""Bits-level kernels for the scheduler's tests, and their comparison with the golden engine."""

import random
from dataclasses import replace

import numpy as np

from dfc.ir import BOOL, VOID, Affine, Builder, Fix, Length, Memory, Origin, verify
from dfc.ir.kernel_io import KernelInputs
from dfc.sim import golden
from tests.schedule.ticks import Machine


def uint(width):
    return Fix(width, 0, signed=False)


def sint(width):
    return Fix(width, 0)


WORDS = (uint(8), sint(12), sint(40))


class Bits(Builder):
    """A builder with short ways to write the stream operations."""

    def __init__(self, name="kernel"):
        super().__init__(name)

    def line(self, number, source, pipelining=1.0):
        self.origin = Origin(f"k.py:{number}", source, pipelining)

    def true(self):
        return self.constant(1, BOOL)

    def arg(self, label, format):
        return self.add("arg", (), format, label=label)

    def input(self, label, format, enable=None):
        enable = self.true() if enable is None else enable
        port = self.add("input", [enable], VOID, label=label, formats=(format,))
        return self.add("pick", [port], format, index=0)

    def output(self, label, value, enable=None):
        self.add("output", [self.true() if enable is None else enable, value], VOID, label=label)

    def offset(self, x, by):
        return self.add("offset", [x], self[x].format, by=Affine() + by)

    def length(self, name, low, high, auto=False):
        self.lengths[name] = Length(low, high, auto)
        return Affine.of(name)

    def op(self, op, *args, format=None):
        default = BOOL if op in ("eq", "lt") else self[args[-1]].format
        return self.add(op, args, format or default)

    def bit(self, x, position=0):
        return self.add("slice", [x], BOOL, low=position)

    def counter(self, limit, format, enable=None):
        enable = self.true() if enable is None else enable
        return self.add("counter", [enable, self.constant(limit, uint(33))], format, step=1)


def assert_same_as_golden(bits, causal, flush, *, ticks=40, seed=0, scalars=None):
    """Runs the original with the golden engine, and the causal form tick by tick."""
    rng = random.Random(seed)
    streams = {
        node["label"]: [
            np.array([rng.getrandbits(f.width) for _ in range(ticks)], dtype=np.uint64)
            for f in node["formats"]
        ]
        for _, node in bits.find("input")
    }
    given = {node["label"]: rng.getrandbits(node.format.width) for _, node in bits.find("scalar")}
    given |= {name: rng.randint(n.low, n.high) for name, n in bits.lengths.items() if not n.auto}
    given |= scalars or {}
    settled = {name: replace(n, high=n.low) if n.auto else n for name, n in causal.lengths.items()}
    expected = golden.run(replace(bits, lengths=settled), KernelInputs(streams, given, ticks=ticks))
    machine = Machine(verify(causal), flush, streams, given, ticks)
    tokens = {
        label: list(zip(*(field.tolist() for field in fields), strict=True))
        for label, fields in expected.streams.items()
    }
    assert machine.sent == tokens
    assert machine.status == dict(expected.status)
    return machine


def random_kernel(seed, size=24):
    """Offsets both ways, loops, counters, enables and a memory. Some of its loops are illegal."""
    rng, k, word = random.Random(seed), Bits(), WORDS[seed % len(WORDS)]
    row, loop = (
        k.length("row", rng.randint(0, 3), rng.randint(3, 24)),
        k.length("loop", 1, 99, True),
    )
    k.memories["ram"] = Memory(word, 3, (1, 2))
    wires = [k.wire(word) for _ in range(rng.randint(0, 2))]
    values = [k.input("x", word), k.add("scalar", (), word, label="s")]
    values += [k.offset(wire, rng.choice([-loop, -loop - 2, -9, -1, -row - 6])) for wire in wires]

    def some():
        return values[-1 - min(int(rng.expovariate(0.3)), len(values) - 1)]

    def flag():
        return rng.choice([k.true(), k.bit(some()), k.op("lt", some(), some())])

    def small(signed=False):
        return k.add("slice", [some()], Fix(2 + signed, 0, signed), low=1)

    def bounded_offset():
        low = rng.randint(-4, 2)
        return k.add(
            "offset_by", [some(), small(True)], word, low=low, high=low + rng.randint(0, 4)
        )

    def gated_input():
        early = [k.bit(k.counter(3, uint(2))), k.bit(values[0]), k.offset(k.true(), -2), flag()]
        return k.input(f"in{len(values)}", word, rng.choice(early))

    makers = [
        lambda: k.op(rng.choice(["add", "sub", "xor", "mul"]), some(), some()),
        lambda: k.op("add", some(), some()),
        lambda: k.op("select", flag(), some(), some()),
        lambda: k.offset(some(), rng.choice([-20, -2, -1, -1, 0, 1, 1, 3, 18])),
        lambda: k.offset(some(), rng.choice([row, -row, row - 2, -row - 1, -loop])),
        lambda: k.add("slice", [k.counter(rng.randint(1, 9), uint(3), flag())], word, low=0),
        lambda: k.add("read", [small()], word, memory="ram"),
        bounded_offset,
        gated_input,
    ]
    for _ in range(size):
        values.append(rng.choices(makers, [3, 2, 2, 3, 2, 1, 0.4, 0.6, 0.5])[0]())
    for wire in wires:
        k.connect(wire, some())
    if rng.random() < 0.3:
        k.add("write", [flag(), small(), some()], VOID, memory="ram")
    k.output("y", values[-1])
    k.output("z", some(), flag())
    k.add("status", [flag(), some()], VOID, label="flags", sticky=rng.random() < 0.5)
    return verify(k.finish())
