"""What a user's type checker sees. `make lint` checks this file, and nothing runs it.

An ignore that is not needed is an error, so each one asserts that the mistake is caught.
"""

from typing import assert_type

import dfc
from dfc.cardiac.sim.results.result import Result
from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.designs.manager import ManagerDesign
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.running.kernel_result import KernelResult


def tissues() -> None:
    cable = dfc.Tissue(dfc.models.karma(), shape=(256,), dx=0.25, diffusion=0.1)
    design = dfc.compile(cable, dt=0.05, precision=dfc.dfeFloat(8, 24), pipes="auto", name="a")
    assert_type(design, TissueDesign)
    assert_type(dfc.compile(dfc.load("cell.cellml")), TissueDesign)
    assert_type(design.build().run(duration=1), Result)
    assert_type(dfc.simulate(cable, duration=1), Result)
    dfc.compile(cable, pipe=2)  # type: ignore[call-overload]
    dfc.compile(cable, dt="0.05")  # type: ignore[call-overload]
    design.run(ticks=1, duration=1)  # type: ignore[call-arg]


def kernels(manager: dfc.Manager, automaton: dfc.Automaton) -> None:
    copy = dfc.kernel(lambda k: k.output("y", k.input("x", dfc.dfeUInt(4))))
    assert_type(dfc.compile(copy, interval=2).run({"x": [1]}), KernelResult)
    assert_type(dfc.compile(manager, target="vu9p"), ManagerDesign)
    assert_type(dfc.compile(automaton, pipes=4), KernelDesign)
    dfc.compile(copy, dt=0.05)  # type: ignore[call-overload]
