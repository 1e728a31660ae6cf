"""One thin Mach-O image as a layout."""

from sizeguard.formats.layout import Layout, Region
from sizeguard.formats.macho.bounds import Blob, Bounds, check
from sizeguard.formats.macho.image import Image, describe
from sizeguard.formats.macho.nlist import Nlist
from sizeguard.formats.macho.regions import map_regions
from sizeguard.formats.macho.trie import walk_trie
from sizeguard.snapshot.model import ByteClass, Section

# An ad hoc signature: its headers and identifier, then one SHA-256 hash for each page.
_SIGNATURE_HEADER, _SIGNED_PAGE, _HASH_SIZE = 144, 4096, 32


def read(data: memoryview, *, tables: bool) -> Layout:
    """Read a library, executable, object file or dSYM. Raise ContentError if it is not whole."""
    bounds, header = check(data)
    image = describe(bounds, header)
    symbols = Nlist(bounds, image)
    regions = map_regions(bounds, image, symbols)
    linked = image.kind != "object"
    decoded = None
    if tables:
        from sizeguard.formats.macho.tables import read_tables

        decoded = read_tables(bounds, image, symbols)
    export_count = len(decoded.exports.names) if decoded else _count_exports(bounds, symbols)
    stripped = symbols.stripped and all(section.loaded for section in image.sections)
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
        stripped_size=_stripped_size(bounds, regions) if linked and not image.debug_only else None,
        allocated_size=sum(section.size for section in image.sections if section.loaded),
        text_size=_text_size(image),
        export_count=export_count if linked else None,
        dependencies=list(dict.fromkeys(image.libraries)) if linked else None,
        toolchain=image.toolchain,
        soname=image.install_name,
        page_size=(16384 if image.arch.startswith(("aarch", "arm")) else 4096) if linked else None,
        debug_only=image.debug_only,
        tables=decoded,
    )


def _text_size(image: Image) -> int | None:
    if text := image.section("__TEXT,__text"):
        return text.size
    return None if any(section.kind is ByteClass.CODE for section in image.sections) else 0


def _count_exports(bounds: Bounds, symbols: Nlist) -> int:
    if Blob.EXPORT_TRIE in bounds.blobs:
        return len(walk_trie(bytes(bounds.blob(Blob.EXPORT_TRIE)), named=False))
    return len(symbols.exported)


def _stripped_size(bounds: Bounds, regions: list[Region]) -> int:
    """Predict `strip -x`, which drops local symbols and debug entries, and signs the file anew."""
    removable = (ByteClass.STATIC_SYMBOLS, ByteClass.DEBUG)
    size = len(bounds.data) - sum(region.size for region in regions if region.kind in removable)
    if signature := bounds.blobs.get(Blob.SIGNATURE):
        size -= len(signature)
        size += min(len(signature), _SIGNATURE_HEADER + -(-size // _SIGNED_PAGE) * _HASH_SIZE)
    return size
