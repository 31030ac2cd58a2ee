"""Writes one variable at a mesh's points in openCARP's IGB format, for meshalyzer and igbutils."""

from pathlib import Path

import numpy as np

from dfc.cardiac.analysis.export.paraview import Volume
from dfc.util.errors import DfcError, warn
from dfc.util.files import replacing

HEADER_BYTES = 1024  # of text, which ends in a form feed
LINE_BYTES = 64  # openCARP reads the header by lines, and they must be short


def write_igb(path: Path, volume: Volume) -> None:
    """Writes the first of the fields as float32, one sample after another."""
    assert volume.sampler
    t = np.array(volume.t)
    gaps = np.diff(t) if len(t) > 1 else np.ones(1)
    uneven = ~np.isclose(gaps, gaps[0], rtol=1e-6, atol=0)
    if uneven[:-1].any():
        raise DfcError(
            "An .igb file holds evenly spaced samples, and these are not. Run with one sample= "
            "throughout, or export to .pvd."
        )
    if uneven[-1]:
        warn(
            f"An .igb file holds evenly spaced samples, so the last, at {t[-1]:g} ms, is left out."
        )
        t = t[:-1]
    lines = [
        f"x:{len(volume.sampler.mesh.points)} y:1 z:1 t:{len(t)} type:float",
        "systeme:little_endian facteur:1 zero:0 unites_t:ms",
        f"org_t:{t[0]:.12g} inc_t:{gaps[0]:.12g}",
        f"dim_t:{t[-1] - t[0]:.12g}",
    ]
    lines += [""] * (HEADER_BYTES // LINE_BYTES - len(lines))
    header = "".join(f"{line:{LINE_BYTES - 2}}\r\n" for line in lines)[:-3] + "\r\n\f"
    name, samples = next(iter(volume.varying.items()))
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(header.encode())
        for index, _ in volume.steps(path):
            if index < len(t):
                file.write(volume.packed(name, samples[index]))
