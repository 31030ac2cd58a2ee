"""Packs tokens into the bytes of AXI-Stream's TDATA, and unpacks them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dfc.backends.verilog.ports import StreamField, StreamPort, is_signed
from dfc.ir.values import Patterns, to_ints

Beats = NDArray[np.uint8]  # one row for each token

_LIMB = (1 << 64) - 1


def pack(stream: StreamPort, columns: Sequence[Patterns]) -> Beats:
    """The bytes of each token, from an array of patterns for each of the stream's fields."""
    beats = np.empty((len(columns[0]), stream.size), np.uint8)
    for field, patterns in zip(stream.fields, columns, strict=True):
        beats[:, field.offset : field.offset + field.size] = _field_bytes(field, patterns)
    return beats


def _field_bytes(field: StreamField, patterns: Patterns) -> Beats:
    numbers = to_ints(patterns, field.format) if is_signed(field.format) else patterns
    if field.size <= 8:
        limbs = numbers.astype(f"<u{field.size}")[:, None]
    else:
        lows = range(0, 8 * field.size, 64)
        limbs = np.stack([(numbers >> low & _LIMB).astype("<u8") for low in lows], axis=1)
    return limbs.view(np.uint8)


def unpack(stream: StreamPort, beats: Beats) -> list[Patterns]:
    """An array of patterns for each of the stream's fields, from the bytes of each token."""
    return [_field_patterns(field, beats) for field in stream.fields]


def _field_patterns(field: StreamField, beats: Beats) -> Patterns:
    mask = (1 << field.format.width) - 1
    raw = beats[:, field.offset : field.offset + field.size].copy()
    limbs = raw.view(f"<u{min(field.size, 8)}").T
    if field.size <= 8:
        return limbs[0].astype(np.uint64) & np.uint64(mask)
    return np.sum([limb.astype(object) << 64 * n for n, limb in enumerate(limbs)], axis=0) & mask
