"""Translates the JIT's scalar LLVM IR to C, one statement for each instruction.

The CPU's code and a GPU's are therefore written by the same lowering, and give the same bits.
Integers are held unsigned, since C leaves signed overflow undefined. One of more than 64 bits is a
struct of words, with the operators of `wide_integers.h.j2`.
"""

import math
import re
import struct
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from dfc.sim.jit.code import Function, Module, Type

TABLE_ALIGNMENT = 16  # bytes, so that a compiler can join neighbouring loads
MOST_CONSTANTS = 4096  # half of the constant memory that every GPU has

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_SIGNS |= {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"}
_SHIFTS = ("shl", "lshr", "ashr")
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CONVERSIONS = {"trunc", "zext", "sext", "bitcast", "fptrunc", "fpext"}
_CONVERSIONS |= {"sitofp", "uitofp", "fptosi", "fptoui"}
# The C library's functions that IEEE 754 defines exactly.
_EXACT = {name: name for name in ("fma", "fabs", "sqrt", "floor", "ceil", "trunc", "copysign")}
_EXACT |= {"rint": "rint", "roundeven": "rint"}
_EXTREMES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}


@dataclass(frozen=True)
class CSource:
    """A module in C. Its tables are read through `tables`, a pointer into the space `TABLE`."""

    definitions: str  # of the types and functions that the body uses
    body: str  # the statements of `main`; each function that it only declares is left as a call
    tables: bytes
    cost: int  # roughly, a GPU's instructions for the body


def templates(package: str) -> Environment:
    """The templates of C that lie in a package."""
    loader = PackageLoader(package, "")
    return Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )


def c_type(element: str) -> str:
    """The C type that holds one of LLVM's."""
    if element in ("double", "float"):
        return element
    bits = Type(element).bits
    if bits not in (1, 8, 16, 32) and bits % 64:
        raise NotImplementedError(f"C has no type for {element}.")
    return "bool" if bits == 1 else f"u{bits}"


def c_constant(element: str, text: str) -> str:
    """A constant, from the way that LLVM writes it."""
    if element in ("double", "float"):
        (number,) = struct.unpack(">d", int(text, 0).to_bytes(8))
        if math.isfinite(number):
            return f"({number.hex()}{'f' * (element == 'float')})"
        if element == "float":
            return f"F32_OF_BITS(0x{struct.pack('>f', number).hex()}u)"
        return f"F64_OF_BITS(U64({text}))"
    bits = Type(element).bits
    whole = int({"true": "1", "false": "0"}.get(text, text)) % (1 << bits)
    words = [f"U64({whole >> low & (1 << 64) - 1})" for low in range(0, bits, 64)]
    if bits > 64:
        return f"make{bits}({', '.join(words)})"
    return words[0] if bits == 64 else f"{whole}u"


def translate(module: Module, main: Function, elements: tuple[str, ...] = ()) -> CSource:
    """Translates a module that is not `simd`. The types of `elements` are defined too."""
    tables, offsets = bytearray(), {}
    for data, name in module.tables.items():
        offsets[name] = len(tables)
        tables += data + bytes(-len(data) % TABLE_ALIGNMENT)
    costs: dict[str, int] = {}
    functions: list[str] = []
    by_name = {function.name: function for function in module.functions}

    def statements(function: Function) -> str:
        """Translates a function, after all that it calls."""
        for callee in re.findall(r"@f\d+\b", "\n".join(function.lines)):
            if callee not in costs:
                functions.append(_definition(by_name[callee], statements(by_name[callee])))
        writer = _StatementWriter(offsets, costs)
        text = "\n".join(filter(None, map(writer.statement, function.lines)))
        costs[function.name] = writer.cost
        return text

    body = statements(main)
    used = " ".join([body, *functions, *map(c_type, elements)])
    widths = {int(bits) for bits in re.findall(r"\b(?:u|make)(\d{3,})\b", used)}
    wide = templates(__package__).get_template("wide_integers.h.j2")
    types = [wide.render(bits=bits, words=bits // 64) for bits in sorted(widths)]
    constants, (*functions, body) = _in_constant_memory([*functions, body])
    windows = files(__package__).joinpath("windows.h").read_text() if module.windows else ""
    definitions = "\n".join([windows, constants, *types, *functions])
    return CSource(definitions, body, bytes(tables), costs[main.name])


def _in_constant_memory(texts: list[str]) -> tuple[str, list[str]]:
    """An array of the float64 literals that fill all 64 bits, and the texts that read it instead.

    An NVIDIA GPU loads one from there in one instruction, and a literal in two.
    """
    numbers: dict[str, int] = {}

    def replaced(literal: re.Match[str]) -> str:
        if literal[0] not in numbers and len(numbers) >= MOST_CONSTANTS:
            return literal[0]
        return f"constants[{numbers.setdefault(literal[0], len(numbers))}]"

    texts = [re.sub(r"\(-?0x1\.\w{5}(?!0{8})\w{8}p[-+]\d+\)", replaced, text) for text in texts]
    return f"CONSTANT double constants[] = {{{', '.join(numbers)}}};" * bool(numbers), texts


def _definition(function: Function, statements: str) -> str:
    name = function.name[1:]
    fields = " ".join(f"{c_type(x.element)} r{i};" for i, x in enumerate(function.results))
    parameters = [f"{c_type(x.type.element)} {x.name[1:]}" for x in function.parameters]
    head = f"FUNCTION {name}_results {name}({', '.join(['TABLE const u8 *tables', *parameters])})"
    start = f"typedef struct {{ {fields} }} {name}_results;\n{head} {{\n{name}_results results;"
    return f"{start}\n{statements}\n}}"


@dataclass(frozen=True)
class _Operand:
    """A value in C, with its LLVM type."""

    element: str
    text: str

    @property
    def bits(self) -> int:
        return Type(self.element).bits

    @property
    def signed(self) -> str:
        return f"(-(s32){self.text})" if self.bits == 1 else f"(s{self.bits}){self.text}"

    def word(self, index: int, *, signed: bool = False) -> str:
        """One 64-bit word of the number, which is extended as far as is needed."""
        if self.bits > 64:
            top = f"{self.text}.w{self.bits // 64 - 1}"
            if index < self.bits // 64:
                return f"{self.text}.w{index}"
        else:
            top = f"(u64)(s64){self.signed}" if signed else f"(u64){self.text}"
            if index == 0:
                return top
        return f"(u64)((s64){top} >> 63)" if signed else "U64(0)"


def _operand(element: str, name: str) -> _Operand:
    return _Operand(element, name[1:] if name[0] == "%" else c_constant(element, name))


def _operands(text: str) -> list[_Operand]:
    """A list of operands. One with no type has that of the one before."""
    found: list[_Operand] = []
    for part in filter(None, text.split(", ")):
        *element, name = part.split()
        found.append(_operand(element[0] if element else found[-1].element, name))
    return found


class _StatementWriter:
    """Translates the lines of one function, in order."""

    def __init__(self, table_offsets: dict[str, int], costs: dict[str, int]) -> None:
        # A pointer is never a C variable, since its type would need an address space.
        self._addresses = {name: f"tables + {offset}" for name, offset in table_offsets.items()}
        self._variables: set[str] = set()
        self._costs, self.cost = costs, 0

    def statement(self, line: str) -> str:
        if line.startswith("%"):
            name, instruction = line.split(" = ", 1)
            return self._assignment(name, *instruction.split(" ", 1))
        if opened := re.fullmatch(r"br (i1 \S+), label %if\d+, .*", line, re.DOTALL):
            return f"if ({_operands(opened[1])[0].text}) {{"
        if line.startswith("br label %endif"):
            return "}"
        if stored := re.fullmatch(r"store (\w+ \S+), ptr %(s\d+), align \d+", line):
            (value,), variable = _operands(stored[1]), stored[2]
            declared = "" if variable in self._variables else f"{c_type(value.element)} "
            self._variables.add(variable)
            return f"{declared}{variable} = {value.text};"
        if line.startswith("ret "):
            return "" if line.startswith("ret void") else "return results;"
        raise NotImplementedError(f"A GPU's thread cannot run `{line}`.")

    def _assignment(self, name: str, op: str, rest: str) -> str:
        if op == "getelementptr":
            step, base, index = rest.split(", ")
            scaled = f"{step[1:].split()[0]} * (s32){_operands(index)[0].text}"
            self._addresses[name] = f"{self._addresses[base.split()[1]]} + {scaled}"
            return ""
        if op == "insertvalue":
            *_, value, field = rest.split(", ")
            return f"results.r{field} = {_operands(value)[0].text};"
        if op == "call" and (own := re.fullmatch(r"\{.*\} (@f\d+)\((.*)\)", rest)):
            self.cost += self._costs[own[1]]
            callee, arguments = own[1][1:], ["tables", *(x.text for x in _operands(own[2]))]
            return f"const {callee}_results {name[1:]} = {callee}({', '.join(arguments)});"
        element, expression = self._expression(op, rest)
        if element == "void":
            return f"{expression};"
        self.cost += _cost(op, rest, element)
        return f"const {c_type(element)} {name[1:]} = {expression};"

    def _expression(self, op: str, rest: str) -> tuple[str, str]:
        """The type of an instruction's result, and the expression for it."""
        if op in _SIGNS or op in _SHIFTS:
            a, b = _operands(rest)
            return a.element, _shifted(op, a, b) if op in _SHIFTS else _combined(op, a, b)
        if op in ("icmp", "fcmp"):
            relation, rest = rest.split(" ", 1)
            compare = _integers_compared if op == "icmp" else _reals_compared
            return "i1", compare(relation, *_operands(rest))
        if op == "select":
            condition, yes, no = _operands(rest)
            return yes.element, _chosen(condition.text, yes, no)
        if op == "fneg":
            (x,) = _operands(rest)
            return x.element, f"-{x.text}"
        if op in _CONVERSIONS:
            source, element = rest.split(" to ")
            return element, _converted(op, _operands(source)[0], element)
        if op == "load":
            element, place, _ = rest.split(", ")
            if (pointer := place.split()[1])[1:] in self._variables:
                return element, pointer[1:]
            return element, f"*(TABLE const {c_type(element)} *)({self._addresses[pointer]})"
        if op == "extractvalue" and (field := re.fullmatch(r"\{(.*)\} %(\w+), (\d+)", rest)):
            return field[1].split(", ")[int(field[3])], f"{field[2]}.r{field[3]}"
        if op == "call" and (call := re.fullmatch(r"(\w+) @(\w+)\(ptr (\S+), (.*)\)", rest)):
            others = ", ".join(x.text for x in _operands(call[4]))
            return call[1], f"{call[2]}({self._addresses[call[3]]}, {others})"
        if op == "call" and (call := re.fullmatch(r"(\w+) @([\w.]+)\((.*)\)", rest)):
            return call[1], _called(call[2], _operands(call[3]))
        raise NotImplementedError(f"A GPU's thread cannot run `{op} {rest}`.")


def _cost(op: str, rest: str, element: str) -> int:
    if op in ("trunc", "zext", "sext", "bitcast", "extractvalue"):
        return 0
    slow = op == "fdiv" or "llvm.sqrt" in rest
    return max(Type(element).bits // 32, 1) * (12 if slow else 1)


def _combined(op: str, a: _Operand, b: _Operand) -> str:
    if a.bits > 64:
        return f"{op}{a.bits}({a.text}, {b.text})"
    if (op, a.element) == ("fdiv", "float"):
        return f"DIVIDE_F32({a.text}, {b.text})"
    if a.bits >= 32:
        return f"{a.text} {_SIGNS[op]} {b.text}"
    return f"((u32){a.text} {_SIGNS[op]} (u32){b.text}) & {(1 << a.bits) - 1}u"


def _shifted(op: str, x: _Operand, count: _Operand) -> str:
    """A count past the width gives poison in LLVM, so any result will do."""
    if x.bits > 64:
        return f"{op}{x.bits}({x.text}, (u32){count.word(0)})"
    places = f"({count.text} & {x.bits - 1})"
    if op == "ashr":
        return f"{x.signed} >> {places}"
    return f"({c_type(x.element)}){x.text} {'<<' if op == 'shl' else '>>'} {places}"


def _integers_compared(relation: str, a: _Operand, b: _Operand) -> str:
    sign, signed = _RELATIONS[relation[-2:]], relation[0] == "s"
    if a.bits > 64:
        return f"compare{a.bits}({a.text}, {b.text}, {int(signed)}) {sign} 0"
    return f"{a.signed} {sign} {b.signed}" if signed else f"{a.text} {sign} {b.text}"


def _reals_compared(relation: str, a: _Operand, b: _Operand) -> str:
    unordered = f"({a.text} != {a.text} || {b.text} != {b.text})"
    if relation in ("ord", "uno"):
        return "!" * (relation == "ord") + unordered
    plain = f"{a.text} {_RELATIONS[relation[1:]]} {b.text}"
    if relation == "one":
        return f"!{unordered} && {plain}"
    return plain if relation[0] == "o" or relation == "une" else f"{unordered} || {plain}"


def _chosen(condition: str, yes: _Operand, no: _Operand) -> str:
    if yes.bits > 64:
        return f"select{yes.bits}({condition}, {yes.text}, {no.text})"
    return f"({condition}) ? {yes.text} : {no.text}"


def _converted(op: str, x: _Operand, element: str) -> str:
    bits, signed = Type(element).bits, op in ("sext", "sitofp")
    if op == "bitcast":
        return (
            f"F{bits}_OF_BITS({x.text})" if Type(element).is_real else f"BITS_OF_F{bits}({x.text})"
        )
    if bits > 64:
        return f"make{bits}({', '.join(x.word(i, signed=signed) for i in range(bits // 64))})"
    if op == "trunc":
        low = x.word(0) if x.bits > 64 else x.text
        return f"{low} & 1" if bits == 1 else f"({c_type(element)}){low}"
    through = f"(s{bits})" if op == "fptosi" else ""
    return f"({c_type(element)}){through}{x.signed if signed else x.text}"


def _called(name: str, arguments: list[_Operand]) -> str:
    texts = ", ".join(x.text for x in arguments)
    if not name.startswith("llvm."):
        return f"{name}({texts})"
    intrinsic, x = name.split(".")[1], arguments[0]
    if intrinsic in _EXACT:
        function = "SQRT_F32" if (intrinsic, x.element) == ("sqrt", "float") else _EXACT[intrinsic]
        return f"{function}({texts})"
    if intrinsic in _EXTREMES:
        return _chosen(_integers_compared(_EXTREMES[intrinsic], *arguments), *arguments)
    if intrinsic == "ctlz" and x.bits >= 32:
        return f"{'clz' if x.bits > 64 else 'CLZ'}{x.bits}({x.text})"
    raise NotImplementedError(f"A GPU has nothing that gives the bits of {name}.")
