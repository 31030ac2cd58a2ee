"""Compiles LLVM IR for this processor, and describes that processor."""

import ctypes
import itertools
import threading
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from dfc.sim.jit.code import Type

# The work of one call on one thread, in operations on vectors. Between calls Python sees Ctrl-C.
CALL_WORK = 1_000_000_000

Stored = NDArray[Any]  # values as compiled code keeps them in memory, in a `stored_dtype`

_COMPILING = threading.Lock()
_NUMBERS = itertools.count()


def stored_dtype(element: str) -> np.dtype[np.generic]:
    """The NumPy type of an array whose entries have that LLVM type."""
    size = Type(element).bits // 8
    return np.dtype(np.float64 if element == "double" else f"{'u' if size <= 8 else 'V'}{size}")


@cache
def processor() -> tuple[str, str]:
    """The processor's name and features, as LLVM spells them."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def has_feature(name: str) -> bool:
    return f"+{name}" in processor()[1].split(",")


def vector_bits() -> int:
    """The width of the processor's SIMD registers."""
    return 512 if has_feature("avx512f") else 256 if has_feature("avx2") else 128


def register_lanes(bits: int) -> int:
    """How many values of that width a SIMD register holds."""
    return vector_bits() // bits


class Compiled:
    """Machine code for a module's function `main`, which takes addresses and gives nothing."""

    def __init__(self, text: str, name: str, features: str) -> None:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        # JITLink keeps code and constants together, so an instruction can hold a short address.
        machine = target.create_target_machine(
            cpu=name, features=features, opt=2, reloc="pic", codemodel="small"
        )
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        _optimise(module, machine)
        library = llvm.JITLibraryBuilder().add_object_img(machine.emit_object(module))
        library.add_current_process().export_symbol("main")
        self._code = library.link(_linker(), f"module{next(_NUMBERS)}")
        self.address: int = self._code["main"]

    def __call__(self, *addresses: int) -> None:
        """Calls the function, with the global interpreter lock released."""
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(addresses))
        signature(self.address)(*addresses)


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(use_jit_link=True)


def _optimise(module: Any, machine: Any) -> None:
    # The code is written as vectors already, so most of -O2 would only cost time.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, builder)


_cached = lru_cache(maxsize=64)(Compiled)


def compile_module(text: str) -> Compiled:
    """Compiles a module, or finds it among those compiled lately."""
    with _COMPILING:
        return _cached(text, *processor())
