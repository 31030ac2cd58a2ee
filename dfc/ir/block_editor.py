"""Reopens a finished block, so that arguments and results can be added or replaced."""

from dfc.ir import Builder, Graph


class BlockEditor:
    """A builder that holds a block's body, with the block's arguments and results by label."""

    def __init__(self, block: Graph) -> None:
        self.builder = builder = Builder(block.name)
        self.arguments: dict[str, int] = {}
        self.results: dict[str, int] = {}
        moved: list[int] = []
        for node in block.nodes:
            builder.origin, args = node.origin, [moved[arg] for arg in node.args]
            new = args[0] if node.op == "ret" else builder.copy(node, args)
            if node.op in ("arg", "ret"):
                (self.arguments if node.op == "arg" else self.results)[node["label"]] = new
            moved.append(builder.give_name(new, node.name))

    def finish(self) -> Graph:
        """The edited block, which returns what `results` holds."""
        for label, value in self.results.items():
            self.builder.origin = self.builder[value].origin
            self.builder.ret(label, value)
        return self.builder.finish()
