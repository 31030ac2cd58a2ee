"""The engines by name."""

from typing import Any

from dfc.util.errors import DfcError, unknown_name

ENGINES = ("golden", "native", "verilator", "board")


def find_engine(engine: Any, waveform: Any = None, port: Any = None) -> str:
    if engine not in ENGINES:
        hint = " For float64, use dfc.simulate." if engine == "reference" else ""
        raise DfcError(unknown_name("engine", engine, ENGINES) + hint)
    if waveform is not None and engine != "verilator":
        raise DfcError('Only the engine "verilator" has clocks to draw a waveform of. Choose it.')
    if port is not None and engine != "board":
        raise DfcError('Only the engine "board" has a serial port. Choose it.')
    return str(engine)
