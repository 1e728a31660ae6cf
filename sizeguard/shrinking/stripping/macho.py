"""Mach-O: remove local symbols, stabs and Go's __DWARF segment, and sign the file again.

The tables of __LINKEDIT keep their order and the padding between them, since Apple's tools refuse
any other layout. Those that shrink are replaced where they lie, and what follows moves up.
"""

import struct
from collections import Counter

import numpy as np

from sizeguard.formats.macho import MAGICS, fat
from sizeguard.formats.macho.commands import Blob, Segment
from sizeguard.formats.macho.image import Image
from sizeguard.shrinking.stripping.macho_signature import Signature
from sizeguard.shrinking.stripping.macho_symbols import REFERRING, Rows, Symbols
from sizeguard.shrinking.stripping.rewriting import (
    Pieces,
    aligned,
    bytes_at,
    is_blank,
    is_blank_between,
    require,
    same_bytes,
)

_LINKED_TYPES = {2, 6, 8}  # executables, libraries and bundles
_OTHER_TYPES = {1: "an object file", 10: "a debug file", 11: "a kernel extension"}
_ENCRYPTION_COMMANDS = {0x21, 0x2C}
# Any other load command might hold an offset into __LINKEDIT, or the number of a symbol.
_KNOWN_COMMANDS = {
    *(0x1, 0x19),  # segments
    *(0x2, 0xB, 0x16, 0x1D, 0x1E, 0x22, 0x26, 0x29, 0x2B, 0x2E, 0x33, 0x34),  # tables: see Blob
    *(0xC, 0xD, 0xE, 0xF, 0x12, 0x13, 0x14, 0x15, 0x18, 0x1C, 0x1F, 0x20, 0x23, 0x27),  # names
    *(0x4, 0x5, 0x11, 0x1A, 0x28),  # entry points
    *(0x1B, 0x24, 0x25, 0x2A, 0x2D, 0x2F, 0x30, 0x32, 0x39),  # the UUID, versions and options
    *_ENCRYPTION_COMMANDS,
}
_OBSOLETE = {Blob.CONTENTS, Blob.MODULES, Blob.REFERENCES}
_RESIZED = (Blob.SYMBOLS, Blob.STRINGS, Blob.SIGNATURE)
_SIGNATURE_ALIGNMENT, _LARGEST_SLICE_ALIGN = 16, 16
_COMMAND_COUNT_AT, _SEGMENT_SIZE_AT = 16, 24  # the second is after an address as well
_APPENDED = "it has data appended to it"
_UNUSUAL = "its segments and tables are not laid out as a linker leaves them"
_CHANGED = "stripping would have changed its "


def rewrite(data: memoryview) -> Pieces:
    if bytes(data[:4]) in MAGICS:
        return _rewrite_thin(data)
    record, slices = fat.read_table(data)
    places = [range(entry.offset, entry.offset + entry.size) for entry in slices]
    is_library = any(bytes(data[place.start :][:7]) == b"!<arch>" for place in places)
    require(not is_library, "it is a static library")
    rewritten = [_rewrite_thin(bytes_at(data, place)) for place in places]
    if not any(rewritten):
        return []
    end = fat.HEADER_SIZE + record.size * len(slices)
    require(max(place.stop for place in places) == len(data), _APPENDED)
    require(is_blank_between(data, [range(end), *places]), "it has data between its slices")
    body: Pieces = []
    for row, entry in sorted(enumerate(slices), key=lambda item: item[1].offset):
        is_aligned = entry.align <= _LARGEST_SLICE_ALIGN and not entry.offset % (1 << entry.align)
        require(is_aligned, "its slices are not aligned")
        pieces = rewritten[row] or [bytes_at(data, places[row])]
        offset, size = aligned(end, 1 << entry.align), sum(map(len, pieces))
        slices[row] = entry._replace(offset=offset, size=size)
        body += [bytes(offset - end), *pieces]
        end = offset + size
    return [data[: fat.HEADER_SIZE], *(record.pack(*entry) for entry in slices), *body]


def verify(old: memoryview, new: memoryview) -> None:
    if bytes(old[:4]) in MAGICS:
        _verify_thin(old, new)
        return
    require(old[: fat.HEADER_SIZE] == new[: fat.HEADER_SIZE], _CHANGED + "architectures")
    for was, now in zip(fat.read_table(old)[1], fat.read_table(new)[1], strict=True):
        require((was.cpu, was.align) == (now.cpu, now.align), _CHANGED + "architectures")
        require(not now.offset % (1 << now.align), _CHANGED + "alignment")
        before, after = old[was.offset :][: was.size], new[now.offset :][: now.size]
        if not same_bytes(before, after):
            _verify_thin(before, after)


def _rewrite_thin(data: memoryview) -> Pieces:
    image = Image(data)
    symbols = Symbols(image)
    rows = symbols.needed_rows()
    dwarf = _removable_dwarf(image, symbols, rows)
    if len(rows) == len(symbols.table) and not dwarf:
        return []
    _require_known(image)
    linkedit = _linkedit(image, dwarf)
    signed = image.blobs.get(Blob.SIGNATURE)
    signature = Signature(data, signed) if signed else None
    tables = symbols.tables_with(rows) if len(symbols.table) else {}
    edits = [(image.blobs[blob], table) for blob, table in tables.items()]
    if dwarf:  # __LINKEDIT moves by whole pages
        gap = range(dwarf.place.start, linkedit.place.start)
        edits.append((gap, bytes(len(gap) % _page_size(image))))
    edits.sort(key=lambda edit: edit[0].start)

    def moved(offset: int) -> int:
        return offset - sum(
            max(0, min(offset, place.stop) - place.start - len(new)) for place, new in edits
        )

    body: Pieces = []
    taken = image.header_size
    for place, new in edits:
        body += [data[taken : place.start], new]
        taken = place.stop
    unsigned = [place.stop for blob, place in image.blobs.items() if blob is not Blob.SIGNATURE]
    last = max([linkedit.place.start, *unsigned]) if signature else len(data)
    body.append(data[taken:last])
    limit = aligned(moved(last), _SIGNATURE_ALIGNMENT) if signature else moved(last)
    body.append(bytes(limit - moved(last)))
    signature_size = signature.size_for(limit) if signature else 0

    header, prefix = bytearray(data[: image.header_size]), image.prefix
    counts = {Blob.SYMBOLS: len(rows), Blob.SIGNATURE: signature_size}
    if tables:
        counts[Blob.STRINGS] = len(tables[Blob.STRINGS])
    for blob, at in image.blob_fields:  # Apple's tools check the offset of an empty table too
        offset, count = struct.unpack_from(prefix + "II", header, at)
        offset = limit if blob is Blob.SIGNATURE else min(moved(offset), limit)
        struct.pack_into(prefix + "II", header, at, offset, counts.get(blob, count))
    if symbols.groups_at:
        for number, (first, count) in enumerate(symbols.groups):
            start, stop = rows.searchsorted([first, first + count]).tolist()
            at = symbols.groups_at + 8 * number
            struct.pack_into(prefix + "II", header, at, start, stop - start)
    start = moved(linkedit.place.start)
    size = limit + signature_size - start
    in_memory = min(linkedit.size, aligned(size, _page_size(image)))
    _locate(image, header, linkedit, in_memory, start, size)
    if dwarf:
        _remove_command(image, header, dwarf.command_at)
    pieces: Pieces = [bytes(header), *body]
    return [*pieces, signature.made_for(pieces)] if signature else pieces


def _page_size(image: Image) -> int:
    return 4096 if image.arch.startswith(("x86", "ppc")) else 16384


def _removable_dwarf(image: Image, symbols: Symbols, rows: Rows) -> Segment | None:
    """Go's linker adds this segment. It goes if nothing maps it, or counts on its number."""
    names = [segment.name for segment in image.segments]
    if names[-2:] == ["__DWARF", "__LINKEDIT"] and Blob.CHAINED_FIXUPS not in image.blobs:
        dwarf = image.segments[-2]
    elif names[-2:] == ["__LINKEDIT", "__DWARF"]:
        dwarf = image.segments[-1]
    else:
        return None
    last_used = int(symbols.table["section"][rows].max(initial=0))
    is_unused = not dwarf.size and last_used <= len(image.sections) - dwarf.section_count
    return dwarf if dwarf.place and is_unused else None


def _require_known(image: Image) -> None:
    (file_type,) = struct.unpack_from(image.prefix + "12xI", image.data)
    other = _OTHER_TYPES.get(file_type, "neither a program nor a library")
    require(file_type in _LINKED_TYPES, f"it is {other}")
    for cmd, place in image.commands:
        require(cmd in _KNOWN_COMMANDS, f"it has a load command of the unknown kind {cmd:#x}")
        cryptid = bytes_at(image.data, place)[16:20]
        require(cmd not in _ENCRYPTION_COMMANDS or not any(cryptid), "it is encrypted")
    has_relocations = any(section.relocations for section in image.sections)
    require(not has_relocations, "its sections have relocations, as those of an object file do")
    require(not _OBSOLETE & image.blobs.keys(), "it has an obsolete table of modules")
    # Two kinds of command can locate the export trie, but only one of them may.
    fields = Counter(
        blob
        for blob, at in image.blob_fields
        if blob is not Blob.EXPORT_TRIE or any(image.data[at + 4 : at + 8])
    )
    require(max(fields.values(), default=0) <= 1, "it has two load commands for one table")
    is_signed = Blob.SIGNATURE in image.blobs
    require(is_signed == (Blob.SIGNATURE in fields), "its code signature is empty")


def _linkedit(image: Image, dwarf: Segment | None) -> Segment:
    """The segment that ends the file, and holds the tables and nothing else."""
    found = [segment for segment in image.segments if segment.name == "__LINKEDIT"]
    require(len(found) == 1 and found[0].place and not found[0].section_count, _UNUSUAL)
    (linkedit,), data = found, image.data
    require(linkedit.place.stop == len(data), _APPENDED)
    going = [dwarf.place, linkedit.place] if dwarf else [linkedit.place]
    require(not dwarf or dwarf.place.stop <= linkedit.place.start, _UNUSUAL)
    content = range(image.header_size, going[0].start)
    staying = [segment for segment in image.segments if segment not in (linkedit, dwarf)]
    require(all(s.place.stop <= content.stop for s in staying if s.place), _UNUSUAL)
    sections = image.sections[: sum(segment.section_count for segment in staying)]
    ends = [at for s in sections if s.file_size for at in (s.offset, s.offset + s.file_size - 1)]
    require(content and all(at in content for at in ends), _UNUSUAL)
    tables = image.blobs.values()
    require(all(place.start >= linkedit.place.start for place in tables), _UNUSUAL)
    if signed := image.blobs.get(Blob.SIGNATURE):
        require(signed.stop == len(data), "it has data after its code signature")
    known = [range(content.stop), *going[:-1], *tables]
    require(is_blank_between(data, known), "it has data that no load command accounts for")
    return linkedit


def _locate(image: Image, header: bytearray, segment: Segment, *fields: int) -> None:
    """Set its size in memory, and its offset and size in the file."""
    layout = image.prefix + ("3Q" if image.pointer_size == 8 else "3I")
    at = segment.command_at + _SEGMENT_SIZE_AT + image.pointer_size
    struct.pack_into(layout, header, at, *fields)


def _remove_command(image: Image, header: bytearray, at: int) -> None:
    (size,) = (len(place) for _, place in image.commands if place.start == at)
    header[at:] = header[at + size :] + bytes(size)
    count, total = struct.unpack_from(image.prefix + "II", header, _COMMAND_COUNT_AT)
    struct.pack_into(image.prefix + "II", header, _COMMAND_COUNT_AT, count - 1, total - size)


def _verify_thin(old_data: memoryview, new_data: memoryview) -> None:
    old, new = Image(old_data), Image(new_data)
    before, after = Symbols(old), Symbols(new)
    gone = next((s for s in old.segments if s.name == "__DWARF" and not s.size), None)
    if len(new.segments) == len(old.segments):
        gone = None
    same_commands = _fixed_header(old, before, gone) == _fixed_header(new, after, None)
    freed = new_data[new.header_size : old.header_size]
    require(same_commands and is_blank(freed), _CHANGED + "load commands")
    linkedit = _linkedit(new, None)
    (was,) = (segment for segment in old.segments if segment.name == "__LINKEDIT")
    is_mappable = not (was.place.start - linkedit.place.start) % _page_size(old)
    is_mappable &= min(was.size, len(linkedit.place)) <= linkedit.size <= was.size
    require(is_mappable, _CHANGED + "alignment")
    content = range(old.header_size, (gone or was).place.start)
    same_content = same_bytes(bytes_at(old_data, content), bytes_at(new_data, content))
    require(same_content, _CHANGED + "code or data")
    for blob in Blob:
        if blob not in (*_RESIZED, *REFERRING):
            require(same_bytes(old.blob(blob), new.blob(blob)), _CHANGED + "tables for dyld")
        if blob in new.blobs:
            shift = old.blobs.get(blob, range(0)).start - new.blobs[blob].start
            require(not shift % old.pointer_size, _CHANGED + "alignment")
    _verify_symbols(before, after)
    if signed := old.blobs.get(Blob.SIGNATURE):
        signature = Signature(new_data, new.blobs.get(Blob.SIGNATURE, range(0)))
        require(signature.identity == Signature(old_data, signed).identity, _CHANGED + "signature")


def _fixed_header(image: Image, symbols: Symbols, without: Segment | None) -> bytes:
    """The header and load commands, with zeros in the fields that locate things."""
    header = bytearray(image.data[: image.header_size])
    for blob, at in image.blob_fields:
        size = 8 if blob in _RESIZED else 4
        header[at : at + size] = bytes(size)
    if symbols.groups_at:
        header[symbols.groups_at : symbols.groups_at + 24] = bytes(24)
    for segment in image.segments:
        if segment.name == "__LINKEDIT":
            _locate(image, header, segment, 0, 0, 0)
    if without:
        _remove_command(image, header, without.command_at)
    return bytes(header).rstrip(b"\0")


def _verify_symbols(old: Symbols, new: Symbols) -> None:
    rows = old.needed_rows()
    require(len(rows) == len(new.table), _CHANGED + "symbols")
    pairs = zip(old.described(rows), new.described(np.arange(len(rows))), strict=True)
    require(all(was == now for was, now in pairs), _CHANGED + "symbols")
    counts = [[count for _, count in symbols.groups[1:]] for symbols in (old, new)]
    require(counts[0] == counts[1], _CHANGED + "exports or imports")
    # So row n of the new table is row rows[n] of the old one.
    for (was, count), (now, left) in zip(old.groups, new.groups, strict=True):
        expected = rows[(was <= rows) & (rows < was + count)]
        require(np.array_equal(rows[now : now + left], expected), _CHANGED + "exports or imports")
    for blob, table in new.references.items():
        original = old.references[blob]
        is_same = table.with_rows(rows[table.rows]) == original.with_rows(original.rows)
        require(is_same, _CHANGED + "references to symbols")
