"""dfc: a dataflow hardware compiler for heart cells and stream kernels."""

from typing import Any

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so `import dfc` is quick.
_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A listed name, or else the stream function for an elementary function of one operand."""
    if name not in __all__ and not name.startswith("_"):
        from dfc.ir.operator_table import FUNCTIONS

        if name in FUNCTIONS and FUNCTIONS[name].most == 1:
            from dfc.lang.stream.functions import stream_function

            return stream_function(name)
    return _listed(name)
