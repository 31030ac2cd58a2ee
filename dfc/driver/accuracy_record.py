"""What a compiled tissue keeps so that its runs can be checked against float64."""

from collections.abc import Callable
from dataclasses import dataclass

from dfc.cardiac.checking.reference_steps import ReferenceSteps
from dfc.cardiac.tuning.evidence import Evidence


@dataclass(frozen=True)
class AccuracyRecord:
    """The errors of a cell block, and the equations that it came from."""

    gather_evidence: Callable[[], Evidence]  # which can take a while
    steps: ReferenceSteps | None  # a design need not have been saved with them
    tuned: bool  # as the evidence says too
