"""Writes LLVM IR as text, which is several times quicker than building llvmlite's objects."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple


class Type(NamedTuple):
    """An LLVM type: a scalar, or a vector of several lanes."""

    element: str  # "double", "float", "ptr", or "i" and a number of bits
    lanes: int = 1

    @property
    def bits(self) -> int:
        if self.element[0] == "i":
            return int(self.element[1:])
        return 32 if self.element == "float" else 64

    @property
    def is_real(self) -> bool:
        return self.element in ("double", "float")

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        element = {"double": "f64", "float": "f32", "ptr": "p0"}.get(self.element, self.element)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def of(self, element: str) -> "Type":
        return Type(element, self.lanes)

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"


BIT, BYTE, WORD, POINTER = Type("i1"), Type("i8"), Type("i64"), Type("ptr")
FLUSHING_MODE = 0x9FC0  # of MXCSR: flush to zero, denormals are zero, round to nearest, no traps


def _operator(integer: str, real: str = "") -> Callable[["Value", "Value | float"], "Value"]:
    def apply(left: "Value", right: "Value | float") -> "Value":
        name = real if left.type.is_real else integer
        type = left.type.of("i1") if "cmp" in name else left.type
        return left.code.emit(type, f"{name} {left}, {left.like(right).name}")

    return apply


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """An SSA value. Its operators write instructions, and take integers as signed."""

    code: "Function"
    type: Type
    name: str

    __add__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __mod__ = _operator("srem")
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("ashr")
    __lt__ = _operator("icmp slt", "fcmp olt")
    __le__ = _operator("icmp sle", "fcmp ole")
    __gt__ = _operator("icmp sgt", "fcmp ogt")
    __ge__ = _operator("icmp sge", "fcmp oge")
    equals = _operator("icmp eq", "fcmp oeq")
    differs = _operator("icmp ne", "fcmp une")
    unsigned_below = _operator("icmp ult")
    unsigned_shift = _operator("lshr")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return self.code.emit(self.type, f"fneg {self}")

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: "Value | float") -> "Value":
        """A number as a constant of this value's type; a value as it is."""
        return other if isinstance(other, Value) else self.code.constant(self.type, other)

    def choose(self, yes: "Value", no: "Value | float") -> "Value":
        """`yes` where this condition holds, and else `no`."""
        return self.code.emit(yes.type, f"select {self}, {yes}, {yes.like(no)}")

    def replaced(self, condition: "Value", other: "Value | float") -> "Value":
        """This value, but `other` where the condition holds."""
        return condition.choose(self.like(other), self)

    def at_most(self, limit: "Value | float") -> "Value":
        return self.replaced(self > limit, limit)

    def at_least(self, limit: "Value | float") -> "Value":
        return self.replaced(self < limit, limit)

    def convert(self, how: str, element: str) -> "Value":
        type = self.type.of(element)
        return self.code.emit(type, f"{how} {self} to {type}")

    def resize(self, bits: int, signed: bool = False) -> "Value":
        """This integer, truncated or extended."""
        if bits == self.type.bits:
            return self
        widen = "sext" if signed else "zext"
        return self.convert("trunc" if bits < self.type.bits else widen, f"i{bits}")

    def regrouped(self, bits: int) -> "Value":
        """The bits of this vector, cut into lanes of another width."""
        type = Type(f"i{bits}", self.type.lanes * self.type.bits // bits)
        return self.code.emit(type, f"bitcast {self} to {type}")

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        return self.code.external(self.type, f"llvm.{name}.{self.type.suffix}", [self, *others])

    def times_plus(self, factor: "Value | float", term: "Value | float") -> "Value":
        """A fused multiply-add, with one rounding."""
        return self.intrinsic("fma", self.like(factor), self.like(term))

    def splat(self, lanes: int) -> "Value":
        """A vector with this scalar in every lane."""
        if lanes == 1:
            return self
        type = Type(self.type.element, lanes)
        first = self.code.emit(type, f"insertelement {type} poison, {self}, i32 0")
        everywhere = f"{type.of('i32')} zeroinitializer"
        return self.code.emit(type, f"shufflevector {first}, {type} poison, {everywhere}")

    def shuffle(self, other: "Value", order: Sequence[int]) -> "Value":
        """Lanes picked from this vector's, followed by the other's."""
        mask = f"<{len(order)} x i32> <{_listed([f'i32 {lane}' for lane in order])}>"
        type = Type(self.type.element, len(order))
        return self.code.emit(type, f"shufflevector {self}, {other}, {mask}")

    def split(self, lanes: int) -> list["Value"]:
        """This vector as several of that many lanes."""
        starts = range(0, self.type.lanes, lanes)
        return [self.shuffle(self, range(start, start + lanes)) for start in starts]

    def lane(self, number: int) -> "Value":
        return self.code.emit(Type(self.type.element), f"extractelement {self}, i32 {number}")

    def scalars(self) -> list["Value"]:
        """The lanes, through memory, which is quicker than extracting them one by one."""
        type, size = Type(self.type.element), self.type.bits // 8
        array = self.code.reserve(self.type.lanes * size)
        self.code.lines.append(f"store volatile {self}, {array}, align 1")
        places = (array.at(lane, size) for lane in range(self.type.lanes))
        return [self.code.emit(type, f"load volatile {type}, {place}") for place in places]

    def any(self) -> "Value":
        """Whether any lane of a condition holds."""
        packed = Type(f"i{self.type.lanes}")
        return self.code.emit(packed, f"bitcast {self} to {packed}").differs(0)

    def at(self, index: "Value | int", size: int = 8) -> "Value":
        """The address `index` entries of `size` bytes past this one."""
        index = index if isinstance(index, Value) else self.code.constant(WORD, index)
        text = f"getelementptr [{size} x i8], {self}, {index}"
        return self.code.emit(index.type.of("ptr"), text)

    def pointer(self) -> "Value":
        return self.convert("inttoptr", "ptr")

    def count_below(self, size: "Value", key: "Value") -> "Value":
        """How many of the ascending words at this address are below the key, by bisection."""
        least, most = self.code.variable(size.like(0)), self.code.variable(size)
        with self.code.repeat() as go_on_if:
            low, high = least.load(), most.load()
            go_on_if(low < high)
            middle = (low + high) >> 1
            below = self.at(middle).load() < key
            least.store(below.choose(middle + 1, low))
            most.store(below.choose(high, middle))
        return least.load()

    def load(self, type: Type = WORD) -> "Value":
        return self.code.emit(type, f"load {type}, {self}, align 1")

    def prefetch(self) -> None:
        """Asks for the cache line at this address, which need not exist."""
        name = "llvm.prefetch.p0"
        self.code.module.declarations[name] = f"declare void @{name}(ptr, i32, i32, i32)"
        self.code.lines.append(f"call void @{name}({self}, i32 0, i32 3, i32 1)")  # data, to read

    def store(self, value: "Value") -> None:
        self.code.lines.append(f"store {value}, {self}, align 1")

    def gather(self, index: "Value", element: str) -> "Value":
        """Each lane's entry of the table at this address."""
        type = index.type.of(element)
        addresses = self.at(index, type.bits // 8)
        if type.lanes == 1:
            return addresses.load(type)
        constant = self.code.constant
        rest = [constant(Type("i32"), 1), constant(type.of("i1"), 1), constant(type, 0)]
        name = f"llvm.masked.gather.{type.suffix}.{addresses.type.suffix}"
        return self.code.external(type, name, [addresses, *rest])


def joined(parts: Sequence[Value]) -> Value:
    """Vectors of one type as one vector. Their count is a power of two."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [low.shuffle(high, range(2 * low.type.lanes)) for low, high in pairs]
    return parts[0]


class Module:
    """Functions, and the tables and declarations that they need.

    One that is not `simd` is for a GPU's thread, and is translated to C. Its code must give the
    same bits with scalars alone: no vectors, stack arrays, C library or processor's intrinsics.
    With `windows`, neighbouring threads read a table together, so all must reach each look-up.
    """

    def __init__(self, *, simd: bool = True, windows: bool = False) -> None:
        self.simd, self.windows = simd, windows
        self.functions: list[Function] = []
        self.declarations: dict[str, str] = {}
        self.tables: dict[bytes, str] = {}
        self.shared: dict[str, Function] = {}  # helpers that are written once, by purpose

    def __str__(self) -> str:
        tables = (
            f'{name} = private constant [{len(data)} x i8] c"\\{_escaped(data)}", align 64'
            for data, name in self.tables.items()
        )
        return "\n".join([*self.declarations.values(), *tables, *map(str, self.functions)])


def _escaped(data: bytes) -> str:
    return data.hex("\\")


class Function:
    """A function being written. One with no name is private to its module."""

    def __init__(
        self, module: Module, parameters: Sequence[Type], *, name: str = "", inline: bool = False
    ) -> None:
        self.module = module
        self.name = "@" + (name or f"f{len(module.functions)}")
        self.linkage = "" if name else "internal"
        self.inlining = "alwaysinline" if inline else "noinline"
        self.parameters = [Value(self, type, f"%p{i}") for i, type in enumerate(parameters)]
        self.results: list[Type] = []
        self.lines: list[str] = []
        self._entry: list[str] = []
        self._exit: list[str] = []
        module.functions.append(self)

    def __str__(self) -> str:
        head = f"{_record(self.results)} {self.name}({_listed(self.parameters)})"
        body = "\n".join([*self._entry, *self.lines])
        return f"define {self.linkage} {head} nounwind {self.inlining} {{\n{body}\n}}"

    def emit(self, type: Type, text: str) -> Value:
        """Adds an instruction, and gives its result."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Value(self, type, name)

    def constant(self, type: Type, number: float) -> Value:
        if type.is_real:  # a float is written as a double too
            text = "0x" + struct.pack(">d", number).hex()
        else:
            text = str(int(number) % (1 << type.bits))
        return Value(self, type, text if type.lanes == 1 else f"splat ({type.element} {text})")

    def table(self, data: bytes) -> Value:
        """The address of constant data."""
        tables = self.module.tables
        return Value(self, POINTER, tables.setdefault(data, f"@t{len(tables)}"))

    def reserve(self, size: int) -> Value:
        """The address of some bytes on the stack."""
        name = f"%s{len(self._entry)}"
        self._entry.append(f"{name} = alloca [{size} x i8], align {64 if size > 16 else 16}")
        return Value(self, POINTER, name)

    def flush_subnormals(self) -> None:
        """Makes an x86 processor take subnormal floats for zeros, throughout this function."""
        if self._exit:
            return
        for name in ("llvm.x86.sse.stmxcsr", "llvm.x86.sse.ldmxcsr"):
            self.module.declarations[name] = f"declare void @{name}(ptr)"
        usual, flushing = self.reserve(4), self.reserve(4)
        self._entry += [
            f"call void @llvm.x86.sse.stmxcsr({usual})",
            f"store i32 {FLUSHING_MODE}, {flushing}",
            f"call void @llvm.x86.sse.ldmxcsr({flushing})",
        ]
        self._exit.append(f"call void @llvm.x86.sse.ldmxcsr({usual})")

    def variable(self, first: Value) -> Value:
        """The address of a variable, which LLVM will keep in a register."""
        address = self.reserve(-(-first.type.bits * first.type.lanes // 64) * 8)
        address.store(first)
        return address

    def external(self, type: Type, name: str, args: Sequence[Value]) -> Value:
        """Calls an intrinsic, or a function of the C library."""
        types = _listed([arg.type for arg in args])
        self.module.declarations[name] = f"declare {type} @{name}({types})"
        return self.emit(type, f"call {type} @{name}({_listed(args)})")

    def call(self, callee: "Function", args: Sequence[Value]) -> list[Value]:
        """Calls a function of the module, and gives its results."""
        text = f"call {_record(callee.results)} {callee.name}({_listed(args)})"
        if not callee.results:
            self.lines.append(text)
            return []
        record = self.emit(Type(_record(callee.results)), text)
        return [self.emit(t, f"extractvalue {record}, {i}") for i, t in enumerate(callee.results)]

    def finish(self, results: Sequence[Value] = ()) -> "Function":
        """Ends the function by returning those values."""
        self.results = [result.type for result in results]
        record = Value(self, Type(_record(self.results)), "poison" if results else "")
        for index, result in enumerate(results):
            record = self.emit(record.type, f"insertvalue {record}, {result}, {index}")
        self.lines += [*self._exit, f"ret {record}"]
        return self

    @contextmanager
    def when(self, condition: Value, *, rarely: bool = False) -> Iterator[None]:
        """The code written inside runs only if the condition holds.

        If it does so `rarely`, the code around it comes first for registers and the caches.
        """
        label = f"if{len(self.lines)}"
        odds = ', !prof !{!"branch_weights", i32 1, i32 100}' if rarely and self.module.simd else ""
        self.lines.append(f"br {condition}, label %{label}, label %end{label}{odds}\n{label}:")
        yield
        self.lines.append(f"br label %end{label}\nend{label}:")

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Value], None]]:
        """A loop. It yields a function that leaves the loop unless a condition holds."""
        label = f"loop{len(self.lines)}"

        def go_on_if(condition: Value) -> None:
            rest = f"rest{len(self.lines)}"
            self.lines.append(f"br {condition}, label %{rest}, label %end{label}\n{rest}:")

        self.lines.append(f"br label %{label}\n{label}:")
        yield go_on_if
        self.lines.append(f"br label %{label}\nend{label}:")

    @contextmanager
    def count(self, start: Value, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """A loop like one over `range`. It yields the index."""
        counter = self.variable(start)
        with self.repeat() as go_on_if:
            index = counter.load(start.type)
            go_on_if(index < stop)
            yield index
            counter.store(index + step)


def _listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def _record(types: Sequence[Type]) -> str:
    return f"{{{_listed(types)}}}" if types else "void"
