"""This module compares answers that are arrays: .npy files, .npz files of several, and raw binary."""

import contextlib
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from sweeper.answers.tally import Incomparable, Tally, Tolerance, UnreadableAnswer, Values, sizes_of_differences
from sweeper.errors import SweeperError

_ELEMENTS_PER_PIECE = 1 << 16  # a piece and its working copies then take a few megabytes
_NPY_START = np.lib.format.MAGIC_PREFIX
_NPZ_START = b"PK\x03\x04"  # that of any zip file
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError)  # reading a damaged member may raise any of these
_NUMERIC_KINDS = "biufc"
_BFLOAT16 = "bfloat16"  # NumPy lacks it. It is the upper half of a float32
_SIZELESS_TYPES = ("bool", "half", "double")


def element_type(name: str) -> np.dtype[Any]:
    """Return the type in which a raw file's elements are stored. Raise if the name is not that of a type."""
    if name == _BFLOAT16:
        return np.dtype(np.uint16)
    # NumPy's float and int have 8 bytes, and C's have 4, so a name must leave no doubt.
    if re.fullmatch(r"[<>=]?[a-z]+[0-9]+", name) or name in _SIZELESS_TYPES:
        with contextlib.suppress(TypeError):
            if np.dtype(name).kind in _NUMERIC_KINDS:
                return np.dtype(name)
    raise SweeperError(f"'{name}' is not a type of number with its size, such as float32, bfloat16 or int64.")


@dataclass(frozen=True)
class StoredArray:
    """A stored array is a part of an open file."""

    file: IO[bytes]
    start: int  # the position of its first byte
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_raw: bool = False  # the file does not tell the array's shape, only its size
    is_column_major: bool = False
    is_bfloat16: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        return self.start + self.size * self.dtype.itemsize

    def pieces(self, *, column_major: bool) -> Iterator[Values]:
        """Yield the elements in one of the two orders. If the file has the other, all of it is read at once."""
        self.file.seek(self.start)
        if column_major == self.is_column_major:
            for start in range(0, self.size, _ELEMENTS_PER_PIECE):
                yield self._read(min(_ELEMENTS_PER_PIECE, self.size - start))
            return
        stored_shape = self.shape[::-1] if self.is_column_major else self.shape
        transposed = self._read(self.size).reshape(stored_shape).T
        for start in range(0, self.size, _ELEMENTS_PER_PIECE):
            yield transposed.flat[start : start + _ELEMENTS_PER_PIECE]

    def _read(self, count: int) -> Values:
        content = self.file.read(count * self.dtype.itemsize)
        values = np.frombuffer(content, self.dtype)
        return (values.astype(np.uint32) << 16).view(np.float32) if self.is_bfloat16 else values


Arrays = dict[str, StoredArray]  # by name


def open_arrays(path: Path, dtype: str | None, files: contextlib.ExitStack) -> Arrays | None:
    """Return the arrays in a file, or None if it is not NumPy's and there is no `dtype`. `files` closes it later."""
    file = files.enter_context(path.open("rb"))
    start = file.read(len(_NPY_START))
    file.seek(0)
    try:
        if start == _NPY_START:
            return _saved_in_turn(file, path.stat().st_size)
        if start.startswith(_NPZ_START) and zipfile.is_zipfile(path):
            archive = files.enter_context(zipfile.ZipFile(file))
            arrays = {}
            for member in archive.infolist():
                opened = files.enter_context(archive.open(member))
                arrays[member.filename.removesuffix(".npy")] = _after_header(opened, member.file_size)
            return arrays
    except (ValueError, TokenError, *ZIP_ERRORS) as error:
        raise UnreadableAnswer(f"is not a whole .npy or .npz file ({error})") from None
    return {"": _raw_array(file, path.stat().st_size, dtype)} if dtype else None


def _saved_in_turn(file: IO[bytes], byte_count: int) -> Arrays:
    """Return the arrays of a .npy file. It has several if numpy.save was given the same open file several times."""
    arrays: Arrays = {}
    while file.tell() < byte_count:
        array = _after_header(file, byte_count)
        arrays[f"array {len(arrays) + 1}"] = array
        file.seek(array.end)
    return arrays


def _after_header(file: IO[bytes], byte_count: int) -> StoredArray:
    """Read the next header in a .npy file of this size. Nothing in it is unpickled."""
    major_version, _ = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if major_version == 1 else np.lib.format.read_array_header_2_0
    shape, is_column_major, dtype = read_header(file)
    if dtype.kind not in _NUMERIC_KINDS:
        raise UnreadableAnswer(f"holds values of the type {dtype}, which are not numbers")
    if any(length < 0 for length in shape):
        raise UnreadableAnswer(f"has the impossible shape {shape}")
    array = StoredArray(file=file, start=file.tell(), dtype=dtype, shape=shape, is_column_major=is_column_major)
    if array.end > byte_count:
        raise UnreadableAnswer(f"ends before all its {array.size:,} values")
    return array


def _raw_array(file: IO[bytes], byte_count: int, name: str) -> StoredArray:
    dtype = element_type(name)
    size, spare_bytes = divmod(byte_count, dtype.itemsize)
    if spare_bytes:
        raise UnreadableAnswer(f"has {byte_count:,} bytes, which is no whole number of {name} values")
    return StoredArray(file=file, start=0, dtype=dtype, shape=(size,), is_raw=True, is_bfloat16=name == _BFLOAT16)


def difference_of_arrays(actual: Arrays, expected: Arrays, tolerance: Tolerance) -> str | None:
    """Return how the first array that differs does so, or None. Two lone arrays need not have the same name."""
    if len(actual) == len(expected) == 1:
        return _difference_of_pair(next(iter(actual.values())), next(iter(expected.values())), tolerance)
    if actual.keys() != expected.keys():
        raise Incomparable(f"it has the arrays {sorted(actual)} and not {sorted(expected)}")
    for name, array in actual.items():
        try:
            difference = _difference_of_pair(array, expected[name], tolerance)
        except Incomparable as error:
            difference = str(error)
        if difference:
            return f"in {name}, {difference}"
    return None


def _difference_of_pair(actual: StoredArray, expected: StoredArray, tolerance: Tolerance) -> str | None:
    either_is_raw = actual.is_raw or expected.is_raw
    if either_is_raw and actual.size != expected.size:
        raise Incomparable(f"its shape is {actual.size:,} values and not {expected.size:,}")
    if not either_is_raw and actual.shape != expected.shape:
        raise Incomparable(f"its shape is {actual.shape} and not {expected.shape}")

    column_major = actual.is_column_major and expected.is_column_major
    pairs = zip(actual.pieces(column_major=column_major), expected.pieces(column_major=column_major), strict=True)
    tally = Tally()
    for actual_piece, expected_piece in pairs:
        # Most values are equal, and need no arithmetic. That cannot be told exactly where the types differ.
        is_alike = actual_piece.dtype == expected_piece.dtype
        doubtful = np.flatnonzero(actual_piece != expected_piece) if is_alike else np.arange(len(actual_piece))
        differs, sizes = sizes_of_differences(actual_piece[doubtful], expected_piece[doubtful], tolerance)
        positions = doubtful[differs]
        tally.add(len(actual_piece), positions, actual_piece[positions], expected_piece[positions], sizes[differs])

    shape = expected.shape if actual.is_raw else actual.shape

    def index_of(position: int) -> str:
        index = np.unravel_index(position, shape, order="F" if column_major else "C")
        return f"[{', '.join(map(str, index))}]"

    return tally.in_words(index_of)
