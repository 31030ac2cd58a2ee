"""Runs random kernels in golden, native and Verilator, and shrinks any on which they differ.

    python -m tests.fuzz.fuzzer FIRST_SEED COUNT

A shrunk failure is printed in the form of the files in failures/, which are run as tests.
"""

import re
import sys
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from dfc.arith.functions import expand_functions
from dfc.arith.lower import lower
from dfc.driver.compiler import emit_verilog
from dfc.driver.hardware import HardwareOptions, NetworkHardware
from dfc.driver.running.random_data import random_inputs
from dfc.ir import Graph
from dfc.ir.kernel_io import KernelOutputs
from dfc.ir.network import Network, ticks_label
from dfc.lang.manager.labels import relabel
from dfc.schedule.pipeline import Pipeline
from dfc.schedule.scheduler import schedule
from dfc.sim import golden
from dfc.sim.native import NativeKernel
from dfc.targets import find_target
from dfc.util.errors import DfcError
from tests.fuzz.programs import Program, random_program

PACK = 25  # kernels in one Verilator build
# The tokens on each input, the limit on ticks, and the chance of a stall.
RUNS = [(200, None, 0.3), (150, 90, 0.0), (3, None, 0.0), (0, None, 0.3), (40, 1, 0.6)]


class Unlinked(Network):
    """Kernels side by side, each with the host's limit on ticks, as if it were alone."""

    @property
    def tick_limited(self):
        return list(range(len(self.kernels)))


@dataclass(frozen=True)
class Compiled:
    program: Program
    graph: Graph
    pipeline: Pipeline

    def inputs(self):
        for number, (tokens, ticks, _) in enumerate(RUNS):
            kernel_inputs = random_inputs(
                self.graph, tokens, self.program.seed * len(RUNS) + number
            )
            yield replace(kernel_inputs, ticks=ticks)


def compile_program(program, name="k"):
    graph = program.kernel().trace()
    inputs = {x: f"{name}.{x}" for x in graph.labelled("input")}
    outputs = {x: [f"{name}.{x}"] for x in graph.labelled("output")}
    graph = expand_functions(relabel(graph, name, inputs, outputs))
    with warnings.catch_warnings(action="ignore"):  # that the clock is too fast
        pipeline = schedule(lower(graph), find_target(program.target), program.clock_mhz)
    return Compiled(program, replace(graph, lengths=pipeline.graph.lengths), pipeline)


def differences(expected, actual):
    """What `actual`, which may hold other kernels' results too, has otherwise."""
    for label, fields in expected.streams.items():
        if not all(map(np.array_equal, fields, actual.streams[label])):
            yield f"the tokens of {label}"
    yield from (f"status {x}" for x, value in expected.status.items() if actual.status[x] != value)
    yield from (f"the count of {x}" for x, n in expected.taken.items() if actual.taken[x] != n)
    if expected.ticks != actual.ticks:
        yield "the number of ticks"


def in_software(compiled):
    """Golden's answers, once native has given the same."""
    native, answers = NativeKernel(compiled.graph), []
    for kernel_inputs in compiled.inputs():
        answers.append(golden.run(compiled.graph, kernel_inputs))
        for difference in differences(answers[-1], native.run(kernel_inputs)):
            raise AssertionError(f"native differs in {difference}")
    return answers


def in_verilator(pack, answers):
    """For each kernel that differs from its answers, how."""
    network = Unlinked("fuzz", tuple(each.graph for each in pack), {})
    pipelines = [each.pipeline for each in pack]
    options = HardwareOptions("fuzz", find_target("generic"), 100)
    hardware = NetworkHardware.scheduled(network, pipelines, options, emit_verilog)
    faults = {}
    for run, given in enumerate(zip(*(each.inputs() for each in pack), strict=True)):
        merged = {
            part: {
                label: x
                for kernel_inputs in given
                for label, x in getattr(kernel_inputs, part).items()
            }
            for part in ("streams", "scalars", "memories")
        }
        simulate = hardware.simulator(stalls=RUNS[run][2], seed=pack[0].program.seed + run)
        for _ in range(1 + (run == 0)):  # the second time, on what the first left behind
            whole = simulate(replace(given[0], **merged))
            for each, expected in zip(pack, answers, strict=True):
                ticks = whole.status[ticks_label(each.graph.name)]
                actual = KernelOutputs(whole.streams, whole.status, ticks, whole.taken)
                for difference in differences(expected[run], actual):
                    faults.setdefault(each.program, f"Verilator differs in {difference}")
    return faults


def check(programs):
    """What went wrong for each program that failed, and why dfc refused each that it did."""
    faults, refusals, pack, answers = {}, {}, [], []
    for number, program in enumerate(programs):
        try:
            try:
                compiled = compile_program(program, f"k{number}")
            except DfcError as error:
                refusals[program] = str(error)
                continue
            answers.append(in_software(compiled))
            pack.append(compiled)
        except Exception as error:
            faults[program] = f"{type(error).__name__}: {error}"
    return faults | _in_halves(pack, answers), refusals


def _in_halves(pack, answers):
    """A failure of the whole pack is traced to its kernels."""
    try:
        return in_verilator(pack, answers) if pack else {}
    except Exception as error:
        if len(pack) == 1:
            return {pack[0].program: f"{type(error).__name__}: {error}"}
        half = len(pack) // 2
        found = _in_halves(pack[:half], answers[:half]) | _in_halves(pack[half:], answers[half:])
        if not found:
            raise
        return found


def simpler(program):
    """Each program with a line less, an enable less, or a value read from an input instead."""
    lines = program.lines
    for place, line in enumerate(lines):
        before, after = lines[:place], lines[place + 1 :]
        yield replace(program, lines=(*before, *_without_users(_defined(line), after)))
        plainer = [re.sub(r"enable=v\d+", "enable=None", line)]
        if "  # " in line and "k.input" not in line:
            name, format = _defined(line), line.partition("  # ")[2]
            plainer.append(f'{name} = k.input("{name}", {format})  # {format}')
            after = tuple(x for x in after if not x.startswith(f"{name}.connect"))
        yield from (replace(program, lines=(*before, x, *after)) for x in plainer if x != line)


def _defined(line):
    found = re.search(r"(\w+) = ", line)
    return found and found[1]


def _without_users(name, lines):
    gone = {name}
    for line in lines:
        if gone.isdisjoint(re.findall(r"\w+", line)):
            yield line
        else:
            gone.add(_defined(line))


def shrink(program, failing):
    """`failing` picks from a list of programs those that still fail, so it can test them as one."""
    while found := failing([each for each in simpler(program) if _is_valid(each)]):
        program = min(found, key=lambda each: (len(each.lines), len(str(each))))
    return program


def _is_valid(program):
    try:
        return bool(program.lines and program.kernel().trace().labelled("input"))
    except (NameError, AttributeError, DfcError):
        return False


def failing_like(fault):
    def failing(programs):
        return [x for x, other in check(programs)[0].items() if other[:16] == fault[:16]]

    return failing


def main(first, count):
    tally = Counter()
    for start in range(first, first + count, PACK):
        seeds = range(start, min(start + PACK, first + count))
        faults, refusals = check([random_program(seed) for seed in seeds])
        tally.update(agreed=len(seeds) - len(faults) - len(refusals))
        tally.update(failed=len(faults), refused=len(refusals))
        print(f"To seed {seeds[-1]}: {dict(tally)}", flush=True)
        for program, fault in faults.items():
            print(fault, shrink(program, failing_like(fault)), sep="\n", flush=True)
    return tally["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
