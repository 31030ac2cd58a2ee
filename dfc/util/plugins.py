"""Plug-ins: objects that installed packages register by name, under an entry point group."""

from importlib.metadata import entry_points

from dfc.util.errors import DfcError, warn


def plugin_names(group: str) -> list[str]:
    """The names that are registered in a group, sorted. Nothing is imported."""
    return sorted({entry.name for entry in entry_points(group=group)})


def load_plugin(group: str, name: str, kind: str) -> tuple[object, str]:
    """Imports the `kind` of thing that is registered under one of `plugin_names`.

    It comes with the start of a sentence that says where it is registered, for an error.
    """
    named = {entry.value: entry for entry in entry_points(group=group) if entry.name == name}
    # The order of installed packages is arbitrary. Another package's comes first, so that a name
    # keeps its meaning when dfc comes to register it too.
    entry, *others = sorted(
        named.values(), key=lambda x: (x.dist is not None and x.dist.name == "dfc", x.value)
    )
    registered = f"The {kind} {name!r} is registered as {entry.value}"
    if others:
        warn(
            f"{registered}, which is used, and also as {others[0].value}. Rename one of those "
            "entry points, or uninstall its package."
        )
    try:
        return entry.load(), registered
    except Exception as error:  # importing it runs another package's code
        raise DfcError(
            f"{registered}, which cannot be imported ({type(error).__name__}: {error}). Install "
            "the package that provides it again."
        ) from error
