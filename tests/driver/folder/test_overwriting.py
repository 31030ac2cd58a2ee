"""Saving over a design loses nothing of the user's, and leaves no stale bitstream in use."""

import json
import shutil
import warnings
from dataclasses import replace
from functools import cache

import pytest

import dfc
from dfc.driver.designs.loading import bitstream_to_load
from dfc.driver.folder.listing import checksum
from dfc.driver.report import page
from tests.designs import small_design
from tests.format1.make import HERE

pytestmark = pytest.mark.filterwarnings("error::dfc.util.errors.DfcWarning")
EDIT = "// an edit\n"


@cache
def adder(bits=4, name="add", **options):
    @dfc.kernel
    def add(k):
        k.output("y", k.input("x", dfc.dfeUInt(bits)) + 1)

    return dfc.compile(add, name=name, **options)


def built(design):
    return design.with_build({"seed": 2}, {"design.bit": b"bits", "board/top.v": b"top"})


@pytest.fixture(autouse=True)
def quick_page(monkeypatch):
    monkeypatch.setattr(page, "report_page", lambda report, *_: report["name"])


@pytest.fixture
def folder(tmp_path):
    return built(adder()).save(tmp_path / "d")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def edit(file, lines=1):
    file.write_text(text := file.read_text() + EDIT * lines)
    return text


def without_hashes(folder):
    """As format 1 was first written."""
    saved = json.loads((folder / "design.json").read_text())
    del saved["sha256"], saved["bitstream_verilog_sha256"]
    (folder / "design.json").write_text(json.dumps(saved | {"checksum": checksum(saved)}))


@pytest.mark.parametrize("hashes", [True, False])
def test_the_same_design_keeps_its_bitstream_and_changes_nothing(folder, hashes):
    before, written = contents(folder), (folder / "design.v").stat().st_mtime_ns
    if not hashes:
        without_hashes(folder)
    adder().save(folder)
    after = contents(folder)
    assert after == before | ({} if hashes else {"design.json": after["design.json"]})
    assert (folder / "design.v").stat().st_mtime_ns == written
    assert dfc.load_design(folder).report["seed"] == 2
    assert bitstream_to_load(folder)[0] == folder / "design.bit"


def test_windows_line_ends_are_no_edit(tmp_path):
    for file in adder().save(tmp_path).iterdir():
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert not list(adder(8).save(tmp_path).glob("*.kept-*"))


def test_edited_verilog_is_kept_each_time_and_makes_the_bitstream_stale(folder):
    for number in (1, 2):
        text = edit(folder / "design.v", number)
        with pytest.raises(dfc.DfcError, match=r"design\.v has changed since"):
            bitstream_to_load(dfc.load_design(folder).save(folder))
        with pytest.warns(dfc.DfcWarning, match=rf"kept as design\.v\.kept-{number}\."):
            adder().save(folder)
        assert (folder / f"design.v.kept-{number}").read_text() == text
        assert dfc.load_design(folder).verilog == adder().verilog
        assert bitstream_to_load(folder)[0].read_bytes() == b"bits"


def test_an_edit_that_was_built_and_copied_is_still_an_edit(folder, tmp_path):
    text = edit(folder / "design.v")
    copy = built(dfc.load_design(folder)).save(tmp_path / "copy")
    assert bitstream_to_load(copy)
    with pytest.warns(dfc.DfcWarning, match="kept as"):
        adder().save(copy)
    assert (copy / "design.v.kept-1").read_text() == text
    assert (copy / "design.bit.kept-1").exists() and not (copy / "design.bit").exists()


def test_an_edited_testbench_stays_until_dfc_has_another(tmp_path):
    [testbench] = adder().save(tmp_path).glob("test_*.py")
    text = edit(testbench)
    dfc.load_design(adder().save(tmp_path)).save(tmp_path)
    assert testbench.read_text() == text
    with pytest.warns(dfc.DfcWarning, match="kept as test_add"):
        adder(name="sum").save(tmp_path)
    assert (tmp_path / f"{testbench.name}.kept-1").read_text() == text and not testbench.exists()


@pytest.mark.parametrize("hashes", [True, False])
def test_no_edit_to_any_file_is_lost(folder, hashes):
    if not hashes:
        without_hashes(folder)
    names = set(contents(folder)) - {"design.json", "design.bit"}
    texts = {edit(folder / name).encode() for name in names} | {b"mine"}
    (folder / "notes.txt").write_text("mine")
    with pytest.warns(dfc.DfcWarning, match="bitstream|kept as"):
        adder(8).save(folder)
    assert texts <= set(contents(folder).values())
    assert not (folder / "design.bit").exists()
    assert (folder / "design.bit.kept-1").exists() != hashes


def test_a_folder_in_format_1_keeps_its_verilog(tmp_path):
    folder = shutil.copytree(HERE / "kernel", tmp_path / "d")
    text = edit(folder / "design.v")
    dfc.load_design(folder).save(folder)
    with pytest.warns(dfc.DfcWarning, match=r"design\.v\.kept-1"):
        adder().save(folder)
    assert (folder / "design.v.kept-1").read_text() == text


def test_the_users_bitstream_stays_while_the_verilog_does(tmp_path):
    (adder().save(tmp_path) / "design.bit").write_text("mine")
    with pytest.warns(dfc.DfcWarning, match="dfc did not build"):
        assert bitstream_to_load(adder().save(tmp_path))[0].read_text() == "mine"


@pytest.mark.parametrize("later", [lambda x: x, built], ids=["compiled", "built"])
@pytest.mark.parametrize("earlier", [None, lambda x: x, built], ids=["none", "compiled", "built"])
def test_the_users_bitstream_is_set_aside_for_another_design(tmp_path, earlier, later):
    if earlier:
        earlier(adder()).save(tmp_path)
    (tmp_path / "design.bit").write_text("mine")
    with pytest.warns(dfc.DfcWarning, match=r"kept as design\.bit\.kept-1"):
        later(adder(8)).save(tmp_path)
    assert [name for name, x in contents(tmp_path).items() if x == b"mine"] == ["design.bit.kept-1"]


def test_the_same_verilog_for_another_clock_sets_its_bitstream_aside(folder):
    other = adder(clock_mhz=adder().report["clock_mhz"] + 1)
    assert other.verilog == adder().verilog
    with pytest.warns(dfc.DfcWarning, match=r"kept as design\.bit\.kept-1"):
        other.save(folder)
    assert not (folder / "design.bit").exists()


@pytest.mark.slow
def test_a_bitstream_is_not_kept_once_its_boards_pins_have_changed(tmp_path):
    design = adder().with_build({}, {})
    board = design.hardware.board
    clock = board.clock(47)
    files = {name: text.encode() for name, text in board.files(design.hardware, clock).items()}
    placed = {"clock_mhz": int(clock.mhz * 1000) / 1000, "fmax_mhz": 47}
    placed |= design.report["estimate"]
    design.with_build({"placed": placed}, files | {"design.bit": b"bits"}).save(tmp_path)
    assert (design.save(tmp_path) / "design.bit").exists()
    design.hardware.target = replace(design.hardware.target, board=replace(board, held_high=()))
    with pytest.warns(dfc.DfcWarning, match=r"kept as design\.bit\.kept-1"):
        design.save(tmp_path)


@pytest.mark.slow
def test_a_build_that_deepened_the_pipeline_is_kept(tmp_path):
    with warnings.catch_warnings(action="ignore"):  # of a clock not asked for
        deeper = small_design().deepened(2.5)
    assert deeper.verilog != small_design().verilog
    before = contents(built(deeper).save(tmp_path))
    with pytest.warns(dfc.DfcWarning, match="keeps its bitstream"):
        assert contents(small_design().save(tmp_path)) == before


def test_modes_and_links_are_kept(tmp_path):
    folder = adder().save(tmp_path / "d")
    (folder / "design.json").chmod(0o600)
    (folder / "design.v").rename(tmp_path / "core.v").chmod(0o640)
    (folder / "design.v").symlink_to("../core.v")
    (tmp_path / "link").symlink_to("d")
    adder(8).save(tmp_path / "link")
    assert (folder / "design.v").is_symlink() and (tmp_path / "link").is_symlink()
    assert (tmp_path / "core.v").read_text() == adder(8).verilog
    modes = [(folder / name).stat().st_mode & 0o777 for name in ("design.json", "design.v")]
    assert modes == [0o600, 0o640] and not list(tmp_path.rglob(".*"))
