"""Many designs, or many variants of a model, on several cores or a cluster. See docs/explore.md."""

from dfc.tools.explore.population import population
from dfc.tools.explore.search import designs

__all__ = ["designs", "population"]
