"""Gives a cell's inputs and outputs the formats that the user wants on the core's ports."""

from typing import Any

from dfc.cardiac.model.step import CELL_TYPE, INPUT, OUTPUT, OVERFLOW, PARAMETER
from dfc.cardiac.sim.setup import Setup
from dfc.ir import BOOL, Builder, Fix, Float, Format, Graph
from dfc.ir.formats import address_format
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name


def chosen_formats(step: Graph, choices: Any) -> dict[str, Format]:
    """The option `port_formats`, checked, by the labels of the cell's ports."""
    labels = {name: INPUT + name for name in step.labelled("arg", INPUT)}
    labels |= {name: OUTPUT + name for name in step.labelled("ret", OUTPUT)}
    chosen = by_full_name(choices, labels, "input or output", "port_formats")
    for name, format in chosen.items():
        if not isinstance(format, Fix | Float):
            raise DfcError(f"port_formats: {name} needs a dfeFix or a dfeFloat, not {format!r}.")
    return {labels[name]: format for name, format in chosen.items()}


def type_format(setup: Setup) -> dict[str, Format]:
    """A cell's type is stored in no more bits than its number needs."""
    types = len(setup.type_states)
    return {PARAMETER + CELL_TYPE: address_format(types)} if types else {}


def with_port_formats(cell: Graph, formats: dict[str, Format]) -> Graph:
    """A cast to fixed point saturates, and raises the overflow flag of that input or output."""
    if not formats:
        return cell
    b = Builder(cell.name)
    flags: dict[str, int] = {}

    def flag(label: str, raised: int) -> None:
        flags[label] = b.add("or", [flags[label], raised], BOOL) if label in flags else raised

    def cast(value: int, to: Format, label: str) -> int:
        if b[value].format == to:
            return value
        if isinstance(to, Fix):
            flag(OVERFLOW + label.partition(":")[2], b.add("overflows", [value], BOOL, to=to))
            if isinstance(b[value].format, Fix):
                return b.add("cast", [value], to, overflow="saturate")
        return b.add("cast", [value], to)

    moved: list[int] = []
    for node in cell.nodes:
        b.origin, label = node.origin, node.attrs.get("label", "")
        args = [moved[arg] for arg in node.args]
        if label.startswith(OVERFLOW):
            flag(label, new := args[0])
        elif label not in formats:
            new = b.copy(node, args)
        elif node.op == "arg":
            new = cast(b.add("arg", [], formats[label], label=label), node.format, label)
        else:
            new = b.ret(label, cast(args[0], formats[label], label))
        moved.append(b.give_name(new, node.name))
    for label, raised in flags.items():
        b.ret(label, raised)
    return b.finish()
