"""A PDB is a file system of numbered streams, each scattered over blocks of one size."""

import struct
from itertools import accumulate, pairwise
from uuid import UUID

from sizeguard.errors import ContentError, damaged
from sizeguard.formats.records import c_string, column, extent

INFO, TYPES, DBI = 1, 2, 3
NO_STREAM = 0xFFFF
_MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
_SUPERBLOCK = struct.Struct("<32sI4xII4x")
_BLOCK_SIZES = [1 << power for power in range(9, 17)]
_DELETED = 0xFFFFFFFF


class Streams:
    """Raises ContentError unless every stream lies in the file."""

    def __init__(self, data: memoryview) -> None:
        header = extent(data, 0, _SUPERBLOCK.size, "its header")
        magic, block_size, block_count, directory_size = _SUPERBLOCK.unpack(header)
        if magic != _MAGIC:
            raise ContentError(
                "is a PDB whose container is not MSF 7.00", "pass the PDB as the linker wrote it"
            )
        if block_size not in _BLOCK_SIZES:
            raise damaged(f"its block size is {block_size:,}")
        self._data = extent(data, 0, block_count * block_size, "its last block")
        self._block_size: int = block_size
        if not 4 <= directory_size <= len(self._data):
            raise damaged("its directory of streams has an impossible size")
        # The header lists the blocks that list the blocks of the directory.
        list_size = 4 * self._block_count(directory_size)
        roots = extent(data, len(header), 4 * self._block_count(list_size), "its header")
        listed = self._joined(_numbers(roots), list_size)
        directory = _numbers(self._joined(_numbers(listed), directory_size))
        self._sizes = [0 if size == _DELETED else size for size in directory[1 : directory[0] + 1]]
        self._blocks = directory[directory[0] + 1 :]
        self._firsts = list(accumulate(map(self._block_count, self._sizes), initial=0))
        if len(self._sizes) < directory[0] or self._firsts[-1] > len(self._blocks):
            raise damaged("its directory ends in the middle of a stream")
        if self._firsts[-1] > block_count:
            raise damaged("its streams overlap")

    def size(self, index: int) -> int:
        if index == NO_STREAM:
            return 0
        if index >= len(self._sizes):
            raise damaged(f"it refers to stream {index:,}, but has only {len(self._sizes):,}")
        return self._sizes[index]

    def read(self, index: int, longest: int = _DELETED) -> memoryview:
        """Return the start of a stream, or all of it."""
        if not (size := min(self.size(index), longest)):
            return memoryview(b"")
        first = self._firsts[index]
        return self._joined(self._blocks[first : first + self._block_count(size)], size)

    def _block_count(self, size: int) -> int:
        return -(-size // self._block_size)

    def _joined(self, blocks: list[int], size: int) -> memoryview:
        step = self._block_size
        if max(blocks) * step >= len(self._data):
            raise damaged("one of its streams lies outside the file")
        if all(after == before + 1 for before, after in pairwise(blocks)):
            return self._data[blocks[0] * step :][:size]
        return memoryview(b"".join([self._data[n * step : (n + 1) * step] for n in blocks]))[:size]


def build_id(streams: Streams) -> str | None:
    """Return the GUID and age as the PE reader spells them, or None if no linker wrote this PDB.

    The age is that of the DBI stream: tools that add source links raise the other one.
    """
    info = stream_bytes(streams.read(INFO, 28), 12, 16, "its GUID")
    if not streams.size(DBI):
        return None
    age = int.from_bytes(stream_bytes(streams.read(DBI, 12), 8, 4, "its age"), "little")
    return f"{UUID(bytes_le=bytes(info)).hex}{age:x}"


def stream_named(streams: Streams, name: str) -> memoryview:
    """Empty if there is none. The names follow the GUID, and then a hash table of their streams."""
    info, what = streams.read(INFO), "its list of named streams"

    def number(at: int) -> int:
        return int.from_bytes(stream_bytes(info, at, 4, what), "little")

    names = stream_bytes(info, 32, number(28), what)
    count, at = number(32 + len(names)), 40 + len(names)
    for _ in ("used slots", "deleted slots"):
        at += 4 + 4 * number(at)
    for offset, index in struct.iter_unpack("<II", stream_bytes(info, at, 8 * count, what)):
        if c_string(names, offset, len(name) + 1) == name:
            return streams.read(index)
    return memoryview(b"")


def stream_bytes(stream: memoryview, offset: int, size: int, what: str) -> memoryview:
    """As `extent`, but the file is known to be whole, so a short stream is damage."""
    if min(offset, size) < 0 or offset + size > len(stream):
        raise damaged(f"{what} lies outside its stream")
    return stream[offset : offset + size]


def _numbers(table: memoryview) -> list[int]:
    return column(table, 4, 0, "I", "little")
