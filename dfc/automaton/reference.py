"""The automaton's software reference, as vectorised machine code that shares no kernel code."""

from functools import cache

import numpy as np

from dfc.automaton.rules import REST, AutomatonJob
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.sim.jit.code import POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module

LANES = 32
AHEAD = 8  # the prefetch distance, in firing points
WORK_A_JOB = 1 << 28  # points times steps; between jobs, Python sees Ctrl-C
TIMER, TIMERS, POINT, TIME = Type("i16"), Type("i16", LANES), Type("i32"), Type("double")


class ReferenceAutomaton:
    """The engine "reference", which runs the rules on one core."""

    def __init__(self, points: int) -> None:
        self.most_steps = max(1, WORK_A_JOB // max(points, 1 << 12))
        self._firing = np.zeros(points + AHEAD, np.int32)

    def __call__(self, job: AutomatonJob, arrival: Array) -> Array:
        points, rules, lists = len(job.timers), job.rules, job.rules.neighbours
        timers = np.full(points + -points % LANES, REST, np.int16)
        timers[:points] = job.timers
        now = 0
        for until in sorted({*job.excite, job.steps}):
            steps = (job.first + now, job.first + until)
            settings = np.array([len(timers), rules.span, *steps], np.int64)
            state = (settings, timers, arrival, self._firing)
            _program()(*(x.ctypes.data for x in (*state, lists.starts, lists.points, rules.delays)))
            timers[job.excite.get(until, [])] = 0
            now = until
        return timers[:points]


@cache
def _program() -> Compiled:
    code = Function(Module(), [POINTER] * 7, name="main")
    settings, timers, arrival, firing, starts, neighbours, delays = code.parameters
    points, span, first, last = (settings.at(index).load() for index in range(4))
    zero = code.constant(WORD, 0)

    def fire(point: Value, step: Value) -> None:
        time = arrival.at(point)
        time.store(time.load(TIME).at_most(step.convert("sitofp", "double")))
        with code.count(starts.at(point).load(), starts.at(point + 1).load()) as edge:
            place = timers.at(neighbours.at(edge, 4).load(POINT), 2)
            timer, delay = place.load(TIMER), delays.at(edge, 2).load(TIMER)
            # As unsigned numbers, excited timers come first, then resting, then waiting ones.
            open_to_offers = (span.resize(16).unsigned_below(timer)).resize(16, signed=True)
            place.store(timer.intrinsic("umax", (~delay + 1) & open_to_offers))

    with code.count(first, last) as step:
        with code.count(zero, _list_zeros(timers, points, firing)) as turn:
            soon = starts.at(firing.at(turn + AHEAD, 4).load(POINT)).load()
            for address in (
                neighbours.at(soon, 4),
                neighbours.at(soon + 16, 4),
                delays.at(soon, 2),
            ):
                _prefetch(address)
            fire(firing.at(turn, 4).load(POINT).resize(64), step)
        with code.count(zero, points, LANES) as base:
            place = timers.at(base, 2)
            place.store((place.load(TIMERS) + 1).at_most(REST))
    return compile_module(str(code.finish().module))


def _list_zeros(timers: Value, points: Value, into: Value) -> Value:
    """Emits code that lists the points whose timer is 0, and returns how many there are."""
    code, zero = timers.code, points.like(0)
    found = code.variable(zero)
    with code.count(zero, points, LANES) as base:
        left = code.variable(timers.at(base, 2).load(TIMERS).equals(0).regrouped(LANES).resize(64))
        with code.repeat() as go_on_if:
            bits = left.load()
            go_on_if(bits.differs(0))
            lane = ((bits - 1) & ~bits).intrinsic("ctpop")
            into.at(found.load(), 4).store((base + lane).resize(32))
            found.store(found.load() + 1)
            left.store(bits & (bits - 1))
    return found.load()


def _prefetch(address: Value) -> None:
    code = address.code
    code.module.declarations["prefetch"] = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
    code.lines.append(f"call void @llvm.prefetch.p0({address}, i32 0, i32 3, i32 1)")
