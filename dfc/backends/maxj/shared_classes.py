"""What a design's kernels share: the classes of its blocks, and its tables."""

from dfc.backends.maxj.literals import in_lines, numbers
from dfc.backends.maxj.names import RESERVED, JavaNames, camel
from dfc.ir import Format, Graph

SHORT_TABLE = 60  # characters: such a table is written where it is read
LINES_IN_STRING = 50  # a Java string holds 64 KB, and a line at most one number of 4096 bits


class SharedClasses:
    """Collects and names the block classes and ROM tables that the kernels use."""

    def __init__(self) -> None:
        self.blocks: dict[Graph, str] = {}  # in the order of their first use
        self._block_names = JavaNames(ignore_case=True)
        self._tables: dict[tuple[tuple[int, ...], Format], str] = {}
        self._table_names = JavaNames(RESERVED)
        self._methods: list[str] = []

    def block(self, block: Graph) -> str:
        """The name of a block's class."""
        if block not in self.blocks:
            self.blocks[block] = self._block_names.fresh(camel(block.name), "") + "Block"
        return self.blocks[block]

    def table(self, contents: tuple[int, ...], format: Format, hint: str) -> str:
        """A Java expression for a table's entries as strings, which take almost no bytecode."""
        if (contents, format) not in self._tables:
            self._tables[contents, format] = self._add_table(numbers(contents, format), hint)
        return self._tables[contents, format]

    def _add_table(self, entries: list[str], hint: str) -> str:
        if len(text := " ".join(entries)) <= SHORT_TABLE:
            return f'"{text}"'
        name = self._table_names.fresh(f"{hint}_table")
        lines = [f'"{line} "' for line in in_lines(entries, " ")]
        strings = [
            "\n            + ".join(lines[start : start + LINES_IN_STRING])
            for start in range(0, len(lines), LINES_IN_STRING)
        ]
        self._methods.append(
            f"    static String[] {name}() {{\n        return new String[] {{\n"
            + "".join(f"            {string},\n" for string in strings)
            + "        };\n    }\n"
        )
        return f"Tables.{name}()"

    def tables_text(self) -> str:
        """The source of Tables.java."""
        head = "// The contents of the design's ROMs. Written by dfc.\npackage dfe;\n\n"
        return head + "final class Tables {\n" + "\n".join(self._methods) + "}\n"
