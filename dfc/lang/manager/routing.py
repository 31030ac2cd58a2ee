"""The kernels with which a manager splits, joins and passes on streams."""

from dfc.ir import Format
from dfc.lang.stream.functions import mux
from dfc.lang.stream.kernel import kernel
from dfc.lang.stream.scope import Scope


@kernel
def relay(k: Scope, formats: tuple[Format, ...]) -> None:
    """Passes every token on."""
    k.output("out", k.input("in", formats))


@kernel
def split(k: Scope, formats: tuple[Format, ...], ways: int, run: int) -> None:
    """Deals tokens to the outputs round-robin, `run` at a time."""
    token = k.input("in", formats)
    turn, _ = k.counters(ways, run)
    for way in range(ways):
        k.output(f"out{way}", token, enable=turn == way)


@kernel
def join(k: Scope, formats: tuple[Format, ...], ways: int, run: int) -> None:
    """Takes tokens from the inputs round-robin, `run` at a time."""
    turn, _ = k.counters(ways, run)
    tokens = [k.input(f"in{way}", formats, enable=turn == way) for way in range(ways)]
    k.output("out", mux(turn, tokens))
