"""ParaView's formats, read by VTK. Its wheels lack the Xdmf3 reader, which conda-forge's has."""

import importlib
import os
from xml.etree import ElementTree

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLImageDataWriter

import dfc
from dfc import analysis
from dfc.analysis import export
from dfc.cardiac.analysis.export import paraview
from tests.cardiac.analysis.export.test_exports import MASK, ODD, START, at, ramp
from tests.cardiac.analysis.test_compressed import run

XDMF_READERS = [("vtkIOXdmf2", "vtkXdmfReader")]
if importlib.util.find_spec("vtkmodules.vtkIOXdmf3"):
    XDMF_READERS.append(("vtkIOXdmf3", "vtkXdmf3Reader"))


def contents(image):
    """Its origin and spacing, and its arrays with x first."""
    points, shape = image.GetPointData(), image.GetDimensions()
    arrays = {
        points.GetArrayName(i): vtk_to_numpy(points.GetArray(i)).reshape(shape[::-1]).T.copy()
        for i in range(points.GetNumberOfArrays())
    }
    return (*image.GetOrigin(), *image.GetSpacing()), arrays


def vti_reader(path):
    reader = vtkXMLImageDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader


def read_vti(path):
    return contents(vti_reader(path).GetOutput())


@pytest.fixture(params=XDMF_READERS, ids=lambda names: names[1])
def read_xdmf(request):
    def read(path):
        module, name = request.param
        reader = getattr(importlib.import_module(f"vtkmodules.{module}"), name)()
        reader.SetFileName(str(path))
        reader.UpdateInformation()
        frames = {}
        for time in reader.GetOutputInformation(0).Get(Pipeline.TIME_STEPS()) or [0]:
            reader.UpdateTimeStep(time)
            data = reader.GetOutputDataObject(0)
            while data.IsA("vtkMultiBlockDataSet"):
                data = data.GetBlock(0)
            frames[time] = contents(data)
        return frames

    return read


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_series(tmp_path):
    export(ramp(), tmp_path / "a & b.pvd", maps={"start": START}, origin=(1, 2, 3))
    listed = ElementTree.parse(tmp_path / "a & b.pvd").findall("Collection/DataSet")
    assert [float(entry.get("timestep")) for entry in listed] == [0, 1, 2]
    for time, entry in enumerate(listed):
        expected = (1, 2, 3, 0.5, 0.5, 0.5), {ODD: at(time), "start": at(0), "inside": MASK}
        np.testing.assert_equal(read_vti(tmp_path / entry.get("file")), expected)


def test_with_no_samples_the_last_state_and_the_timers_are_written(tmp_path):
    export(ramp(sample=None, timer=1.5), tmp_path / "last.vti")
    times = np.where(MASK & (START <= 1.5), np.ceil(1.5 - START), np.nan)
    expected = {ODD: at(2), "activation": times, "inside": MASK}
    np.testing.assert_equal(read_vti(tmp_path / "last.vti")[1], expected)
    export(ramp(sample=None, timer=1.5), tmp_path / "map.vti", name="activation")
    np.testing.assert_equal(read_vti(tmp_path / "map.vti")[1]["activation"], times)


def test_a_map_by_name_needs_no_samples(tmp_path, read_xdmf):
    result = run(90, sample=None)
    export(result, tmp_path / "map.xdmf", name="apd")
    ((_, arrays),) = read_xdmf(tmp_path / "map.xdmf").values()
    np.testing.assert_equal(arrays["apd"].ravel(), analysis.apd(result).astype(np.float32))
    with pytest.raises(dfc.DfcError, match="without probes"):
        export(run(10, probes=[1]), tmp_path / "map.vti", name="apd")


@pytest.mark.parametrize("most_offset", [paraview.MOST_OFFSET, 150])
def test_xdmf(tmp_path, read_xdmf, monkeypatch, most_offset):
    monkeypatch.setattr(paraview, "MOST_OFFSET", most_offset)
    export(ramp(), tmp_path / "a & b.xdmf", origin=(1, 2, 3))
    expected = {t: ((1, 2, 3, 0.5, 0.5, 0.5), {ODD: at(t), "inside": MASK}) for t in range(3)}
    np.testing.assert_equal(read_xdmf(tmp_path / "a & b.xdmf"), expected)
    # The Xdmf3 reader aborts on an item with no format.
    items = list(ElementTree.parse(tmp_path / "a & b.xdmf").iter("DataItem"))
    assert all(item.get("Format") and int(item.get("Seek", 0)) <= most_offset for item in items)


def test_xdmf_past_four_gibibytes(tmp_path, read_xdmf, monkeypatch):
    """Holes stand for the samples between, so the files take no room."""
    add = paraview._BinaryFiles.add

    def after_a_hole(numbers, data):
        numbers._file.seek(paraview.MOST_OFFSET - len(paraview.PART_START), os.SEEK_CUR)
        found = add(numbers, data)
        numbers._file.seek(2**30, os.SEEK_CUR)
        numbers._file.truncate()
        return found

    monkeypatch.setattr(paraview._BinaryFiles, "add", after_a_hole)
    export(ramp(), tmp_path / "run.xdmf")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 2**32
    for time, (_, arrays) in read_xdmf(tmp_path / "run.xdmf").items():
        np.testing.assert_equal(arrays, {ODD: at(time), "inside": MASK})


def test_a_shorter_export_removes_its_own_stale_files_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr(paraview, "MOST_OFFSET", 150)
    for name in ("run.pvd", "run.xdmf"):
        export(ramp(), tmp_path / name)
    assert {"run.pvd.frames/000002.vti", "run.xdmf.2.bin"} < {*names(tmp_path)}
    frames, writer = tmp_path / "run.pvd.frames", vtkXMLImageDataWriter()
    writer.SetInputData(vti_reader(frames / "000001.vti").GetOutput())
    writer.SetFileName(str(frames / "000001.vti"))
    writer.Write()
    (frames / "best.vti").write_bytes((frames / "000002.vti").read_bytes())
    (tmp_path / "run.xdmf.9.bin").write_text("the user's")
    for name in ("run.pvd", "run.xdmf"):
        export(ramp(record_from=2), tmp_path / name)
    kept = ["", "/000000.vti", "/000001.vti", "/best.vti"]
    expected = ["run.pvd", *(f"run.pvd.frames{x}" for x in kept), "run.xdmf", "run.xdmf.9.bin"]
    assert names(tmp_path) == [*expected, "run.xdmf.bin"]


@pytest.mark.parametrize("name", ["run.pvd", "run.xdmf"])
def test_an_export_that_is_killed_leaves_the_last_whole_and_the_next_clears_up(tmp_path, name):
    def files():
        shown = [x for x in names(tmp_path) if "/." not in f"/{x}" and (tmp_path / x).is_file()]
        return {x: (tmp_path / x).read_bytes() for x in shown}

    def steps(volume, path):
        yield from enumerate(volume.t[:2])
        os._exit(1)

    result = ramp()
    export(result, tmp_path / name)
    before, clean = files(), names(tmp_path)
    if not (child := os.fork()):
        paraview.Volume.steps = steps
        try:
            export(result, tmp_path / name, maps={"other": START})
        finally:
            os._exit(2)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert files() == before and names(tmp_path) != clean
    export(result, tmp_path / name)
    assert names(tmp_path) == clean
