"""Offsets that depend on named lengths: run-time parameters and autoloops."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Length:
    """A named number of ticks from `low` to `high`, never negative.

    The host sets it for each run, as a scalar of that name. If it is `auto`, the scheduler sets it
    instead, to the shortest that is legal; from then on `low == high`.
    """

    low: int
    high: int
    auto: bool = False


@dataclass(frozen=True)
class Affine:
    """A constant plus whole multiples of named lengths."""

    constant: int = 0
    terms: tuple[tuple[str, int], ...] = ()  # sorted by name, with no zero coefficient

    @staticmethod
    def of(name: str) -> "Affine":
        """The value of one named length."""
        return Affine(0, ((name, 1),))

    def __add__(self, other: "Affine | int") -> "Affine":
        other = other if isinstance(other, Affine) else Affine(other)
        terms = dict(self.terms)
        for name, coefficient in other.terms:
            terms[name] = terms.get(name, 0) + coefficient
        kept = tuple(sorted(term for term in terms.items() if term[1]))
        return Affine(self.constant + other.constant, kept)

    def __mul__(self, factor: int) -> "Affine":
        terms = tuple((name, coefficient * factor) for name, coefficient in self.terms if factor)
        return Affine(self.constant * factor, terms)

    def __neg__(self) -> "Affine":
        return self * -1

    def __sub__(self, other: "Affine | int") -> "Affine":
        return self + -other

    def at(self, values: Mapping[str, int]) -> int:
        """The value for given values of the lengths."""
        return self.constant + sum(coefficient * values[name] for name, coefficient in self.terms)

    def bounds(self, lengths: Mapping[str, Length]) -> tuple[int, int]:
        """The least and the greatest value that the lengths allow."""
        ends = [sorted((c * lengths[name].low, c * lengths[name].high)) for name, c in self.terms]
        return self.constant + sum(e[0] for e in ends), self.constant + sum(e[1] for e in ends)

    def __str__(self) -> str:
        parts = [{1: name, -1: f"-{name}"}.get(c, f"{c}*{name}") for name, c in self.terms]
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts).replace("+ -", "- ")
