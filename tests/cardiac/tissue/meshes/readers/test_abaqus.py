"""The meanings of the keywords are those in Abaqus's Keywords Reference."""

import numpy as np
import pytest

import dfc
from tests.cardiac.tissue.meshes.shapes import area, volumes

NODES = "*Node\n1, 0., 0., 0.\n2, 6., 0., 0.\n3, 0., 6., 0.\n4, 0., 0., 6.\n"
ELEMENT = "*Element, type=C3D4\n1, 1, 2, 3, 4\n"
BRICK = (
    "*Node\n"
    + "".join(f"{n}, {x}, {y}, {z}\n" for n, (x, y, z) in enumerate(np.ndindex(2, 2, 2), 1))
    + "*Element, type=C3D8R\n1, 1, 5, 7, 3, 2, 6, 8, 4\n"
)


def part(name, body=NODES + ELEMENT):
    return f"*Part, name={name}\n{body}*End Part\n"


def instance(of, body=""):
    return f"*Instance, name=i, part={of}\n{body}*End Instance\n"


def assembly(*instances):
    return f"*Assembly, name=all\n{''.join(instances)}*End Assembly\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.inp").write_text(text)
        return dfc.Mesh.read(tmp_path / "a.inp")

    return read


TWO_PARTS = part("big") + part('"a, brick"', BRICK)
BOTH = assembly(instance("BIG"), instance('"a, brick"', "10., 0., 0.\n"))


@pytest.mark.parametrize(
    ("text", "volume"),
    [
        (TWO_PARTS, 37),
        (TWO_PARTS + BOTH + "*Step\n*Node Output\nU,\n*Element Output\nS\n*End Step\n", 37),
        (part("p") + assembly(*(instance("p", f"{x}, 0, 0\n") for x in (0, 10, 20))), 108),
        (part("p", "") + assembly(instance("p", "1, 2, 3\n" + NODES + ELEMENT)), 36),
        (NODES + ELEMENT + "*NODE, NSET=b\n70, 0, 0, -3D0\n*ELEMENT,TYPE=DC3D4\n9,1,2,3,70\n", 54),
        (ELEMENT + NODES.replace(", 0.", ",\t0").replace("3,\t0, 6.,\t0", "3,, 6."), 36),
        (NODES + "*element, elset=a,\n type=c3d4h\n1, 1, 2,\n** wrapped\n3, 4,\n", 36),
        (
            NODES + ELEMENT + "*Element, type=R3D4\n2, 1, 2, 3, 4\n*Element, type=S3R\n3, 1, 2, 3",
            36,
        ),
    ],
    ids=["parts", "assembly", "copies", "independent", "blocks", "order", "wrapped", "shells"],
)
def test_all_of_the_volume_is_read(read, text, volume):
    assert abs(volumes(read(text))).sum() == pytest.approx(volume)


def test_an_instance_is_moved_and_then_turned(read):
    mesh = read(part("p") + assembly(instance("p", "1, 0, 2\n1, 1, 0, 1, 1, 5, 90.\n")))
    assert mesh.points.tolist() == [[2, 1, 2], [2, 7, 2], [-4, 1, 2], [2, 1, 8]]


def test_instances_that_touch_are_joined(read):
    turned = instance("p", "0.1, 0.2, 0\n0.1, 0.2, 0, 0.1, 0.2, 1, 90\n")
    mesh = read(part("p", BRICK) + assembly(instance("p", "0.1, 0.2, 0\n"), turned))
    assert area(mesh) == pytest.approx(10)


@pytest.mark.parametrize(
    ("system", "second", "third"),
    [
        ("", [6, 0, 0], [0, 6, 0]),
        ("1, 2, 3\n", [7, 2, 3], [1, 8, 3]),
        ("1, 2, 3, 1, 4, 3\n", [1, 8, 3], [-5, 2, 3]),
        ("1, 2, 3, 1, 4, 3\n1, 9, 9\n", [1, 8, 3], [1, 2, 9]),
    ],
)
def test_nodes_in_a_local_system(read, system, second, third):
    assert read(f"*System\n{system}{NODES}{ELEMENT}").points[1:3].tolist() == [second, third]


def test_included_files_are_read(read, tmp_path):
    (tmp_path / "Nodes.txt").write_text(NODES.partition("\n")[2])
    (tmp_path / "elements.inp").write_text(ELEMENT)
    assert len(read("*Node, input=Nodes.txt\n*Include, Input=elements.inp\n").tetrahedra) == 1


def test_a_part_that_is_not_assembled_is_named(read):
    with pytest.warns(dfc.DfcWarning, match="no instance of A, BRICK"):
        assert len(read(TWO_PARTS + assembly(instance("big"))).tetrahedra) == 1


SPARE = NODES + "".join(f"{n}, {n}, 0, 0\n" for n in range(5, 10)) + ELEMENT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_PARTS[:-10], r"before its \*End Part"),
        (TWO_PARTS + BOTH[:-14], r"before its \*End Assembly"),
        (NODES + ELEMENT + "2, 1, 2,", "line 8.*lacks some of its 4 nodes"),
        (SPARE, "seems to be cut short.*5 of its nodes"),
        (NODES + ELEMENT + "*Elgen\n1, 5\n", "line 8.*does not generate"),
        (NODES + ELEMENT + "*Element, type=U1\n2, 1, 2, 3, 4\n", "the type 'U1'"),
        (NODES + ELEMENT + NODES, "two nodes with the number 1"),
        (NODES.replace("*Node", "*Node, system=C") + ELEMENT, "rectangular"),
        (NODES + "*Element, type=S3\n1, 1, 2, 3\n", "surface"),
        (part("p") + part("P"), "an earlier part has this name"),
        (part("p") + assembly(instance("q")), "no such part"),
        ("*Include, input=b.inp\n", r"there is no .*b\.inp"),
        ("*Include, input=a.inp\n", "over 10 deep"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(read, text, message):
    with pytest.raises(dfc.DfcError, match=message):
        read(text)


def test_spare_nodes_are_allowed_in_a_file_that_shows_its_end(read):
    assert len(read(SPARE + "**\n").points) == len(read(SPARE + "*Nset, nset=a\n1").points) == 9
