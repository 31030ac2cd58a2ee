"""What both ends must know of a board's serial link."""

from dataclasses import dataclass
from fractions import Fraction

from dfc.fpga.transport.protocol import BITS_A_BYTE

TURNAROUND_SECONDS = 0.002  # a USB frame each way, between two of the link's
LEAST_CYCLES_A_BIT = 6
# The core's clock must outrun the reference, so a fast oscillator is divided down to about this.
AMPLE_CYCLES_A_BIT, AMPLE_HERTZ = 8, 12_000_000


@dataclass(frozen=True, kw_only=True)
class Link:
    baud: int
    buffer_bytes: int = 2048  # a power of two: the longest frame, and each queue's size
    usb: tuple[int, int]  # the vendor and product of its serial adapter
    oscillator_mhz: Fraction | float = 0  # a `Board` takes it from its platform

    @property
    def divider(self) -> int:
        """The oscillator's cycles in one of the reference, which times the link and real time."""
        return max(self._hertz // max(AMPLE_CYCLES_A_BIT * self.baud, AMPLE_HERTZ), 1)

    @property
    def reference_hertz(self) -> Fraction:
        return Fraction(self._hertz, self.divider)

    def seconds_for(self, size: int) -> float:
        """About how long so many bytes take, in full frames."""
        return size * (BITS_A_BYTE / self.baud + TURNAROUND_SECONDS / self.buffer_bytes)

    @property
    def _hertz(self) -> int:
        return round(self.oscillator_mhz * 10**6)
