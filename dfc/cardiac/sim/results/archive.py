"""NumPy's .npz files, written and read in bounded memory."""

import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dfc.cardiac.sim.results import disk_arrays
from dfc.util.files import replacing
from dfc.util.progress import progress

ALIGNMENT = 64  # bytes, as in a .npy file
CHECKED_BYTES = 1 << 20  # read at once
LARGE_STATES = 1 << 26  # bytes, beyond which a result's states or points are left in its file
PADDING_TAG = b"\x35\xd9"  # of the zip extra field that is registered for alignment


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Writes arrays uncompressed, a block at a time. The file appears only once it is whole."""
    with (
        progress(f"Writing {path}", sum(array.nbytes for array in arrays.values())) as advance,
        replacing(path) as draft,
        draft.open("wb") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, array in arrays.items():
            info = _aligned(f"{name}.npy", file.tell())
            with archive.open(info, "w", force_zip64=True) as member:
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                npy.write_array_header_1_0(member, header)
                for _, rows in disk_arrays.blocks(np.atleast_1d(array)):
                    advance(member.write(rows.tobytes()))


def _aligned(name: str, position: int) -> zipfile.ZipInfo:
    """A member whose data will start on a boundary, where it is quick to read in place."""
    info = zipfile.ZipInfo(name)
    info.CRC, info.extra = 0, PADDING_TAG + bytes(2)
    padding = -(position + len(info.FileHeader(zip64=True))) % ALIGNMENT
    info.extra = PADDING_TAG + padding.to_bytes(2, "little") + bytes(padding)
    return info


class Archive:
    """An open .npz file. Unlike `numpy.load`, it can memory-map a member."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._zip = zipfile.ZipFile(file)

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._zip.namelist()

    def read(self, name: str) -> NDArray[Any]:
        """The whole array, checked against its checksum."""
        with self._zip.open(f"{name}.npy") as member:
            return npy.read_array(member, allow_pickle=False)

    def checked(self, name: str, *, large: bool) -> NDArray[Any]:
        """The array, checked against its checksum. A `large` one is memory-mapped."""
        info = self._zip.getinfo(f"{name}.npy")
        if not large or info.compress_type != zipfile.ZIP_STORED:
            return self.read(name)
        with self._zip.open(info) as member:
            while member.read(CHECKED_BYTES):
                pass
        return self._mapped(name)

    def size(self, name: str) -> int:
        """About the bytes of an array."""
        return self._zip.getinfo(f"{name}.npy").file_size

    def view(self, name: str) -> NDArray[Any]:
        """The array, memory-mapped if it is a large one of numbers, and else read whole."""
        info = self._zip.getinfo(f"{name}.npy")
        if info.file_size <= disk_arrays.IN_MEMORY or info.compress_type != zipfile.ZIP_STORED:
            return self.read(name)
        return self._mapped(name)

    def _mapped(self, name: str) -> NDArray[Any]:
        with self._zip.open(
            f"{name}.npy"
        ):  # this leaves the file at the start of the member's data
            npy.read_magic(self._file)
            shape, fortran_order, dtype = npy.read_array_header_1_0(self._file)
        if fortran_order or dtype not in (np.float64, np.uint64):
            return self.read(name)
        return disk_arrays.mapped(self._file, self._file.tell(), shape, dtype)
