"""What each connection's length and delay cost, by static timing analysis of a placement.

A connection's timing cost is the cube of how far its longest path is into the last `WINDOW` of its
clock's period. That cost is convex, so a move between two analyses cannot make a path critical
unnoticed. Connections that stay critical gather weight, as they do in negotiated routing.
"""

from collections.abc import Sequence

import numpy as np

from dfc.fpga.place.annealer import longest_through
from dfc.fpga.place.connections import Connections, Reals
from dfc.fpga.place.macros import Integers

WINDOW = 0.2  # of the period
# The first clock is made as fast as it can be, so its period is what this share of paths exceed.
CRITICAL_SHARE = 0.01
FIXED_CLOCK_MARGIN = 0.8  # the other clocks' paths aim for this share of their periods
TIMING_WEIGHT = 2.0  # at the period, a tile's delay costs as much as this many tiles of wire
HISTORY_GAIN, HISTORY_DECAY = 0.5, 0.97  # at each analysis
_NEVER_LATE_NS = 1e3


class Criticality:
    """The weights of the connections. `periods` has those of all clocks but the first, in ns."""

    def __init__(self, connections: Connections, delays: Reals, periods: Sequence[float]) -> None:
        self._connections, self._delay_table = connections, delays
        self._periods = np.array([0, *periods], np.float32) * np.float32(FIXED_CLOCK_MARGIN)
        self._of_first_clock = connections.domains == 0
        self._history = np.ones(len(connections), np.float32)
        self._tile_ns = float(delays[0, -1] - delays[0, -2])
        # A net's sinks share wire, so its length grows as the root of their number.
        self.slopes = (connections.routed / np.sqrt(connections.fanouts)).astype(np.float32)
        """The slope of each connection's whole cost, for one more tile of length."""
        self.weights = np.zeros((len(connections), 3), np.float32)
        """A row of annealer.cpp's `Weights` for each connection."""
        self.weights[:, 0] = self.slopes
        self.period_ns = 0.0
        """The delay of the first clock's critical path."""

    def update(self, rows: Integers, columns: Integers) -> None:
        """Analyses a placement in which each connection crosses so many rows and columns."""
        delays = self._delay_table[rows, columns] * self._connections.routed
        through = longest_through(self._connections, delays)
        timed = through[self._of_first_clock & (through > 0)]
        self.period_ns = float(timed.max())
        self._periods[0] = np.quantile(timed, 1 - CRITICAL_SHARE)

        periods = self._periods[self._connections.domains]
        window = np.float32(WINDOW) * periods
        into_window = np.maximum(through - periods + window, -periods)
        late = np.maximum(into_window / window, 0)  # 1 at the period
        self._history = 1 + HISTORY_DECAY * (self._history - 1)
        self._history += HISTORY_GAIN * np.clip(late - 1, 0, 1)
        slope = np.float32(TIMING_WEIGHT) * self._history * self._connections.routed
        self.weights[:, 1] = slope / (3 * self._tile_ns * window * window)
        self.weights[:, 2] = np.where(through > 0, delays - into_window, _NEVER_LATE_NS)
        self.slopes = self.weights[:, 0] + slope * np.minimum(late, 2) ** 2
