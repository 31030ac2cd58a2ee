"""`dfc explore`, and the lists of values that its options take."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from dfc.tools.cli import options as o
from dfc.tools.cli.options import SourceOptions, given, option, takes_source_options
from dfc.util.errors import DfcError

Texts = list[str] | None


@takes_source_options
def explore(
    source_options: SourceOptions,
    out: Annotated[Path, option("The folder for points.csv and front.png.", "DIR")],
    runtime: o.Runtime = None,
    max_stimuli: o.MaxStimuli = None,
    precision: Annotated[Texts, option("Such as auto,float,8,24,6,16.", "LIST")] = None,
    tolerance: Annotated[Texts, option("Such as 0.02,0.002.", "LIST")] = None,
    dt: Annotated[Texts, option("Such as 0.01,0.02.", "LIST")] = None,
    method: Annotated[Texts, option("Such as euler,rush-larsen.", "LIST")] = None,
    pipes: Annotated[Texts, option("Such as 1,2,4,auto.", "LIST")] = None,
    interval: Annotated[Texts, option("Such as 1,2,4.", "LIST")] = None,
    clock_mhz: Annotated[Texts, option("Such as 60,100.", "LIST")] = None,
    target: Annotated[Texts, option("Such as icebreaker,ulx3s-85f.", "LIST")] = None,
    build: Annotated[bool, option("Place and route each design.", None, "--build")] = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Compile every combination of some options, and draw error against size against speed."""
    from dfc.driver.folder.storing import refuse_file
    from dfc.tools.cli import parsing
    from dfc.tools.cli.sources import find_tissue
    from dfc.tools.explore.exploration import PICTURE, TABLE
    from dfc.tools.explore.search import designs

    refuse_file(out, "--out")
    axes = given(
        precision=_listed(precision, "--precision", parsing.precision, _FORMAT_OR_WORD),
        tolerance=_listed(tolerance, "--tolerance", _positive),
        dt=_listed(dt, "--dt", _positive),
        method=_listed(method, "--method", str.lower),
        pipes=_listed(pipes, "--pipes", parsing.pipes),
        interval=_listed(interval, "--interval", int),
        clock_mhz=_listed(clock_mhz, "--clock-mhz", _positive),
        target=_listed(target, "--target", str.lower),
    )
    exploration = designs(
        find_tissue(source_options),
        build=build,
        workers=workers,
        scheduler=scheduler,
        runtime=parsing.ranges(runtime) or None,
        max_stimuli=max_stimuli,
        **{name: values[0] if len(values) == 1 else values for name, values in axes.items()},
    )
    print(exploration)
    exploration.save(out)
    print(f"The table is {out / TABLE}, and the picture {out / PICTURE}")


_WORD = r"[^\s,;()\[\]]+"
_FORMAT_OR_WORD = rf"\d+\s*,\s*\d+|{_WORD}"


def _listed(texts: Texts, name: str, convert: Callable[[str], Any], item: str = _WORD) -> Any:
    """An option's values. Commas, semicolons and spaces separate them, and it can be repeated."""
    if not texts:
        return None
    try:
        return [convert(word) for word in re.findall(item, " ".join(texts))]
    except ValueError:
        raise DfcError(
            f"Cannot read {' '.join(texts)!r} in {name}. Give numbers above 0, with a point for "
            "decimals and commas between them."
        ) from None


def _positive(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):  # 0,02 is not 0 and 2
        raise ValueError(text)
    return value
