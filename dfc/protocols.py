"""Ways to pace any model, and to start reentry in its tissue."""

from dfc.cardiac.protocols.excitation import pulse
from dfc.cardiac.protocols.reentry import cross_field, spiral
from dfc.cardiac.protocols.trains import s1_s2, train

__all__ = ["cross_field", "pulse", "s1_s2", "spiral", "train"]
