"""Maxeler's MAX5C card, which holds a VU9P."""

from dataclasses import replace

from dfc.fpga.flow.maxeler import Maxeler
from hw_targets import vu9p

target = replace(vu9p.target, name="max5c", clock_mhz=200, board=Maxeler())
