import copy
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

import dfc
from dfc.util import hashing
from dfc.util.hashing import key_of, sha256, source_key


@dataclass(frozen=True)
class Part:
    shown: int = 0
    hidden: int = field(default=0, repr=False, compare=False)

    @cached_property
    def total(self):
        return self.shown + self.hidden


class Opaque:
    def __init__(self, value):
        self._value = value

    def __repr__(self):
        return "<Opaque>"


def scaling(factor):
    return lambda x: factor * x


def test_sha256_is_the_standards():
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2, B.1
    assert sha256("abc") == sha256(b"abc") == sha256(np.frombuffer(b"abc", np.uint8)) == abc


def test_different_values_have_different_keys_and_copies_the_same():
    long, x = np.zeros(5000), sp.Symbol("x")
    values = [
        *(None, 0, 0.0, -0.0, False, "0", b"0", 0.1, np.nextafter(0.1, 1).item(), np.float32(0.1)),
        *([], {}, set(), ["a", "b"], ["ab"], [["a"], "b"], ["a", ["b"]], {"a", "b"}, {"a": "b"}),
        *({"u": 1, "v": 2}, {"v": 2, "u": 1}),  # the order of a model's states decides its ports
        *(long, long.reshape(50, 100), long.astype(np.int64), 1.0 * (np.arange(5000) == 2500)),
        *(np.array([2**70], object), np.array([2**71], object), np.s_[:5], np.s_[5:], ...),
        *(Part(), Part(shown=1), Part(hidden=1), Opaque(1), Opaque(2), scaling(2), scaling(3)),
        *(x, sp.Symbol("x", positive=True), x + 0.1, x + np.nextafter(0.1, 1), x * 0.1, sp.exp(x)),
    ]
    keys = [key_of(value) for value in values]
    assert len(set(keys)) == len(values)
    assert [key_of(value) for value in copy.deepcopy(values)] == keys


def test_sharing_layout_and_cached_properties_do_not_count():
    row, part, table = [1.5], Part(1, 2), np.arange(6).reshape(2, 3)
    assert key_of(row, row) == key_of([1.5], [1.5])
    assert key_of(table) == key_of(np.asfortranarray(table))
    assert part.total == 3 and key_of(part) == key_of(Part(1, 2))


def test_a_models_key_follows_its_equations_and_not_what_sympy_has_cached():
    def decay(factor=0.1, *, shared=True):
        model = dfc.Model("decay")
        u, v = model.state("u", 1), model.state("v", 1)
        model.ode(u, sp.exp(factor * v))
        if not shared:
            sp.core.cache.clear_cache()
        model.ode(v, sp.exp(factor * v))
        return model

    assert key_of(decay()) == key_of(decay(shared=False)) != key_of(decay(np.nextafter(0.1, 1)))
    assert key_of(decay()) == key_of(pickle.loads(pickle.dumps(decay())))


def test_a_cycle_has_a_key_and_a_generator_never_the_same_twice():
    one, other = [1], [2]
    one.append(one)
    other.append(other)
    assert key_of(one) == key_of(copy.deepcopy(one)) != key_of(other)
    numbers = (n for n in range(3))
    assert key_of(numbers) != key_of(numbers)


def test_another_process_with_another_hash_seed_gives_the_same_key():
    value = "{'names': set('abcdefgh'), 'pairs': {frozenset('ab'), ('c', 1.5)}, 'cut': slice(3)}"
    code = f"from dfc.util.hashing import key_of; print(key_of({value}))"
    seeded = os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=seeded, text=True)
    here = {"names": set("hgfedcba"), "pairs": {("c", 1.5), frozenset("ba")}, "cut": slice(3)}
    assert printed.strip() == key_of(here)


def test_the_source_key_follows_templates_but_not_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "__file__", str(tmp_path / "util" / "hashing.py"))
    (tmp_path / "__pycache__").mkdir()
    keys = []
    for name in ("a.py", "a.v.j2", "__pycache__/a.pyc"):
        (tmp_path / name).write_text("text")
        keys.append(source_key.__wrapped__())
    assert keys[0] != keys[1] == keys[2]
