"""Random managers, with rings and short queues, whose kernels' rates are set anew for each run."""

import random
from dataclasses import replace

import pytest

import dfc
from tests.fuzz.fuzzer import differences

BYTE = dfc.dfeUInt(8)


@dfc.kernel
def mixer(k, ahead, slow):
    """Each port is enabled by a pattern of eight ticks, and `b` only after a wait."""
    phase = k.counter(8)
    a, b, y, z = ((k.scalar(name, BYTE) >> phase)[0] for name in "abyz")
    b &= k.counter() >= k.scalar("wait", dfc.dfeUInt(32))
    first, second = k.input("a", BYTE, enable=a), k.input("b", BYTE, enable=b)
    k.output("y", first + second.offset(ahead), enable=y)
    k.output("z", first / second if slow else first ^ second.offset(-1), enable=z)


def random_manager(rng):
    manager = dfc.Manager()
    kinds = [mixer(ahead=rng.choice([0, 0, 2, 9]), slow=rng.random() < 0.3) for _ in range(4)]
    mixers = [manager.add(kind) for kind in kinds]
    host = manager.input("x", BYTE)
    channels = [each[port] for each in mixers for port in "yz"]
    for number, each in enumerate(mixers):
        earlier = [host, *channels[: 2 * number]]
        for port, sources in {"a": earlier, "b": rng.choice([earlier, channels])}.items():
            each.connect(port, rng.choice(sources).buffered(rng.choice([1, 3, 20, 256])))
    for number, channel in enumerate(channels):
        manager.output(f"out{number}", channel)
    return manager


def outcome(engine, inputs):
    try:
        return engine(inputs)
    except dfc.DfcError as error:
        assert "is deadlocked" in str(error) and "waits for" in str(error)
        return None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_what_software_finishes_hardware_finishes_alike(seed):
    rng = random.Random(seed)
    design = dfc.compile(random_manager(rng))
    finished = 0
    for run in range(30):
        inputs = design._random_inputs(rng.choice([2, 30, 120]), run)
        patterns = {x: rng.choice([255, 255, rng.randrange(1, 256)]) for x in inputs.scalars}
        waits = {x: rng.choice([0, 1, 12, 30]) for x in inputs.scalars if x.endswith("wait")}
        inputs = replace(inputs, scalars=patterns | waits, ticks=rng.choice([None, None, 0, 20]))
        expected = outcome(design._golden, inputs)
        others = [outcome(design._engine("native"), inputs)]
        assert (others[0] is None) == (expected is None), run
        if expected:
            others.append(design.hardware.simulator(stalls=0.3 * (run % 2), seed=run)(inputs))
            assert [x for other in others for x in differences(expected, other)] == [], run
            finished += 1
    assert finished > 2
