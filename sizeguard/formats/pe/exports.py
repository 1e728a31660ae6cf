"""The export directory: a table of slots, and names that point at slots."""

import struct

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS, SymbolTable
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import column, table_names, text
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.limits import Limit

_HEADER = struct.Struct("<12x7I")
_SLOT_SIZE, _POINTER_SIZE, _ORDINAL_SIZE = 4, 4, 2


class Exports:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._place = image.directory(Directory.EXPORTS)
        header = bytes(_HEADER.size)
        if self._place:
            header = bytes(image.view(self._place.start, _HEADER.size, "the export directory"))
        name_at, self._first_ordinal, slots, names, *tables_at = _HEADER.unpack(header)
        sizes = (slots * _SLOT_SIZE, names * _POINTER_SIZE, names * _ORDINAL_SIZE)
        tables = list(zip(tables_at, sizes, strict=True))
        slot_table, self._pointers, self._ordinals = (
            image.view(at, size, "an export table") for at, size in tables
        )
        Limit.SYMBOLS.enforce(slots)
        self._slots = column(slot_table, _SLOT_SIZE, 0, "I", "little")
        self.count = len(self._slots) - self._slots.count(0)
        self.dll_name = text(image.string(name_at, "the DLL's name")) if name_at else None
        self.spans = [self._place, *(range(at, at + size) for at, size in tables)]

    def table(self) -> SymbolTable:
        """Return a row for each used slot. Of several names for one slot, the first is shown."""
        names, name_costs = self._names()
        slots = column(self._ordinals, _ORDINAL_SIZE, 0, "H", "little")
        if max(slots, default=-1) >= len(self._slots):
            raise damaged("an export's name points outside the export table")
        slot_names: dict[int, str] = {}
        costs = [_SLOT_SIZE] * len(self._slots)
        for slot, name, cost in zip(slots, names, name_costs, strict=True):
            slot_names.setdefault(slot, name)
            costs[slot] += _POINTER_SIZE + _ORDINAL_SIZE + cost
        used = [slot for slot, rva in enumerate(self._slots) if rva]
        return SymbolTable(
            names=[slot_names.get(s) or f"ordinal#{self._first_ordinal + s}" for s in used],
            addresses=[self._address(self._slots[slot]) for slot in used],
            sizes=[0] * len(used),
            costs=[costs[slot] for slot in used],
        )

    def _address(self, rva: int) -> int:
        if rva in self._place:  # a forwarder: the name of another DLL's export
            return NO_ADDRESS
        if self._image.coff.arch == "arm":
            section = self._image.section_at(rva)
            if section and section.kind is ByteClass.CODE:
                return rva & ~1  # the Thumb bit
        return rva

    def _names(self) -> tuple[list[str], list[int]]:
        pointers = column(self._pointers, _POINTER_SIZE, 0, "I", "little")
        if not pointers:
            return [], []
        first, last = min(pointers), max(pointers)
        end = last + len(self._image.string(last, "an export's name")) + 1
        strings = self._image.view(first, end - first, "the table of export names")
        names, costs = table_names(strings, [pointer - first for pointer in pointers])
        inside = first in self._place and end <= self._place.stop
        return names, costs if inside else [0] * len(costs)
