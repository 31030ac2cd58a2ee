"""The GPU's baseline: a model's step as the one fused float64 kernel that a modeller would write.

It has a line for each operation of the step, the GPU's own exp and log, and one thread for each
cell. On CUDA, CuPy compiles and launches it. It takes a square sheet with no stimulus.
"""

import time

import numpy as np

from dfc.cardiac.model.signature import Kind, Port
from dfc.ir import Graph
from dfc.sim.gpu.device import Gpu, in_dialect

THREADS = 256
FORMS = {"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}", "neg": "-{}"}
FORMS |= {"lt": "{} < {}", "le": "{} <= {}", "eq": "{} == {}", "select": "{} ? {} : {}"}
FORMS |= {"and": "{} && {}", "or": "{} || {}", "not": "!{}", "abs": "fabs({})"}


def source(step: Graph, states: list[str], voltage: str, side: int) -> str:
    cells, lines = side * side, []

    def entry(state: str, shift: str = "0") -> str:
        return f"[{states.index(state) * cells} + cell + ({shift})]"

    def argument(port: Port) -> str:
        if port.kind is not Kind.COUPLING:
            return f"now{entry(port.name)}" if port.kind is Kind.STATE else "0"
        place, stride = (("cell / side", "side"), ("cell % side", "1"))[port.axis]
        shifts = (
            f"{place} == 0 ? {stride} : -{stride}",
            f"{place} == side - 1 ? -{stride} : {stride}",
        )
        before, after = (f"now{entry(voltage, shift)}" for shift in shifts)
        return f"{before} + {after} - 2 * now{entry(voltage)}"

    for index, node in enumerate(step.nodes):
        operands = [f"v{arg}" for arg in node.args]
        if node.op == "ret":
            if (port := Port(node["label"])).kind is Kind.NEXT:
                lines.append(f"next{entry(port.name)} = {operands[0]};")
            continue
        if node.op in ("arg", "const"):
            text = argument(Port(node["label"])) if node.op == "arg" else float(node["value"])
        else:
            text = FORMS.get(node.op, f"{node.op}({', '.join(operands)})").format(*operands)
        lines.append(f"const {'bool' if node.format.width == 1 else 'double'} v{index} = {text};")
    head = "plain(GLOBAL const double *RESTRICT now, GLOBAL double *RESTRICT next)"
    start = f"const Index cell = GLOBAL_THREAD({THREADS}), side = {side};"
    return "\n".join(
        [f"KERNEL({THREADS}, 1) {head} {{", start, f"if (cell >= {cells}) return;", *lines, "}"]
    )


def run(
    gpu: Gpu, device: str, text: str, states: np.ndarray, steps: int
) -> tuple[np.ndarray, float]:
    """The states after so many steps, and the seconds of each but the first."""
    groups = -(-states.shape[1] // THREADS)
    if device.startswith("cuda"):
        import cupy

        cupy.cuda.Device(int(device.partition(":")[2] or 0)).use()
        kernel, finish = cupy.RawKernel(in_dialect(text), "plain"), cupy.cuda.Device().synchronize
        buffers = [cupy.asarray(states) for _ in range(2)]

        def launch() -> None:
            kernel((groups,), (THREADS,), tuple(buffers))
    else:
        kernel, finish = gpu.kernel(text, "plain"), gpu.finish
        buffers = [gpu.upload(states, "the states", "") for _ in range(2)]

        def launch() -> None:
            kernel(groups, THREADS, *buffers)

    for step in range(steps):
        if step == 1:
            finish()
            start = time.perf_counter()
        launch()
        buffers.reverse()
    finish()
    seconds = (time.perf_counter() - start) / (steps - 1)
    if device.startswith("cuda"):
        return buffers[0].get(), seconds
    buffers[0].read(final := np.empty_like(states))
    return final, seconds
