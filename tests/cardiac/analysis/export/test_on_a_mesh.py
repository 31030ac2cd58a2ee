"""Results at a mesh's points. VTK reads the .vtu, and carputils' reader in pyCEPS the .igb."""

import importlib.util
import runpy
from contextlib import closing
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import dfc
from dfc.analysis import at_points, export

SLOPE = np.array([0.02, -0.01, 0.03])


@cache
def mesh():
    return dfc.Mesh.ventricles(spacing=8)


@cache
def tissue():
    model = dfc.Model("rising")
    model.ode(model.state("v", 0.0), 1)
    model.ode(model.state("w", 5.0), 0)
    return dfc.Tissue.from_mesh(model, mesh(), dx=3, margin=3, activation=1)


def run(source=None, **options):
    """The voltage is SLOPE · place + t, and far off outside the tissue."""
    plane = np.where(tissue().grid.inside, np.stack(tissue().coordinates, -1) @ SLOPE, 1e6)
    options = {"duration": 6, "sample": 2, "dt": 0.5, "method": "euler"} | options
    return dfc.simulate(source or tissue(), initial={"v": plane}, **options)


def read_vtu(path):
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    grid, data = reader.GetOutput(), reader.GetOutput().GetPointData()
    assert np.array_equal(vtk_to_numpy(grid.GetPoints().GetData()), mesh().points)
    corners = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
    assert np.array_equal(corners, mesh().tetrahedra.ravel()) and grid.GetCellType(0) == 10
    arrays = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {array.GetName(): vtk_to_numpy(array).copy() for array in arrays}


@pytest.fixture
def read_igb():
    if not (package := importlib.util.find_spec("pyceps")):
        pytest.skip("needs `pip install --no-deps pyceps`")
    # The package itself cannot be imported beside NumPy 2.
    reader = runpy.run_path(str(Path(package.origin).parent / "fileio/igb.py"))["IGBFile"]

    def read(path):
        assert path.read_bytes().index(b"\f") == 1023  # other readers skip just so many bytes
        with closing(reader(str(path))) as file:
            return file.header(), file.data().reshape(file.header()["t"], file.header()["x"])

    return read


def test_a_plane_is_exact_inside_and_within_a_cell_at_the_surface():
    result = run()
    errors = abs(at_points(result, mesh()) - mesh().points @ SLOPE - result.t[:, None])
    inner = np.setdiff1d(range(len(mesh().points)), mesh().surface)
    assert np.median(errors[:, inner]) < 1e-12 and errors.max() < 2 * 3 * np.linalg.norm(SLOPE)
    np.testing.assert_allclose(at_points(result, mesh(), result.final["w"]), 5)


def test_vtk_reads_the_last_sample_and_the_series(tmp_path):
    result = run(record=["w"])
    expected, times = at_points(result, mesh()), dfc.analysis.activation_times(result)
    export(result, tmp_path / "run.vtu", mesh=mesh(), maps={"a <b>": result.final["w"]})
    found = read_vtu(tmp_path / "run.vtu")
    assert [*found] == ["v", "w", "a <b>", "activation", "tags"]
    np.testing.assert_allclose(found["v"], expected[-1], rtol=1e-6)
    np.testing.assert_allclose(found["activation"], at_points(result, mesh(), times), rtol=1e-6)
    assert np.array_equal(found["tags"], mesh().tags)
    export(result, tmp_path / "run.pvd", mesh=mesh())
    frames = [*ElementTree.parse(tmp_path / "run.pvd").iter("DataSet")]
    assert [float(x.get("timestep")) for x in frames] == [0, 2, 4, 6]
    series = [read_vtu(tmp_path / x.get("file"))["v"] for x in frames]
    np.testing.assert_allclose(series, expected, atol=1e-6)


def test_an_igb_file_holds_every_sample_or_a_map(tmp_path, read_igb):
    result, path = run(record_from=2), tmp_path / "vm.igb"
    export(result, path, mesh=mesh())
    header, data = read_igb(path)
    assert [header[x] for x in ("y", "z", "t", "org_t", "inc_t", "dim_t")] == [1, 1, 3, 2, 2, 4]
    np.testing.assert_allclose(data, at_points(result, mesh()), atol=1e-6)
    export(result, path, mesh=mesh(), name="activation")
    times = at_points(result, mesh(), dfc.analysis.activation_times(result))
    np.testing.assert_allclose(read_igb(path)[1], [times], rtol=1e-6)
    with pytest.warns(dfc.DfcWarning, match="the last, at 5 ms, is left out"):
        export(run(duration=5), path, mesh=mesh())
    assert len(read_igb(path)[1]) == 3


def test_a_run_can_record_the_points_alone(tmp_path, read_igb):
    cells = tissue().nearest(mesh().points)
    export(run(probes=cells), tmp_path / "vm.igb", mesh=mesh())
    np.testing.assert_allclose(
        read_igb(tmp_path / "vm.igb")[1], run().voltage[:, *cells.T], atol=1e-6
    )


def test_points_far_from_the_tissue_get_nan():
    result = run(tissue().changed(mask=tissue().region("right ventricle")))
    with pytest.warns(dfc.DfcWarning, match="points are far from any cell"):
        found = at_points(result, mesh())[0]
    assert np.isnan(found[mesh().points[:, 0] > 20]).all()
    assert np.isfinite(found[mesh().tags == 2]).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.vtu", {"mesh": None}, "Give mesh="),
        ("a.igb", {"mesh": "heart.vtu"}, "dfc.Mesh.read"),
        ("a.xdmf", {}, "mesh is only for"),
        ("a.vtu", {"origin": (0, 0, 0)}, "Leave out origin"),
        ("a.igb", {"maps": {}}, "one variable"),
        ("a.igb", {}, "recorded other cells"),
        ("a.vtu", {"mesh": dfc.Mesh(900 + np.tri(4, 3, -1), [range(4)])}, "lies outside"),
    ],
)
def test_mistakes(tmp_path, name, options, message):
    with pytest.raises(dfc.DfcError, match=message):
        export(run(probes=["septum"]), tmp_path / name, **{"mesh": mesh()} | options)
    assert not [*tmp_path.iterdir()]
