"""What a run on several ranks returns on all but rank 0."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import NoReturn

from dfc.cardiac.sim.results.conditions import Conditions
from dfc.cardiac.sim.results.result import Result
from dfc.util.errors import DfcError


class _OnRankZero(Mapping[str, NoReturn]):
    """The names of some arrays that only rank 0 has."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = [*names]

    def __getitem__(self, name: str) -> NoReturn:
        raise DfcError(
            f"Only rank 0's result holds the values of {name}. Read them under "
            "`if comm.rank == 0:`."
        )

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class ResultElsewhere(Result):
    """A result without its arrays, so that one script serves every rank."""

    @staticmethod
    def of(result: Result) -> Result:
        """It keeps the times, the step, the flags and the provenance."""
        own = {field.name: getattr(result, field.name) for field in fields(result)}
        own["snapshot"] = replace(result.snapshot, values=_OnRankZero(result.snapshot.values))
        own["conditions"] = result.conditions and Conditions(result.conditions.provenance)
        own |= {"traces": _OnRankZero(result.traces), "grid": None, "compressed": None}
        return ResultElsewhere(**own)

    @property
    def final(self) -> Mapping[str, NoReturn]:
        return _OnRankZero(self.snapshot.values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes nothing, since rank 0's `save` writes the file."""
