"""`python -m dfc`, which runs the `dfc` command."""

from dfc.tools.cli import main

main()
