"""Every operation, with its operands, its attributes and its meaning.

Step level
    Blocks on `REAL` and `BOOL`, made of `STEP_OPS`. A real `const` holds a Fraction. A real `rom`
    holds floats; its address is a whole number, clamped to the table.

Kernel level
    Every value has a format with bits, and constants are patterns.

    * Float arithmetic takes operands of the result's format. It rounds to nearest, ties to even,
      with an unbounded exponent; a result then below the least normal number becomes a signed zero.
      Operands with a zero exponent are zeros. Any NaN result is `Float.nan`. `neg` and `abs` only
      change the sign bit.
    * Fixed-point arithmetic takes operands of any fixed-point formats. The exact result is rounded
      to the node's format by `rounding` ("nearest", ties up, the default; or "floor") and then
      fitted by `overflow` ("wrap", the default; or "saturate"). x/0 gives the greatest value, or
      the least for x < 0. The square root of a negative number is 0.
    * A `cast` to float rounds as floats do. One from float to fixed point rounds ties to even and
      saturates, and NaN gives 0.

Bits level
    The Kernel level restricted to integer formats, `PRIMITIVES`, blocks and the stream operations,
    with no `rounding` or `overflow`: operands count as the integers they are, and results wrap.

A run has ticks 0 to n - 1, and every stream has one token on each. It ends after the ticks that the
host asked for, or before the first tick on which an enabled input has no token left.
"""

from dataclasses import dataclass

MANY = 1 << 30


@dataclass(frozen=True)
class Signature:
    least: int  # operands
    most: int
    attrs: tuple[str, ...] = ()  # the required ones


def _takes(count: int, *attrs: str) -> Signature:
    return Signature(count, count, attrs)


ARITHMETIC = {
    "add": Signature(2, 3),  # at Bits level, a third operand is a one-bit carry
    "sub": _takes(2),
    "mul": _takes(2),
    "div": _takes(2),
    "sqrt": _takes(1),
    "neg": _takes(1),
    "abs": _takes(1),
    "floor": _takes(1),
    "cast": _takes(1),
}

# At Kernel level these last only until they are replaced by calls to blocks.
FUNCTIONS = {
    **dict.fromkeys(("exp", "expm1", "log", "tanh", "sin", "cos"), _takes(1)),
    "pow": _takes(2),
}

# These give BOOL. Two floats share a format, and every comparison with NaN is false.
COMPARISONS = {
    **dict.fromkeys(("eq", "lt", "le"), _takes(2)),
    # Whether a cast from fixed point or float to the fixed-point format `to` (with this node's
    # `rounding`, if from fixed point) would leave that format's range. True for NaN.
    "overflows": _takes(1, "to"),
}

# These see an operand as an integer, signed if it is signed fixed point, with no binary point.
# The low bits of the outcome are the result's pattern, whatever its format.
BITWISE = {
    **dict.fromkeys(("and", "or", "xor"), _takes(2)),
    "not": _takes(1),
    "shl": _takes(2),  # (x, n): x * 2**n, for an unsigned n
    "shr": _takes(2),  # (x, n): floor(x / 2**n)
    "slice": _takes(1, "low"),  # floor(x / 2**low); `low` may be negative
    "concat": Signature(1, MANY),  # the operands' patterns side by side, the lowest first
}

CHOICES = {
    "const": _takes(0, "value"),
    "select": _takes(3),  # (condition, if true, if false); choices have the result's format
    "rom": _takes(1, "contents"),  # (unsigned address): that entry, or zero past the end
}

BLOCKS = {
    "arg": _takes(0, "label"),
    "ret": _takes(1, "label"),  # has its operand's format
    # VOID: `pick` takes its results. `function`, if present, names the function that it computes.
    "call": Signature(0, MANY, ("block",)),
    "pick": _takes(1, "index"),
}

STREAMS = {
    # (enable), VOID: takes a token, whose fields `pick` reads. While disabled it holds the last
    # token, at first zeros. `formats` lists the fields. With `queued`, its tokens are those of the
    # output of the same label, and wait in external memory, which holds so many. If
    # `lean`, hardware may take two clocks a token, and hold anything while it is disabled.
    "input": _takes(1, "label", "formats"),
    # (enable, *fields), VOID: gives a token. A `text` attribute marks a watch or a print. If
    # `lean`, hardware may take two clocks a token.
    "output": Signature(2, MANY, ("label",)),
    "scalar": _takes(0, "label"),  # set by the host before a run
    # (enable, x), VOID: read by the host after a run. It is x on the last enabled tick, at first
    # zero; if `sticky`, the bitwise or of x over the enabled ticks.
    "status": _takes(2, "label", "sticky"),
    "wire": _takes(1),  # its operand, which may be a later node: the way to close a loop
    # The token `by` (an Affine) ticks ahead, or back if negative. Zero bits outside the run;
    # but if `loose`, the kernel makes no use of those, and hardware may give any.
    "offset": _takes(1, "by"),
    "offset_by": _takes(2, "low", "high"),  # (x, n): the same for a stream n, clamped to the bounds
    "length": _takes(0, "of"),  # the value of an Affine, wrapped to the format
    # (enable, limit): 0 at first. After an enabled tick it is count + step (a positive constant),
    # or 0 if that reaches the unsigned `limit` or does not fit the unsigned format.
    "counter": _takes(2, "step"),
    # (unsigned address): the entry as earlier ticks' writes left it, or zero past the end.
    "read": _takes(1, "memory"),
    # (enable, unsigned address, x), VOID: ignored past the end. Within a tick the last node wins.
    "write": _takes(3, "memory"),
}

# Only in a causal graph, where they replace `offset`, `offset_by` and `output`. No node there looks
# ahead: it waits instead, so a run goes on for some dead ticks after its last live one.
CAUSAL = {
    "alive": _takes(0),  # whether this tick is part of the run; inputs take nothing once it is not
    "final": _takes(0),  # whether this tick is already known to be the last live one
    # The token `by` (an Affine, never negative) ticks back, else zero; or if `loose`, anything.
    "delay": _takes(1, "by"),
    "delay_by": _takes(2, "low", "high"),  # (x, n): the same, for n within 0 <= low, high
    "send": Signature(3, MANY, ("label",)),  # (enable, last, *fields), VOID
}

PURE = ARITHMETIC | FUNCTIONS | COMPARISONS | BITWISE | CHOICES
SIGNATURES = PURE | BLOCKS | STREAMS | CAUSAL

STEP_OPS = frozenset(
    (ARITHMETIC | FUNCTIONS | CHOICES).keys() - {"cast"}
    | {"eq", "lt", "le", "and", "or", "not", "arg", "ret"}
)
PRIMITIVES = frozenset({"add", "sub", "mul", "eq", "lt", *BITWISE, *CHOICES})

# Kept even when nothing reads them.
EFFECTS = frozenset({"arg", "ret", "input", "output", "send", "scalar", "status", "write"})
