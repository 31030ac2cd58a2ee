"""Design-space exploration, and populations of models. See docs/guides/exploring.md."""

from dfc.tools.explore.population import population
from dfc.tools.explore.search import designs

__all__ = ["designs", "population"]
