"""Built-in cell models, at rest. They use nothing that a user's own model cannot."""

from dfc.cardiac.model.builtin.beeler_reuter import beeler_reuter
from dfc.cardiac.model.builtin.karma import karma
from dfc.cardiac.model.builtin.minimal import minimal
from dfc.cardiac.model.builtin.tp06 import tp06

__all__ = ["beeler_reuter", "karma", "minimal", "tp06"]
