"""Designs for targets that have another name, or are not installed."""

import json
import shutil
from dataclasses import replace
from importlib.metadata import EntryPoint

import pytest

import dfc
from dfc.driver.saved_target import SavedTarget
from dfc.targets import find_target
from dfc.util import plugins
from dfc.util.serial import from_data, to_data
from tests.designs import SMALL, plain_cell
from tests.format1.make import HERE, TOKENS
from tests.fpga.board.test_board import ECPIX5, on_platform
from tests.fpga.flow.test_build import tiny


def one_kernel_manager():
    manager = dfc.Manager("chain")
    manager.output("y", manager.add(tiny, {"x": manager.input("x", dfc.dfeUInt(8))})["y"])
    return manager


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("like", "source", "options", "file"),
    [
        ("max5c", tiny, {}, "maxj/Makefile"),
        ("max5c", one_kernel_manager(), {}, "maxj/Makefile"),
        ("max5c", plain_cell(), SMALL, "maxj/Makefile"),
        ("vu9p", tiny, {}, "vivado/build.tcl"),
        ("icebreaker", tiny, {}, "report.html"),
    ],
)
def test_an_unregistered_target_keeps_every_file(like, source, options, file, tmp_path):
    target = replace(find_target(like), name="ours")
    first = dfc.compile(source, target=target, **options).save(tmp_path / "first")
    loaded = dfc.load_design(first)
    assert file in contents(first)
    assert contents(loaded.save(tmp_path / "second")) == contents(first)
    with pytest.raises(dfc.DfcError, match=r"ours .* is not installed.*dfc\.targets"):
        loaded.build()


def test_a_changed_target_is_not_taken_for_the_installed_one_of_its_name(tmp_path):
    installed = find_target("ulx3s-85f")
    slower = replace(installed, delays=replace(installed.delays, lut=2.0))
    loaded = dfc.load_design(dfc.compile(tiny, target=slower).save(tmp_path / "slower"))
    assert loaded.hardware.target == slower and loaded.hardware.board == installed.board

    other = replace(on_platform(ECPIX5), name=installed.name)
    loaded = dfc.load_design(dfc.compile(tiny, target=other).save(tmp_path / "other"))
    with pytest.raises(dfc.DfcError, match="is now another board"):
        loaded.build()


def test_a_design_that_has_only_the_name_of_an_absent_target_is_saved_again(tmp_path):
    folder = shutil.copytree(HERE / "kernel", tmp_path / "kernel")
    saved = json.loads((folder / "design.json").read_text()) | {"target": "absent"}
    saved.pop("checksum", None)
    (folder / "design.json").write_text(json.dumps(saved))
    again = dfc.load_design(dfc.load_design(folder).save(tmp_path / "again"))
    original = dfc.load_design(HERE / "kernel")
    assert again.verilog == original.verilog
    assert again.run(TOKENS)["y"].tobytes() == original.run(TOKENS)["y"].tobytes()


def test_a_design_that_has_only_its_targets_name_keeps_its_vivado_project(tmp_path):
    folder = dfc.compile(tiny, target=replace(find_target("vu9p"), name="ours")).save(
        tmp_path / "a"
    )
    saved = json.loads((folder / "design.json").read_text())
    for newer in ("device", "sha256", "checksum"):
        del saved[newer]
    (folder / "design.json").write_text(json.dumps(saved))
    project = contents(folder / "vivado")
    assert project == contents(dfc.load_design(folder).save(tmp_path / "b") / "vivado") != {}


def test_a_target_has_the_name_that_it_is_registered_under(monkeypatch):
    values = {"ours": "hw_targets.max5c:target", "broken": "absent:target"}
    entries = [EntryPoint(name, value, "dfc.targets") for name, value in values.items()]
    monkeypatch.setattr(plugins, "entry_points", lambda group: entries)
    assert find_target("ours").name == "ours"
    with pytest.raises(dfc.DfcError, match="absent:target, which cannot be imported"):
        find_target("broken")


def test_a_saved_part_cannot_bring_tcl():
    saved = to_data(SavedTarget.of(find_target("vu9p")))
    assert from_data(saved, SavedTarget).target("x").flow.part == "xcvu9p-flga2104-2L-e"
    with pytest.raises(dfc.DfcError, match="not a part's name"):
        from_data(saved | {"built_with": {"vivado": "x; puts hello"}}, SavedTarget)


def test_the_saved_figures_keep_their_keys():
    saved = to_data(SavedTarget.of(find_target("ulx3s-85f")))
    delays = saved["figures"]["delays"]
    assert (delays["reach"], delays["homeward"]) == (2.0, 3.5)
    assert saved["built_with"] == {"platform": "amaranth_boards.ulx3s:ULX3S_85F_Platform"}
    restored = from_data(json.loads(json.dumps(saved)), SavedTarget).target("absent")
    assert restored.delays == find_target("ulx3s-85f").delays and restored.board is None


def test_a_flow_and_a_board_are_chosen_apart():
    target = replace(find_target("ulx3s-85f"), name="ours", flow=find_target("vu9p").flow)
    design = dfc.compile(tiny, target=target)
    assert "vivado/build.tcl" in design.side_files()
    assert design.hardware.total_area.bram >= 3  # the serial link's buffers
    assert design.to_json()["device"]["built_with"].keys() == {"vivado", "platform"}
