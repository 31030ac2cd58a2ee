"""Turns any text into identifiers that are safe in Verilog and C."""

import re
import unicodedata

LONGEST = 60  # Verilator shortens long names, and its model would then lack the port

# The reserved words of IEEE 1800, which include those of Verilog, and its built-in classes.
_KEYWORDS = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before
begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class
clocking cmos config const constraint context continue cover covergroup coverpoint cross deassign
default defparam design disable dist do edge else end endcase endchecker endclass endclocking
endconfig endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive endprogram
endproperty endsequence endspecify endtable endtask enum event eventually expect export extends
extern final first_match for force foreach forever fork forkjoin function generate genvar global
highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir include
initial inout input inside instance int integer interconnect interface intersect join join_any
join_none large let liblist library local localparam logic longint macromodule mailbox matches
medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1
null or output package packed parameter pmos posedge primitive priority process program property
protected pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc
randcase randsequence rcmos real realtime ref reg reject_on release repeat restrict return rnmos
rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared
semaphore sequence shortint shortreal showcancelled signed small soft solve specify specparam static
std string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on table
tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand
trior trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var
vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor
xor
"""
# Verilator refuses a top module that has the name of one of its ports, or of its own root.
_RESERVED = frozenset(_KEYWORDS.split()) | {"clk", "rst", "irq", "TOP"}
_PORT = re.compile(r"[sm]_axi[sl]_")


def plain(text: str) -> str:
    """Letters and digits with single underscores between them. It may still be a keyword."""
    spelt = "".join(map(_spell, unicodedata.normalize("NFKD", text)))
    word = "_".join(re.findall(r"[A-Za-z0-9]+", spelt))[:LONGEST].rstrip("_")
    return word if word[:1].isalpha() else f"n{word}"


def _spell(character: str) -> str:
    if character.isascii() or not character.isalnum():
        return "" if unicodedata.combining(character) else character
    words = unicodedata.name(character, "").split()
    if words[:1] == ["GREEK"]:
        return words[-1].capitalize() if character.isupper() else words[-1].lower()
    return f"u{ord(character):04x}"


def top_name(name: str) -> str:
    """The top module's name: `name` itself, if that is legal."""
    legal = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and len(name) <= LONGEST
    word = name if legal else plain(name)
    return f"dfc_{word}" if word in _RESERVED or _PORT.match(word) else word


class UniqueNames:
    """Gives out unique identifiers, which differ from one another in more than case."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def fresh(self, word: str) -> str:
        """`word` itself if it is unused, or else `word` with a number."""
        name = word
        while name.lower() in self._uses:
            self._uses[word.lower()] += 1
            name = f"{word}_{self._uses[word.lower()]}"
        self._uses[name.lower()] = 1
        return name
