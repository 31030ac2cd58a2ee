"""`dfc check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dfc.tools.cli import options as o
from dfc.tools.cli.options import option
from dfc.tools.cli.running import given, refuse
from dfc.tools.cli.subject import Subject, takes_subject
from dfc.util.errors import DfcError


@takes_subject
def check(
    subject: Subject,
    duration: o.Duration = None,
    dt: o.Dt = None,
    method: o.Method = None,
    tolerance: Annotated[float | None, option("For a design. Default: its own.", "ERROR")] = None,
    cells: Annotated[int | None, option("Run a shorter cable than was compiled.", "N")] = None,
    inputs: o.Inputs = None,
    sample: o.Sample = None,
    probes: o.Probes = None,
    record: o.Record = None,
    record_from: o.RecordFrom = None,
    resume: o.Resume = None,
    as_json: Annotated[bool, option("Print the findings as JSON.", None, "--json")] = False,
) -> None:
    """Measure the error of one run. SOURCE may be a design's folder. Exits 1 if it misses."""
    from dfc.driver.check import check
    from dfc.tools.cli.invocation import Invocation
    from dfc.tools.cli.preparing import for_run, for_simulate, saved_design, stepping

    call = Invocation.of(resume)
    recorded = {"sample": sample, "probes": probes, "record": record, "record_from": record_from}
    folder = Path(subject.source) if subject.source else None
    step = {"dt": dt, "method": method}
    if folder.is_dir() if folder else call.earlier and "design" in call.earlier.files:
        own = ("source", "stimuli", "settings")
        refuse("design", **{name: x for name, x in vars(subject).items() if name not in own})
        source = saved_design(call, folder)
        if source.report["kind"] != "tissue":
            raise DfcError(f"{folder} holds a kernel, which has no step. Try `dfc cosim`.")
        source = for_run(
            call,
            source,
            cells=cells,
            duration=duration,
            stimuli=subject.stimuli,
            settings=subject.settings,
            running={},
            inputs=inputs,
            **recorded,
        )
    else:
        refuse("model", cells=cells)
        source = for_simulate(call, subject, duration, inputs=inputs, **recorded)
        step = stepping(call, source, dt, method)
    found = check(source, **given(tolerance=tolerance, **step), **call.options)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)
    raise typer.Exit(0 if found.passed else 1)
