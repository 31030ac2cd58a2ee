"""Small meshes whose volumes and surfaces are known."""

import re
from contextlib import suppress
from itertools import permutations, product

import numpy as np

import dfc

SHARED = ("chaste_heart_decimation.vtu", "kit_lv_ellipsoid.vtu", "ldrb_mesh.msh")


def box(*cubes):
    """Unit cubes, each cut into six tetrahedra, half of them left-handed."""
    shape = [n + 1 for n in cubes]
    paths = [np.cumsum([(0, 0, 0), *order], axis=0) for order in permutations(np.eye(3, dtype=int))]
    corners = [cube + path for cube in product(*map(range, cubes)) for path in paths]
    tetrahedra = np.ravel_multi_index(np.transpose(corners), shape).T
    return dfc.Mesh(list(product(*map(range, shape))), tetrahedra)


def volumes(mesh):
    corners = mesh.points[mesh.tetrahedra]
    return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6


def enclosed(mesh):
    """By the divergence theorem, so it is the volume only if the surface is closed and outward."""
    return np.linalg.det(mesh.points[mesh.surface] + 0.37).sum() / 6


def area(mesh):
    a, b, c = mesh.points[mesh.surface.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def check_every_cut(path, cuts=20):
    """Cut at the ends of lines, and at other places, a file is refused or lacks nothing."""
    whole, data = dfc.Mesh.read(path), path.read_bytes()
    lines = [found.end() for found in re.finditer(b"\n", data)]
    refused = 0
    for size in {
        *lines[:: -(-len(lines) // 60) or 1],
        *range(1, len(data), len(data) // cuts + 1),
    }:
        if not data[size:].strip(b"0123456789.e+-\n"):
            continue  # a cut inside a last coordinate or tag cannot be seen
        path.write_bytes(data[:size])
        refused += 1
        with suppress(dfc.DfcError):
            mesh = dfc.Mesh.read(path)
            refused -= 1
            assert np.array_equal(mesh.points[mesh.tetrahedra], whole.points[whole.tetrahedra]), (
                size
            )
    assert refused > cuts / 2
