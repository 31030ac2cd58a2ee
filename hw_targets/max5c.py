"""Maxeler's MAX5C card, which holds a VU9P."""

from dataclasses import replace

from dfc.targets import MaxCompiler
from hw_targets import vu9p

target = replace(
    vu9p.target,
    name="max5c",
    clock_mhz=200,
    capacity=replace(vu9p.target.capacity, uram=0),  # MaxCompiler makes its own choice of RAM
    flow=MaxCompiler(synthesis=vu9p.target.flow.synthesis),
)
