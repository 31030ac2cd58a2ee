"""A save that is killed, or that meets another, leaves one whole design."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import dfc
from dfc.driver.designs.loading import bitstream_to_load
from dfc.driver.report import page

pytestmark = pytest.mark.filterwarnings("ignore:The bitstream .* is gone")


class Killed(BaseException):
    pass


def adder(bits):
    @dfc.kernel
    def add(k):
        k.output("y", k.input("x", dfc.dfeUInt(bits)) + 1)

    return dfc.compile(add, name=f"add{bits}")


@pytest.fixture
def designs(monkeypatch):
    """An earlier one with a bitstream, and a later one without."""
    monkeypatch.setattr(page, "report_page", lambda report, *_: report["name"])  # the slowest file
    return adder(4).with_build({}, {"design.bit": b"bits", "board/top.v": b""}), adder(8)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def whole(design):
    return design.name, design.verilog, dict(design.products)


def save_until(design, folder, changes):
    """After so many changes to the disk nothing more happens to it, as if the process had died."""
    count = itertools.count(1)

    def mortal(change):
        def changed(*arguments, **options):
            if next(count) > changes:
                raise Killed
            return change(*arguments, **options)

        return changed

    with pytest.MonkeyPatch.context() as patch:
        for name in ("write_bytes", "rename", "replace", "unlink"):
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        patch.setattr(shutil, "rmtree", mortal(shutil.rmtree))
        try:
            design.save(folder)
        except Killed:
            return False
    return True


@pytest.mark.parametrize("first", [False, True], ids=["over another", "in a new folder"])
def test_killed_at_every_step(designs, tmp_path, first):
    earlier, later = designs
    expected, seen = contents(later.save(tmp_path / "clean")), []
    for changes in itertools.count():
        folder = tmp_path / f"é {changes}"
        if not first:
            earlier.save(folder)
        finished = save_until(later, folder, changes)
        if not first or (folder / ".dfc-ready").exists() or finished:
            seen.append(whole(dfc.load_design(folder)))
            with suppress(dfc.DfcError):
                assert bitstream_to_load(folder)[0].exists() == (seen[-1] == whole(earlier))
        assert contents(later.save(folder)) == expected
        if finished:
            break
    kept = seen.count(whole(earlier))
    assert seen[kept:] == [whole(later)] * (len(seen) - kept) and len(seen) > kept + 5
    assert first or kept > 5


def test_two_saves_at_once(designs, tmp_path):
    expected = [contents(design.save(tmp_path / design.name)) for design in designs]
    with ThreadPoolExecutor(2) as threads:
        for _ in range(4):
            list(threads.map(lambda design: design.save(tmp_path / "both"), designs))
            assert contents(tmp_path / "both") in expected
