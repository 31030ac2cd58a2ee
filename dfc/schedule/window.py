"""Whether a node that lags by some ticks is inside the run."""

from dataclasses import replace

from dfc.ir import BOOL, Affine, Builder
from dfc.ir.formats import integer_format

LONGEST_LINE = 16  # beyond this, two counters are smaller than a line of flags


class Window:
    """Makes the flags for lags of up to `longest` ticks. The builder makes each only once."""

    def __init__(self, builder: Builder, longest: int) -> None:
        self.builder = builder
        self.bits = max(longest, 1).bit_length()
        self._counters: dict[int, int] = {}

    def started(self, lag: Affine) -> int:
        """True from the run's first tick on."""
        always = self.builder.constant(1, BOOL)
        if self._is_short(lag):
            return self._delayed(always, lag)
        return self._not(self._fewer_than(always, lag))

    def alive(self, lag: Affine) -> int:
        """True on the run's ticks."""
        alive = self.builder.add("alive", (), BOOL)
        if self._is_short(lag):
            return self._delayed(alive, lag)
        unfinished = self.builder.add("or", [alive, self._fewer_than(self._not(alive), lag)], BOOL)
        return self.builder.add("and", [self.started(lag), unfinished], BOOL)

    def last(self, lag: Affine) -> int:
        """On a live tick, whether it is known to be the last. One that lags always knows."""
        least, most = lag.bounds(self.builder.lengths)
        final = self.builder.add("final", (), BOOL)
        if most == 0:
            return final
        ended = self._not(self.alive(lag - 1))
        if least > 0:
            return ended
        lags = self.builder.add("lt", [self.builder.constant(0, BOOL), self._length(lag)], BOOL)
        return self.builder.add("select", [lags, ended, final], BOOL)

    def _is_short(self, lag: Affine) -> bool:
        return not lag.terms and lag.constant <= LONGEST_LINE

    def _delayed(self, flag: int, lag: Affine) -> int:
        return self.builder.add("delay", [flag], BOOL, by=lag) if lag.constant else flag

    def _not(self, flag: int) -> int:
        return self.builder.add("not", [flag], BOOL)

    def _length(self, lag: Affine) -> int:
        format = integer_format(*lag.bounds(self.builder.lengths))
        if lag.terms:
            return self.builder.add("length", (), format, of=lag)
        return self.builder.constant(lag.constant, format)

    def _fewer_than(self, flag: int, count: Affine) -> int:
        """Whether the flag was true on fewer than `count` earlier ticks."""
        if flag not in self._counters:
            self._counters[flag] = self._saturating_counter(flag)
        return self.builder.add("lt", [self._counters[flag], self._length(count)], BOOL)

    def _saturating_counter(self, flag: int) -> int:
        builder = self.builder
        format = integer_format(0, 1 << self.bits)
        enable = builder.wire(BOOL)
        limit = builder.constant(format.max_int, format)
        counter = builder.add("counter", [enable, limit], format, step=1)
        # These gates share the table that enables the counter, so no register may part them.
        origin, builder.origin = builder.origin, replace(builder.origin, pipelining=0)
        full = builder.add("slice", [counter], BOOL, low=self.bits)
        builder.connect(enable, builder.add("and", [flag, self._not(full)], BOOL))
        builder.origin = origin
        return counter
