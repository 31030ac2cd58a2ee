"""Damaged files and frames give the right answer or a DfcError, and never anything else."""

import json
import random
import warnings
from collections import Counter

import numpy as np
import pytest

import dfc
from dfc.fpga.transport.serial import protocol
from dfc.util.errors import BoardError
from tests.designs import bits, small_design

ODD = [None, True, -1, 0, 1, 7, 10**30, 0.5, float("nan"), "", "x", [], [[]], [1, 2], {}, {"a": 1}]


def rounds(quick):
    return pytest.mark.parametrize(
        "rounds", [quick, pytest.param(10 * quick, marks=pytest.mark.slow)]
    )


def spoil_tree(tree, draws):
    """Changes, removes or repeats one item, at any depth."""
    holder = tree
    while True:
        key = draws.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not isinstance(holder[key], dict | list) or not holder[key] or draws.random() < 0.15:
            break
        holder = holder[key]
    if (action := draws.random()) < 0.2:
        del holder[key]
    elif action < 0.3 and isinstance(holder, list):
        holder.insert(key, holder[key])
    else:
        holder[key] = draws.choice(ODD)


def spoil_bytes(data, draws):
    at, spoilt = draws.randrange(len(data)), bytearray(data)
    match draws.randrange(4):
        case 0:
            del spoilt[at:]
        case 1:
            spoilt[at : at + draws.randrange(3)] = draws.randbytes(draws.randrange(3))
        case _:
            spoilt[at] ^= 1 << draws.randrange(8)
    return bytes(spoilt)


@pytest.fixture(scope="module")
def design_file(tmp_path_factory):
    path = small_design().save(tmp_path_factory.mktemp("design")) / "design.json"
    return path, path.read_bytes()


@rounds(50)
def test_no_damage_to_a_design_goes_unnoticed(design_file, rounds):
    path, whole = design_file
    draws, refused = random.Random(0), 0
    for _ in range(rounds):
        path.write_bytes(spoil_bytes(whole, draws))
        try:
            loaded = dfc.load_design(path)
        except dfc.DfcError:
            refused += 1
        else:
            assert loaded.to_json() == small_design().contents(essentials=True).entries
    assert refused > 0.9 * rounds


@rounds(60)
def test_a_design_edited_without_its_checksum_loads_or_is_refused(design_file, rounds):
    path, whole = design_file
    draws, loaded = random.Random(0), 0
    for _ in range(rounds):
        saved = json.loads(whole)
        del saved["checksum"]
        spoil_tree(saved, draws)
        path.write_text(json.dumps(saved))
        try:
            loaded += dfc.load_design(path).report["kind"] == "tissue"
        except dfc.DfcError as error:
            assert "design.json" in str(error)
    assert 0 < loaded < rounds


@rounds(150)
def test_no_damage_to_a_result_goes_unnoticed(tmp_path, rounds):
    expected = small_design().run(duration=1, engine="golden", probes=[0, 4])
    expected.save(path := tmp_path / "run.npz")
    whole, draws, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(rounds):
        path.write_bytes(spoil_bytes(whole, draws))
        try:
            actual = dfc.load_result(path)
        except dfc.DfcError as error:
            refused += "None" not in str(error)
        else:
            assert bits(actual) == bits(expected) and repr(actual) == repr(expected)
            assert np.array_equal(actual.voltage, expected.voltage)
    assert refused > rounds / 3


@rounds(2000)
def test_a_frame_comes_back_whole_or_not_at_all(rounds):
    draws, awkward = random.Random(0), [0xC0, 0xDB, 0xDC, 0xDD, 0, 255]
    for _ in range(rounds):
        sent = draws.choice(awkward[:4]), bytes(draws.choices(awkward, k=draws.randrange(12)))
        frame, whole = protocol.frame(*sent), bytes([sent[0]]) + sent[1]
        assert frame.count(protocol.END) == 2 and protocol.unframe(frame[1:-1]) == whole
        for piece in spoil_bytes(frame, draws).split(bytes([protocol.END])):
            assert protocol.unframe(piece) in (None, whole)


class Babbler:
    """A serial port whose frames are sound, and hold nonsense after the board's identity."""

    def __init__(self, identity, draws):
        self._bodies, self._draws = [b"", identity.to_bytes(4, "little")], draws
        self._pending, self._answers = b"", 0

    def write(self, request):
        draws, self._answers = self._draws, self._answers + 1
        if self._answers > 50:
            raise OSError("unplugged")
        # The sizes that are due, by the request's last command, or else any.
        due = {
            protocol.Operation.GET: 8,
            protocol.Operation.READ: 20,
            protocol.Operation.PULL: 21,
        }
        last = protocol.unframe(request[1:-1])[-protocol.COMMAND.size :][0]
        size = draws.choice([4 * draws.randrange(8), draws.randrange(40), *[due.get(last, 0)] * 8])
        nonsense = bytes(draws.choices([0, 0, 0, 0, 2, 2, 255], k=size))
        body = self._bodies.pop(0) if self._bodies else nonsense
        self._pending += draws.randbytes(3) + protocol.frame(
            protocol.unframe(request[1:-1])[0], body
        )

    in_waiting = 7

    def read(self, size):
        data, self._pending = self._pending[:size], self._pending[size:]
        return data

    def close(self):
        pass


@rounds(200)
def test_nonsense_from_a_board_is_a_board_error(monkeypatch, rounds):
    @dfc.kernel
    def double(k):
        x = k.input("x", dfc.dfeUInt(12))
        k.output("y", x + x)

    design, draws, said = dfc.compile(double), random.Random(0), Counter()
    identity = protocol.identity(design.hardware.ports)
    monkeypatch.setattr("serial.Serial", lambda *_, **__: Babbler(identity, draws))
    for _ in range(rounds):
        try:
            with warnings.catch_warnings(action="ignore", category=dfc.DfcWarning):
                design.run({"x": [1, 2]}, ticks=2, engine="board", port="a stand-in")
        except BoardError as error:
            said[str(error)[:20]] += 1
    assert said.total() > 0.9 * rounds and len(said) > 1
