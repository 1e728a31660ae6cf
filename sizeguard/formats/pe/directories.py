"""The debug directory and the load configuration, which point at further bytes."""

import struct
from typing import NamedTuple

from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import extent

_DEBUG_ENTRY = struct.Struct("<12xIIII")
# By pointer size: GuardCFFunctionTable, GuardCFFunctionCount and GuardFlags.
_GUARD_FIELDS = {4: struct.Struct("<80xIII"), 8: struct.Struct("<128xQQI")}
_SAFE_SEH_FIELDS = struct.Struct("<64xII")


class DebugRecord(NamedTuple):
    type: int
    rva: int  # 0 if it is not loaded
    offset: int
    content: memoryview


def debug_records(image: Image) -> list[DebugRecord]:
    place = image.directory(Directory.DEBUG)
    size = len(place) - len(place) % _DEBUG_ENTRY.size
    table = image.view(place.start, size, "the debug directory")
    records = []
    for record_type, size, rva, offset in _DEBUG_ENTRY.iter_unpack(table):
        if size and rva:
            content = image.view(rva, size, "a debug record")
        elif size and offset:
            content = extent(image.coff.data, offset, size, "a debug record")
        else:
            continue
        records.append(DebugRecord(record_type, rva, offset, content))
    return records


def load_config_spans(image: Image) -> list[range]:
    """Return the RVAs of the structure, and of its lists of valid call targets and handlers."""
    place = image.directory(Directory.LOAD_CONFIG)
    if not place:
        return []
    rest = image.rest(place.start, "the load configuration")
    # It has grown over the years, and its own size field is the true one.
    config = rest[: int.from_bytes(rest[:4], "little")]
    lists = []
    guard = _GUARD_FIELDS[image.pointer_size]
    if len(config) >= guard.size:
        address, count, flags = guard.unpack_from(config)
        lists.append((address - image.base, count * (4 + (flags >> 28))))
    if image.coff.arch == "x86" and len(config) >= _SAFE_SEH_FIELDS.size:
        address, count = _SAFE_SEH_FIELDS.unpack_from(config)
        lists.append((address - image.base, count * 4))
    places = [(place.start, len(config)), *lists]
    return [range(rva, rva + size) for rva, size in places if rva > 0]
