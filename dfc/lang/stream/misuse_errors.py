"""What Python and NumPy can do with a number but not with a stream, and what to write instead."""

from typing import Any, NoReturn

import numpy as np

from dfc.lang.stream.trace import Trace

# NumPy sends an operator with one of its numbers on the left to `__array_ufunc__`.
_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}


class NotANumber:
    """The base class of streams. It turns each use of one as a Python number into advice."""

    trace: Trace

    def __bool__(self) -> NoReturn:
        raise self.trace.error(
            "A stream has a new token on every tick, so Python's `if`, `while`, `and`, `or`, "
            "`not`, `min` and `max` cannot test it while the kernel is being built. Choose with "
            "dfc.select(condition, a, b); combine conditions with &, | and ~, in brackets as in "
            "(a < x) & (x < b); and use dfc.minimum and dfc.maximum."
        )

    def __float__(self, *_: Any) -> NoReturn:
        raise self.trace.error(
            "A stream is not a Python number. Use dfc's functions (dfc.exp, dfc.sqrt, ...) in "
            "place of math's, x.cast(format) to convert it, and k.rom to index a table with it."
        )

    __index__ = __int__ = __round__ = __float__

    def __iter__(self) -> NoReturn:
        raise self.trace.error(
            "A stream cannot be looped over: its tokens come one a tick. "
            "Reach other tokens with x.offset(n)."
        )

    def __floordiv__(self, other: Any) -> NoReturn:
        raise self.trace.error(
            "Streams have no // or %. For a quotient rounded down, divide with / under "
            "`with k.fixed_point(rounding='floor'):`. To count modulo n, use k.counter(n)."
        )

    __mod__ = __rmod__ = __rfloordiv__ = __divmod__ = __floordiv__

    def __rlshift__(self, number: Any) -> NoReturn:
        raise self.trace.error(
            f"A shift's result has the format of what is shifted, and {number!r} has none. "
            f"Write k.constant({number!r}, format) in its place."
        )

    __rrshift__ = __rlshift__

    def __format__(self, specification: str) -> str:
        if specification:
            raise self.trace.error(
                "A stream has no value to show while the kernel is being built. To see its "
                f'tokens, write k.print("{{:{specification}}}", x), with no f before the text.'
            )
        return repr(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc not in _REFLECTED or method != "__call__" or operands[0] is self or options:
            self.__array_function__(ufunc)
        left = np.asarray(operands[0])
        return getattr(self, _REFLECTED[ufunc])(left if left.ndim else left.item())

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        raise self.trace.error(
            f"NumPy's {function.__name__} does not work on a stream. Use Python's operators and "
            "dfc's functions, such as dfc.exp, dfc.select and dfc.minimum."
        )

    def connect(self, value: Any) -> None:
        raise self.trace.error(
            "Only what k.feedback gave can be connected. An operator, even +=, makes a new "
            "stream, so keep the feedback in a variable of its own."
        )
