"""The native engine: a design's integer primitives, compiled for this processor."""

from dfc.sim.native.kernel import NativeKernel

__all__ = ["NativeKernel"]
