"""The class of each range of a Mach-O file, __LINKEDIT included."""

import struct

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS, Region
from sizeguard.formats.macho.bounds import Blob, Bounds
from sizeguard.formats.macho.classes import BLOB_CLASSES
from sizeguard.formats.macho.image import Image
from sizeguard.formats.macho.nlist import Nlist
from sizeguard.snapshot.model import ByteClass


def map_regions(bounds: Bounds, image: Image, symbols: Nlist) -> list[Region]:
    """Return regions in file order. None overlaps another."""
    regions = [Region(0, bounds.header_size, ByteClass.HEADERS, "[headers]")]
    for section in image.sections:
        address = section.address if section.loaded else NO_ADDRESS
        regions.append(
            Region(section.offset, section.file_size, section.kind, section.name, address)
        )
        kind = ByteClass.DEBUG if section.kind is ByteClass.DEBUG else ByteClass.RELOCATIONS
        place = section.relocations
        regions.append(Region(place.start, len(place), kind, "[relocations]"))

    label = "[tables]" if image.kind == "object" else "__LINKEDIT"
    for blob, place in bounds.blobs.items():
        offset = place.start
        for kind, size in _shares(bounds, blob, symbols).items():
            regions.append(Region(offset, size, kind, label))
            offset += size
    return _merged(regions)


def _shares(bounds: Bounds, blob: Blob, symbols: Nlist) -> dict[ByteClass, int]:
    """Return a table's bytes by class. Where classes interleave, only the amounts are true."""
    content = bounds.blob(blob)
    if blob is Blob.SYMBOLS:
        return symbols.entry_bytes()
    if blob is Blob.STRINGS:
        names = symbols.name_bytes()
        return {**names, ByteClass.PADDING: len(content) - sum(names.values())}
    if blob is Blob.CHAINED_FIXUPS:
        # It ends with the imports and their names, which older files keep in the bind tables.
        (imports_offset,) = struct.unpack_from(bounds.prefix + "I", content, 8)
        chains = min(imports_offset, len(content)) or len(content)
        return {ByteClass.RELOCATIONS: chains, ByteClass.LINKAGE: len(content) - chains}
    return {BLOB_CLASSES[blob]: len(content)}


def _merged(regions: list[Region]) -> list[Region]:
    merged: list[Region] = []
    end = 0
    for region in sorted((r for r in regions if r.size), key=lambda r: r.offset):
        if region.offset < end:
            raise damaged(f"{region.section} overlaps {merged[-1].section}")
        last = merged[-1] if merged and region.offset == end else None
        end = region.offset + region.size
        if (
            last
            and (last.kind, last.section) == (region.kind, region.section)
            and region.address == NO_ADDRESS
        ):
            merged[-1] = Region(last.offset, end - last.offset, last.kind, last.section)
        else:
            merged.append(region)
    return merged
