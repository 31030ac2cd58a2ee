"""Maxeler's card, as a target's `board`. Its designs get a project for MaxCompiler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Maxeler:
    pass
