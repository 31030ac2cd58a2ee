"""NumPy's .npz files, written and read in bounded memory."""

import os
import struct
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from dfc.cardiac.sim import storage
from dfc.util.files import replacing
from dfc.util.progress import progress

LOCAL_HEADER = struct.Struct("<26x2H")  # of a zip member: the sizes of its name and its extra field
ZIP64_FIELD = 20  # bytes that zipfile adds to the extra field
PADDING_FIELD = struct.Struct("<2H")  # a tag that readers skip, and a size
PADDING_TAG = 0xD935
ALIGNMENT = 64


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, NDArray[Any]]) -> None:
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
                for _, rows in storage.blocks(np.atleast_1d(array)):
                    advance(member.write(rows.tobytes()))


def _aligned(name: str, position: int) -> zipfile.ZipInfo:
    """A member whose numbers start on a boundary, where they are quick to read in place."""
    info = zipfile.ZipInfo(name)
    used = position + LOCAL_HEADER.size + len(name.encode()) + ZIP64_FIELD + PADDING_FIELD.size
    padding = -used % ALIGNMENT
    info.extra = PADDING_FIELD.pack(PADDING_TAG, padding) + bytes(padding)
    return info


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._zip = zipfile.ZipFile(file)

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._zip.namelist()

    def read(self, name: str) -> NDArray[Any]:
        """The whole array, checked against its checksum."""
        with self._zip.open(f"{name}.npy") as member:
            return npy.read_array(member, allow_pickle=False)

    def view(self, name: str) -> NDArray[Any]:
        """The same, except that a large array of float64 stays in the file."""
        info = self._zip.getinfo(f"{name}.npy")
        if info.file_size <= storage.IN_MEMORY or info.compress_type != zipfile.ZIP_STORED:
            return self.read(name)
        self._file.seek(info.header_offset)
        self._file.seek(sum(LOCAL_HEADER.unpack(self._file.read(LOCAL_HEADER.size))), os.SEEK_CUR)
        npy.read_magic(self._file)
        shape, fortran_order, dtype = npy.read_array_header_1_0(self._file)
        if fortran_order or dtype != np.float64:
            return self.read(name)
        return storage.mapped(self._file, self._file.tell(), shape, dtype)
