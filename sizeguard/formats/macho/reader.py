"""One thin Mach-O image as a layout."""

import struct
from functools import partial

from sizeguard.formats.layout import NO_ADDRESS, RELOCATIONS, Layout, Loss, Region, in_file_order
from sizeguard.formats.macho.commands import Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.macho.symbols import Nlist, walk_trie
from sizeguard.snapshot.model import ByteClass, Section

# An ad hoc signature: its headers and identifier, then one SHA-256 hash for each page.
_SIGNATURE_HEADER, _SIGNED_PAGE, _HASH_SIZE = 144, 4096, 32


def read(data: memoryview, *, tables: bool) -> Layout:
    """Read a library, executable, object file or dSYM. Raise ContentError if it is not whole."""
    image = Image(data)
    symbols = Nlist(image)
    regions = _regions(image, symbols)
    linked = image.kind != "object"
    decoded = None
    if tables:
        from sizeguard.formats.macho.tables import read_tables

        decoded = read_tables(image, symbols)
    export_count = len(decoded.exports.names) if decoded else _count_exports(image, symbols)
    unloaded = [section for section in image.sections if not section.loaded]
    stripped = symbols.stripped and not unloaded
    if not linked:  # the linker needs an object's symbols
        stripped = not any(region.kind is ByteClass.DEBUG for region in regions)
    return Layout(
        format="macho",
        arch=image.arch,
        kind=image.kind,
        file_size=len(data),
        sections=[
            Section(s.name, s.kind, s.file_size, s.size if s.loaded else 0) for s in image.sections
        ],
        regions=regions,
        stripped=stripped,
        stripped_size=_stripped_size(image, regions) if linked and not image.debug_only else None,
        allocated_size=sum(section.size for section in image.sections if section.loaded),
        text_size=_text_size(image),
        export_count=export_count if linked else None,
        dependencies=list(dict.fromkeys(image.libraries)) if linked else None,
        toolchain=image.toolchain,
        soname=image.install_name,
        page_size=(16384 if image.arch.startswith(("aarch", "arm")) else 4096) if linked else None,
        debug_sections={s.name: range(s.offset, s.offset + s.file_size) for s in unloaded},
        debug_only=image.debug_only,
        tables=decoded,
        dropped=image.dropped,
    )


def _text_size(image: Image) -> int | None:
    if text := image.section("__TEXT,__text"):
        return text.size
    return None if any(section.kind is ByteClass.CODE for section in image.sections) else 0


def _count_exports(image: Image, symbols: Nlist) -> int:
    if Blob.EXPORT_TRIE in image.blobs:
        return len(walk_trie(bytes(image.blob(Blob.EXPORT_TRIE)), named=False))
    return len(symbols.exported)


def _stripped_size(image: Image, regions: list[Region]) -> int:
    """Predict `strip -x`, which drops local symbols and debug entries, and signs the file anew."""
    removable = (ByteClass.STATIC_SYMBOLS, ByteClass.DEBUG)
    size = len(image.data) - sum(region.size for region in regions if region.kind in removable)
    if signature := image.blobs.get(Blob.SIGNATURE):
        size -= len(signature)
        size += min(len(signature), _SIGNATURE_HEADER + -(-size // _SIGNED_PAGE) * _HASH_SIZE)
    return size


def _regions(image: Image, symbols: Nlist) -> list[Region]:
    regions = [Region(0, image.header_size, ByteClass.HEADERS, "[headers]")]
    for section in image.sections:
        address = section.address if section.loaded else NO_ADDRESS
        regions.append(
            Region(section.offset, section.file_size, section.kind, section.name, address)
        )
        kind = ByteClass.DEBUG if section.kind is ByteClass.DEBUG else ByteClass.RELOCATIONS
        place = section.relocations
        regions.append(Region(place.start, len(place), kind, "[relocations]"))

    label = "[tables]" if image.kind == "object" else "__LINKEDIT"
    for blob, place in image.blobs.items():
        offset = place.start
        for kind, size in _shares(image, blob, symbols).items():
            regions.append(Region(offset, size, kind, label))
            offset += size
    return in_file_order(regions)


def _shares(image: Image, blob: Blob, symbols: Nlist) -> dict[ByteClass, int]:
    """Return a table's bytes by class. Where classes interleave, only the amounts are true."""
    content = image.blob(blob)
    if blob is Blob.SYMBOLS:
        return symbols.entry_bytes()
    if blob is Blob.STRINGS:
        names = symbols.name_bytes()
        return {**names, ByteClass.PADDING: len(content) - sum(names.values())}
    if blob is Blob.CHAINED_FIXUPS:
        # It ends with the imports and their names, which older files keep in the bind tables.
        read = partial(struct.unpack_from, image.prefix + "I", content, 8)
        (imports_offset,) = image.dropped.attempt(RELOCATIONS, read, (0,), Loss.CLASSES)
        chains = min(imports_offset, len(content)) or len(content)
        return {ByteClass.RELOCATIONS: chains, ByteClass.LINKAGE: len(content) - chains}
    return {blob.kind: len(content)}
