"""Maps of a saved run that has no samples."""

from pathlib import Path

from tests.tools.cli.test_commands import command  # noqa: F401
from tests.tools.cli.test_tissues import KARMA, PACED, run  # noqa: F401


def test_they_are_plotted_and_exported(run):  # noqa: F811

    run(f"{KARMA} --shape 12x3 --diffusion 0.11 {PACED} --duration 300 --sample none --out run.npz")
    run("plot run.npz --out velocity.png --show velocity")
    run("export run.npz --out apd.vti --name apd")
    assert Path("velocity.png").exists() and 'Name="apd"' in Path("apd.vti").read_text()
