"""When a tissue's run is told that its link is slow. That is judged before a port is opened."""

from functools import cache

import pytest

import dfc
from dfc.targets import SerialLink
from tests.designs import SMALL, leaky_cell


class ConnectingError(Exception):
    pass


@cache
def cable(target):
    tissue = dfc.Tissue(leaky_cell(), shape=(20_000,), dx=1, diffusion=1)
    return dfc.compile(tissue, target=target, pipes=1, **SMALL)


@pytest.fixture
def warned(monkeypatch, recwarn):
    def connect(*_):
        raise ConnectingError

    def run(target, duration):
        with pytest.raises(ConnectingError):
            cable(target).run(duration=duration, inputs={"drive": 0}, engine="board", port="none")
        return " ".join(str(x.message) for x in recwarn if "cannot keep up" in str(x.message))

    monkeypatch.setattr(SerialLink, "connect", connect)
    return run


def test_a_job_that_only_reads_every_cell_is_not_called_slow(warned):
    assert not warned("ulx3s-85f", 0)
    assert warned("ulx3s-85f", 2).endswith("or a longer sample.")


def test_a_faster_link_is_named(warned):
    assert "Ethernet link is faster: give udp://" in warned("ecpix5-85f", 2)
