"""Measurements, plots and exports of runs. See docs/guides/analysis.md."""

from dfc.cardiac.analysis.beats import Beat, beats
from dfc.cardiac.analysis.ecg import pseudo_ecg
from dfc.cardiac.analysis.export import export
from dfc.cardiac.analysis.maps import (
    activation_times,
    apd,
    conduction_velocity,
    repolarisation_times,
)
from dfc.cardiac.analysis.mesh_points import at_points
from dfc.cardiac.analysis.plots import plot_frame, plot_map, plot_traces
from dfc.cardiac.analysis.spiral_tips import spiral_tips
from dfc.cardiac.analysis.velocity import velocities
from dfc.cardiac.analysis.wavefronts import wavefronts
from dfc.cardiac.protocols.restitution import restitution_dynamic, restitution_s1_s2

__all__ = [
    "Beat",
    "activation_times",
    "apd",
    "at_points",
    "beats",
    "conduction_velocity",
    "export",
    "plot_frame",
    "plot_map",
    "plot_traces",
    "pseudo_ecg",
    "repolarisation_times",
    "restitution_dynamic",
    "restitution_s1_s2",
    "spiral_tips",
    "velocities",
    "wavefronts",
]
