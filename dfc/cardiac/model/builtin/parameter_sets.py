"""Choosing among a model's published parameter sets."""

from dfc.util.errors import ModelError, unknown_name


def parameter_set_index(kind: str, kinds: tuple[str, ...]) -> int:
    """The position of a parameter set among `kinds`. Its name may be in either case."""
    if str(kind).lower() not in kinds:
        raise ModelError(unknown_name("parameter set", kind, kinds))
    return kinds.index(kind.lower())
