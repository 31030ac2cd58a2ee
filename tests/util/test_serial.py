from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import pytest

from dfc.util.serial import (
    UNLESS_DEFAULT,
    IllFormedData,
    from_data,
    key,
    saved_as,
    saved_as_list,
    to_data,
)


@dataclass(frozen=True)
class Point:
    x: int
    y: float


Sizes = Annotated[Mapping[str, float], "pairs"]
saved_as(Sizes, list[tuple[str, float]], lambda x: x.items(), dict)
saved_as_list(Point)


@dataclass(frozen=True)
class Drawing:
    title: Annotated[str, key("name")]
    points: tuple[Point, ...]
    sizes: Sizes = field(default_factory=dict)
    tags: Annotated[tuple[str, ...], UNLESS_DEFAULT] = ()
    closed: bool = False


SAVED = {"name": "a", "points": [[1, 2.5]], "sizes": [["z", 1], ["b", 2]], "closed": False}


def test_a_value_is_saved_as_its_type_declares():
    drawing = Drawing("a", (Point(1, 2.5),), {"z": 1, "b": 2})
    assert to_data(drawing) == SAVED
    assert from_data(SAVED, Drawing) == drawing


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"name": None}, "expected text, not None, at (name|title)"),
        ({"points": [[1, 2], ["1", 2]]}, r"a whole number, not '1', at points\[1\]\[0\]"),
        ({"points": [[1.5, 2]]}, "a whole number, not 1.5"),
        ({"points": [[1]]}, r"at points\[0\]"),
        ({"sizes": [["z", "big"]]}, r"a number, not 'big', at sizes\[0\]\[1\]"),
        ({"tags": "abc"}, "a list, not 'abc', at tags"),
        ({"closed": "no"}, "true or false, not 'no', at closed"),
    ],
)
def test_an_ill_typed_entry_is_named(edit, message):
    with pytest.raises(IllFormedData, match=message):
        from_data(SAVED | edit, Drawing)


def test_a_missing_entry_is_named():
    with pytest.raises(IllFormedData, match="'points' is missing"):
        from_data({"name": "a"}, Drawing)


def test_text_is_no_sequence_and_a_list_is_no_dataclass_with_defaults():
    @dataclass
    class Style:
        width: int = 1

    assert from_data({}, Style) == Style(1) and from_data(["ab"], Sequence[str]) == ("ab",)
    with pytest.raises(IllFormedData, match="a list, not 'ab'"):
        from_data("ab", Sequence[str])
    with pytest.raises(IllFormedData, match=r"an object, not \[2\]"):
        from_data([2], Style)
