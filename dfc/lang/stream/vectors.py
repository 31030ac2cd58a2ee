"""Several streams side by side, as for several pipes."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dfc.ir import Format
from dfc.lang.stream.argument_checks import MAX_DEPTH, checked_count
from dfc.lang.stream.streams import Stream
from dfc.util.errors import KernelError
from dfc.util.keywords import suggests_keywords


def elementwise(function: Callable[..., Stream]) -> Callable[..., Any]:
    """Lets a function of streams take vectors too. Other operands serve every element."""

    @functools.wraps(function)
    def apply(*operands: Any, **options: Any) -> Any:
        vectors = [operand for operand in operands if isinstance(operand, Vector)]
        if not vectors:
            return function(*operands, **options)
        operands = tuple(x.tolist() if isinstance(x, np.ndarray) else x for x in operands)
        sizes = [len(x) for x in operands if isinstance(x, tuple | list)]
        if len(set(sizes)) > 1:
            raise vectors[0][0].trace.error(
                f"The vectors have different sizes, {sizes}. Slice them to one size."
            )
        columns = (x if isinstance(x, tuple | list) else [x] * sizes[0] for x in operands)
        return Vector(function(*row, **options) for row in zip(*columns, strict=True))

    return apply


def _reflected(function: Callable[[Any, Any], Stream]) -> Callable[..., Any]:
    return elementwise(lambda vector, other: function(other, vector))


@suggests_keywords
class Vector(tuple[Stream, ...]):
    """A tuple of streams whose operators work element by element."""

    __array_ufunc__ = None

    def __init__(self, streams: Any) -> None:
        if len(self) == 0 or not all(isinstance(element, Stream) for element in self):
            raise KernelError(f"A vector holds one or more streams, not {list(self)}.")

    def cast(self, format: Format, **modes: str) -> "Vector":
        """Each element in another format."""
        return Vector(element.cast(format, **modes) for element in self)

    def offset(self, by: Any, **bounds: Any) -> "Vector":
        """The whole vector `by` ticks ahead, or back if negative."""
        return Vector(element.offset(by, **bounds) for element in self)

    def shift(self, by: int) -> "Vector":
        """Each element's neighbour `by` places on, in the sequence that the ticks' vectors make."""
        by = checked_count(self[0].trace, by, "A shift", -MAX_DEPTH)
        places = (divmod(index + by, len(self)) for index in range(len(self)))
        return Vector(self[index].offset(ticks) for ticks, index in places)

    def sum(self) -> Stream:
        """The sum of the elements, by a balanced adder tree."""
        return tree(operator.add, self)

    def named(self, name: str) -> "Vector":
        """Names the elements `name_0`, `name_1` and so on."""
        return Vector(element.named(f"{name}_{index}") for index, element in enumerate(self))

    def __getitem__(self, index: Any) -> Any:
        chosen = super().__getitem__(index)
        return Vector(chosen) if isinstance(index, slice) else chosen

    def __bool__(self) -> bool:
        return bool(self[0])  # which explains why that cannot work

    __add__ = __radd__ = elementwise(operator.add)
    __mul__ = __rmul__ = elementwise(operator.mul)
    __and__ = __rand__ = elementwise(operator.and_)
    __or__ = __ror__ = elementwise(operator.or_)
    __xor__ = __rxor__ = elementwise(operator.xor)
    __sub__, __rsub__ = elementwise(operator.sub), _reflected(operator.sub)
    __truediv__, __rtruediv__ = elementwise(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = elementwise(operator.pow), _reflected(operator.pow)
    __lshift__, __rshift__ = elementwise(operator.lshift), elementwise(operator.rshift)
    __lt__, __le__ = elementwise(operator.lt), elementwise(operator.le)
    __gt__, __ge__ = elementwise(operator.gt), elementwise(operator.ge)
    __eq__, __ne__ = elementwise(operator.eq), elementwise(operator.ne)
    __neg__, __abs__ = elementwise(operator.neg), elementwise(operator.abs)
    __invert__ = elementwise(operator.invert)


def tree(combine: Callable[[Stream, Stream], Stream], streams: Any) -> Stream:
    """Combines neighbours in pairs until one stream is left: a balanced reduction tree."""
    level = list(streams)
    while len(level) > 1:
        pairs = [combine(a, b) for a, b in zip(level[::2], level[1::2], strict=False)]
        level = pairs + level[2 * len(pairs) :]
    return level[0]
