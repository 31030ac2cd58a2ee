"""Random blocks of integer primitives or of fixed-point arithmetic."""

from dfc.ir import BOOL, Builder, Fix
from dfc.ir.operator_table import PRIMITIVES
from tests import oracle
from tests.arith.cases import random_fix

ARITY = {"not": 1, "slice": 1, "rom": 1, "neg": 1, "abs": 1, "floor": 1, "cast": 1, "concat": 3}
ADDERS = ["add", "add", "sub"]  # most rules are about these, so they come up more often
BITS_OPS = [*sorted(PRIMITIVES - {"const"}), *ADDERS, "slice"]
FIXED_OPS = [*ADDERS * 2, "mul", "cast", "neg", "abs", "floor", "lt", "le", "overflows", "select"]


class RandomBlock:
    """Operands are mostly recent nodes, so chains form that the simplifier can work on."""

    def __init__(self, rng, *, fixed):
        self.rng, self.fixed = rng, fixed
        self.builder = Builder("random")
        self.most = rng.choice((3, 6, 12, 20))
        self.values = [self.builder.add("arg", (), self.format(), label=str(i)) for i in range(3)]
        for _ in range(rng.randint(2, 16)):
            self.values.append(self.operation(rng.choice(FIXED_OPS if fixed else BITS_OPS)))
        for label, value in enumerate([self.values[-1], *rng.sample(self.values, 1)]):
            self.builder.ret(str(label), value)
        self.graph = self.builder.finish()

    def format(self):
        format = random_fix(self.rng, self.most)
        return format if self.fixed else Fix(format.width, 0, format.signed)

    def operand(self, format=None):
        if self.rng.random() < 0.2:
            format = format or self.format()
            pattern = self.rng.choice((1, oracle.random_pattern(self.rng, format)))
            return self.builder.add("const", (), format, value=pattern)
        value = self.rng.choice(self.values[-self.rng.choice((1, 2, 20)) :])
        if format is None:
            return value
        return self.builder.add("slice", [value], format, low=self.rng.choice((0, 0, 1)))

    def operation(self, op):
        rng, format, attrs = self.rng, self.format(), {}
        args = [self.operand() for _ in range(ARITY.get(op, 2))]
        small = Fix(rng.randint(1, 4), 0, signed=False)
        if op == "overflows":
            args, attrs = args[:1], {"to": format}
        if op in ("eq", "lt", "le", "overflows"):
            format = BOOL
        elif op == "select":
            args = [self.operand(BOOL), self.operand(format), self.operand(format)]
        elif op in ("shl", "shr"):
            args[1] = self.operand(small)
        elif op == "slice":
            attrs = {"low": rng.randint(-4, self.most // 2)}
        elif op == "rom":
            entries = (oracle.random_pattern(rng, format) for _ in range(rng.randint(1, 10)))
            args, attrs = [self.operand(small)], {"contents": tuple(entries)}
        elif self.fixed:
            format = Fix(format.integer + rng.choice((0, 8)), format.fraction, format.signed)
            attrs = {"overflow": rng.choice(("wrap", "wrap", "saturate"))}
        elif op == "add" and rng.random() < 0.3:
            args.append(self.operand(BOOL))
        return self.builder.add(op, args, format, **attrs)
