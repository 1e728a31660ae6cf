"""The places that base relocations and an object file's relocations patch."""

import struct

from sizeguard.errors import damaged
from sizeguard.formats.layout import Relocations
from sizeguard.formats.pe.coff import RELOCATION_SIZE, Coff
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import column
from sizeguard.snapshot.model import ByteClass

_BLOCK_HEADER = struct.Struct("<II")
_ENTRY_SIZE = 2


def base_relocations(image: Image) -> Relocations:
    place = image.directory(Directory.BASE_RELOCATIONS)
    rest = image.view(place.start, len(place), "the table of base relocations")
    addresses = []
    while len(rest) >= _BLOCK_HEADER.size:
        page, size = _BLOCK_HEADER.unpack_from(rest)
        if size == 0:
            break
        if not _BLOCK_HEADER.size <= size <= len(rest):
            raise damaged("a block of base relocations has an impossible size")
        entries = column(rest[_BLOCK_HEADER.size : size], _ENTRY_SIZE, 0, "H", "little")
        # An entry of type 0 only fills up the block.
        addresses += [page + (entry & 0xFFF) for entry in entries if entry >> 12]
        rest = rest[size:]
    return Relocations(addresses, _ENTRY_SIZE)


def section_relocations(coff: Coff) -> Relocations:
    addresses = []
    for section in coff.sections:
        if section.kind is not ByteClass.DEBUG:
            table = coff.data[section.relocations.start : section.relocations.stop]
            addresses += [section.address + at for (at,) in struct.iter_unpack("<I6x", table)]
    return Relocations(addresses, RELOCATION_SIZE)
