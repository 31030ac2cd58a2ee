"""Suggestions for the misspelt keyword arguments of public functions."""

import difflib
import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, cast

from dfc.util.errors import DfcError

Public = TypeVar("Public", bound=Callable[..., Any])


class UnknownKeyword(DfcError, TypeError):
    """A keyword argument that a function does not take. Like Python's own, it is a TypeError."""

    def __init__(self, title: str, name: str, known: Collection[str]) -> None:
        super().__init__(title, name, tuple(known))

    def __str__(self) -> str:
        title, name, known = self.args
        nearest = _nearest(name, known)
        advice = (
            f"Did you mean {nearest!r}?" if nearest else f"It takes: {', '.join(known) or 'none'}."
        )
        return f"{title}() has no option {name!r}. {advice}"


def suggests_keywords(public: Public) -> Public:
    """Makes a function, or a class's constructor and public methods, raise `UnknownKeyword`."""
    if not isinstance(public, type):
        return cast(Public, _checking(public, public.__name__))
    for name, member in list(vars(public).items()):
        if name != "__init__" and name.startswith("_"):
            continue
        title = public.__name__ if name == "__init__" else name
        if isinstance(member, staticmethod | classmethod):
            setattr(public, name, type(member)(_checking(member.__func__, title)))
        elif inspect.isfunction(member):
            setattr(public, name, _checking(member, title))
    return public


def check_keywords(given: Collection[str], known: Collection[str], title: str) -> None:
    """Raises `UnknownKeyword` for the first of the `given` names that is not `known`."""
    for name in given:
        if name not in known:
            raise UnknownKeyword(title, name, known)


def _checking(function: Callable[..., Any], title: str) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters.values()
    named = [x.name for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
    known = dict.fromkeys(name for name in named if name not in ("self", "cls"))
    needed = [x.name for x in parameters if x.default is x.empty and x.name in known]

    @wraps(function)
    def closed(*args: Any, **keywords: Any) -> Any:
        if keywords:
            check_keywords(keywords, known, title)
        return function(*args, **keywords)

    @wraps(function)
    def handing_on(*args: Any, **keywords: Any) -> Any:
        """Adds this function's own names to the error of whatever takes its `**options`."""
        missing = [name for name in needed if name not in keywords]
        odd = [name for name in keywords if name not in known and _nearest(name, missing)]
        try:
            return function(*args, **keywords)
        except UnknownKeyword as error:
            _, name, others = error.args
            if name not in keywords:
                raise
            raise UnknownKeyword(title, name, known | dict.fromkeys(others)) from None
        except TypeError as error:
            if not odd or (error.__traceback__ and error.__traceback__.tb_next):
                raise
            raise UnknownKeyword(title, odd[0], known) from None  # the call itself was refused

    return handing_on if any(x.kind is x.VAR_KEYWORD for x in parameters) else closed


def _nearest(name: str, known: Collection[str]) -> str | None:
    by_lower = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1)
    begun = [x for x in by_lower if x.startswith(name.lower()) or name.lower().startswith(x + "_")]
    return next((by_lower[x] for x in (*close, *begun)), None)
