"""Moves a sweep's offsets to its inputs, where an offset is only another address."""

from functools import cache

from dfc.ir import Affine, Builder, Graph


def offsets_at_inputs(sweep: Graph) -> Graph:
    """The offset of a computed value becomes the same computation on offset operands.

    The two differ only beyond the ends of the run, where a sweep uses no value.
    """
    b = Builder(sweep.name)

    @cache
    def value(index: int, by: int) -> int:
        node = sweep[index]
        if node.op == "offset":
            return value(node.args[0], by + node["by"].at({}))
        if by and node.op == "pick" and sweep[node.args[0]].op == "input":
            return b.add("offset", [value(index, 0)], node.format, by=Affine(by))
        if by and not node.args:
            return value(index, 0)
        return b.copy(node, [value(arg, by) for arg in node.args])

    for index in range(len(sweep.nodes)):
        value(index, 0)
    return b.finish()
