import os

import pytest

import dfc
from tests.cardiac.sim.small import leak


def test_a_tissue_may_be_larger_than_one_machine_can_run(monkeypatch):
    pages, usual = {"SC_PAGE_SIZE": 100, "SC_PHYS_PAGES": 10**5}, os.sysconf
    monkeypatch.setattr(os, "sysconf", lambda name: pages.get(name) or usual(name))
    tissue = dfc.Tissue(leak(), 10**5)
    with pytest.raises(dfc.DfcError, match=r"Running 100,000 cells would need .* comm= or --mpi"):
        dfc.simulate(tissue, duration=1, dt=0.5, method="euler")
