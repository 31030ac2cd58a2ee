"""The error of a design's precision in a run, judged as a `calibrate=` run is."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from dfc.cardiac.bench.physiology import Physiology, examine
from dfc.cardiac.bench.runner import Bench, RunOptions, Trial, stimuli_of
from dfc.cardiac.checking.reference_steps import ReferenceSteps
from dfc.cardiac.checking.report import Finding, findings
from dfc.cardiac.kernel.geometry_parameters import INSIDE, directions_in
from dfc.cardiac.model.signature import Port, Signature, history_owner
from dfc.cardiac.model.step import TIMERS, Step
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running.per_cell_conditions import SCALE
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy.coverage import is_fast
from dfc.cardiac.tuning.accuracy.scoring import TrialScorer
from dfc.cardiac.tuning.accuracy.state_scales import with_state_scales
from dfc.cardiac.tuning.accuracy.tolerance import Errors, Tolerance
from dfc.cardiac.tuning.accuracy.user_trials import PROTOCOL_OPTIONS
from dfc.cardiac.tuning.evidence import Evidence
from dfc.ir import Builder, Graph, Node, rewrite, verify


class Comparison:
    """Compares a design's cell block with its float64 step, on its own grid or on any other."""

    def __init__(self, setup: Setup, cell: Graph, steps: ReferenceSteps, known: Evidence) -> None:
        self.tolerance, self._known, self.steps = known.tolerance or Tolerance(), known, steps
        self.setup = replace(
            setup,
            grid=setup.grid.within(self.tolerance.default),
            initial={name: x for name, x in setup.initial.items() if name not in TIMERS},
            observer=_as_tuned(setup.observer),
        )
        self.reference = Bench(self.setup, steps.whole)
        self._actual = Bench(self.setup, _as_tuned(cell))

    @cached_property
    def physiology(self) -> Physiology:
        """The physiology from the design's tuning. An untuned design's model is examined here."""
        if self._known.physiology:
            return self._known.physiology
        setup, steps = self.setup, self.steps
        step = Step(steps.whole, setup.dt, setup.method, setup.voltage, steps.gates, steps.chains)
        return with_state_scales(self.reference, step, examine(self.reference, setup.stimuli))

    def scorer(
        self, setup: Setup, options: RunOptions, tolerance: Tolerance, strict: bool
    ) -> TrialScorer:
        """A scorer at the run's probes. Unless `strict`, fast pacing has stress bounds."""
        run = {
            name: options[name] for name in (*PROTOCOL_OPTIONS, "record_from") if name in options
        }
        run["stimuli"] = stimuli_of(setup, run)
        trial = Trial("", setup.grid, run, probes=tuple(options["probes"] or [()]), kind="own")
        if not strict and is_fast(setup, run, self.physiology):
            trial = replace(trial, kind="stress")
        return TrialScorer(self.reference.with_setup(setup), trial, self.physiology, tolerance)

    def start(self, setup: Setup, options: RunOptions) -> Result:
        """The state that a run starts from."""
        run = {name: options[name] for name in PROTOCOL_OPTIONS if name in options}
        return self.reference.with_setup(setup).run(
            Trial("", setup.grid, run), duration=0, sample=None
        )

    def errors(self, setup: Setup, scorer: TrialScorer) -> Errors:
        """The errors of the design's cell block in the scorer's run."""
        return scorer.errors(self._actual.with_setup(setup))


def _as_tuned(block: Graph) -> Graph:
    """A block without what a tissue adds: its timers, mask, links and the stimulus's scale."""

    links = directions_in(Signature.of(block).arguments)
    fixed = dict.fromkeys([*map(Port.state, TIMERS), *links], 0)
    fixed |= {INSIDE: 1, Port.parameter(SCALE): 1}
    dropped = {*map(Port.next, TIMERS), *map(Port.overflow, TIMERS)}

    def rule(builder: Builder, node: Node, args: list[int]) -> int | None:
        if node.op == "ret" and node["label"] in dropped:
            return args[0]
        if node.op == "arg" and node["label"] in fixed:
            return builder.constant(fixed[node["label"]], node.format)
        return None

    return verify(rewrite(block, rule), after="removing what a tissue adds")


def with_model_states(options: RunOptions) -> dict[str, Any]:
    """The options with only the model's own states, which runs of any format and step share."""
    kept = dict(options)
    if isinstance(initial := options.get("initial"), Mapping):
        kept["initial"] = {name: x for name, x in initial.items() if name not in TIMERS}
    if earlier := options.get("resume"):
        held = earlier.snapshot
        values = {
            x: held.values[x] for x in held.values if x not in TIMERS and not history_owner(x)
        }
        kept["resume"] = replace(earlier, snapshot=replace(held, values=values), conditions=None)
    return kept


def precision_findings(errors: Errors) -> dict[str, Finding]:
    """The worst error by each measure, as a check reports it."""
    return findings((row.measure, Finding(float(row.error), row.bound)) for row in errors.rows)
