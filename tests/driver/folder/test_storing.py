import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import dfc
from dfc.util.errors import DfcWarning, MismatchError
from tests.designs import SMALL, bits, small_design


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return small_design().save(tmp_path_factory.mktemp("designs") / "câble 1")


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("engine", ["golden", "native", "verilator"])
def test_a_loaded_design_gives_the_same_bits(saved, engine):
    actual = dfc.load_design(saved).run(duration=2, engine=engine)
    assert bits(actual) == bits(small_design().run(duration=2))


def test_a_loaded_design_saves_as_it_was(saved, tmp_path):
    assert contents(dfc.load_design(saved).save(tmp_path)) == contents(saved)


def test_a_kernel_is_saved_too(tmp_path):
    @dfc.kernel
    def smooth(k):
        x = k.input("x", dfc.dfeFloat(8, 24))
        k.output("y", (x.offset(-1) + x + x.offset(1)) / 3)

    loaded = dfc.load_design(dfc.compile(smooth).save(tmp_path))
    assert list(loaded.run({"x": [3.0, 6.0, 9.0]})["y"]) == [3, 6, 5]


def test_the_report_has_its_promised_entries(saved):
    report = json.loads((saved / "report.json").read_text())
    assert (report["top"], report["pipes"], report["interval"]) == ("plain", 2, 1)
    assert report["latency"] > 0 < report["cycles_per_step"]
    assert report["estimate"].keys() == {"logic", "ff", "dsp", "bram"}
    page = (saved / "report.html").read_text()
    assert "<svg" in page and "dfeFloat(6, 12)" in page
    assert not re.search(r'(src|href)="http', page)


def test_names_stay_text_in_the_page(tmp_path):
    model = dfc.Model("<script>alert(1)</script>")
    v = model.state("$\\x{</svg><b>$", 1.0)
    model.ode(v, -v / 4)
    page = (dfc.compile(model, **SMALL).save(tmp_path) / "report.html").read_text()
    assert "<script>" not in page and "<b>" not in page
    assert "&lt;script&gt;" in page


def test_output_is_the_same_in_every_process(saved, tmp_path):
    script = "import sys; from tests.designs import *; small_design().save(sys.argv[1])"
    environment = os.environ | {"PYTHONHASHSEED": "12345", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert contents(tmp_path) == contents(saved)


@pytest.mark.parametrize("name", ["design.v", "design.json", "report.html"])
def test_someone_elses_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(dfc.DfcError, match="would overwrite"):
        small_design().save(tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_listed_file_outside_the_folder_is_left_alone(folder):
    outside = folder.parent / "precious.txt"
    outside.write_text("mine")
    edit(folder, lambda saved: saved["files"].append("../precious.txt"))
    with pytest.warns(DfcWarning, match=r"kept as design\.json\.kept-1"):
        small_design().save(folder)
    assert outside.exists()


def test_a_full_disk_leaves_the_earlier_design(folder, monkeypatch):
    before, write = contents(folder), type(folder).write_bytes

    def fill_up(path, data):
        if path.suffix == ".html":
            raise OSError(28, "No space left on device")
        write(path, data)

    monkeypatch.setattr(type(folder), "write_bytes", fill_up)
    with pytest.raises(dfc.DfcError, match="No space left"):
        small_design(pipes=1).save(folder)
    assert contents(folder) == before


def edit(folder, change):
    saved = json.loads((folder / "design.json").read_text())
    change(saved)
    del saved["checksum"]
    (folder / "design.json").write_text(json.dumps(saved))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(format=2), "has format 2.*Upgrade dfc"),
        (lambda saved: saved.pop("generator"), "not written by dfc"),
        (lambda saved: saved.pop("ports"), "is damaged"),
        (lambda saved: saved["graphs"][-1]["nodes"].pop(0), "is damaged"),
        (lambda saved: saved.update(setup=[]), "is damaged"),
    ],
)
def test_a_damaged_design_is_refused(folder, change, message):
    edit(folder, change)
    with pytest.raises(dfc.DfcError, match=message):
        dfc.load_design(folder)


def test_a_truncated_or_missing_design_is_refused(folder):
    path = folder / "design.json"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(dfc.DfcError, match="is damaged"):
        dfc.load_design(folder)
    with pytest.raises(dfc.DfcError, match=r"No such file.*dfc compile"):
        dfc.load_design(folder / "elsewhere")


def test_verilog_that_is_cut_short_is_refused(folder):
    verilog = (folder / "design.v").read_text()
    *ends, last = (found.end() for found in re.finditer("endmodule", verilog))
    for length in (0, ends[0] - 1, ends[0], ends[0] + 200, ends[-1], last - 1):
        (folder / "design.v").write_text(verilog[:length])
        with pytest.raises(dfc.DfcError, match="empty or cut short"):
            dfc.load_design(folder)


def test_edited_verilog_loads(folder):
    verilog = (folder / "design.v").read_text().replace("module plain(", "module /**/ plain (")
    verilog += "/*\n  plain__gone old ();\n*/\nmodule mine; endmodule // module\n"
    (folder / "design.v").write_text(verilog)
    assert dfc.load_design(folder).verilog == verilog


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.setattr("dfc.driver.report.page.report_page", lambda *_: "")  # the slowest file
    return small_design().with_build({}, {"design.bit": b"bits", "board/top.v": b""}).save(tmp_path)


@pytest.mark.parametrize("damaged", [b"", b"bit", b"bats"])
def test_a_damaged_bitstream_is_refused_until_it_is_deleted(built, damaged):
    (built / "design.bit").write_bytes(damaged)
    with pytest.raises(dfc.DfcError, match=r"design\.bit is cut short.*Delete it.*dfc build"):
        dfc.load_design(built)
    (built / "design.bit").unlink()
    assert dfc.load_design(dfc.load_design(built).save(built)).pipes == 2


@pytest.mark.filterwarnings("error::dfc.util.errors.DfcWarning")
@pytest.mark.parametrize("notes", [False, True])
def test_losing_a_bitstream_warns_and_leaves_no_empty_folder(built, notes):
    if notes:
        (built / "board/notes.txt").touch()
    dfc.load_design(built).save(built)
    with pytest.warns(DfcWarning, match=r"design\.bit is gone.*`dfc build` makes it again"):
        small_design(pipes=1).save(built)
    assert (built / "board").exists() == notes


def test_a_bitstream_needs_no_hash(built):
    edit(built, lambda saved: saved.pop("bitstream_sha256"))
    assert dfc.load_design(built).products["design.bit"] == b"bits"


def test_files_that_went_through_windows_still_load(folder):
    for name in ("design.json", "design.v"):
        text = (folder / name).read_text()
        (folder / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    loaded = dfc.load_design(folder)
    assert loaded.verilog == small_design().verilog
    np.testing.assert_array_equal(
        loaded.run(duration=1).voltage, small_design().run(duration=1).voltage
    )


def test_cosimulation_runs_the_folders_own_verilog(folder):
    verilog = (folder / "design.v").read_text()
    (folder / "design.v").write_text(verilog.replace(" + ", " - "))
    with pytest.raises(MismatchError):
        dfc.load_design(folder).cosim(duration=1)
