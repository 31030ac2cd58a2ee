"""Assembles a MaxCompiler project: the kernels, the manager, the C host and a Makefile.

    src/dfe/   a class for each kernel and block, the tables, the manager, and the support classes
    host/      the C host program. With `--bits` it prints bit patterns in place of numbers
    job.txt    a first job: the inputs of a run, as the host program reads them
    Makefile   `make simulate` and `make run`, which write results.txt

MaxCompiler's build takes hours, so the Makefile keeps its result when a later command fails.
"""

import math
from importlib import resources
from typing import Any

import jinja2
import networkx as nx

from dfc.backends.maxj.kernels import kernel_text
from dfc.backends.maxj.literals import c_field, in_lines
from dfc.backends.maxj.names import camel
from dfc.backends.maxj.ports import FIFO_TOKENS, WORD, HostValue, MaxjPorts
from dfc.backends.maxj.shared_classes import SharedClasses
from dfc.backends.maxj.statements import block_text
from dfc.util.errors import DfcError, warn

MAX_DEPTH = 64 * FIFO_TOKENS

# For each role: SLiC's name for its group, and whether it takes the value's address.
_ACCESS = {
    "scalar": ("inscalar", ""),
    "offset": ("offset", ""),
    "memory": ("inmem", "&"),
    "result": ("outscalar", "&"),
}


def project_files(name: str, ports: MaxjPorts, clock_mhz: float, job: str) -> dict[str, str]:
    """The project's files, by relative path.

    Autoloops must still have the bounds that the user gave.
    """
    _warn_of_rings(ports)
    _check_depths(ports)
    files = _copied("java", "src/dfe") | _copied("host", "host")
    library = SharedClasses()
    for index, kernel in enumerate(ports.kernels):
        files[f"src/dfe/{kernel.name}.java"] = kernel_text(ports, index, library)
    written = 0
    while written < len(library.blocks):  # writing a block may find more
        block = list(library.blocks)[written]
        files[f"src/dfe/{library.block(block)}.java"] = block_text(block, library)
        written += 1
    files["src/dfe/Tables.java"] = library.tables_text()

    manager = f"{camel(name)}Manager"
    context = {
        "maxfile": f"{camel(name)}DFE",
        "manager": manager,
        "clock_mhz": max(math.floor(clock_mhz), 1),
        "kernels": ports.kernels,
        "streams": ports.streams,
        "values": [value for value in ports.values.values() if value.role != "autoloop"],
        "autoloops": [value for value in ports.values.values() if value.role == "autoloop"],
    }
    files[f"src/dfe/{manager}.java"] = _rendered("Manager.java.j2", context)
    files["host/design.c"] = _rendered("design.c.j2", context)
    files["Makefile"] = _rendered("Makefile.j2", context)
    files["job.txt"] = job
    return dict(sorted(files.items()))


def _warn_of_rings(ports: MaxjPorts) -> None:
    flow = nx.DiGraph((link.source, link.sink) for link in ports.streams if link.is_link)
    if not nx.is_directed_acyclic_graph(flow):
        names = " -> ".join(ports.kernels[index].graph.name for index, _ in nx.find_cycle(flow))
        warn(
            f"The kernels {names} form a ring. On Maxeler's card a kernel that waits for a token "
            "keeps back those in its pipeline, so a ring that holds few tokens stalls for ever. "
            "To be safe, make it one kernel with a backward edge."
        )


def _check_depths(ports: MaxjPorts) -> None:
    for label, stream in ports.inputs.items():
        if (stream.depth or 0) > MAX_DEPTH:
            raise DfcError(
                f"The link {label} is {stream.depth:,} tokens deep, and for the target max5c the "
                f"most is {MAX_DEPTH:,}. Make it shallower, or make one kernel of the two paths, "
                "with an offset in place of the queue."
            )


def _copied(folder: str, destination: str) -> dict[str, str]:
    sources = resources.files("dfc.backends.maxj").joinpath(folder).iterdir()
    return {
        f"{destination}/{source.name}": source.read_text("ascii")
        for source in sources
        if source.name.endswith((".java", ".c", ".h"))
    }


def _rendered(template: str, context: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dfc.backends.maxj"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(
        context,
        ACCESS=_ACCESS,
        field=c_field,
        contents=_contents,
        end=lambda kernel: "NULL" if kernel is None else f"&kernels[{kernel}]",
    )


def _contents(value: HostValue) -> str:
    """The initialiser of a memory's words, if it has contents."""
    if not any(value.contents):
        return ""
    lines = []
    for part, low in enumerate(range(0, value.format.width, WORD)):
        words = [hex((pattern >> low) % (1 << WORD)) for pattern in value.contents]
        lines += [f"[{part * value.stride}] =", *(f"{line}," for line in in_lines(words, ", "))]
    return " = {\n" + "".join(f"    {line}\n" for line in lines) + "}"
