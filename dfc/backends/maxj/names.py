"""The user's text as identifiers, strings and comments that are safe in Java and C."""

import json
from collections.abc import Iterable

from dfc.backends.identifiers import plain

_KEYWORDS = """
abstract assert boolean break byte case catch char class const continue default do double else enum
extends false final finally float for goto if implements import instanceof int interface long native
new null package private protected public record return short static strictfp super switch
synchronized this throw throws transient true try var void volatile while yield
"""
# A variable would hide a field or a class that the generated code uses.
_USED = """
arguments constant control debug io mem optimization owner parameters run stream
Bitwise Fixed Floats KernelMath Rom Tables Count
FLOOR NEAREST FLOOR_SATURATE NEAREST_SATURATE TWOSCOMPLEMENT UNSIGNED
"""
RESERVED = (*_KEYWORDS.split(), *_USED.split())


class JavaNames:
    """Gives out unique Java identifiers. Those that start with dfc are kept for dfc's own."""

    def __init__(self, reserved: Iterable[str] = (), *, ignore_case: bool = False) -> None:
        self._key = str.lower if ignore_case else str
        self._uses = dict.fromkeys(map(self._key, reserved), 1)

    def fresh(self, text: str, separator: str = "_") -> str:
        """A legal identifier like the text, which has not been given out before."""
        word = plain(text)
        name = word = f"n{word}" if word.lower().startswith("dfc") else word
        while self._key(name) in self._uses:
            self._uses[self._key(word)] += 1
            name = f"{word}{separator}{self._uses[self._key(word)]}"
        self._uses[self._key(name)] = 1
        return name


def camel(text: str) -> str:
    """Text in CamelCase. It has no underscore, with which SLiC joins a kernel and a port."""
    return "".join(word[0].upper() + word[1:] for word in plain(text).split("_"))


def string(text: str) -> str:
    """Text as a Java string literal."""
    return json.dumps(text)


def comment(text: str) -> str:
    """Text as a one-line ASCII comment. Backslashes are doubled, as Java reads \\u even there."""
    return "// " + text.encode("unicode_escape").decode("ascii")
