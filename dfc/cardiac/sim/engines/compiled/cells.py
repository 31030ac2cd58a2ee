"""How the code of a step reaches its cells' values, on the CPU and on a GPU alike."""

from typing import Protocol

from dfc.sim.jit.code import Function, Value


class StepCells(Protocol):
    """The cells that a step is being written for: a vector of them, or a GPU thread's one."""

    code: Function
    lanes: int
    flags: dict[str, Value]  # the step sets these: by name, the condition of each overflow

    def load(self, label: str, element: str, shift: int = 0) -> Value:
        """Loads each cell's value, or that of the cell `shift` further on; zero past the grid.

        On a masked grid, a step must give no weight to a state past the grid or outside the mask.
        """

    def load_shared(self, label: str, element: str) -> Value:
        """Loads a value that changes from step to step and is the same for all cells."""

    def store(self, label: str, value: Value) -> None:
        """Stores a value. A state may be updated in place, so this must follow its last load."""
