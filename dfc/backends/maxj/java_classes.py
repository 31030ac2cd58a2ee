"""Lays statements out as a Java class, split into inner classes if one method cannot hold them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dfc.backends.maxj.names import comment

# A method holds 64 KB of bytecode, and a character of these statements makes under two bytes.
PART_CHARACTERS = 30_000

_COMPILER = "com.maxeler.maxcompiler.v2.kernelcompiler"
_IMPORTS = {
    r"\bTWOSCOMPLEMENT\b": f"static {_COMPILER}.types.base.DFEFix.SignMode.TWOSCOMPLEMENT",
    r"\bUNSIGNED\b": f"static {_COMPILER}.types.base.DFEFix.SignMode.UNSIGNED",
    r"\b(FLOOR|NEAREST)(_SATURATE)?\)": "static dfe.Fit.*",
    r"extends Kernel ": f"{_COMPILER}.Kernel",
    r"extends KernelLib ": f"{_COMPILER}.KernelLib",
    r"\bKernelParameters\b": f"{_COMPILER}.KernelParameters",
    r"\bKernelMath\.": f"{_COMPILER}.stdlib.KernelMath",
    r"\bOffsetExpr\b": f"{_COMPILER}.stdlib.core.Stream.OffsetExpr",
    r"\bDFEVar\b": f"{_COMPILER}.types.base.DFEVar",
}
_REFERENCE = re.compile("\0([^\0]+)\0")


def reference(variable: str) -> str:
    """Marks a variable's use, which gets a prefix if the variable is in another inner class."""
    return f"\0{variable}\0"


THIS = reference("this")


@dataclass(frozen=True)
class Statement:
    """One Java statement, which may declare a variable."""

    text: str
    variable: str = ""  # that it declares, if any
    type: str = "DFEVar"
    remark: str = ""  # goes above a run of statements that share it


def class_text(
    name: str, title: str, statements: Sequence[Statement], results: Sequence[Statement] | None
) -> str:
    """The source of a kernel's class, or with `results`, of a block's, which has them as fields."""
    if results is None:
        base, signature, owner = "Kernel", "KernelParameters parameters", "parameters"
    else:
        base, signature, owner = "KernelLib", "KernelLib owner, DFEVar... arguments", "owner"
    fields = [f"final DFEVar {result.variable};" for result in results or ()]
    closing = [Statement(f"{result.variable} = {result.text}") for result in results or ()]
    parts = list(_cut(statements))
    if len(parts) > 1:
        body, inner = _in_parts(name, parts, closing, "" if results is None else "arguments")
    else:
        body, inner = _lines([*statements, *closing], {"this": ""}), []
    constructor = [f"{name}({signature}) {{", *_indented([f"super({owner});", *body]), "}"]
    members = [*fields, *[""] * bool(fields), *constructor, *inner]
    code = "\n".join([f"final class {name} extends {base} {{", *_indented(members), "}"])
    imports = [f"import {path};" for sign, path in _IMPORTS.items() if re.search(sign, code)]
    return "\n".join([comment(title), "package dfe;", "", *imports, "", code, ""])


def _cut(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    part: list[Statement] = []
    size = 0
    for statement in statements:
        if part and size + len(statement.text) > PART_CHARACTERS:
            yield part
            part, size = [], 0
        part.append(statement)
        size += len(statement.text) + len(statement.type)
    yield part


def _in_parts(
    name: str, parts: list[list[Statement]], closing: list[Statement], argument: str
) -> tuple[list[str], list[str]]:
    """The constructor's body and the inner classes. Each class has its own constant pool."""
    homes = {s.variable: n for n, part in enumerate(parts, 1) for s in part if s.variable}
    shared = {
        variable
        for number, part in enumerate([*parts, closing], 1)
        for statement in part
        for variable in _REFERENCE.findall(statement.text)
        if homes.get(variable, number) != number
    }
    prefixes = {variable: f"dfcPart{homes[variable]}." for variable in shared}
    numbers = range(1, len(parts) + 1)
    body = [f"dfcPart{number} = new Part{number}({argument});" for number in numbers]
    inner = ["", "// One Java method could not hold it all, so it is built in parts."]
    inner += [f"private final Part{number} dfcPart{number};" for number in numbers]
    for number, part in zip(numbers, parts, strict=True):
        fields = [s for s in part if s.variable in shared]
        local = prefixes | dict.fromkeys((s.variable for s in fields), "") | {"this": f"{name}."}
        members = [f"final {s.type} {s.variable};" for s in fields]
        members += ["", f"Part{number}({argument and 'DFEVar[] ' + argument}) {{"]
        members += [*_indented(_lines(part, local)), "}"]
        inner += ["", f"private final class Part{number} {{", *_indented(members), "}"]
    return body + _lines(closing, prefixes), inner


def _lines(statements: Sequence[Statement], prefixes: dict[str, str]) -> list[str]:
    """The statements as lines of Java. The variables in `prefixes` are fields."""
    lines, remark = [], ""
    for statement in statements:
        if statement.remark != remark:
            remark = statement.remark
            lines += ["", comment(remark)] if remark else [""]
        text = _REFERENCE.sub(lambda found: prefixes.get(found[1], "") + found[1], statement.text)
        if statement.variable:
            declared = "" if statement.variable in prefixes else f"{statement.type} "
            text = f"{declared}{statement.variable} = {text}"
        lines += f"{text};".split("\n")
    return lines


def _indented(lines: Sequence[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]
