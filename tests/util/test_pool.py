import os
import signal
import socket
import sys
import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

import dfc
from dfc.tools.explore import search
from dfc.tools.explore.points import figures_of
from dfc.util import pool
from dfc.util.pool import FailedItem, Pool
from tests.designs import SMALL, plain_cell
from tests.tools.explore.test_population import decay


def risky(folder):
    """Squares numbers. Its worker dies the first time that it meets 3, and each time for 13."""

    def square(number):
        (folder / f"{number} in {os.getpid()}").touch()
        if number == 13 or (number == 3 and len(list(folder.glob("3 in *"))) == 1):
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 5:
            raise ValueError("five")
        return number**2

    return square


def test_a_lost_process_costs_no_other_item(tmp_path):
    outcomes = [x for _, x in Pool(workers=2).in_order(risky(tmp_path), [2, 3, 13, 5, 6])]
    assert outcomes[:2] == [4, 9] and outcomes[4] == 36
    assert "died" in outcomes[2].message and "ValueError('five')" in outcomes[3].message
    tries = sorted(int(path.name.split()[0]) for path in tmp_path.iterdir())
    assert tries == [2, 3, 3, 5, 6, 13, 13]


@pytest.mark.slow
def test_closing_stops_the_work_in_hand(tmp_path):
    def work(number):
        if number:
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)
        while not any(tmp_path.iterdir()):
            time.sleep(0.05)

    with closing(Pool(workers=2).completed(work, [0, 1])) as outcomes:
        assert next(outcomes) == (0, None)
    assert not psutil.pid_exists(int(next(tmp_path.iterdir()).name))


def test_work_that_cannot_be_sent():
    lock = threading.Lock()
    with pytest.raises(dfc.DfcError, match=r"cannot be sent.*workers=1"):
        list(Pool(workers=2).completed(lambda _: lock, [1]))


def test_without_dask_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(dfc.DfcError, match=r"pip install .\.\[cluster\]"):
        list(Pool(scheduler="tcp://127.0.0.1:1").completed(abs, [1]))


@pytest.mark.slow
def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(dfc.DfcError, match="No Dask scheduler answers"):
            list(Pool(scheduler=f"127.0.0.1:{silent.getsockname()[1]}").completed(abs, [1]))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Two workers on this machine, with an empty cache. A worker that dies is started again."""
    from distributed import LocalCluster

    monkeypatch.setenv("DFC_CACHE", str(tmp_path / "cache"))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    settings = {"dashboard": False, "allowed_failures": 1}
    with LocalCluster(
        n_workers=2, threads_per_worker=2, scheduler_kwargs=settings, **local
    ) as made:
        yield made


@pytest.mark.slow
def test_dask_outlives_a_worker(cluster, tmp_path):
    (tries := tmp_path / "tries").mkdir()
    outcomes = Pool(scheduler=cluster.scheduler_address).in_order(risky(tries), [2, 3, 5, 6])
    two, three, five, six = (outcome for _, outcome in outcomes)
    assert (two, three, six) == (4, 9, 36) and isinstance(five, FailedItem)
    assert len(list(tries.glob("3 in *"))) == 2


@pytest.mark.slow
def test_an_exploration_on_dask_with_a_worker_stopped_midway(cluster, tmp_path, monkeypatch):
    tissue = dfc.Tissue(plain_cell(), 64, dx=1, diffusion=1)
    options = SMALL | {"pipes": [1, 2, 4, 6, 0]}
    stopped = tmp_path / "stopped"

    def mortal(*arguments):
        figures = figures_of(*arguments)
        if arguments[-1] == {"pipes": 4} and not stopped.exists():
            stopped.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return figures

    with monkeypatch.context() as patch:
        patch.setattr(search, "figures_of", mortal)
        found = dfc.explore.designs(tissue, scheduler=cluster.scheduler_address, **options)
    *failures, last = (point.failure for point in found.points)
    assert stopped.exists() and failures == [""] * 4 and "pipes" in last
    monkeypatch.setenv("DFC_CACHE", str(tmp_path / "another cache"))
    assert dfc.explore.designs(tissue, workers=1, **options).points[:4] == found.points[:4]


@pytest.mark.slow
def test_dask_gives_up_only_on_the_item_that_kills_its_workers(cluster):
    def work(number):
        if number == 13:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(1)  # so that a death finds others on the worker
        return number**2

    cluster.scheduler.allowed_failures = 0
    outcomes = Pool(scheduler=cluster.scheduler_address).in_order(work, [2, 3, 13, 4, 5])
    two, three, thirteen, four, five = (outcome for _, outcome in outcomes)
    assert (two, three, four, five) == (4, 9, 16, 25) and "died" in thirteen.message


@pytest.mark.slow
def test_a_population_on_dask(cluster):
    rates, run = np.array([0.5, 1, 2]), {"duration": 2, "dt": 0.125, "method": "euler"}
    found = dfc.explore.population(
        decay(),
        {"rate": rates},
        lambda result: {"x": result.final["x"]},
        scheduler=cluster.scheduler_address,
        **run,
    )
    np.testing.assert_allclose(found["x"], (1 - rates / 8) ** 16, rtol=1e-13)


@pytest.mark.slow
def test_a_scheduler_that_is_lost(cluster):
    outcomes = Pool(scheduler=cluster.scheduler_address).completed(time.sleep, [0, 1, 1, 1, 1, 1])
    next(outcomes)
    cluster.sync(cluster.scheduler.close)
    with pytest.raises(dfc.DfcError, match="scheduler still runs"):
        list(outcomes)
