"""The class of each range of a PE file, with the data directories carved out of their sections."""

from collections import Counter

from sizeguard.formats.layout import Region
from sizeguard.formats.pe.coff import Coff
from sizeguard.formats.pe.directories import DebugRecord
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.snapshot.model import ByteClass, Section

# Neighbouring tables of one class are joined across their alignment.
_LARGEST_ALIGNMENT_GAP = 7


def carve(image: Image, spans: dict[ByteClass, list[range]]) -> list[Region]:
    """Turn ranges of RVAs into regions, leaving out what has no bytes in the file."""
    regions = []
    for kind, places in spans.items():
        for start, stop in _joined(places):
            while start < stop and (section := image.section_at(start)):
                end = min(stop, section.address + section.file_size)
                offset = section.offset + start - section.address
                regions.append(Region(offset, end - start, kind, section.name, start))
                start = end
    return regions


def _joined(places: list[range]) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, stop in sorted((place.start, place.stop) for place in places if place):
        if joined and start <= joined[-1][1] + _LARGEST_ALIGNMENT_GAP:
            joined[-1][1] = max(joined[-1][1], stop)
        else:
            joined.append([start, stop])
    return joined


def symbol_regions(coff: Coff) -> list[Region]:
    """Without symbols, the string table is there only for long section names."""
    size = len(coff.symbols) + len(coff.strings)
    if not size:
        return []
    if not coff.symbols:
        return [Region(coff.strings.start, size, ByteClass.HEADERS, "[headers]")]
    return [Region(coff.symbols.start, size, ByteClass.STATIC_SYMBOLS, "[symbols]")]


def outer_regions(image: Image, debug: list[DebugRecord]) -> list[Region]:
    """Return the headers, the whole sections, and what follows them."""
    coff = image.coff
    regions = [Region(0, coff.header_size, ByteClass.HEADERS, "[headers]")]
    regions += [Region(s.offset, s.used, s.kind, s.name, s.address) for s in image.stored]
    regions += [
        Region(s.offset + s.used, s.file_size - s.used, ByteClass.PADDING, s.name)
        for s in image.stored
        if s.file_size > s.used
    ]
    regions += symbol_regions(coff)
    regions += [
        Region(record.offset, len(record.content), ByteClass.DEBUG, "[debug]")
        for record in debug
        if not record.rva
    ]
    overlay_at = max(region.offset + region.size for region in regions)
    overlay_end = len(coff.data)
    if signed := image.directory(Directory.CERTIFICATE):
        regions.append(Region(signed.start, len(signed), ByteClass.RESOURCES, "[certificate]"))
        if signed.stop == overlay_end:
            overlay_end = signed.start
    if any(coff.data[overlay_at:overlay_end]):
        regions.append(Region(overlay_at, overlay_end - overlay_at, ByteClass.OTHER, "[overlay]"))
    return regions


def declared_sections(coff: Coff, carved: list[Region]) -> list[Section]:
    """Give each section the class of most of its bytes."""
    by_name: dict[str, list[Region]] = {}
    for region in carved:
        by_name.setdefault(region.section, []).append(region)
    sections = []
    for section in coff.sections:
        shares = Counter({section.kind: section.used})
        for region in by_name.get(section.name, ()):
            if 0 <= region.offset - section.offset < section.used:
                shares[region.kind] += region.size
                shares[section.kind] -= region.size
        kind = shares.most_common(1)[0][0]
        vm_size = 0 if section.kind is ByteClass.DEBUG else section.size
        sections.append(Section(section.name, kind, section.file_size, vm_size))
    return sections
