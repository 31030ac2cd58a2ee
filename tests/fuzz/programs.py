"""Random kernels, as the lines of Python that a user might have written."""

import random
from dataclasses import dataclass

import dfc
from dfc.ir import BOOL, Fix, Float, Raw

CLOCKS_MHZ = {
    "ulx3s-85f": (10, 25, 50, 100, 140),
    "icebreaker": (12, 30, 60),
    "vu9p": (100, 250, 400),
    "generic": (50, 100),
}


@dataclass(frozen=True)
class Program:
    lines: tuple[str, ...]
    target: str
    clock_mhz: float
    seed: int  # of its tokens and its stalls

    def kernel(self):
        names = {"dfc": dfc, **{x: getattr(dfc, x) for x in dfc.__all__ if x.startswith("dfe")}}
        exec("def fuzzed(k):\n    " + "\n    ".join(self.lines), names)
        return dfc.kernel(names["fuzzed"])

    def __str__(self):
        return "\n".join([f"# {self.target} {self.clock_mhz:g} {self.seed}", *self.lines]) + "\n"

    @staticmethod
    def parse(text):
        head, *lines = text.splitlines()
        _, target, clock, seed = head.split()
        return Program(tuple(lines), target, float(clock), int(seed))


@dataclass(frozen=True)
class Value:
    name: str
    format: object
    ahead: bool = False  # whether it depends on later ticks, as no enable of an input may
    looped: bool = False  # whether it depends on a backward edge

    def __str__(self):
        return self.name


def random_program(seed):
    writer = Writer(random.Random(seed))
    lines = writer.write()
    target = writer.choice(list(CLOCKS_MHZ))
    return Program(lines, target, writer.choice(CLOCKS_MHZ[target]), seed)


class Writer:
    def __init__(self, rng):
        self.rng, self.choice, self.between = rng, rng.choice, rng.randint
        self.lines, self.values, self.unused, self.closings = [], [], [], []

    def write(self):
        # One input is sure to run out, so that the run ends.
        turn = self.choice(["None"] * 3 + [f"k.counter({self.between(2, 5)}) == 0"])
        self.define(f"k.input({self.label()}, {(f := self.format())}, enable={turn})", f)
        steps = [self.arithmetic, self.arithmetic, self.cast, self.bits, self.choose, self.port]
        steps += [self.offset, self.offset, self.counter, self.loop, self.memory]
        for _ in range(self.between(2, 12)):
            self.choice(steps)()
        for close in self.closings:
            close()
        for value in self.unused[-3:]:
            self.result(value)
        self.result(self.values[-1])
        return tuple(self.lines)

    def chance(self, of):
        return self.rng.random() < of

    def label(self):
        return f'"p{len(self.lines)}"'

    def format(self):
        width = self.choice([self.between(1, 8), self.between(2, 20), self.between(2, 20)])
        kind = self.rng.random()
        if kind < 0.15:
            return Float(self.between(4, 8), self.between(4, 11))
        if kind < 0.2:
            width = self.choice([32, 33, 63, 64, 65, 70])
        fraction = self.choice([0, self.between(-2, width + 2)])
        return Fix(width - fraction, fraction, self.chance(0.6))

    def define(self, text, format, *operands, ahead=False, looped=False):
        ahead = ahead or any(x.ahead for x in operands)
        looped = looped or any(x.looped for x in operands)
        value = Value(f"v{len(self.lines)}", format, ahead, looped)
        if self.chance(0.04):
            text = f"with k.pipelining({self.choice([0, 0.5, 2])}): {value} = {text}"
        elif self.chance(0.3) and isinstance(format, Fix) and any(f" {x} " in text for x in "+-*/"):
            text = f"with k.fixed_point({self.modes()}): {value} = {text}"
        else:
            text = f"{value} = {text}"
        self.lines.append(f"{text}  # {format}")
        self.values.append(value)
        self.unused = [x for x in self.unused if x not in operands] + [value]
        return value

    def modes(self):
        rounding, overflow = self.choice(["nearest", "floor"]), self.choice(["wrap", "saturate"])
        return f'rounding="{rounding}", overflow="{overflow}"'

    def pick(self, wanted=lambda value: True):
        """Mostly a recent value, so that paths grow long."""
        found = [value for value in self.values if wanted(value)]
        return self.choice(found[-2:] if self.chance(0.5) else found)

    def number(self, format, wanted=lambda value: True):
        value = self.pick(wanted)
        if value.format == format:
            return value
        return self.define(f"{value}.cast({format})", format, value)

    def bit_field(self, most, wanted=lambda value: True):
        value = self.pick(wanted)
        width = self.between(1, min(most, value.format.width))
        low = self.between(0, value.format.width - width)
        format = Fix(width, 0, signed=False)
        return self.define(f"{value}[{low}:{low + width}].cast({format})", format, value)

    def condition(self, wanted=lambda value: True):
        if self.chance(0.6):
            return self.bit_field(1, wanted)
        a = self.pick(wanted)
        b = self.number(a.format, wanted)
        return self.define(f"{a} {self.choice(['<', '<=', '>', '>=', '==', '!='])} {b}", BOOL, a, b)

    def enable(self):
        return self.condition() if self.chance(0.5) else None

    def constant(self, format):
        if isinstance(format, Float):
            return self.choice([0.0, 1.0, -2.0, 0.5, round(self.rng.uniform(0.1, 9), 2)])
        scaled = self.between(max(format.min_int, -(2**40)), min(format.max_int, 2**40))
        return float(scaled * format.ulp)

    def arithmetic(self):
        a = self.pick()
        # A wide multiplier or divider takes long to build, and has tests of its own.
        signs = "++--" + ("**/" if a.format.width <= 20 else "")
        if self.chance(0.2):
            forms = ["-{}", "abs({})", "dfc.floor({})", *["dfc.sqrt({})"] * (a.format.width <= 20)]
            forms += ["dfc.exp({})", "dfc.tanh({})"] * (a.format.width <= 10)
            self.define(self.choice(forms).format(a), a.format, a)
        elif self.chance(0.3):
            self.define(f"{a} {self.choice(signs)} {self.constant(a.format)}", a.format, a)
        else:
            b = self.number(a.format)
            self.define(f"{a} {self.choice(signs)} {b}", a.format, a, b)

    def cast(self):
        value, format = self.pick(), self.format()
        fixed = isinstance(format, Fix) and isinstance(value.format, Fix)
        self.define(f"{value}.cast({format}{', ' + self.modes() if fixed else ''})", format, value)

    def bits(self):
        a = self.pick()
        if isinstance(a.format, Float) or self.chance(0.2):
            b = self.bit_field(6)
            format = Fix(a.format.width + b.format.width, 0, self.chance(0.5))
            self.define(f"dfc.concat({a}, {b}).cast({format})", format, a, b)
        elif self.chance(0.5):
            b = self.bit_field(4)
            self.define(f"{a} {self.choice(['<<', '>>'])} {b}", a.format, a, b)
        else:
            b = self.number(a.format)
            self.define(f"{a} {self.choice(['&', '|', '^', '& ~'])} {b}", a.format, a, b)

    def choose(self):
        a = self.pick()
        b, index = self.number(a.format), self.bit_field(3)
        choices = [a, b, self.constant(a.format)][: 1 << index.format.width]
        self.define(f"dfc.mux({index}, [{', '.join(map(str, choices))}])", a.format, a, b, index)

    def port(self):
        format = self.format()
        if self.chance(0.3):
            self.define(f"k.scalar({self.label()}, {format})", format)
            return
        enable = self.condition(lambda x: not x.ahead) if self.chance(0.7) else None
        text = f"k.input({self.label()}, {format}, enable={enable})"
        self.define(text, format, *filter(None, [enable]))

    def length(self, text):
        name = f"n{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def offset(self):
        value, far = self.pick(), self.choice([3, 3, 8, 70])
        forward = not value.looped and self.chance(0.5)
        if self.chance(0.6):
            by = self.between(1, far) * (1 if forward else -1)
            self.define(f"{value}.offset({by})", value.format, value, ahead=forward)
        elif self.chance(0.5):
            low = self.between(0, 3)
            n = self.length(f"k.offset_parameter({self.label()}, {low}, {low + far})")
            by = f"{self.choice([1, 1, 2])} * {n} + {self.between(0, 2)}"
            text = f"{value}.offset({by if forward else f'-({by})'})"
            self.define(text, value.format, value, ahead=forward)
        else:
            by, high = self.bit_field(4), self.between(0, 5) if forward else -self.between(0, 2)
            signed = f"{by}.cast({Raw(by.format.width)}).cast(dfeInt({by.format.width}))"
            text = f"{value}.offset({signed}, bounds=({high - self.between(0, 8)}, {high}))"
            self.define(text, value.format, value, by, ahead=forward)

    def counter(self):
        format, enable = Fix(self.between(2, 6), 0, signed=False), self.enable()
        limit = self.bit_field(6) if self.chance(0.3) else None
        wrap = limit or self.between(1, 1 << format.width)
        text = f"k.counter({wrap}, step={self.between(1, 3)}, enable={enable}, format={format})"
        wraps = self.chance(0.3)
        operands = filter(None, [enable, limit])
        self.define(text + ".wraps" * wraps, BOOL if wraps else format, *operands)

    def way_back(self):
        """A number of ticks that a loop will probably fit in."""
        if self.chance(0.7):
            n = self.length(f"k.autoloop({self.label()}, minimum={self.choice([1, 1, 5, 40])})")
            return self.choice([n, n, f"({n} - 1)", f"(2 * {n})"])
        return str(self.choice([1, 2, 6, 20, 64]))

    def loop(self):
        format = self.pick().format
        edge = self.define(f"k.feedback({format})", format, ahead=self.chance(0.5), looped=True)
        other = self.number(format)
        total = self.define(f"{edge} {self.choice('+-')} {other}", format, edge, other)

        def close():
            source = self.number(format, lambda x: x.looped) if self.chance(0.4) else total
            self.lines.append(f"{edge}.connect({source}.offset(-{self.way_back()}))")

        self.closings.append(close)

    def memory(self):
        format, depth = self.format(), self.choice([1, 2, 3, 8, 13, 70])
        contents = [self.constant(format) for _ in range(self.between(1, min(depth, 9)))]
        address, kind, name = self.bit_field(7), self.rng.random(), f"m{len(self.lines)}"
        if kind < 0.2:
            self.lines.append(f"{name} = k.rom({contents}, {format})")
        elif kind < 0.35:
            self.lines.append(f"{name} = k.host_rom({self.label()}, {format}, {depth})")
        else:
            start = self.choice(["host=True", "contents=None", f"contents={contents}"])
            self.lines.append(f"{name} = k.ram({self.label()}, {format}, {depth}, {start})")
            for _ in range(self.choice([1, 1, 2])):
                late = self.chance(0.4)
                if late:
                    self.closings.append(lambda: self.store(name, format, self.way_back))
                else:
                    self.store(name, format, lambda: self.choice([0, 0, 1]))
        self.define(f"{name}[{address}]", format, address, looped=kind >= 0.35)

    def store(self, name, format, delay):
        address, value, enable = self.bit_field(7), self.number(format), self.enable()
        self.lines.append(f"{name}.write({address}, {value}, enable={enable}, delay={delay()})")

    def result(self, value):
        enable, kind = self.enable(), self.rng.random()
        if kind < 0.15:
            options = f"enable={enable}, sticky={self.chance(0.5)}"
            self.lines.append(f"k.scalar_output({self.label()}, {value}, {options})")
        else:
            fields = f"[{value}, {self.pick()}]" if kind < 0.3 else value
            self.lines.append(f"k.output({self.label()}, {fields}, enable={enable})")
