"""Formats and numbers as Java and C literals."""

from collections.abc import Iterable, Mapping

from dfc.ir import BOOL, Affine, Fix, Float, Format, Raw
from dfc.ir.values import as_fix, decode_number

DOUBLE = Float(11, 53)


def java_type(format: Format) -> str:
    """The MaxJ expression for a format."""
    if not isinstance(format, Fix) or format.fraction == 0:
        return repr(format)
    sign = "TWOSCOMPLEMENT" if format.signed else "UNSIGNED"
    if format.integer > 0 and format.fraction > 0:
        return f"dfeFix({format.integer}, {format.fraction}, {sign})"
    return f"dfeFixOffset({format.width}, {-format.fraction}, {sign})"


def decimal(pattern: int, format: Format) -> str | None:
    """The value as a double's shortest text, if that is exact and gives the same bits back."""
    if isinstance(format, Raw):
        return None
    exact = decode_number(pattern, format)
    if isinstance(exact, float):
        return None if pattern else "0"
    if abs(exact.numerator.bit_length() - exact.denominator.bit_length()) >= DOUBLE.bias - 2:
        return None
    if float(exact) != exact:
        return None
    is_int = exact.denominator == 1 and abs(exact.numerator) < 1 << 31
    return str(exact) if is_int else repr(float(exact))


def numbers(patterns: Iterable[int], format: Format) -> list[str]:
    """Bit patterns as decimals if all of them can be, and else all in hex."""
    patterns = list(patterns)
    texts = {pattern: decimal(pattern, format) for pattern in dict.fromkeys(patterns)}
    if not all(texts.values()):
        return [hex(pattern) for pattern in patterns]
    return [str(texts[pattern]) for pattern in patterns]


def java_constant(pattern: int, format: Format, owner: str) -> str:
    """The MaxJ expression for a constant stream."""
    if format == BOOL:
        return f"constant.var({'true' if pattern else 'false'})"
    if number := decimal(pattern, format):
        return f"constant.var({java_type(format)}, {number})"
    return f'Bitwise.pattern({owner}, {java_type(format)}, "{pattern:x}")'


def java_offset(ticks: Affine, variables: Mapping[str, str]) -> str:
    """An OffsetExpr, for an offset with at least one named length."""
    scaled = {1: "{}", -1: "{}.neg()"}
    first, *others = (
        scaled.get(factor, f"{{}}.mul({factor})").format(variables[name])
        for name, factor in ticks.terms
    )
    addends = [*others, ticks.constant] if ticks.constant else others
    return first + "".join(f".add({addend})" for addend in addends)


def c_field(format: Format, start: int) -> str:
    """The C initialiser that describes a field to the host program."""
    if isinstance(format, Float):
        return f"{{FLOAT, {format.width}, {format.mantissa}, {start}}}"
    fix = as_fix(format)
    return f"{{{'SIGNED' if fix.signed else 'UNSIGNED'}, {fix.width}, {fix.fraction}, {start}}}"


def in_lines(words: list[str], separator: str, width: int = 84) -> list[str]:
    """Joins words into lines of at most `width` characters."""
    count = max(width // (max(map(len, words), default=1) + len(separator)), 1)
    return [separator.join(words[i : i + count]) for i in range(0, len(words), count)]
