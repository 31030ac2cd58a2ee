"""Measures which of the tuner's rules and numbers matter, on the published models.

    python benchmarks/ablation.py rules [FILE ...] [--only LAYER.NAME ...]
    python benchmarks/ablation.py effects [FILE ...]

Each file is loaded, run in float64 and tuned once. A change is then tried by *replaying* that
search: if it asks for the same blocks in the same order, it has changed no decision, and nothing
needs to run bit for bit. Stages that never read the changed constants are not repeated.

* `rules` switches each rule off, on ever larger files, until it changes a decision. Those that have
  changed none so far are tried all at once, and bisected if that fails.
* `effects` switches each rule off and halves each other number, and tunes a few small files in
  full. It gives the ratios of the cell block's estimated area, and its worst error over its bound.

The results are merged into benchmarks/results/ablation.json, where deleted rules stay on record.
"""

import argparse
import json
import os
import warnings
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from unittest.mock import patch

from published import FILES
from result_tables import load

import dfc
from dfc.arith.lower import lower
from dfc.cardiac.tuning import choose, fixed_point
from dfc.cardiac.tuning import constants as cardiac
from dfc.cardiac.tuning.accuracy import constants as accuracy
from dfc.schedule.cost_model import weighted_area
from dfc.schedule.estimate import estimate
from dfc.schedule.scheduler import schedule
from dfc.wordlength import constants as wordlength
from dfc.wordlength import optimise

RESULTS = Path(__file__).resolve().parent / "results/ablation.json"
SMALL_FILES = ("bueno_2007_epi.cellml", "noble_model_1962.cellml", "beeler-1977.mmt")
LAYERS = {"wordlength": wordlength, "cardiac": cardiac, "accuracy": accuracy}
STAGES = {
    fixed_point: ("record_paths", "CellMeasure"),
    fixed_point.CellMeasure: ("problem",),
    optimise: (
        *("restructure", "analyse_ranges", "tabulate"),
        *("Sensitivity", "provable_ends", "all_options"),
    ),
}

# For each rule, the value of its constant that switches it off.
RULES = {
    "wordlength.INNER_POLE_RATIO": 1e200,
    "wordlength.TABLE_DEPTH": 0,
    "wordlength.PERTURBED_OVERSHOOT": 0,
    "wordlength.LEAST_LENGTH": 0,
    "wordlength.RELAXATION_TOPS": (1,),
    "wordlength.TRANSIENT_HEADROOM": wordlength.POSITIVE_HEADROOM,
    "wordlength.POSITIVE_FOOTROOM": 0,
    "wordlength.RARE_TERM_HEADROOM": 1e200,
    "wordlength.FUNCTION_GROWTH": 1e200,
    "wordlength.ENDS_NEAR_ZERO": (),
    "wordlength.LAST_RESORT_MARGINS": (),
    "wordlength.USUAL_ERROR": 0,
    "wordlength.WORST_ERROR": 0,
    "wordlength.NARROW_PART": 0,
    "wordlength.TABLE_PRODUCTS": 999,
    "wordlength.MOST_SLOPES": -1,
    "wordlength.MOST_OCTAVES": 100,
    "wordlength.UNIFORM_ERROR": 0,
    "wordlength.MOST_GROWTH_IN_A_ROW": 1e6,
    "wordlength.UNCANCELLED_BIAS": 0,
    "wordlength.UNCANCELLED_NOISE": 0,
    "wordlength.FEWEST_HELD_BITS": wordlength.FEWEST_BITS,
    "wordlength.FEWEST_INPUT_BITS": 0,
    "wordlength.FEWEST_BITS_OF_LEAST": -999,
    "wordlength.FACTOR_STRICTNESS": 1,
    "wordlength.COMPARISON_STRICTNESS": 1,
    "wordlength.PEAK_FITTING_ERROR": 1,
    "wordlength.OFFSET_BITS": {k: x for k, x in wordlength.OFFSET_BITS.items() if k < 3},
    "wordlength.ADDERS_IN_A_SCALING": 1,
    "wordlength.NEAR_BEST": 0,
    "wordlength.BRAM_SHARE": 1000,
    "wordlength.MOST_SHIFTS": 99,
    "wordlength.GUARD_BITS": 0,
    "wordlength.HARMLESS_UNDERSHOOT": 1e-100,
    "wordlength.SLACK_FOR_SUMS": 1e200,
    "wordlength.ACCEPTED": wordlength.ACCEPTED[:1],
    "wordlength.CROWDED": 1e200,
    "wordlength.MOST_TIGHTENING": 1e200,
    "wordlength.AMPLE_ROOM": 1e200,
    "wordlength.LUCK": 1e200,
    "wordlength.STALL_RATIO": 1e200,
    "wordlength.MOST_LOCAL_BUDGETS": 999,
    "wordlength.MOST_SUSPECTS": 0,
    "wordlength.MOST_REFINEMENTS": -99,
    "wordlength.FAR_OFF": 1e200,
    "wordlength.HOPELESS": 0,
    "cardiac.PROCESSOR_WORD_AREA": 0,
    "cardiac.LEAST_MOVEMENT": 0,
    "cardiac.MOST_CELLS_OF_LARGE": cardiac.MOST_CELLS,
    "cardiac.FAST_CELLS": 0,
    "cardiac.HELD_CELLS": 0,
    "cardiac.MOST_SWINGS": 1e200,
    "cardiac.MOST_STRESS_GAIN": 1,
    "cardiac.LEAST_SCALE": 0,
    "cardiac.MOST_STRESS_WEIGHT": 1e200,
    "cardiac.CHAOTIC_GAIN": 1e200,
    "cardiac.DRIFT_BEATS": 0,
    "cardiac.LOST_BEAT": 1000,
    "cardiac.STATE_DISCOUNT": 1,
}
# These change the trials themselves, so they cannot be replayed, and only `effects` tries them.
TRIAL_RULES = {
    "accuracy.GRAZING_SHARE": 1e200,
    "accuracy.PERTURBATIONS": 1,
    "accuracy.STRESS_PERTURBATIONS": 2,
    "accuracy.POLE_SEARCH_OCTAVES": (0, 0),
    "accuracy.FURTHEST_BELOW_REST": 1e9,
    "accuracy.OTHER_CELLS_SCALE": 0,
    "accuracy.WEAK_PACING": ((), (), ()),
}
# Rules that are kept even if they change no decision, and what each guards against.
GUARDS = {
    "wordlength.INNER_POLE_RATIO": "a divisor that holds a quotient with no bound",
    "wordlength.LEAST_LENGTH": "a value that barely moved on the samples getting no margin",
    "wordlength.RELAXATION_TOPS": "a range too wide for a gate that exceeds 1, as Karma's does",
    "wordlength.WORST_ERROR": "a difference that nearly cancels overflowing through rounding",
    "wordlength.NARROW_PART": "a switch that is far narrower than any table's segments",
    "wordlength.TABLE_PRODUCTS": "a polynomial model taking a multiplier for each power",
    "wordlength.FEWEST_INPUT_BITS": "inputs that are finer than those of the samples",
    "wordlength.FEWEST_BITS_OF_LEAST": "a positive value being rounded to zero",
    "wordlength.OFFSET_BITS": "tolerances that only cubic tables can reach",
    "wordlength.NEAR_BEST": "an unreachable budget giving every value the most bits",
    "wordlength.ACCEPTED": "an error within its bound that no bits reduce",
    "wordlength.HOPELESS": "a long search for a tolerance that is out of reach",
    "cardiac.MOST_SWINGS": "a fast oscillator with no beats being sampled too thinly",
    "cardiac.LOST_BEAT": "one lost beat buying bits for every value",
}


def halved(value):
    if isinstance(value, dict):
        return {key: halved(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(map(halved, value))
    return value // 2 if isinstance(value, int) and value > 1 else value / 2


def all_changes():
    """Every rule switched off, and every other number halved."""
    numbers = {
        f"{layer}.{name}": value
        for layer in ("wordlength", "cardiac")
        for name, value in vars(LAYERS[layer]).items()
        if name.isupper()
    }
    return {x: RULES[x] if x in RULES else halved(numbers[x]) for x in numbers} | TRIAL_RULES


@contextmanager
def changed(changes):
    with ExitStack() as stack:
        for key, value in changes.items():
            layer, name = key.split(".")
            stack.enter_context(patch.object(LAYERS[layer], name, value))
        yield


@contextmanager
def noting_reads(reads):
    """Adds to a list the name of each constant that is read."""
    layers = {module: layer for layer, module in LAYERS.items()}

    class Watched(ModuleType):
        def __getattribute__(self, name):
            reads[-1].add(f"{layers[self]}.{name}")
            return super().__getattribute__(name)

    for module in layers:
        module.__class__ = Watched
    try:
        yield
    finally:
        for module in layers:
            module.__class__ = ModuleType


def alike(block, other):
    """Whether two blocks have the same operators, whatever their names."""
    first, second = ([(n.op, n.args, n.format, n.attrs) for n in x.nodes] for x in (block, other))
    return first == second


def copied(state):
    """A copy of nested lists and dictionaries, which shares everything else."""
    if isinstance(state, dict):
        return {key: copied(each) for key, each in state.items()}
    return list(map(copied, state)) if isinstance(state, list) else state


class Diverged(Exception):
    """A replay asked for something else. It holds the recorded block and the one asked for."""


class Recording:
    """One file's search, recorded so that it can be replayed with other constants."""

    def __init__(self, trials, make_trials, device):
        self.make_trials, self.device = make_trials, device
        self.trials = x = trials
        x.visited, x.validation  # noqa: B018 - the float64 runs are done once, before the copy
        self.start = [(each, copied(vars(each))) for each in (x, *x.calibrators, *x._validators)]
        self.stages, self.runs, self.areas, reads = [], [], {}, [set()]

        def stage(function, *args):
            reads.append(set())
            result = function(*args)
            self.stages.append((function, result, reads.pop()))
            return result

        def run(function, block):
            self.runs.append((function.__name__, block, function(block), x.visited))
            return self.runs[-1][2]

        def realise(function, circuit, settings, name):
            reads.append(set())
            block = function(circuit, settings, name)
            self.blocks[circuit, *settings.items()] = (block, reads.pop())
            return block

        self.blocks = {}
        with noting_reads(reads):
            self.block = self.search(stage, realise, run)
        self.reads = reads[0].union(
            *(read for _, read in self.blocks.values()), *(read for _, _, read in self.stages)
        )
        self.error = x.validate(self.block).excess
        self.end = [(each, copied(vars(each))) for each, _ in self.start]

    def restore(self, states):
        for each, state in states:
            vars(each).update(copied(state))

    def search(self, stage, realise, run):
        """Tunes with the stages, the building of blocks and the bit-exact runs intercepted."""

        def through(wrapper, function):
            return lambda *args: wrapper(function, *args)

        self.restore(self.start)
        with ExitStack() as stack:
            runs = {self.trials: ("calibrate", "validate", "learn_from")}
            for wrapper, owners in (
                (stage, STAGES),
                (realise, {optimise: ["realise"]}),
                (run, runs),
            ):
                for owner, names in owners.items():
                    for name in names:
                        wrapped = through(wrapper, getattr(owner, name))
                        stack.enter_context(patch.object(owner, name, wrapped))
            return fixed_point.tune(self.trials, self.device)

    def divergence(self, changes):
        """The first recorded block that the changes alter and what it becomes, or else None."""
        stages, runs = list(self.stages), list(self.runs)

        def stage(function, *args):
            if stages and stages[0][0] is function and stages[0][2].isdisjoint(changes):
                return stages.pop(0)[1]
            stages.clear()
            return function(*args)

        def realise(function, circuit, settings, name):
            block, read = self.blocks.get((circuit, *settings.items()), (None, set()))
            return (
                block if block and read.isdisjoint(changes) else function(circuit, settings, name)
            )

        def run(function, block):
            name, recorded, result, self.trials.visited = runs.pop(0)
            if name != function.__name__ or not alike(block, recorded):
                raise Diverged(recorded, block)
            return result

        try:
            with changed(changes):
                if not self.reads.isdisjoint(changes):
                    self.search(stage, realise, run)
        except Diverged as diverged:
            return diverged.args
        except (dfc.DfcError, ArithmeticError, LookupError, TypeError, ValueError):
            return self.block, None
        return None

    def deciding(self, changes):
        """Those of the changes that alter a decision, each with its divergence, by bisection."""
        keys = [key for key in changes if key in self.reads]
        found = self.divergence({key: changes[key] for key in keys})
        if not found or len(keys) == 1:
            return {keys[0]: found} if found else {}
        halves = (keys[: len(keys) // 2], keys[len(keys) // 2 :])
        first, second = (self.deciding({key: changes[key] for key in half}) for half in halves)
        return first | second

    def effect(self, key, value):
        """The area over the usual one and the worst error over its bound, after a whole search."""
        if key not in TRIAL_RULES and not self.divergence({key: value}):
            return "none"
        self.restore(self.start)
        try:
            with changed({key: value}):
                used = self.make_trials() if key in TRIAL_RULES else self.trials
                block = fixed_point.tune(used, self.device)
                error = used.validate(block).excess
        except (dfc.DfcError, ArithmeticError, LookupError, TypeError, ValueError):
            return "fails"
        if alike(block, self.block):
            return "none"
        return {"area": self.area_ratio(block, self.block), "error": round(error, 2)}

    def area_ratio(self, block, usual):
        for each in {block, usual} - self.areas.keys():
            used = estimate(schedule(lower(each), self.device), self.device)
            self.areas[each] = weighted_area(used, self.device)
        return round(self.areas[block] / self.areas[usual], 3)


def try_rules(recording, file, results, keys=RULES):
    idle = {key: RULES[key] for key in keys if "first decides" not in results["changes"][key]}
    found = recording.deciding(idle)
    for key in idle:
        entry = results["changes"][key]
        if key in found:
            usual, block = found[key]
            area = recording.area_ratio(block, usual) if block else "fails"
            entry["first decides"] = {"file": file, "area of that attempt": area}
        else:
            entry["idle files"] = entry.get("idle files", 0) + 1


def try_effects(recording, file, results):
    results.setdefault("usual errors", {})[file] = round(recording.error, 2)
    for key, value in all_changes().items():
        results["changes"][key].setdefault("effects", {})[file] = recording.effect(key, value)


def ablate(path, experiment, results):
    """Compiles a file, and runs the experiment when the compiler comes to tune it."""
    real, asked = choose.Trials, []

    def make_trials(*args, **options):
        asked.append(partial(real, *args, **options))
        return real(*args, **options)

    def tune(trials, device):
        recording = Recording(trials, asked[0], device)
        experiment(recording, path.name, results)
        recording.restore(recording.end)
        return recording.block

    with patch.object(choose, "Trials", make_trials), patch.object(choose, "tune", tune):
        design = dfc.compile(dfc.load(path), interval=1)
    print(path.name, design.report["estimate"], flush=True)
    return design


def verdict(key, entry):
    effects = entry.get("effects", {}).values()
    if "first decides" in entry or any(effect != "none" for effect in effects):
        return "kept: it changes decisions"
    if key in GUARDS:
        return f"kept as a guard against {GUARDS[key]}"
    return "idle" if key in RULES else "kept: a number, or a part of the trials"


def save(results):
    for key in all_changes():
        results["changes"][key]["verdict"] = verdict(key, results["changes"][key])
    for key in results["changes"].keys() - all_changes().keys():
        results["changes"][key]["verdict"] = "deleted"
    lines = (f" {json.dumps(key)}: {json.dumps(x)}" for key, x in results["changes"].items())
    usual = json.dumps(results.get("usual errors", {}))
    body = ",\n".join(lines)
    RESULTS.write_text(f'{{"usual errors": {usual}, "changes": {{\n{body}\n}}}}\n')


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=("rules", "effects"))
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", default=RULES, help="the rules that `rules` tries")
    asked = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {"changes": {}}
    for key, value in all_changes().items():
        results["changes"].setdefault(key, {})["tried"] = repr(value)
    if asked.experiment == "effects":
        experiment, paths = try_effects, [FILES / name for name in SMALL_FILES]
    else:
        rows = sorted(load("published")["rows"], key=lambda row: row["cpu_seconds"])
        experiment, paths = (
            partial(try_rules, keys=asked.only),
            [FILES / row["file"] for row in rows],
        )
        for key in () if asked.files else asked.only:
            results["changes"][key].pop("first decides", None)
            results["changes"][key].pop("idle files", None)
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as empty:
        os.environ["DFC_CACHE"] = empty
        for path in asked.files or paths:
            ablate(path, experiment, results)
            save(results)


if __name__ == "__main__":
    main()
