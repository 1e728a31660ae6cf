"""One DLL or executable as a layout."""

from dataclasses import replace

from sizeguard.formats.layout import Layout
from sizeguard.formats.pe.classes import DEBUG_PREFIXES
from sizeguard.formats.pe.coff import Coff
from sizeguard.formats.pe.directories import debug_records, load_config_spans
from sizeguard.formats.pe.exports import Exports
from sizeguard.formats.pe.image import Directory, Image, open_image
from sizeguard.formats.pe.imports import Imports
from sizeguard.formats.pe.objects import read_object
from sizeguard.formats.pe.regions import carve, declared_sections, outer_regions
from sizeguard.formats.pe.toolchain import read_toolchain
from sizeguard.formats.pe.unwind import Unwind
from sizeguard.snapshot.model import ByteClass

_FILE_DLL = 0x2000


def read_image(data: memoryview, *, tables: bool) -> Layout:
    image = open_image(data)
    coff = image.coff
    debug_only = _is_debug_only(coff)
    if debug_only:
        image = _without_dropped_directories(image)
    exports, imports, unwind = Exports(image), Imports(image), Unwind(image)
    debug = debug_records(image)
    debug_spans = [range(r.rva, r.rva + len(r.content)) for r in debug if r.rva]
    carved = carve(
        image,
        {
            ByteClass.DYNAMIC_SYMBOLS: exports.spans,
            ByteClass.RELOCATIONS: [image.directory(Directory.BASE_RELOCATIONS)],
            ByteClass.UNWIND: unwind.spans,
            ByteClass.LINKAGE: imports.spans + load_config_spans(image),
            ByteClass.DEBUG: [image.directory(Directory.DEBUG), *debug_spans],
            ByteClass.RESOURCES: [image.directory(Directory.RESOURCES)],
        },
    )
    sections = declared_sections(coff, carved)
    removable = _removable_size(coff)
    decoded = None
    if tables:
        from sizeguard.formats.pe.tables import read_tables

        decoded = read_tables(image, exports, imports, unwind)
    return Layout(
        format="pe",
        arch=coff.arch,
        kind="library" if coff.characteristics & _FILE_DLL else "executable",
        file_size=len(data),
        sections=sections,
        regions=carved + outer_regions(image, debug),
        stripped=removable == 0,
        stripped_size=None if debug_only else max(0, len(data) - removable),
        allocated_size=sum(section.vm_size for section in sections),
        text_size=coff.text_size,
        export_count=exports.count,
        dependencies=list(imports.by_dll),
        toolchain=read_toolchain(image, debug),
        soname=exports.dll_name,
        page_size=image.file_alignment,
        debug_only=debug_only,
        tables=decoded,
    )


def _removable_size(coff: Coff) -> int:
    """Return the bytes of COFF symbols and DWARF. The pointer to a PDB survives stripping."""
    dwarf = sum(s.file_size for s in coff.sections if s.name.startswith(DEBUG_PREFIXES))
    return dwarf + (len(coff.symbols) + len(coff.strings) if coff.symbols else 0)


def _is_debug_only(coff: Coff) -> bool:
    """`objcopy --only-keep-debug` keeps the section headers of code, and drops its bytes."""
    code = [s for s in coff.sections if s.kind is ByteClass.CODE and s.size]
    return bool(code) and not any(s.file_size for s in code) and _removable_size(coff) > 0


def _without_dropped_directories(image: Image) -> Image:
    kept = {n: place for n, place in image.directories.items() if image.section_at(place.start)}
    return replace(image, directories=kept)


def read(data: memoryview, *, tables: bool) -> Layout:
    """Read a DLL, executable or object file. Raise ContentError if it is not whole."""
    reader = read_image if bytes(data[:2]) == b"MZ" else read_object
    return reader(data, tables=tables)
