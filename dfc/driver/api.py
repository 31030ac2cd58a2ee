"""`dfc.compile`: checks its options, starts the compiler, and wraps the outcome as a design."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack, overload

from dfc.arith.functions import expand_functions
from dfc.automaton.automaton import MeshAutomaton
from dfc.cardiac.model.model import Model
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.driver.compiler import compile_kernel, compile_network, compile_tissue
from dfc.driver.designs.design import Design
from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.designs.manager import ManagerDesign
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.hardware import HardwareOptions
from dfc.driver.options.realtime import Realtime
from dfc.driver.options.request import CompileRequest
from dfc.fpga.target import Target, find_target
from dfc.ir import Float, Format
from dfc.lang.manager.manager import Manager
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

NO_SOLVE = "A compiled pipeline cannot solve for the extracellular potential"


class TissueOptions(TypedDict, total=False):
    """The options of `dfc.compile` that a kernel does not take."""

    dt: float | None
    method: str | None
    precision: str | Float | None
    tolerance: float | Mapping[Any, float] | None
    calibrate: Iterable[Mapping[str, Any]] | None
    runtime: Mapping[Any, tuple[float, float]] | None
    max_stimuli: int | None
    port_formats: Mapping[Any, Format] | None
    pipes: int | str | None
    budget: float | Mapping[str, int] | None
    memory: str | None
    realtime: Realtime | None


class CommonOptions(TypedDict, total=False):
    """The options that every source takes."""

    target: str | Target
    clock_mhz: float | None
    name: str | None


class KernelOptions(CommonOptions, total=False):
    """The options that a kernel takes."""

    interval: int | None


class AllOptions(KernelOptions, TissueOptions):
    """Every option of `dfc.compile`."""


@suggests_keywords
@overload
def compile(source: Model | Tissue, **options: Unpack[AllOptions]) -> TissueDesign: ...
@suggests_keywords
@overload
def compile(source: Kernel, **options: Unpack[KernelOptions]) -> KernelDesign: ...
@suggests_keywords
@overload
def compile(source: Manager, **options: Unpack[CommonOptions]) -> ManagerDesign: ...
@suggests_keywords
@overload
def compile(
    source: MeshAutomaton, *, pipes: int = ..., **options: Unpack[KernelOptions]
) -> KernelDesign: ...
@suggests_keywords
def compile(
    source: Model | Tissue | Kernel | Manager | MeshAutomaton,
    *,
    dt: float | None = None,
    method: str | None = None,
    precision: str | Float | None = None,
    tolerance: float | Mapping[Any, float] | None = None,
    calibrate: Iterable[Mapping[str, Any]] | None = None,
    runtime: Mapping[Any, tuple[float, float]] | None = None,
    max_stimuli: int | None = None,
    port_formats: Mapping[Any, Format] | None = None,
    pipes: int | str | None = None,
    budget: float | Mapping[str, int] | None = None,
    interval: int | None = None,
    memory: str | None = None,
    realtime: Realtime | None = None,
    target: str | Target = "ulx3s-85f",
    clock_mhz: float | None = None,
    name: str | None = None,
) -> Design:
    """Compiles a model, a tissue, a kernel or a manager. See docs/guides/compiling.md."""
    arguments = dict(locals())
    given = {x: arguments[x] for x in TissueOptions.__annotations__ if arguments[x] is not None}
    _check_options(source, list(given), interval, name)
    device = find_target(target)
    clock = positive(device.clock_mhz if clock_mhz is None else clock_mhz, "clock_mhz")

    if isinstance(source, MeshAutomaton):
        source = source.kernel(**given)
    if isinstance(source, Kernel):
        options = HardwareOptions(
            name or source.name, device, clock, 1 if interval is None else interval
        )
        return KernelDesign(compile_kernel(expand_functions(source.trace()), options))
    if isinstance(source, Manager):
        network, options = source.trace(), HardwareOptions(name or source.name, device, clock)
        expanded = replace(network, kernels=tuple(map(expand_functions, network.kernels)))
        return ManagerDesign(compile_network(expanded, options))
    tissue = as_tissue(source)
    tissue.require_monodomain(NO_SOLVE)
    asked = CompileRequest(tissue, device, interval, given)
    options = HardwareOptions(name or asked.tissue.model.name, device, clock)
    design = TissueDesign(*compile_tissue(asked, options))
    design.check_clock(clock)
    return design


def _check_options(source: object, of_tissue: list[str], interval: object, name: object) -> None:
    """Refuses options that are not for this kind of source."""
    if name is not None and (not isinstance(name, str) or not name):
        raise DfcError(f"name must be some text, not {name!r}.")
    if inspect.isfunction(source):
        raise DfcError(
            f"{source.__name__} is a plain function. If it describes a kernel, put @dfc.kernel "
            f"above its def. If it makes a model or a tissue, call it: {source.__name__}()."
        )
    if isinstance(source, MeshAutomaton) and (others := [x for x in of_tissue if x != "pipes"]):
        raise DfcError(
            f"{', '.join(others)}: only for a model or a tissue, and not for an automaton."
        )
    if isinstance(source, Kernel | Manager) and of_tissue:
        raise DfcError(
            f"{', '.join(of_tissue)}: only for a model or a tissue. A kernel states its own "
            "formats, and makes several pipes with vectors."
        )
    if isinstance(source, Manager) and interval is not None:
        raise DfcError("A manager's kernels cannot share operators. Leave out interval.")
