"""How the tokens of a FIFO in external memory are packed into AXI beats and bursts."""

from dataclasses import dataclass

BEAT_BYTES = 64
BEAT_BITS = 8 * BEAT_BYTES
BURST_BEATS = 16
BURST_BYTES = BURST_BEATS * BEAT_BYTES  # aligned, so that none crosses AXI's 4 KB boundaries
BUFFER_BEATS = 512  # of the on-chip FIFO in each direction: the least depth of a block RAM


@dataclass(frozen=True)
class Packing:
    """The packing of tokens of one width: `tokens` tokens fill `beats` beats, and one is 1."""

    bits: int  # of a token

    @property
    def tokens(self) -> int:
        return max(BEAT_BITS // self.bits, 1)

    @property
    def beats(self) -> int:
        return -(-self.bits // BEAT_BITS)

    @property
    def unit(self) -> int:
        """A number of tokens, any multiple of which fills whole bursts."""
        return BURST_BEATS * self.tokens

    def bursts(self, tokens: int) -> int:
        """The bursts that hold `tokens`, which must be a multiple of `unit`."""
        return tokens // self.unit * self.beats
