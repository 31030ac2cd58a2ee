"""Writes this folder's files with Gmsh itself (`pip install gmsh`). These are from 4.15.2.

The solid is 3 × 1 × 1: a cube of hexahedra, one of tetrahedra, joined to it by pyramids, and one
of wedges. The first cube is in two groups, and all but one of the surfaces are in none.
"""

import os

import gmsh


def build(order=1, mixed=True):
    gmsh.clear()
    geo = gmsh.model.geo
    [_, (_, edge), *_] = geo.extrude([(0, geo.addPoint(0, 0, 0, 9))], 0, 1, 0, [1])
    [_, (_, wall), *_] = geo.extrude([(1, edge)], 0, 0, 1, [1], recombine=mixed)
    [end, (_, bricks), *_] = geo.extrude([(2, wall)], 1, 0, 0, [1], recombine=mixed)
    [end, (_, free), *_] = geo.extrude([end], 1, 0, 0)
    [_, (_, wedges), *_] = geo.extrude([end], 1, 0, 0, [1], recombine=mixed)
    geo.synchronize()
    gmsh.model.addPhysicalGroup(3, [bricks, free, wedges], 5, "all tissue")
    gmsh.model.addPhysicalGroup(3, [bricks], 7, "scar")
    gmsh.model.addPhysicalGroup(2, [wall], 9, "end")
    gmsh.model.mesh.setSize(gmsh.model.getEntities(0), 9)
    gmsh.model.mesh.generate(3)
    gmsh.model.mesh.setOrder(order)


def write(name, **options):
    options = {"MshFileVersion": 4.1, "Binary": 0, "SaveAll": 0, "SaveParametric": 0} | options
    for option, value in options.items():
        gmsh.option.setNumber(f"Mesh.{option}", value)
    gmsh.write(name)


if __name__ == "__main__":
    os.chdir(os.path.dirname(__file__) or ".")
    gmsh.initialize(readConfigFiles=False)
    gmsh.option.setNumber("General.Terminal", 0)
    build()
    write("2.2.msh", MshFileVersion=2.2)
    write("2.2-binary.msh", MshFileVersion=2.2, Binary=1)
    write("4.0.msh", MshFileVersion=4.0)
    write("4.1-all.msh", SaveAll=1, SaveParametric=1)
    write("4.1-binary.msh", Binary=1)
    write("mixed.inp")
    gmsh.model.mesh.partition(2)
    write("4.1-partitioned.msh")
    build(order=2)
    write("4.1-curved.msh", Binary=1)
    build(order=2, mixed=False)  # Gmsh cannot write every pyramid in these
    write("curved.inp")
    write("curved.mesh")
