"""The sizes of types. A variable's record has no size of its own."""

import struct
from functools import cached_property

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.pdb.codeview import read_records
from sizeguard.formats.pdb.streams import TYPES, Streams, stream_bytes
from sizeguard.formats.tables import Column, as_sizes

_HEADER = struct.Struct("<4xII4xI")
_LF_MODIFIER, _LF_POINTER, _LF_ARRAY, _LF_ENUM = 0x1001, 0x1002, 0x1503, 0x1507
# LF_CLASS, LF_STRUCTURE and LF_UNION, with the offset of the size.
_AGGREGATES = {0x1504: 16, 0x1505: 16, 0x1506: 8}
_FORWARD_REFERENCE, _HAS_UNIQUE_NAME = 0x80, 0x200
_LF_NUMERIC = 0x8000  # a smaller number stands for itself; the others announce a width
_NUMBER_WIDTHS = {0x8000: 1, 0x8001: 2, 0x8002: 2, 0x8003: 4, 0x8004: 4, 0x8009: 8, 0x800A: 8}
_FIRST_RECORD = 0x1000  # a lower index is a built-in type, or by its second byte a pointer to one
_POINTER_SIZES = {4: 4, 6: 8}
_BUILT_IN_SIZES = {
    kind: size
    for size, kinds in {
        1: (0x10, 0x20, 0x30, 0x68, 0x69, 0x70, 0x7C),
        2: (0x11, 0x21, 0x31, 0x46, 0x71, 0x72, 0x73, 0x7A),
        4: (0x08, 0x12, 0x22, 0x32, 0x40, 0x74, 0x75, 0x7B),
        8: (0x13, 0x23, 0x33, 0x41, 0x76, 0x77),
        16: (0x14, 0x24, 0x43, 0x78, 0x79),
    }.items()
    for kind in kinds
}
_DEEPEST = 8  # as for a const enum; only a damaged type leads back to itself


class Types:
    def __init__(self, streams: Streams) -> None:
        stream = streams.read(TYPES)
        header = stream_bytes(stream, 0, _HEADER.size, "the header of its types")
        header_size, self._first, size = _HEADER.unpack(header)
        self._records = read_records(stream_bytes(stream, header_size, size, "its table of types"))

    def sizes(self, indexes: Column) -> Column:
        """0 where the size is not known."""
        distinct, rows = np.unique(indexes, return_inverse=True)
        try:
            return as_sizes([self._size(index) for index in distinct.tolist()])[rows]
        except struct.error as error:
            raise damaged("the record of a type is too short for its kind") from error

    def _size(self, index: int, depth: int = 0) -> int:
        if index < _FIRST_RECORD:
            return _POINTER_SIZES.get(index >> 8) or _BUILT_IN_SIZES.get(index, 0)
        data, starts, ends, kinds = self._records
        if depth > _DEEPEST or not 0 <= (row := index - self._first) < len(kinds):
            return 0
        kind, fields = int(kinds[row]), data[starts[row] : ends[row]]
        if kind in (_LF_MODIFIER, _LF_ENUM):
            (underlying,) = struct.unpack_from("<I", fields, 4 if kind == _LF_ENUM else 0)
            return self._size(underlying, depth + 1)
        if kind == _LF_POINTER:
            return int(struct.unpack_from("<I", fields, 4)[0] >> 13 & 0x3F)
        if kind == _LF_ARRAY:
            return _number(fields, 8)[0]
        if kind in _AGGREGATES:
            size, name = _aggregate(kind, fields)
            return size or self._defined.get(name, 0)
        return 0

    @cached_property
    def _defined(self) -> dict[bytes, int]:
        """By name, for a record that only declares its type. 0 if the definitions disagree."""
        records = self._records.of_kind(_AGGREGATES)
        data, *columns = records.only(np.flatnonzero(~records.numbers(2, 2) & _FORWARD_REFERENCE))
        sizes: dict[bytes, int] = {}
        for start, end, kind in zip(*(column.tolist() for column in columns), strict=True):
            size, name = _aggregate(kind, data[start:end])
            if sizes.setdefault(name, size) != size:
                sizes[name] = 0
        return sizes


def _aggregate(kind: int, fields: bytes) -> tuple[int, bytes]:
    """Return the size, which is 0 in a declaration, and the most exact name."""
    size, end = _number(fields, _AGGREGATES[kind])
    name, _, rest = fields[end:].partition(b"\0")
    is_unique = int.from_bytes(fields[2:4], "little") & _HAS_UNIQUE_NAME
    return size, rest.partition(b"\0")[0] if is_unique else name


def _number(fields: bytes, at: int) -> tuple[int, int]:
    """Return the value and the position after it."""
    (leaf,) = struct.unpack_from("<H", fields, at)
    if leaf < _LF_NUMERIC:
        return leaf, at + 2
    end = at + 2 + _NUMBER_WIDTHS.get(leaf, 0)
    return int.from_bytes(fields[at + 2 : end], "little"), end
