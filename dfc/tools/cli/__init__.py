"""The `dfc` command. A user's mistake exits 2, and a failed `cosim`, `check` or `doctor` 1.

`commands` declares each command, with the shared `options`. The other modules do their work, and
are imported only when a command runs.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import typer

from dfc.tools.cli.commands.designs import build, compile, cosim, doctor, program
from dfc.tools.cli.commands.explore import explore
from dfc.tools.cli.commands.installation import cache, setup
from dfc.tools.cli.commands.models import info
from dfc.tools.cli.commands.results import export, plot
from dfc.tools.cli.commands.runs import check, run, simulate
from dfc.tools.cli.commands.view import view
from dfc.tools.cli.options import CommandWithEngines
from dfc.util.errors import DfcError, MismatchError

app = typer.Typer(
    help="A dataflow hardware compiler for heart cells and stream kernels.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(setup, info, simulate, compile, run, cosim, build, program, doctor),
    *(check, explore, plot, export, view, cache),
):
    app.command(cls=CommandWithEngines)(command)


def main(arguments: list[str] | None = None) -> None:
    """Runs one command, by default that of the command line, and exits with its status."""
    command = partial(app, arguments, prog_name="dfc")
    with warnings.catch_warnings(), _errors_as_exits():
        warnings.showwarning = _show_warning
        # Ahead of the parser, so that its errors too are printed once.
        if "--mpi" in (sys.argv[1:] if arguments is None else arguments):
            from dfc.tools.cli.ranks import on_all_ranks

            sys.exit(on_all_ranks(_errors_as_exits()(command)))
        command()


@contextmanager
def _errors_as_exits() -> Iterator[None]:
    try:
        yield
    except DfcError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, MismatchError) else 2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
