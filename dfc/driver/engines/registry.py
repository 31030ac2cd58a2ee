"""The registry of engines, by name.

An engine in dfc is registered by its place in `_BUILT_IN`. Another package registers an instance of
its own under the entry point group "dfc.engines", which the command line sees too.
"""

from dfc.driver.engines.board import FpgaEngine
from dfc.driver.engines.engine import Capability, Engine, EngineOptions
from dfc.driver.engines.software import GoldenEngine, NativeEngine
from dfc.driver.engines.verilator import VerilatorEngine
from dfc.util.errors import DfcError, KernelError, unknown_name
from dfc.util.plugins import load_plugin, plugin_names

ENTRY_POINT_GROUP = "dfc.engines"

_BUILT_IN = {x.name: x for x in (GoldenEngine(), NativeEngine(), VerilatorEngine(), FpgaEngine())}


def engine_names() -> list[str]:
    """The name of every engine, with the built-in ones first."""
    return list(dict.fromkeys([*_BUILT_IN, *plugin_names(ENTRY_POINT_GROUP)]))


def find_engine(engine: str | Engine) -> Engine:
    """The engine of that name. An `Engine` stands for itself."""
    if isinstance(engine, Engine):
        return engine
    if isinstance(engine, str) and engine in _BUILT_IN:
        return _BUILT_IN[engine]
    if isinstance(engine, str) and engine in plugin_names(ENTRY_POINT_GROUP):
        return _loaded(engine)
    hint = " For float64, use dfc.simulate." if engine == "reference" else ""
    raise DfcError(unknown_name("engine", engine, engine_names()) + hint)


def engine_for(engine: str | Engine, options: EngineOptions, *needs: Capability) -> Engine:
    """The engine of that name, if it has those capabilities and can use the options."""
    found = find_engine(engine)
    given: dict[Capability, object] = {
        Capability.WAVEFORM: options.waveform,
        Capability.PORT: options.port,
        Capability.GPU: options.device,
        Capability.RANKS: options.team,
    }
    for need in (*needs, *(need for need, value in given.items() if value is not None)):
        if need not in found.capabilities:
            able = " or ".join(f'"{x.name}"' for x in _BUILT_IN.values() if need in x.capabilities)
            error = KernelError if need is Capability.WRAPS else DfcError
            raise error(f'The engine "{found.name}" cannot {need.value}. Choose {able}.')
    return found


def _loaded(name: str) -> Engine:
    engine, registered = load_plugin(ENTRY_POINT_GROUP, name, "engine")
    if not isinstance(engine, Engine) or engine.name != name:
        raise DfcError(
            f"{registered}, which is not an instance of Engine with that name. Mend that entry "
            "point in the package that provides it."
        )
    return engine
