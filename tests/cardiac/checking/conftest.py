import pytest

import dfc


@pytest.fixture(scope="package")
def cell():
    """A design of one cell, tuned with the defaults."""
    return dfc.compile(dfc.models.karma())
