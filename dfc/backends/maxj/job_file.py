"""A run's inputs as the text that the host program reads."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dfc.backends.maxj.literals import decimal, in_lines
from dfc.backends.maxj.ports import MaxjPorts, MaxjStream
from dfc.ir import Float, Format
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.values import Patterns


def job_text(
    ports: MaxjPorts,
    inputs: KernelInputs,
    *,
    laps: Mapping[str, int] | None = None,
    rooms: Mapping[str, int] | None = None,
) -> str:
    """The job file for a run.

    `laps` adds so many of each autoloop's length to the ticks. `rooms` gives the tokens to allocate
    for each output.
    """
    lines = []
    if inputs.ticks is not None:
        terms = [f"{count}*{ports.length(label).name}" for label, count in (laps or {}).items()]
        lines.append(f"ticks {' + '.join([*terms, str(inputs.ticks)])}")
    lines += [f"room {ports.outputs[label].name} {n}" for label, n in (rooms or {}).items()]
    for label, pattern in inputs.scalars.items():
        value = ports.values.get(("scalar", label)) or ports.length(label)
        lines.append(f"scalar {value.name} {_number(int(pattern), value.format)}")
    for label, patterns in inputs.memories.items():
        value = ports.values["memory", label]
        # What the inputs leave out is zero, and not the memory's own contents.
        entries = [*patterns.tolist(), *[0] * (len(value.contents) - len(patterns))]
        words = [_number(pattern, value.format) for pattern in entries]
        lines += [f"memory {value.name} {line}" for line in in_lines(words, " ")]
    for label, fields in inputs.streams.items():
        lines += _tokens(ports.inputs[label], fields)
    return "\n".join([*lines, ""])


def _tokens(stream: MaxjStream, fields: Sequence[Patterns]) -> Iterator[str]:
    """One line for each run of equal tokens."""
    count = len(fields[0])
    changes = np.any([field[1:] != field[:-1] for field in fields], axis=0)
    starts = [0, *(np.flatnonzero(changes) + 1).tolist()] if count else []
    for start, stop in zip(starts, [*starts[1:], count], strict=False):
        pairs = zip(fields, stream.fields, strict=True)
        words = " ".join(_number(int(field[start]), format) for field, (format, _) in pairs)
        repeat = f"repeat {stop - start} " if stop - start > 1 else ""
        yield f"{repeat}input {stream.name} {words}"


def _number(pattern: int, format: Format) -> str:
    """A number as hex, or as a decimal if the host, reading a long double, gets the same bits."""
    if isinstance(format, Float):
        short = format.exponent <= 11 and format.mantissa <= 52
    else:
        short = format.width <= 52
    text = decimal(pattern, format) if short else None
    return text or hex(pattern)
