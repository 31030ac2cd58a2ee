"""A misspelt keyword suggests the right one."""

import inspect
import pickle
import re
import warnings
from functools import reduce
from pkgutil import resolve_name

import pytest

import dfc
from dfc.util import keywords
from dfc.util.errors import warn
from dfc.util.keywords import suggests_keywords
from tests.test_reference import OWNERS, listed


@suggests_keywords
def pace(source, *, duration, parameters=None, fibres=None, dt=None):
    return len(source)


@suggests_keywords
def measure(source, *, period, beats=8, **options):
    return pace(source, duration=period * beats, **options)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("duratoin", "duration"), ("params", "parameters"), ("fibers", "fibres"), ("DT", "dt")],
)
def test_the_nearest_name_is_suggested(typed, meant):
    with pytest.raises(TypeError, match=f"no option '{typed}'. Did you mean '{meant}'") as error:
        pace("", **{typed: 1})
    assert isinstance(error.value, dfc.DfcError)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


def test_with_none_near_they_are_listed():
    with pytest.raises(TypeError, match="It takes: source, duration, parameters, fibres, dt"):
        pace("", duration=1, zzz=1)


def test_options_that_are_handed_on():
    for options, meant in [
        ({"period": 1, "beets": 1}, "beats"),
        ({"period": 1, "fibers": 1}, "fibres"),
        ({"peroid": 1}, "period"),
    ]:
        with pytest.raises(TypeError, match=rf"measure\(\) has no .* '{meant}'"):
            measure("", **options)


def test_other_errors_and_the_signature_are_left_alone():
    with pytest.raises(TypeError, match="has no len"):
        measure(1, period=1)
    assert str(inspect.signature(measure)) == "(source, *, period, beats=8, **options)"


def test_a_warning_points_at_the_caller():
    with warnings.catch_warnings(record=True, action="always") as caught:
        suggests_keywords(warn)("text")
    assert [(x.filename, x.category) for x in caught] == [(__file__, dfc.DfcWarning)]


def test_every_public_function_has_it():
    """But for those of only an `x`, which nobody gives by name."""
    plain = []
    for name, written in listed().items():
        first, *path = name.split(".")
        if re.search(r"(?<![*\w])\w\w", written) and written.startswith("("):
            public = reduce(getattr, path, resolve_name(OWNERS[first]))
            function = public.__init__ if inspect.isclass(public) else public
            if function.__code__.co_filename != keywords.__file__:
                plain.append(name)
    assert plain == []


def test_through_the_public_functions():
    cell = dfc.models.karma()
    for call, meant in [
        (lambda: dfc.simulate(cell, duration=1, stimulus=[]), "stimuli"),
        (lambda: dfc.Tissue(cell, 4, fibers=1), "fibres"),
        (lambda: dfc.Stimulus(1, duratoin=1), "duration"),
        (lambda: dfc.compile(cell, tolerence=1), "tolerance"),
        (lambda: dfc.explore.designs(cell, worker=1), "workers"),
        (lambda: dfc.explore.population(cell, {"M": [4]}, len, duraton=1), "duration"),
        (lambda: dfc.analysis.restitution_dynamic(cell, [300], beets=4), "beats"),
    ]:
        with pytest.raises(dfc.DfcError, match=f"Did you mean '{meant}'"):
            call()
