"""Made the files beside it, which every later dfc must open, and get the same bits from.

Never make them again to mend a test. A new format gets a new folder.
"""

from pathlib import Path

import numpy as np

import dfc
from dfc.driver.folder.storing import write_folder

HERE = Path(__file__).parent
HALF = {"duration": 10, "sample": 0.5, "record": ["n"]}
TOKENS = {"x": np.linspace(-4, 4, 33)}


@dfc.kernel
def growth(k):
    """An elementary function, and an offset."""
    x = k.input("x", dfc.dfeFloat(5, 8))
    k.output("y", dfc.exp(x) + x.offset(-1))


if __name__ == "__main__":
    if (HERE / "cable").exists():
        raise SystemExit("These files exist, and must stay as they are.")
    pulse = dfc.Stimulus(amplitude=3, start=1, duration=1, region=np.s_[:3])
    tissue = dfc.Tissue(dfc.models.karma(), 8, dx=0.25, diffusion=0.1, stimuli=[pulse])
    cable = dfc.compile(tissue, dt=0.05, method="euler", tolerance=0.02, max_stimuli=1)
    write_folder(HERE / "cable", lambda _: cable.contents(essentials=True))
    first = cable.run(engine="golden", **HALF)
    first.save(HERE / "first.npz")
    cable.run(engine="golden", resume=first, **HALF).save(HERE / "second.npz")

    kernel = dfc.compile(growth)
    write_folder(HERE / "kernel", lambda _: kernel.contents(essentials=True))
    kernel.run(TOKENS, engine="golden").save(HERE / "kernel.npz")
