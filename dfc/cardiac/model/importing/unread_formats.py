"""Names the model formats that dfc does not read, for error messages."""

from pathlib import Path

from dfc.util.errors import ModelError

BY_ROOT = {  # of an XML document
    "sedml": "SED-ML (an experiment on a model in another file)",
    "omexmanifest": "the manifest of a COMBINE archive",
    "neuroml": "NeuroML",
    "lems": "LEMS",
    "copasi": "a COPASI file",
    "vcml": "a Virtual Cell file",
    "sbml": "SBML where CellML is imported",
}
_BY_SUFFIX = {
    ".sedml": BY_ROOT["sedml"],
    ".nml": BY_ROOT["neuroml"],
    ".cps": BY_ROOT["copasi"],
    ".vcml": BY_ROOT["vcml"],
    ".omex": "a COMBINE archive (a zip file with the model inside)",
    ".ode": "an XPPAUT or Gotran file",
    ".model": "an EasyML file",
    ".mod": "a NEURON mechanism",
    ".ant": "an Antimony file",
    ".bngl": "a BioNetGen file",
    ".mo": "a Modelica file",
    ".m": "MATLAB code",
    ".py": "Python code",
    ".jl": "Julia code",
    **dict.fromkeys((".c", ".cc", ".cpp", ".h", ".hpp"), "C or C++ code"),
    **dict.fromkeys((".zip", ".gz", ".tgz", ".tar"), "an archive (unpack it first)"),
}


def by_suffix(path: Path) -> str:
    """What a file probably is, judged by its suffix."""
    other = f"a {path.suffix} file" if path.suffix else "a file with no suffix"
    return _BY_SUFFIX.get(path.suffix.lower(), other)


def not_read(what: str) -> ModelError:
    """The error for a file in another format."""
    return ModelError(
        f"{what}, which dfc does not read. It reads SBML, CellML and Myokit models, from .sbml, "
        ".xml, .cellml and .mmt files. Export the model as one of those."
    )
