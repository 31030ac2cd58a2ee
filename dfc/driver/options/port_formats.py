"""Gives a cell block's inputs and outputs the formats that the user wants on the core's ports."""

from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.sim.setup import Setup
from dfc.ir import BOOL, Builder, Fix, Float, Format, Graph, Level, compiler_pass
from dfc.ir.formats import address_format
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name


def chosen_formats(step: Graph, choices: object) -> dict[Port, Format]:
    """The option `port_formats`, checked, by port."""
    signature = Signature.of(step)
    terminals = signature.inputs | signature.outputs
    chosen = by_full_name(choices, terminals, "input or output", "port_formats")
    for name, format in chosen.items():
        if not isinstance(format, Fix | Float):
            raise DfcError(f"port_formats: {name} needs a dfeFix or a dfeFloat, not {format!r}.")
    return {terminals[name].port: format for name, format in chosen.items()}


def type_format(setup: Setup) -> dict[Port, Format]:
    """The format of the parameter that holds a cell's type: as few bits as its number needs."""
    types = len(setup.type_states)
    return {Port.parameter(CELL_TYPE): address_format(types)} if types else {}


@compiler_pass(Level.KERNEL)
def with_port_formats(cell: Graph, formats: dict[Port, Format]) -> Graph:
    """The cell block, with casts to and from these formats at its ports.

    A cast to fixed point saturates, and raises the overflow flag of that input or output.
    """
    if not formats:
        return cell
    b = Builder(cell.name)
    flags: dict[Port, int] = {}

    def flag(port: Port, raised: int) -> None:
        flags[port] = b.add("or", [flags[port], raised], BOOL) if port in flags else raised

    def cast(value: int, to: Format, port: Port) -> int:
        if b[value].format == to:
            return value
        if isinstance(to, Fix):
            flag(Port.overflow(port.name), b.add("overflows", [value], BOOL, to=to))
            if isinstance(b[value].format, Fix):
                return b.add("cast", [value], to, overflow="saturate")
        return b.add("cast", [value], to)

    moved: list[int] = []
    for node in cell.nodes:
        b.origin = node.origin
        port = Port(node["label"]) if node.op in ("arg", "ret") else None
        args = [moved[arg] for arg in node.args]
        if port and port.kind is Kind.OVERFLOW:
            flag(port, new := args[0])
        elif port is None or port not in formats:
            new = b.copy(node, args)
        elif node.op == "arg":
            new = cast(b.add("arg", [], formats[port], label=port.label), node.format, port)
        else:
            new = b.ret(port.label, cast(args[0], formats[port], port))
        moved.append(b.give_name(new, node.name))
    for port, raised in flags.items():
        b.ret(port.label, raised)
    return b.finish()
