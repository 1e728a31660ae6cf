"""The export directory: a table of slots, and names that point at slots."""

import struct

from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import column, text
from sizeguard.system.limits import Limit

_HEADER = struct.Struct("<12x7I")
SLOT_SIZE, POINTER_SIZE, ORDINAL_SIZE = 4, 4, 2


class Exports:
    def __init__(self, image: Image) -> None:
        self.place = image.directory(Directory.EXPORTS)
        header = bytes(_HEADER.size)
        if self.place:
            header = bytes(image.view(self.place.start, _HEADER.size, "the export directory"))
        name_at, self.first_ordinal, slots, names, *tables_at = _HEADER.unpack(header)
        sizes = (slots * SLOT_SIZE, names * POINTER_SIZE, names * ORDINAL_SIZE)
        tables = list(zip(tables_at, sizes, strict=True))
        slot_table, self.pointers, self.ordinals = (
            image.view(at, size, "an export table") for at, size in tables
        )
        Limit.SYMBOLS.enforce(slots)
        self.slots = column(slot_table, SLOT_SIZE, 0, "I", "little")
        self.count = len(self.slots) - self.slots.count(0)
        self.dll_name = text(image.string(name_at, "the DLL's name")) if name_at else None
        self.spans = [self.place, *(range(at, at + size) for at, size in tables)]
