"""Universal files: a big-endian table of slices, one for each architecture."""

import struct

from sizeguard.errors import damaged
from sizeguard.formats.records import extent

# By magic: fat_arch and fat_arch_64, reduced to offset and size.
_FAT_ARCH = {0xCAFEBABE: struct.Struct(">8xII4x"), 0xCAFEBABF: struct.Struct(">8xQQ8x")}
_HEADER_SIZE = 8


def slices(data: memoryview) -> list[memoryview]:
    """Return the slices in table order. Each is a thin image or a static library."""
    magic, count = struct.unpack(">II", extent(data, 0, _HEADER_SIZE, "the universal header"))
    if magic not in _FAT_ARCH:
        raise damaged("it has no universal header")
    if count == 0:
        raise damaged("its universal header lists no architecture")
    record = _FAT_ARCH[magic]
    table = extent(data, _HEADER_SIZE, count * record.size, "the table of architectures")
    places = list(record.iter_unpack(table))
    found = [
        extent(data, offset, size, f"slice {number} of {count}")
        for number, (offset, size) in enumerate(places, 1)
    ]
    taken = _HEADER_SIZE + len(table)
    for offset, size in sorted(places):
        if size == 0:
            raise damaged("one of its slices is empty")
        if offset < taken:
            raise damaged("its slices overlap each other or the header")
        taken = offset + size
    return found
