"""PE: remove the COFF symbol table and the DWARF sections that MinGW's linkers and Go leave.

No address changes. Windows refuses an image with a gap between its sections, so debug sections
that others follow give way to one section that has their addresses and no bytes in the file.
"""

import struct
from collections.abc import Iterator
from itertools import groupby, pairwise

from sizeguard.formats.pe.coff import DEBUG_PREFIXES, CoffSection
from sizeguard.formats.pe.directories import Exports
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.shrinking.stripping.rewriting import (
    Pieces,
    aligned,
    bytes_at,
    is_blank,
    is_blank_between,
    overlap,
    require,
    same_bytes,
)
from sizeguard.system.files import windows

_DISCARDABLE, _WRITE_OR_EXECUTE = 0x02000000, 0xA0000000
_FILLER = struct.Struct("<8sII20xI")
_FILLER_NAME, _FILLER_FLAGS = b".unused", 0x42000080  # readable, discardable and uninitialized
_PAGE, _FILE_ALIGNMENTS = 4096, [1 << shift for shift in range(9, 17)]
_USER_SUBSYSTEMS = {2, 3}  # windows and console
# From the start of the optional header, which the COFF header precedes.
_SECTION_COUNT_AT, _SYMBOLS_AT, _IMAGE_SIZE_AT, _CHECKSUM_AT = -18, -12, 56, 64
_RAW_DATA_AT = 20  # in a section's record
_DEBUG_ENTRY_SIZE, _DEBUG_POINTER_AT = 28, 24
_UNUSUAL = "its sections are not laid out as a linker leaves them"
_CHANGED = "stripping would have changed its "


def rewrite(data: memoryview) -> Pieces:
    image = Image(data)
    coff = image.coff
    going = {section for section in coff.sections if _is_removable(image, section)}
    if not coff.symbols and all(section.name == ".symtab" for section in going):
        return []
    staying = [section for section in coff.sections if section not in going]
    _require_plain(image, staying)
    _require_unused(image, going)

    offsets, end = {}, aligned(image.headers_size, image.file_alignment)
    body: Pieces = [bytes(end - image.headers_size)]
    for section in sorted((s for s in staying if s.file_size), key=lambda s: s.offset):
        offsets[section] = end
        end += section.file_size
    for section in offsets:
        body += _content(image, section, offsets)

    table, names, image_size = bytearray(), bytearray(), image.size
    for is_going, run in groupby(coff.sections, going.__contains__):
        sections = list(run)
        if not is_going:
            for section in sections:
                table += _record(image, section, offsets.get(section, 0), names)
        elif sections[-1] is coff.sections[-1]:
            image_size = sections[0].address
        else:
            start, stop = sections[0].address, _addresses(image, sections[-1]).stop
            table += _FILLER.pack(_FILLER_NAME, stop - start, start, _FILLER_FLAGS)
    if names:  # the string table follows a symbol table with no entries
        body.append(struct.pack("<I", 4 + len(names)) + names)

    header, optional = bytearray(data[: image.headers_size]), coff.optional_header
    header[optional.stop : coff.header_size] = table.ljust(coff.header_size - optional.stop, b"\0")
    struct.pack_into("<H", header, optional.start + _SECTION_COUNT_AT, len(table) // _FILLER.size)
    struct.pack_into("<II", header, optional.start + _SYMBOLS_AT, end if names else 0, 0)
    struct.pack_into("<I", header, optional.start + _IMAGE_SIZE_AT, image_size)
    if image.checksum:
        struct.pack_into("<I", header, optional.start + _CHECKSUM_AT, 0)
        checksum = _checksum([bytes(header), *body])
        struct.pack_into("<I", header, optional.start + _CHECKSUM_AT, checksum)
    return [bytes(header), *body]


def verify(old_data: memoryview, new_data: memoryview) -> None:
    old, new = Image(old_data), Image(new_data)
    table = range(old.coff.optional_header.stop, old.coff.header_size)
    freed = new_data[new.coff.header_size : table.stop]
    same_header = _fixed_header(old, table) == _fixed_header(new, table)
    require(same_header and is_blank(freed), _CHANGED + "headers")
    _require_plain(new, new.coff.sections)
    by_address = {section.address: section for section in new.coff.sections}
    for was in old.coff.sections:
        if _is_removable(old, was):
            continue
        now = by_address.pop(was.address, None)
        require(now and _fixed_record(old, was) == _fixed_record(new, now), _CHANGED + "sections")
        if now and was.file_size:
            pairs = zip(_between_pointers(old, was), _between_pointers(new, now), strict=True)
            require(all(same_bytes(*pair) for pair in pairs), _CHANGED + "code or data")
    fillers = {(section.flags, section.file_size) for section in by_address.values()}
    require(fillers <= {(_FILLER_FLAGS, 0)}, _CHANGED + "sections")
    require(_debug_targets(old) == _debug_targets(new), _CHANGED + "debug directory")
    at = new.coff.optional_header.start + _CHECKSUM_AT
    expected = old.checksum and _checksum([new_data[:at], bytes(4), new_data[at + 4 :]])
    require(new.checksum == expected, _CHANGED + "checksum")


def _is_removable(image: Image, section: CoffSection) -> bool:
    # Go keeps the symbol table in a section.
    is_symbols = section.name == ".symtab" and section.offset == image.coff.symbols.start
    is_inert = section.flags & (_DISCARDABLE | _WRITE_OR_EXECUTE) == _DISCARDABLE
    is_debug = is_symbols or section.name.startswith(DEBUG_PREFIXES)
    return is_debug and is_inert and section.file_size > 0


def _stored(section: CoffSection) -> range:
    return range(section.offset, section.offset + section.file_size)


def _addresses(image: Image, section: CoffSection) -> range:
    return range(section.address, section.address + aligned(section.size, image.section_alignment))


def _require_plain(image: Image, staying: list[CoffSection]) -> None:
    coff, alignment = image.coff, image.file_alignment
    is_signed = Directory.CERTIFICATE in image.directories
    require(not is_signed, "it is signed by a developer, and only they can sign it again")
    require(Directory.DOTNET not in image.directories, "it is a .NET assembly")
    require(image.subsystem in _USER_SUBSYSTEMS, "it is a driver or firmware")
    # With less, the file is mapped as it lies.
    require(image.section_alignment >= _PAGE and alignment in _FILE_ALIGNMENTS, _UNUSUAL)
    require(staying and coff.header_size <= image.headers_size <= len(coff.data), _UNUSUAL)
    mapped = [_addresses(image, section) for section in coff.sections]
    require(all(one and one.stop == other.start for one, other in pairwise(mapped)), _UNUSUAL)
    image_size = aligned(image.size, image.section_alignment)
    require(mapped[-1] and mapped[-1].stop == image_size, _UNUSUAL)
    stored = sorted((_stored(s) for s in staying if s.file_size), key=lambda place: place.start)
    require(not any(at % alignment for p in stored for at in (p.start, p.stop)), _UNUSUAL)
    loaded, symbols = [range(image.headers_size), *stored], [coff.symbols, coff.strings]
    require(all(one.stop <= other.start for one, other in pairwise(loaded)), _UNUSUAL)
    require(not any(overlap(place, table) for place in loaded for table in symbols), _UNUSUAL)
    known = [loaded[0], *map(_stored, coff.sections), *symbols]
    end = max(place.stop for place in known if place)
    is_padding = len(coff.data) <= aligned(end, alignment) and is_blank(coff.data[end:])
    require(is_padding, "it has data appended to it")
    require(is_blank_between(coff.data, known), "it has data between its sections")


def _require_unused(image: Image, going: set[CoffSection]) -> None:
    used = [image.entry_point, *Exports(image).slots, *_relocated_pages(image)]
    used += [at for place in image.directories.values() for at in (place.start, *place[-1:])]
    for section in filter(None, map(image.section_at, used)):
        require(section not in going, f"the loader uses its section {section.name}")
    for address in _debug_targets(image).values():
        is_kept = address and image.section_at(address) not in going
        require(is_kept, "it has a debug record outside its loaded sections")


def _relocated_pages(image: Image) -> Iterator[int]:
    place = image.directory(Directory.BASE_RELOCATIONS)
    table, at = image.view(place.start, len(place), "the table of relocations"), 0
    while at + 8 <= len(table):
        page, size = struct.unpack_from("<II", table, at)
        yield page
        at += max(size, 8)


def _debug_pointers(image: Image) -> range:
    """Where the debug directory holds a file offset, which is the one such place in a section."""
    place = image.directory(Directory.DEBUG)
    image.view(place.start, len(place), "the debug directory")
    return range(place.start + _DEBUG_POINTER_AT, place.stop - 3, _DEBUG_ENTRY_SIZE)


def _debug_targets(image: Image) -> dict[int, int]:
    """The address of the byte that each of those offsets stands for, or 0 if it has none."""
    targets = {}
    for at in _debug_pointers(image):
        address, offset = struct.unpack("<II", image.view(at - 4, 8, "the debug directory"))
        if offset:
            section = image.section_at(address)
            is_same = section and offset - section.offset == address - section.address
            targets[at] = address if is_same else 0
    return targets


def _between_pointers(image: Image, section: CoffSection) -> list[memoryview]:
    """Its bytes, cut where the debug directory has a file offset."""
    content, cuts = bytes_at(image.coff.data, _stored(section)), [-4, section.file_size]
    if image.section_at(image.directory(Directory.DEBUG).start) is section:
        cuts[1:1] = [at - section.address for at in _debug_targets(image)]
    return [content[start + 4 : stop] for start, stop in pairwise(cuts)]


def _content(image: Image, section: CoffSection, offsets: dict[CoffSection, int]) -> Pieces:
    first, *rest = _between_pointers(image, section)
    pieces: Pieces = [first]
    for address, after in zip(_debug_targets(image).values() if rest else (), rest, strict=True):
        holder = image.section_at(address) or section
        pieces += [struct.pack("<I", offsets[holder] + address - holder.address), after]
    return pieces


def _has_long_name(image: Image, section: CoffSection) -> bool:
    return section.record[0] == ord("/") and bool(image.coff.strings)


def _record(image: Image, section: CoffSection, offset: int, names: bytearray) -> bytearray:
    """Its entry in the new section table. A long name is added to `names`."""
    record = bytearray(section.record)
    struct.pack_into("<I", record, _RAW_DATA_AT, offset)
    if _has_long_name(image, section):
        is_plain = len(section.name) < 256 and "\\" not in section.name and section.name[:1] != "/"
        require(is_plain, "one of its sections has an unusual name")
        struct.pack_into("8s", record, 0, b"/%d" % (4 + len(names)))
        names += section.name.encode() + b"\0"
    return record


def _fixed_record(image: Image, section: CoffSection) -> tuple[object, ...]:
    name = section.name if _has_long_name(image, section) else section.record[:8]
    sizes, rest = section.record[8:_RAW_DATA_AT], section.record[_RAW_DATA_AT + 4 :]
    return name, sizes, rest, section.file_size


def _fixed_header(image: Image, table: range) -> bytearray:
    """The headers, with zeros in the section table and in the fields that locate things."""
    header = bytearray(image.coff.data[: image.headers_size])
    header[table.start : table.stop] = bytes(len(table))
    sizes = {_SECTION_COUNT_AT: 2, _SYMBOLS_AT: 8, _IMAGE_SIZE_AT: 4, _CHECKSUM_AT: 4}
    for at, size in sizes.items():
        struct.pack_into(f"{size}x", header, image.coff.optional_header.start + at)
    return header


def _checksum(pieces: Pieces) -> int:
    """The sum of the 16-bit words with each carry added back in, plus the length."""
    total = length = 0
    for piece in pieces:
        for window in windows(memoryview(piece)):
            total += int.from_bytes(window, "little") % 0xFFFF << 8 * (length % 2)
            length += len(window)
    return (total % 0xFFFF or 0xFFFF) + length & 0xFFFFFFFF
