"""How much memory a tissue and its run take."""

# The float64 values that a run holds for each cell. A state is held at the run's start, and before,
# during and after a job. A conductance is held by the tissue, and both ways by an engine and a job.
STATE_COPIES, LINK_COPIES, OTHER_WORDS = 4, 5, 8


def bytes_a_cell(states: int, links: int) -> int:
    """The most memory that a run takes for each cell. benchmarks/growth.py checks it."""
    return 8 * (STATE_COPIES * states + LINK_COPIES * links + OTHER_WORDS)
