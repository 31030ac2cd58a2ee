"""Checks the data that a user gives a kernel's run, and converts it to bit patterns."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dfc.ir import Float, Format, Graph, Length, Memory
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.ir.values import Patterns, encode, is_whole, rounded_in
from dfc.util.checks import is_whole as is_whole_number
from dfc.util.errors import FormatError, KernelError, unknown_name, warn

MAX_TICKS = (1 << 48) - 1


def make_inputs(
    graph: Graph, streams: Any, scalars: Any, memories: Any, ticks: Any
) -> KernelInputs:
    """A kernel's inputs from the options of `design.run`."""
    ports = {node["label"]: node["formats"] for _, node in graph.find("input")}
    if ticks is None and not ports:
        raise KernelError("The kernel has no input to run out of. Say how long to run with ticks=.")
    if ticks is not None and not (is_whole_number(ticks) and 0 <= ticks <= MAX_TICKS):
        raise KernelError(f"ticks must be a whole number from 0 to 2**48 - 1, not {ticks!r}.")
    streams = _named(streams, "input", "streams", ports, ports)

    formats = {node["label"]: node.format for _, node in graph.find("scalar")}
    lengths = {name: length for name, length in graph.lengths.items() if not length.auto}
    wanted = [*formats, *lengths]
    scalars = _named(scalars, "scalar", "scalars", wanted, wanted)

    loadable = {name: memory for name, memory in graph.memories.items() if memory.host}
    written = {node["memory"] for _, node in graph.find("write")}
    blank = [name for name, m in loadable.items() if not m.contents and name not in written]
    memories = _named(memories, "host-loaded memory", "memories", loadable, blank)
    return KernelInputs(
        {name: _tokens(streams[name], fields, name) for name, fields in ports.items()},
        {name: _scalar(scalars[name], format, name) for name, format in formats.items()}
        | {name: _length(scalars[name], length, name) for name, length in lengths.items()},
        {name: _contents(values, loadable[name], name) for name, values in memories.items()},
        None if ticks is None else int(ticks),
    )


def check_ending(inputs: KernelInputs, outputs: KernelOutputs) -> None:
    """Raises if a run ended before its `ticks`, and warns if it left tokens over."""
    given = {name: len(fields[0]) for name, fields in inputs.streams.items()}
    counts = ", ".join(f"{name!r} took {outputs.taken[name]} of {n}" for name, n in given.items())
    if inputs.ticks is not None and outputs.ticks < inputs.ticks:
        raise KernelError(
            f"Too few input tokens: the run was to last {inputs.ticks} ticks, but on tick "
            f"{outputs.ticks} an enabled input had none left ({counts}). Give more tokens, "
            "ask for fewer ticks, or give the input an enable."
        )
    if inputs.ticks is None and any(outputs.taken[name] < count for name, count in given.items()):
        warn(
            f"The run ended after {outputs.ticks} ticks, when one input had too few tokens to go "
            f"on, and others are left over ({counts}). Give ticks= if that is meant."
        )


def _named(
    given: Any, kind: str, option: str, known: Collection[str], needed: Collection[str]
) -> Mapping[str, Any]:
    """An option that is a dict by name, with no unknown name and none missing that is needed."""
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise KernelError(f"{option} must be a dict by name, not a {type(given).__name__}.")
    for name in given:
        if name not in known:
            raise KernelError(unknown_name(kind, name, known))
    for name in needed:
        if name not in given:
            raise KernelError(f"The {kind} {name!r} has no value. Give {option}={{{name!r}: ...}}.")
    return given


def _array(values: Any) -> np.ndarray[Any, Any]:
    """The values as an array that keeps Python's large integers, which NumPy would round."""
    if isinstance(values, np.ndarray):
        return values
    array = np.array(values, dtype=object)
    return array.astype(float) if all(type(x) is float for x in array.flat) else array


def _tokens(values: Any, formats: Sequence[Format], name: str) -> list[Patterns]:
    if isinstance(values, bytes | bytearray) and [format.width for format in formats] == [8]:
        return [np.frombuffer(values, np.uint8).astype(np.uint64)]
    array = _array(list(values) if isinstance(values, bytes | bytearray) else values)
    if array.ndim == 1 and (len(formats) == 1 or array.size == 0):
        array = array.reshape(-1, len(formats))
    if array.ndim != 2 or array.shape[1] != len(formats):
        wanted = "(tokens,)" if len(formats) == 1 else f"(tokens, {len(formats)})"
        raise KernelError(
            f"Input {name!r} takes numbers of shape {wanted}, not {array.shape}. "
            "Flatten an image with .ravel(), and give text as bytes."
        )
    return [_patterns(array[:, i], format, f"Input {name!r}") for i, format in enumerate(formats)]


def _scalar(value: Any, format: Format, name: str) -> int:
    if np.ndim(value):
        raise KernelError(f"Scalar {name!r} takes one number, not {value!r}.")
    return int(_patterns(_array([np.asarray(value).item()]), format, f"Scalar {name!r}")[0])


def _length(value: Any, length: Length, name: str) -> int:
    if not (is_whole_number(value) and length.low <= value <= length.high):
        raise KernelError(
            f"The offset parameter {name!r} takes a whole number from {length.low} to "
            f"{length.high}, not {value!r}. For others, widen its bounds and compile again."
        )
    return int(value)


def _contents(values: Any, memory: Memory, name: str) -> Patterns:
    array = _array(values)
    if array.ndim != 1 or len(array) > memory.depth:
        raise KernelError(
            f"Memory {name!r} takes a list of up to {memory.depth} numbers, "
            f"not one of shape {array.shape}."
        )
    return _patterns(array, memory.format, f"Memory {name!r}")


def _encoded(array: np.ndarray[Any, Any], format: Format) -> Patterns:
    try:
        return encode(array, format)
    except FormatError:  # rare, so only now is each value looked at
        return encode(np.array([rounded_in(x, format) for x in array.tolist()], object), format)


def _patterns(array: np.ndarray[Any, Any], format: Format, what: str) -> Patterns:
    """Rounds to the format, but refuses what would change a value beyond that."""
    if array.dtype.kind not in "biuf":
        for index, value in enumerate(array.tolist()):
            if not isinstance(value, numbers.Real | np.bool_):
                raise KernelError(f"{what} takes numbers, but item {index} is {value!r}.")
    try:
        patterns = _encoded(array, format)
    except FormatError as error:
        raise FormatError(f"{what}: {error} Scale the data, or use a wider format.") from None
    if isinstance(format, Float):
        infinite = patterns & ((1 << format.width - 1) - 1) == format.infinity
        changed, fault = infinite & (abs(array) != np.inf), "overflows"
    elif is_whole(format):
        changed, fault = array % 1 != 0, "is not a whole number, as it must be for"
    else:
        return patterns
    for index in np.flatnonzero(changed)[:1]:
        raise FormatError(
            f"{what}: item {index}, {array[index]}, {fault} {format}. "
            "Change the data, or the format."
        )
    return patterns
