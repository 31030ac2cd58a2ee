"""Runs a causal Bits graph one tick at a time, in plain Python, straight from `ops.py`."""

import operator
from collections import defaultdict

from dfc.ir.values import to_int

BINARY = {
    "sub": operator.sub,
    "mul": operator.mul,
    "eq": operator.eq,
    "lt": operator.lt,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
}


def wrap(value, format):
    return to_int(int(value) % (1 << format.width), format)


def pure(graph, node, x):
    """The value of a primitive, call or pick, from its operands' integers."""
    match node.op:
        case "call":
            return evaluate(node["block"], x)
        case "pick":
            value = x[0][node["index"]]
        case "const":
            value = node["value"]
        case "add" | "ret":
            value = sum(x)
        case "not":
            value = ~x[0]
        case "select":
            value = x[1] if x[0] else x[2]
        case "slice":
            value = x[0] >> node["low"] if node["low"] >= 0 else x[0] << -node["low"]
        case "rom":
            value = node["contents"][x[0]] if x[0] < len(node["contents"]) else 0
        case "concat":
            value = 0
            for part, format in reversed(list(zip(x, graph.operand_formats(node), strict=True))):
                value = value << format.width | part % (1 << format.width)
        case _:
            value = BINARY[node.op](*x)
    return wrap(value, node.format)


def evaluate(block, arguments):
    values, given = [], iter(arguments)
    for node in block.nodes:
        x = [values[arg] for arg in node.args]
        values.append(wrap(next(given), node.format) if node.op == "arg" else pure(block, node, x))
    return [values[index] for index, _ in block.find("ret")]


class Machine:
    """A run of `ticks` live ticks, on inputs that never run out, and then `flush` dead ones."""

    def __init__(self, graph, flush, streams, scalars, ticks):
        self.graph, self.scalars, self.ticks = graph, scalars, ticks
        self.lengths = {name: scalars.get(name, n.low) for name, n in graph.lengths.items()}
        self.tokens = {label: iter(zip(*fields, strict=True)) for label, fields in streams.items()}
        self.memories = {
            name: defaultdict(int, enumerate(memory.contents))
            for name, memory in graph.memories.items()
        }
        self.held, self.history = {}, []
        self.sent = {node["label"]: [] for _, node in graph.find("send")}
        self.lasts = {label: [] for label in self.sent}
        self.status = {node["label"]: 0 for _, node in graph.find("status")}
        for _ in range(ticks + flush.at(self.lengths)):
            self.tick()

    def tick(self):
        now = []
        self.history.append(now)
        for index, node in enumerate(self.graph.nodes):
            x = [] if node.op == "wire" else [now[arg] for arg in node.args]
            now.append(self.value(index, node, x))
        for index, node in self.graph.find("wire"):
            now[index] = now[node.args[0]]
        for index, node in self.graph.find("counter"):
            enable, limit = (now[arg] for arg in node.args)
            if enable:
                count = now[index] + node["step"]
                self.held[index] = count if count < min(limit, 1 << node.format.width) else 0

    def value(self, index, node, x):
        tick = len(self.history) - 1
        match node.op:
            case "wire":
                return None
            case "alive":
                return int(tick < self.ticks)
            case "final":
                return int(tick == self.ticks - 1)
            case "scalar":
                return wrap(self.scalars[node["label"]], node.format)
            case "length":
                return wrap(node["of"].at(self.lengths), node.format)
            case "counter":
                return self.held.get(index, 0)
            case "input":
                if x[0] and tick < self.ticks:
                    self.held[index] = [int(field) for field in next(self.tokens[node["label"]])]
                return self.held.get(index, [0] * len(node["formats"]))
            case "delay" | "delay_by":
                back = node["by"].at(self.lengths) if node.op == "delay" else x[1]
                assert back >= 0
                return self.history[tick - back][node.args[0]] if back <= tick else 0
            case "read":
                return wrap(self.memories[node["memory"]][x[0]], node.format)
            case "send" | "status" | "write":
                return self.effect(node, x) if x[0] else None
        return pure(self.graph, node, x)

    def effect(self, node, x):
        formats = self.graph.operand_formats(node)
        patterns = [value % (1 << f.width) for value, f in zip(x, formats, strict=True)]
        if node.op == "send":
            self.sent[node["label"]].append(tuple(patterns[2:]))
            self.lasts[node["label"]].append(x[1])
        elif node.op == "status":
            before = self.status[node["label"]] if node["sticky"] else 0
            self.status[node["label"]] = before | patterns[1]
        elif x[1] < self.graph.memories[node["memory"]].depth:
            self.memories[node["memory"]][x[1]] = patterns[2]
