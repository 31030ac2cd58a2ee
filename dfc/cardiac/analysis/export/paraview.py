"""Writes a run for ParaView, in VTK's XML formats and in XDMF, on its grid or on a mesh.

Values are float32, and NaN outside the tissue, but for the potential in a bath.
"""

import base64
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.maps import activation_times, apd, repolarisation_times
from dfc.cardiac.analysis.mesh_points import PointSampler
from dfc.cardiac.analysis.samples import fills_the_bath, geometry
from dfc.cardiac.model.step import ACTIVATION_TIMER, REPOLARISATION_TIMER, TIMERS
from dfc.cardiac.sim.results.disk_arrays import release
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.checks import finite
from dfc.util.errors import DfcError
from dfc.util.files import replacing, take_place
from dfc.util.progress import progress

ACTIVATION = "activation"
# The maps that a result with timers always exports.
TIMED_MAPS = {ACTIVATION: ACTIVATION_TIMER}
TIMED_MAPS |= dict.fromkeys(("repolarisation", "apd"), REPOLARISATION_TIMER)
INSIDE = "inside"  # 1 in the tissue and 0 elsewhere; a threshold on it leaves the tissue's shape
MAPS: dict[str, Callable[[Result], Any]] = {
    ACTIVATION: activation_times,
    "repolarisation": repolarisation_times,
    "apd": apd,
}
MOST_OFFSET = 2**31 - 1  # VTK's XDMF readers parse an offset as an int
# How dfc's own files begin. VTK writes another XML declaration.
PART_START = b"dfc: further numbers of an .xdmf\n".ljust(64, b"\0")
IMAGE_START = (
    b"<?xml version='1.0' encoding='utf-8'?>\n"
    b'<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">\n'
)
MESH_START = IMAGE_START.replace(b"ImageData", b"UnstructuredGrid")
VTK_TETRAHEDRON = 10
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")  # XML cannot hold these

Fields = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Volume:
    """What ParaView's files hold: fields that change with time, fixed maps, and their placing."""

    t: list[float]
    varying: Fields  # with time on the first axis
    maps: Fields
    inside: NDArray[np.bool_]
    dx: float
    origin: list[float]
    sampler: PointSampler | None = None  # for files that hold a mesh's points
    unmasked: tuple[str, ...] = ()  # the fields that have values outside the tissue

    @staticmethod
    def of(result: Result, name: str | None, maps: Any, origin: Any, mesh: Any = None) -> "Volume":
        """Gathers the fields that the options of `export` ask for."""
        inside = geometry(result)[0]
        if not inside.ndim:
            raise DfcError("ParaView's files are for a tissue. For one cell, export to .csv.")
        t, sampler = result.t.tolist(), None if mesh is None else PointSampler(result, mesh)
        probed = result.probes is not None and not (sampler and sampler.is_probed)
        if name in MAPS and name not in result:
            if (found := MAPS[name](result)).shape != inside.shape:
                raise DfcError(f"A map of {name} needs every cell. Run again without probes.")
            t, varying = [result.snapshot.time], {name: found[None]}
        elif probed or not t:  # of every cell, only the last state is known
            t, last = [result.snapshot.time], result.final
            names = [x for x in last if x not in TIMERS] if name is None else [name]
            names.sort(key=lambda x: x != result.voltage_name)
            varying = {str(x): last[x][None] for x in names}
        else:
            varying = dict(result.traces) if name is None else {str(name): result[name]}
        fixed = _checked_maps({} if maps is None else maps, inside.shape)
        for title, timer in TIMED_MAPS.items():
            if timer in result.final and title not in varying:
                fixed.setdefault(title, MAPS[title](result))
        if not inside.all() and not sampler:
            fixed.setdefault(INSIDE, inside)
        if both := sorted(varying.keys() & fixed.keys()):
            raise DfcError(f"A map and a recorded variable are both {both[0]!r}. Rename the map.")
        if origin is None and result.grid and result.grid.anatomy:
            origin = result.grid.anatomy.origin
        given = [0] * inside.ndim if origin is None else np.array(origin, object).ravel().tolist()
        if not inside.ndim <= len(given) <= 3:
            raise DfcError(f"origin must be x, y and z in mm, not {origin!r}.")
        place = [finite(x, "Each part of origin") for x in [*given, 0, 0][:3]]
        unmasked = tuple(x for x in varying if fills_the_bath(result, x))
        return Volume(t, varying, fixed, inside, result.dx or 1.0, place, sampler, unmasked)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.inside.shape, 1, 1)[:3]

    def packed(self, name: str, values: NDArray[Any]) -> bytes:
        """A field's bytes as little-endian float32, with x running fastest or by point."""
        if self.sampler:
            return self.sampler(values).astype("<f4").tobytes()
        whole = values is self.inside or name in self.unmasked
        shown = values if whole else np.where(self.inside, values, np.nan)
        data = shown.astype("<f4").tobytes(order="F")
        release(values)
        return data

    def frame(self, index: int) -> Fields:
        return {name: sampled[index] for name, sampled in self.varying.items()}

    def steps(self, path: Path) -> Iterator[tuple[int, float]]:
        """Yields each sample's index and time, and shows the progress of writing `path`."""
        with progress(f"Writing {path}", len(self.t)) as advance:
            for step in enumerate(self.t):
                yield step
                advance(1)


def write_last(path: Path, volume: Volume) -> None:
    """Writes the last sample and the maps as one VTK image, or on the mesh if there is one."""
    with replacing(path) as draft:
        _write_xml(draft, _frame(volume, -1))


def _frame(volume: Volume, index: int) -> Element:
    kind = "UnstructuredGrid" if volume.sampler else "ImageData"
    head = {"type": kind, "version": "1.0", "byte_order": "LittleEndian"}
    root = Element("VTKFile", head, header_type="UInt64")
    if volume.sampler:
        piece = _mesh_piece(SubElement(root, kind), volume.sampler.mesh)
    else:
        extent = _words(end for size in volume.shape for end in (0, size - 1))
        placed = {"Origin": _words(volume.origin), "Spacing": _words([volume.dx] * 3)}
        piece = SubElement(
            SubElement(root, kind, placed, WholeExtent=extent), "Piece", Extent=extent
        )
    fields = volume.frame(index) | volume.maps
    points = SubElement(piece, "PointData", Scalars=_text(next(iter(fields))))
    for name, values in fields.items():
        _add_array(points, _text(name), "Float32", volume.packed(name, values))
    if volume.sampler and (tags := volume.sampler.mesh.tags) is not None and "tags" not in fields:
        _add_array(points, "tags", "Int32", tags.astype("<i4").tobytes())
    return root


def _mesh_piece(parent: Element, mesh: Mesh) -> Element:
    count = len(mesh.tetrahedra)
    piece = SubElement(
        parent, "Piece", NumberOfPoints=str(len(mesh.points)), NumberOfCells=str(count)
    )
    places = mesh.points.astype("<f8").tobytes()
    _add_array(SubElement(piece, "Points"), "Points", "Float64", places, NumberOfComponents="3")
    elements, ends = SubElement(piece, "Cells"), 4 * np.arange(1, count + 1)
    _add_array(elements, "connectivity", "Int32", mesh.tetrahedra.astype("<i4").tobytes())
    _add_array(elements, "offsets", "Int32", ends.astype("<i4").tobytes())
    _add_array(elements, "types", "UInt8", bytes([VTK_TETRAHEDRON]) * count)
    return piece


def _add_array(parent: Element, name: str, kind: str, data: bytes, **more: str) -> None:
    array = SubElement(parent, "DataArray", {"type": kind, "Name": name, "format": "binary"} | more)
    array.text = base64.b64encode(struct.pack("<Q", len(data)) + data).decode()


def write_pvd(path: Path, volume: Volume) -> None:
    """Writes a list of times, and a .vti or .vtu file for each in a folder beside it."""
    root, folder = Element("VTKFile", type="Collection", version="1.0"), f"{path.name}.frames"
    collection = SubElement(root, "Collection")
    suffix, start = ("vtu", MESH_START) if volume.sampler else ("vti", IMAGE_START)
    frames = [path.parent / folder / f"{index:06}.{suffix}" for index in range(len(volume.t))]
    # All frames wait in the first one's private folder, so a failure leaves the last export whole.
    with replacing(path) as listing, replacing(frames[0]) as draft:
        for index, time in volume.steps(path):
            name = frames[index].name
            _write_xml(draft.with_name(name), _frame(volume, index))
            SubElement(collection, "DataSet", timestep=repr(time), file=f"{folder}/{name}")
        _write_xml(listing, root)
        for frame in frames[1:]:
            take_place(draft.with_name(frame.name), frame)
    _remove_stale(frames[0].parent, rf"\d{{6,}}\.{suffix}", frames, start)


def write_xdmf(path: Path, volume: Volume) -> None:
    """Writes an XDMF description, and the numbers in binary files beside it."""
    if "|" in path.name:
        raise DfcError(f'ParaView cannot read an .xdmf whose name has a "|". Rename {path.name}.')
    root = Element("Xdmf", Version="2.0")
    domain, sizes = SubElement(root, "Domain"), _words(volume.shape[::-1])  # XDMF puts z first
    series = SubElement(domain, "Grid", GridType="Collection", CollectionType="Temporal")
    binary = {"Format": "Binary", "Endian": "Little", "NumberType": "Float", "Precision": "4"}
    inline = {"Format": "XML", "NumberType": "Float", "Precision": "8", "Dimensions": "3"}
    with replacing(path) as draft, ExitStack() as drafts:
        numbers = _BinaryFiles(path, drafts)

        def stored(fields: Fields) -> dict[str, tuple[str, int]]:
            return {
                name: numbers.add(volume.packed(name, values)) for name, values in fields.items()
            }

        maps = stored(volume.maps)
        for index, time in volume.steps(path):
            grid = SubElement(series, "Grid", Name="tissue", GridType="Uniform")
            SubElement(grid, "Time", Value=repr(time))
            SubElement(grid, "Topology", TopologyType="3DCoRectMesh", Dimensions=sizes)
            placed = SubElement(grid, "Geometry", GeometryType="ORIGIN_DXDYDZ")
            for triple in (volume.origin[::-1], [volume.dx] * 3):
                SubElement(placed, "DataItem", inline).text = _words(triple)
            for name, (file, start) in (stored(volume.frame(index)) | maps).items():
                field = SubElement(grid, "Attribute", Name=_text(name), Center="Node")
                SubElement(field, "DataItem", binary, Dimensions=sizes, Seek=str(start)).text = file
        _write_xml(draft, root)
    _remove_stale(path.parent, rf"{re.escape(path.name)}\.\d+\.bin", numbers.paths, PART_START)


class _BinaryFiles:
    """The binary files of an XDMF export: NAME.xdmf.bin, then NAME.xdmf.2.bin and so on."""

    def __init__(self, description: Path, drafts: ExitStack) -> None:
        self._description, self._drafts = description, drafts
        self.paths: list[Path] = []
        self._file = self._open("bin")

    def add(self, data: bytes) -> tuple[str, int]:
        """Appends some bytes, and gives the name of their file and their offset in it."""
        if self._file.tell() > MOST_OFFSET:
            self._file = self._open(f"{len(self.paths) + 1}.bin")
            self._file.write(PART_START)
        start = self._file.tell()
        self._file.write(data)
        self._file.flush()  # so that a full disk shows before any file has taken its place
        return self.paths[-1].name, start

    def _open(self, suffix: str) -> IO[bytes]:
        self.paths.append(self._description.with_name(f"{self._description.name}.{suffix}"))
        draft = self._drafts.enter_context(replacing(self.paths[-1]))
        return self._drafts.enter_context(draft.open("wb"))


def _remove_stale(folder: Path, pattern: str, kept: list[Path], start: bytes) -> None:
    """Deletes what a longer export left: only files with dfc's names that begin as dfc's do."""
    for path in {*folder.iterdir()} - {*kept}:
        if re.fullmatch(pattern, path.name) and path.is_file() and not path.is_symlink():
            with suppress(OSError), path.open("rb") as file:  # the new export is whole regardless
                if file.read(len(start)) == start:
                    path.unlink()


def _checked_maps(maps: Any, shape: tuple[int, ...]) -> Fields:
    if not isinstance(maps, Mapping):
        raise DfcError('maps must be a dict of arrays by name, as in {"activation": times}.')
    arrays = {str(name): np.asarray(values) for name, values in maps.items()}
    for name, array in arrays.items():
        if array.shape != shape or array.dtype.kind not in "biuf":
            raise DfcError(
                f"The map {name!r} has shape {array.shape} and type {array.dtype}. "
                f"Give numbers in the tissue's shape, {shape}."
            )
    return arrays


def _write_xml(path: Path, root: Element) -> None:
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _words(numbers: Any) -> str:
    return " ".join(map(str, numbers))


def _text(name: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", name)
