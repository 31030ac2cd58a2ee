"""A design as a MaxCompiler project for the MAX5C card."""

from dfc.backends.maxj.job_file import job_text
from dfc.backends.maxj.ports import MaxjPorts
from dfc.backends.maxj.project import project_files

__all__ = ["MaxjPorts", "job_text", "project_files"]
