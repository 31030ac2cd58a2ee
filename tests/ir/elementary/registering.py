from contextlib import contextmanager
from unittest.mock import patch

from dfc.ir.operator_table import FUNCTIONS, OPERATORS, PURE, register


@contextmanager
def table_with(*functions):
    """Registers functions for the length of a `with`."""
    with patch.dict(OPERATORS), patch.dict(PURE), patch.dict(FUNCTIONS):
        register(*functions)
        yield
