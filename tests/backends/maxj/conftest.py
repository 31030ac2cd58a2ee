import shutil

import pytest

from tests.backends.maxj.card import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not (shutil.which("javac") and shutil.which("gcc")):
        pytest.skip("running MaxJ needs gcc, and a JDK of version 17 or later")
    running = Server(tmp_path_factory.mktemp("maxj"))
    yield running
    running.close()
