"""Random kernels, and their meaning worked out token by token, from the operator table's rules."""

import random
from functools import cache

import numpy as np

from dfc.ir import BOOL, VOID, Affine, Builder, Fix, Length, Memory, verify
from dfc.ir.kernel_io import KernelInputs
from tests import oracle

BYTE = Fix(8, 0, signed=False)


class Sketch(Builder):
    """A builder with shorthands."""

    def always(self):
        return self.constant(1, BOOL)

    def input(self, label, enable=None, format=BYTE):
        enable = self.always() if enable is None else enable
        port = self.add("input", [enable], VOID, label=label, formats=(format,))
        return self.add("pick", [port], format, index=0)

    def output(self, label, x, enable=None):
        self.add("output", [self.always() if enable is None else enable, x], VOID, label=label)

    def offset(self, x, by):
        return self.add("offset", [x], self[x].format, by=Affine() + by)

    def bit(self, x, low=0):
        return self.add("slice", [x], BOOL, low=low)

    def counter(self, limit):
        return self.add("counter", [self.always(), self.constant(limit, BYTE)], BYTE, step=1)


def random_kernel(seed):
    rng, k = random.Random(seed), Sketch(f"random_{seed}")
    k.lengths["row"] = Length(1, 9)
    k.memories["ram"] = Memory(BYTE, 6, contents=(5, 6, 7), host=True)
    early, loop, counted = k.wire(BYTE), k.wire(BYTE), k.counter(rng.randint(2, 9))
    x = k.input("x", rng.choice([None, k.bit(counted)]))
    fed_back = k.offset(early, -rng.randint(1, 4))
    y = k.input("y", k.bit(rng.choice([x, fed_back]), 1))
    k.connect(early, k.add("add", [fed_back, y], BYTE))
    values = [x, y, counted, k.add("scalar", (), BYTE, label="s"), k.constant(3, BYTE)]
    values.append(k.add("length", (), BYTE, of=Affine.of("row") * -2))
    # The loop is longer than all the look-ahead in it together.
    values.append(k.offset(loop, -rng.randint(25, 28)))
    for _ in range(12):
        values.append(_random_node(k, rng, values))
    k.connect(loop, k.add("add", values[-2:], BYTE))
    for _ in range(2):
        enable, address, value = (rng.choice(values[:6]) for _ in range(3))
        k.add("write", [k.bit(enable), _address(k, address), value], VOID, memory="ram")
    for index, value in enumerate(values[6:]):
        k.output(f"out{index}", value, rng.choice([None, k.bit(rng.choice(values), 2)]))
    for sticky in (False, True):
        masked = k.add("and", values[-2:], BYTE)
        k.add("status", [k.bit(values[-3]), masked], VOID, label=str(sticky), sticky=sticky)
    streams = {
        label: [np.array([rng.randrange(256) for _ in range(rng.randint(0, 200))], np.uint64)]
        for label in "xy"
    }
    scalars = {"s": rng.randrange(256), "row": rng.randint(1, 9)}
    ticks = rng.choice([None, None, rng.randint(0, 150)])
    return verify(k.finish()), KernelInputs(
        streams, scalars, {"ram": np.array([9], np.uint64)}, ticks
    )


def _address(k, x):
    return k.add("slice", [x], Fix(3, 0, signed=False), low=0)


def _random_node(k, rng, values):
    a, b = rng.choice(values[-4:]), rng.choice(values)
    match rng.choice(["add", "xor", "offset", "row", "offset_by", "counter", "read", "sum"]):
        case "offset":
            return k.offset(a, rng.randint(-5, 2))
        case "row":
            return k.offset(a, -Affine.of("row") + 2)
        case "offset_by":
            return k.add(
                "offset_by", [a, k.add("slice", [b], Fix(4, 0), low=0)], BYTE, low=-4, high=2
            )
        case "counter":
            return k.add("counter", [k.bit(a), b], BYTE, step=rng.choice([1, 3, 100]))
        case "read":
            return k.add("read", [_address(k, a)], BYTE, memory="ram")
        case "sum":
            total = k.wire(BYTE)
            k.connect(total, k.add("add", [a, k.offset(total, -rng.randint(1, 3))], BYTE))
            return total
        case op:
            return k.add(op, [a, b], BYTE)


def run_by_definition(graph, kernel_inputs):
    """Gives (streams, status, ticks, taken), with streams as lists."""
    inputs, end = (
        graph.labelled("input"),
        10**9 if kernel_inputs.ticks is None else kernel_inputs.ticks,
    )

    @cache
    def taken(port, t):
        return 0 if t < 0 else taken(port, t - 1) + token(graph[port].args[0], t)

    @cache
    def entries(name, t):
        if t == 0:
            memory, loaded = graph.memories[name], kernel_inputs.memories[name].tolist()
            return dict(enumerate([*loaded, *memory.contents[len(loaded) :]]))
        held = dict(entries(name, t - 1))
        for _, write in graph.find("write"):
            enable, address, x = (token(arg, t - 1) for arg in write.args)
            if enable and address < graph.memories[name].depth:
                held[address] = x
        return held

    @cache
    def token(index, t):
        node = graph[index]
        if not 0 <= t < end:
            return 0
        match node.op:
            case "const":
                return node["value"]
            case "scalar":
                return kernel_inputs.scalars[node["label"]]
            case "length":
                return node["of"].at(kernel_inputs.scalars) % (1 << node.format.width)
            case "pick":
                tokens = kernel_inputs.streams[graph[node.args[0]]["label"]][node["index"]]
                return [0, *tokens.tolist()][taken(node.args[0], t)]
            case "wire":
                return token(node.args[0], t)
            case "offset":
                return token(node.args[0], t + node["by"].at(kernel_inputs.scalars))
            case "offset_by":
                by = oracle.integer(token(node.args[1], t), graph[node.args[1]].format)
                return token(node.args[0], t + min(max(by, node["low"]), node["high"]))
            case "counter":
                if t == 0 or not token(node.args[0], t - 1):
                    return token(index, t - 1)
                count = token(index, t - 1) + node["step"]
                return (
                    count if count < min(token(node.args[1], t - 1), 1 << node.format.width) else 0
                )
            case "read":
                return entries(node["memory"], t).get(token(node.args[0], t), 0)
        patterns, formats = [token(arg, t) for arg in node.args], graph.operand_formats(node)
        return oracle.expect_one(node.op, patterns, formats, node.format, **node.attrs)

    ticks = 0
    while ticks < end and all(
        taken(i, ticks) <= len(kernel_inputs.streams[n][0]) for n, i in inputs.items()
    ):
        ticks += 1
    end = ticks
    for t in range(end):  # in order, which keeps the recursion shallow
        for index, node in enumerate(graph.nodes):
            if node.format != VOID:
                token(index, t)

    def enabled(index):
        enable, x = graph[index].args
        return [token(x, t) for t in range(end) if token(enable, t)]

    streams = {label: enabled(index) for label, index in graph.labelled("output").items()}
    status = dict.fromkeys(graph.labelled("status"), 0)
    for index, node in graph.find("status"):
        for x in enabled(index):
            status[node["label"]] = x | status[node["label"]] if node["sticky"] else x
    return streams, status, end, {label: taken(index, end - 1) for label, index in inputs.items()}
