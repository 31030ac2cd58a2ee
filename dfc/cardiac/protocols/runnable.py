"""What a protocol needs of a compiled design, which is defined in a higher layer."""

from abc import ABC, abstractmethod
from typing import Any

from dfc.cardiac.sim.results.result import Result


class RunnableDesign(ABC):
    """A compiled tissue. Its dt and its method are built in."""

    @abstractmethod
    def run(self, *args: Any, **options: Any) -> Result:
        """Runs the design. It takes the other keywords of `simulate`, and `engine` and `check`."""
