"""`dfc info`, which describes a model."""

from dfc.tools.cli import options as o
from dfc.tools.cli.options import SourceOptions


def info(
    source: o.Source, voltage: o.Voltage = None, stimulus_variable: o.StimulusVariable = None
) -> None:
    """List a model's states, parameters and gates, and a dt that suits it."""
    from dfc.tools.cli.info import describe
    from dfc.tools.cli.sources import find_cardiac

    options = SourceOptions(source, voltage=voltage, stimulus_variable=stimulus_variable)
    print(describe(find_cardiac(options)))
