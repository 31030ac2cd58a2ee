"""Turns the events of an .mmt protocol into pulse trains."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count, islice

from dfc.cardiac.model.pacing.pulse_trains import FOR_EVER, Train, join
from dfc.util.errors import ModelError

MOST_ADDED_TRAINS = 256


def one_at_a_time(events: Sequence[Train]) -> tuple[Train, ...]:
    """The protocol as trains that never overlap: in Myokit, an event ends the one before it."""
    written = tuple(event for event in events if event.duration)
    if len(events) < 2:
        return written
    # After the time `settled`, all repeats with each `cycle`.
    settled = max(e.start + ((e.count or 1) - 1) * (e.period or 0) for e in events)
    cycle = _common_multiple([e.period for e in events if e.period and e.count is None])
    pulses = heapq.merge(*map(_pulses, events), key=lambda pulse: pulse.start)
    trains: list[Train] = []
    most, overlap, pulse = len(events) + MOST_ADDED_TRAINS, None, next(pulses, None)
    for _ in range(FOR_EVER):
        if pulse is None or pulse.start > settled + cycle:
            if overlap is not None and len(trains) <= most:
                return tuple(trains)
            break
        following = next(pulses, None)
        if following is not None and following.start < pulse.start + pulse.duration:
            overlap = following.start if overlap is None else overlap
            pulse = replace(pulse, duration=following.start - pulse.start)
            if not pulse.duration:
                raise ModelError(
                    f"Two events of its protocol start together, at {float(pulse.start):g} ms, "
                    "which is an error in Myokit too. Move one of them."
                )
        if pulse.duration and len(trains) <= most:
            if pulse.start > settled:
                trains.append(replace(pulse, period=cycle, count=None))
            else:
                join(trains, pulse)
        pulse = following
    if overlap is not None:
        raise ModelError(
            f"The events of its protocol cut each other short, first at {float(overlap):g} ms, "
            f"in a pattern of more than {most} trains or {FOR_EVER:,} pulses. Give the events "
            "that repeat a count, or periods with a smaller common multiple."
        )
    return written


def _pulses(event: Train) -> Iterator[Train]:
    starts = islice(count(), event.count)
    return (
        Train(event.level, event.start + n * (event.period or 0), event.duration) for n in starts
    )


def _common_multiple(periods: list[Fraction]) -> Fraction:
    """The least common multiple of the periods, or 0 if there are none."""
    if not periods:
        return Fraction(0)
    above, below = zip(*(period.as_integer_ratio() for period in periods), strict=True)
    return Fraction(math.lcm(*above), math.gcd(*below))
