"""Writes a kernel's MaxJ class, with its ports, offsets, loops, counters and memories."""

import string as strings
from collections import defaultdict

from dfc.backends.maxj.java_classes import THIS, Statement, class_text, reference
from dfc.backends.maxj.literals import java_constant, java_offset, java_type
from dfc.backends.maxj.names import string
from dfc.backends.maxj.ports import MaxjPorts, MaxjStream
from dfc.backends.maxj.shared_classes import SharedClasses
from dfc.backends.maxj.statements import StatementWriter
from dfc.ir import Affine, Node, Origin
from dfc.util.errors import DfcError

RUN = reference("run")
JAVA_INT = 1 << 31
FIELDS_IN_LINE = 4


def kernel_text(ports: MaxjPorts, index: int, library: SharedClasses) -> str:
    """The source of the class of one of a design's kernels."""
    kernel = ports.kernels[index]
    body = _KernelWriter(ports, index, library)
    body.write()
    body.do(f"{RUN}.finish()")
    title = f"Kernel {kernel.graph.name}. Written by dfc."
    return class_text(kernel.name, title, body.statements, None)


class _KernelWriter(StatementWriter):
    """Adds the operations that have state or reach the host, which only a kernel has."""

    def __init__(self, ports: MaxjPorts, index: int, library: SharedClasses) -> None:
        kernel = ports.kernels[index]
        super().__init__(kernel.graph, library, [kernel.name])
        self._ports = ports
        self._waiting: dict[int, list[int]] = defaultdict(list)  # backward edges, by their source
        self._offsets: dict[Affine, str] = {}
        self.statements.append(Statement(f"new Run({THIS})", "run", "Run"))
        self._lengths = {label: self._declare_length(label) for label in self.graph.lengths}
        self._memories = {label: self._declare_memory(label) for label in self.graph.memories}

    def _declare_length(self, label: str) -> str:
        length, name = self.graph.lengths[label], self._ports.length(label).name
        maker = "makeOffsetAutoLoop" if length.auto else "makeOffsetParam"
        made = f'stream.{maker}("{name}", {length.low}, {length.high})'
        return self.declare(label, made, "OffsetExpr")

    def _declare_memory(self, label: str) -> str:
        memory, value = self.graph.memories[label], self._ports.values["memory", label]
        shape = f"{java_type(memory.format)}, {memory.depth}, {value.writers}"
        return self.declare(label, f'new Ram({RUN}, "{value.name}", {shape})', "Ram")

    def add(self, index: int, node: Node) -> None:
        if node.op == "wire":
            self._wire(index, node)
        else:
            self._add(index, node, [self.terms[arg] for arg in node.args])
        for wire in self._waiting.pop(index, ()):
            self.do(f"{self.terms[wire]}.connect({self.terms[index]})")

    def _wire(self, index: int, node: Node) -> None:
        if node.args[0] < index:
            self.terms[index] = self.terms[node.args[0]]
        else:
            made = f"{java_type(node.format)}.newInstance({THIS})"
            self.terms[index] = self.declare(node.name or "edge", made)
            self._waiting[node.args[0]].append(index)

    def _add(self, index: int, node: Node, args: list[str]) -> None:
        match node.op:
            case "input":
                stream = self._ports.inputs[node["label"]]
                made = f'new Input({RUN}, "{stream.name}", {8 * stream.bytes})'
                made += f".from{_far_end(stream, args[0])}"
                self.terms[index] = self.declare(f"{stream.name}_port", made, "Input")
            case "pick" if (port := self.graph[node.args[0]]).op == "input":
                _, start = self._ports.inputs[port["label"]].fields[node["index"]]
                self.define(index, f"{args[0]}.field({8 * start}, {java_type(node.format)})")
            case "output" if "text" in node.attrs:
                self._debug(node, args[0], args[1], args[2:])
            case "output":
                self._output(node, args[0], args[1:])
            case "scalar":
                name = self._ports.values["scalar", node["label"]].name
                self.define(index, f'{RUN}.scalarInput("{name}", {java_type(node.format)})')
            case "status":
                name = self._ports.values["result", node["label"]].name
                method = "stickyOutput" if node["sticky"] else "scalarOutput"
                self.do(f'{RUN}.{method}("{name}", {args[1]}, {args[0]})')
            case "offset":
                self.define(index, self._offset(args[0], node["by"]))
            case "offset_by" if node["low"] == node["high"]:
                self.define(index, self._offset(args[0], Affine(node["low"])))
            case "offset_by":
                bounds = f"{node['low']}, {node['high']}"
                self.define(index, f"{RUN}.offset({args[0]}, {args[1]}, {bounds})")
            case "length" if node["of"].terms:
                ticks = self._expression(node["of"])
                self.define(index, f"{RUN}.value({ticks}, {java_type(node.format)})")
            case "length":
                pattern = node["of"].constant % (1 << node.format.width)
                self.define(index, java_constant(pattern, node.format, THIS))
            case "counter":
                self.define(index, self._counter(node, *args))
            case "read":
                self.define(index, f"{self._memories[node['memory']]}.read({args[0]})")
            case "write":
                enable, address, value = args
                self.do(f"{self._memories[node['memory']]}.write({address}, {value}, {enable})")
            case _:
                super().add(index, node)

    def _output(self, node: Node, enable: str, values: list[str]) -> None:
        stream = self._ports.outputs[node["label"]]
        port = f'new Output({RUN}, "{stream.name}", {8 * stream.bytes})'
        port = self.declare(f"{stream.name}_port", port, "Output")
        starts = (start for _, start in stream.fields)
        fields = [f".field({8 * start}, {x})" for start, x in zip(starts, values, strict=True)]
        fields.append(f".to{_far_end(stream, enable)}")
        for first in range(0, len(fields), FIELDS_IN_LINE):
            self.do(port + "".join(fields[first : first + FIELDS_IN_LINE]))

    def _debug(self, node: Node, enable: str, tick: str, values: list[str]) -> None:
        """Writes a print or a watch as simPrintf, since simWatch has no condition."""
        pieces = strings.Formatter().parse(node["text"])
        text = "".join(
            words.replace("%", "%%") + "%KObj%" * (field is not None) for words, field, *_ in pieces
        )
        if not node["text"]:
            text = node["label"].replace("%", "%%") + " on tick %d:" + " %KObj%" * len(values)
            values = [tick, *values]
        arguments = [f"{RUN}.alive.and({enable})", string(text + "\n"), *values]
        self.do(f"debug.simPrintf({', '.join(arguments)})")

    def _offset(self, value: str, by: Affine) -> str:
        if not by.terms:
            return f"{RUN}.offset({value}, {by.constant})"
        method = "offset" if by.bounds(self.graph.lengths)[1] > 0 else "earlier"
        return f"{RUN}.{method}({value}, {self._expression(by)})"

    def _expression(self, ticks: Affine) -> str:
        """The OffsetExpr for an offset. Each is made once, so that its users share one mask."""
        if ticks not in self._offsets:
            text = java_offset(ticks, self._lengths)
            words = str(ticks).replace("-", " minus ").replace("+", " plus ")
            self._offsets[ticks] = self.declare(words, text, "OffsetExpr") if "(" in text else text
        return self._offsets[ticks]

    def _counter(self, node: Node, enable: str, limit: str) -> str:
        bits, step = node.format.width, node["step"]
        enable_node, limit_node = (self.graph[arg] for arg in node.args)
        if step >= 1 << bits:
            return java_constant(0, node.format, THIS)
        _check_step(step, node.origin)
        wrap = limit_node["value"] if limit_node.op == "const" else 0
        if step > 1 or not wrap > 1 or JAVA_INT <= wrap < 1 << bits:
            return f"{RUN}.counter({bits}, {step}, {limit}, {enable})"
        free = wrap >= 1 << bits
        if enable_node.op == "const" and enable_node["value"]:
            return f"control.count.simpleCounter({bits}{'' if free else f', {wrap}'})"
        bound = "" if free else f".withMax({wrap})"
        params = f"control.count.makeParams({bits}){bound}.withEnable({enable})"
        return f"control.count.makeCounter({params}).getCount()"


def _check_step(step: int, origin: Origin) -> None:
    if step >= JAVA_INT:
        raise DfcError(
            f"MaxCompiler's counters step by less than 2**31, not {step}. "
            f"For the target max5c, count by 1 and multiply.\n  at {origin}"
        )


def _far_end(stream: MaxjStream, enable: str) -> str:
    if stream.in_lmem:
        return "LMem()"
    return f"{'Kernel' if stream.is_link else 'Host'}({enable})"
