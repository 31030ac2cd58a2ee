"""The result of a kernel's run, as numbers."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.driver.running.wrap_detection import Wrap
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelOutputs
from dfc.ir.network import ticks_label
from dfc.ir.values import Patterns, decode_naturally, pattern_dtype
from dfc.util.errors import unknown_name
from dfc.util.files import save_arrays
from dfc.util.keywords import suggests_keywords
from dfc.util.names import UnknownName


class WatchedValues(NamedTuple):
    """What `k.watch` recorded: the ticks on which it was enabled, and its values on those."""

    ticks: NDArray[np.int64]
    values: NDArray[Any]


@suggests_keywords
@dataclass(frozen=True, eq=False, repr=False)
class KernelResult(Mapping[str, Any]):
    """Output streams and scalar outputs by name. A vector's tokens are rows."""

    outputs: Mapping[str, Any]
    watches: Mapping[str, WatchedValues]
    prints: tuple[str, ...]  # in the order of their ticks
    ticks: int
    kernel_ticks: Mapping[str, int]  # of each kernel, which in a manager may differ
    clocks: int | None  # from start to done; None on an engine with no clock
    wraps: tuple[Wrap, ...] | None = None  # the earliest first; None if the run did not look

    @staticmethod
    def of(
        graph: Graph, outputs: KernelOutputs, wraps: tuple[Wrap, ...] | None = None
    ) -> "KernelResult":
        """Decodes an engine's outputs."""
        values: dict[str, Any] = {}
        watches = {}
        lines: list[tuple[int, str]] = []
        for _, node in graph.find("output"):
            label, formats = node["label"], graph.operand_formats(node)[1:]
            fields = list(map(decode_naturally, outputs.streams[label], formats))
            if "text" not in node.attrs:
                values[label] = _rows(fields)
            elif not node["text"]:
                watches[label] = WatchedValues(fields[0], _rows(fields[1:]))
            else:
                tokens = zip(*(map(_decimal, field.tolist()) for field in fields), strict=True)
                lines += [(tick, node["text"].format(*shown)) for tick, *shown in tokens]
        kernel_ticks = {}
        for _, node in graph.find("status"):
            if "of" in node.attrs:  # one of a manager's own registers
                if node["label"] == ticks_label(node["of"]):
                    kernel_ticks[node["of"]] = outputs.status[node["label"]]
                continue
            format = graph[node.args[1]].format
            pattern: Patterns = np.array([outputs.status[node["label"]]], pattern_dtype(format))
            values[node["label"]] = decode_naturally(pattern, format).tolist()[0]
        prints = tuple(line for _, line in sorted(lines, key=lambda entry: entry[0]))
        kernel_ticks = kernel_ticks or {graph.name: outputs.ticks}
        return KernelResult(
            values,
            watches,
            prints,
            outputs.ticks,
            kernel_ticks,
            outputs.clocks,
            wraps,
        )

    def __getitem__(self, name: str) -> Any:
        if name not in self.outputs:
            raise UnknownName(unknown_name("output", name, self.outputs))
        return self.outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        return f"<KernelResult of {self.ticks} ticks: {dict(self.outputs)}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the outputs as .npz. Numbers too wide for NumPy become exact decimal text."""
        arrays = {name: np.asarray(values) for name, values in self.outputs.items()}
        as_text = np.vectorize(lambda number: str(_decimal(number)), otypes=[str])
        save_arrays(path, {n: as_text(a) if a.dtype == object else a for n, a in arrays.items()})


def _decimal(number: Any) -> Any:
    """A binary fraction as the Decimal that equals it. Any other number is left as it is."""
    if not isinstance(number, Fraction):
        return number
    digits = number.numerator.bit_length() + number.denominator.bit_length()
    return Context(prec=digits).divide(number.numerator, number.denominator)


def _rows(fields: list[NDArray[Any]]) -> NDArray[Any]:
    """A stream's fields as one array, with a row for each token of a vector."""
    if len(fields) == 1:
        return fields[0]
    mixed = len({field.dtype for field in fields}) > 1
    return np.stack([field.astype(object) if mixed else field for field in fields], axis=1)
