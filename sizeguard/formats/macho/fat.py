"""The table of architectures that starts a fat file."""

import struct
from typing import NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.records import extent

HEADER_SIZE = 8
# By magic: fat_arch and fat_arch_64.
_RECORDS = {0xCAFEBABE: struct.Struct(">8sIII"), 0xCAFEBABF: struct.Struct(">8sQQI4x")}


class Slice(NamedTuple):
    cpu: bytes  # its type and subtype
    offset: int
    size: int
    align: int  # as a power of two


def read_table(data: memoryview) -> tuple[struct.Struct, list[Slice]]:
    """Return the layout of an entry, and the entries, which are disjoint and lie in the file."""
    magic, count = struct.unpack(">II", extent(data, 0, HEADER_SIZE, "the universal header"))
    if magic not in _RECORDS:
        raise damaged("it has no universal header")
    if count == 0:
        raise damaged("its universal header lists no architecture")
    record = _RECORDS[magic]
    table = extent(data, HEADER_SIZE, count * record.size, "the table of architectures")
    slices = list(map(Slice._make, record.iter_unpack(table)))
    for number, entry in enumerate(slices, 1):
        extent(data, entry.offset, entry.size, f"slice {number} of {count}")
    taken = HEADER_SIZE + len(table)
    for offset, size in sorted((entry.offset, entry.size) for entry in slices):
        if size == 0:
            raise damaged("one of its slices is empty")
        if offset < taken:
            raise damaged("its slices overlap each other or the header")
        taken = offset + size
    return record, slices
