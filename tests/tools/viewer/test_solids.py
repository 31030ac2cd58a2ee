import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import dfc
from dfc.tools.viewer.solids import Tetrahedra, Voxels
from tests.tools.viewer.scenes import block


def areas(geometry):
    a, b, c = geometry.positions[geometry.triangles].transpose(1, 0, 2)
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("level", [0.3, 2, 3.9])
def test_a_cut_closes_a_cube_with_a_square(axis, level):
    solid = Tetrahedra(block(4))
    box = solid.bounds.copy()
    box[axis, 1] = level
    geometry = solid.geometry(box, cloud=False)
    on_plane = np.isclose(geometry.positions[geometry.triangles][..., axis], level).all(axis=1)
    assert areas(geometry)[on_plane].sum() == pytest.approx(16)
    assert areas(geometry)[~on_plane].sum() == pytest.approx(6 * 16)


def test_unused_points_are_neither_drawn_nor_measured():
    mesh = dfc.Mesh([(50, 50, 50), (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], [(1, 2, 3, 4)])
    solid = Tetrahedra(mesh)
    assert solid.bounds.tolist() == [[0, 1]] * 3
    assert solid.geometry(solid.bounds, cloud=True).sources[:, 0].tolist() == [1, 2, 3, 4]


@given(arrays(bool, array_shapes(max_dims=3, max_side=5), fill=st.nothing()), st.integers(0, 1))
def test_a_grid_shows_the_open_faces_of_its_own_cells(inside, first):
    solid = Voxels(inside.shape, inside)
    box = solid.bounds.copy()
    box[0, 0] = first
    geometry = solid.geometry(box, cloud=False)
    cells = {(*cell, 0, 0)[:3] for cell in np.argwhere(inside).tolist() if cell[0] >= first}
    steps = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    open_faces = sum(tuple(cell + step) not in cells for cell in cells for step in steps)
    assert areas(geometry).sum() == open_faces
    centres = geometry.sources[geometry.triangles].mean(axis=1)
    assert {tuple(centre) for centre in centres.astype(int).tolist()} <= cells


def test_a_sheet_needs_triangles_for_its_rows_and_not_its_cells():
    solid = Voxels((300, 400))
    assert len(solid.geometry(solid.bounds, cloud=False).triangles) == 2 * (2 * 300 + 4)


def test_the_first_probe_is_in_the_tissue():
    assert Voxels((5, 8)).middle() == (2, 4)
    assert Voxels((3, 3), np.arange(9) < 2).middle() == (0, 1)


def test_too_many_cells_are_refused():
    with pytest.raises(dfc.DfcError, match="up to 16,777,216 cells"):
        Voxels((4097, 4096))
