"""Choosing among a model's published parameter sets."""

from dfc.util.errors import ModelError, unknown_name


def choose(kind: str, kinds: tuple[str, ...]) -> int:
    """The position of `kind`, in either case."""
    if str(kind).lower() not in kinds:
        raise ModelError(unknown_name("parameter set", kind, kinds))
    return kinds.index(kind.lower())
