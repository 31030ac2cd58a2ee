"""The `dfc` command. A user's mistake exits 2, and a failed cosimulation or check 1."""

import sys
import warnings
from typing import Any

from dfc.tools.cli.check import check
from dfc.tools.cli.commands import app
from dfc.tools.cli.explore import explore
from dfc.tools.cli.results import export, plot
from dfc.tools.cli.tools import cache
from dfc.tools.cli.view import view
from dfc.util.errors import DfcError, MismatchError

app.command()(check)
app.command()(explore)
app.command()(plot)
app.command()(export)
app.command()(view)
app.command()(cache)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="dfc")
        except DfcError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(1 if isinstance(error, MismatchError) else 2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
