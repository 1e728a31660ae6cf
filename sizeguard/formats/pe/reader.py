"""One DLL, executable or object file as a layout."""

import re
import struct
from collections import Counter
from uuid import UUID

from sizeguard.formats.layout import Layout, Region, in_file_order
from sizeguard.formats.pe.coff import DEBUG_PREFIXES, SCN_NOT_LINKED, Coff, CoffSection
from sizeguard.formats.pe.directories import (
    DebugRecord,
    Exports,
    Imports,
    architecture,
    base_relocations,
    debug_directory,
    debug_records,
    load_config_spans,
    read_unwind,
)
from sizeguard.formats.pe.image import Directory, Image
from sizeguard.formats.records import text
from sizeguard.snapshot.model import ByteClass, Section, Toolchain
from sizeguard.system.grouping import grouped

_FILE_DLL = 0x2000
_NARROW_ARCHES = ("x86", "arm", "ppc")
# Neighbouring tables of one class are joined across their alignment.
_LARGEST_ALIGNMENT_GAP = 7
_CODEVIEW = 2
_DEBUG_S_LINES = 0xF2
# Product ids in the Rich header, the same since Visual Studio 2015.
_RICH_LINKER = 0x102
_RICH_COMPILERS = range(0x104, 0x10F)
_GNU_LD_MAJOR = 2
# Each object's ident goes to .rdata$zzz, which sorts last in .rdata.
_GCC_IDENT = re.compile(rb"GCC: [ -~]+")
_IDENT_WINDOW = 64 << 10


def read(data: memoryview, *, tables: bool) -> Layout:
    """Read a DLL, executable or object file. Raise ContentError if it is not whole."""
    reader = _read_linked if bytes(data[:2]) == b"MZ" else _read_object
    return reader(data, tables=tables)


def _read_linked(data: memoryview, *, tables: bool) -> Layout:
    image = Image(data)
    coff = image.coff
    debug_only = _is_debug_only(coff)
    if debug_only:  # the sections that held most directories are gone
        image.directories = {
            n: place for n, place in image.directories.items() if image.section_at(place.start)
        }
    exports, imports, unwind = Exports(image), Imports(image), read_unwind(image)
    debug = debug_records(image)
    debug_spans = [range(r.rva, r.rva + len(r.content)) for r in debug if r.rva]
    debug_spans += [image.directory(Directory.DEBUG)] if debug_directory(image) else []
    relocations = [image.directory(Directory.BASE_RELOCATIONS)] if base_relocations(image) else []
    directories = _directory_regions(
        image,
        {
            ByteClass.DYNAMIC_SYMBOLS: exports.spans,
            ByteClass.RELOCATIONS: relocations,
            ByteClass.UNWIND: unwind.spans,
            ByteClass.LINKAGE: imports.spans + load_config_spans(image),
            ByteClass.DEBUG: debug_spans,
            ByteClass.RESOURCES: [image.directory(Directory.RESOURCES)],
        },
    )
    sections = _declared_sections(coff, directories)
    removable = _removable_size(coff)
    dwarf = [section for section in coff.sections if section.kind is ByteClass.DEBUG]
    decoded = None
    if tables:
        from sizeguard.formats.pe.tables import read_tables

        decoded = read_tables(image, exports, imports, unwind)
    return Layout(
        format="pe",
        arch=architecture(image),
        kind="library" if coff.characteristics & _FILE_DLL else "executable",
        file_size=len(data),
        sections=sections,
        regions=directories + _outer_regions(image, debug),
        stripped=removable == 0,
        stripped_size=None if debug_only else max(0, len(data) - removable),
        allocated_size=sum(section.vm_size for section in sections),
        text_size=coff.text_size,
        export_count=exports.count,
        dependencies=list(imports.by_dll),
        toolchain=read_toolchain(image, debug),
        soname=exports.dll_name,
        page_size=image.file_alignment,
        debug_sections={s.name: range(s.offset, s.offset + s.used) for s in dwarf},
        dwarf_base=image.base,
        debug_only=debug_only,
        tables=decoded,
        dropped=image.dropped,
    )


def _removable_size(coff: Coff) -> int:
    """Return the bytes of COFF symbols and DWARF. The pointer to a PDB survives stripping."""
    dwarf = sum(s.file_size for s in coff.sections if s.name.startswith(DEBUG_PREFIXES))
    return dwarf + (len(coff.symbols) + len(coff.strings) if coff.symbols else 0)


def _is_debug_only(coff: Coff) -> bool:
    """`objcopy --only-keep-debug` keeps the section headers of code, and drops its bytes."""
    code = [s for s in coff.sections if s.kind is ByteClass.CODE and s.size]
    return bool(code) and not any(s.file_size for s in code) and _removable_size(coff) > 0


def _read_object(data: memoryview, *, tables: bool) -> Layout:
    """An object file's addresses are file offsets."""
    coff = Coff(data, 0)
    regions = _object_regions(coff)
    sections = [Section(s.name, s.kind, s.file_size, _vm_size(s)) for s in coff.sections]
    bits = 32 if coff.arch in _NARROW_ARCHES else 64
    decoded = None
    if tables:
        from sizeguard.formats.pe.tables import read_object_tables

        decoded = read_object_tables(coff)
    return Layout(
        format="pe",
        arch=coff.arch,
        kind="object",
        file_size=len(data),
        sections=sections,
        regions=regions,
        stripped=not any(map(_is_debug_information, coff.sections)),
        stripped_size=None,
        allocated_size=sum(section.vm_size for section in sections),
        text_size=coff.text_size,
        export_count=None,
        dependencies=None,
        toolchain=Toolchain(
            bits=None if coff.arch.startswith("machine-") else bits, byte_order="little"
        ),
        tables=decoded,
    )


def _vm_size(section: CoffSection) -> int:
    return 0 if section.kind is ByteClass.DEBUG or section.flags & SCN_NOT_LINKED else section.size


def _is_debug_information(section: CoffSection) -> bool:
    """Even without /Zi, each object has a `.debug$S`, with one record that names the compiler."""
    if section.name != ".debug$S":
        return section.file_size > 0 and section.name.startswith(DEBUG_PREFIXES)
    position = 4
    while position + 8 <= section.file_size:
        kind, size = struct.unpack_from("<II", section.content, position)
        if kind == _DEBUG_S_LINES:
            return True
        position += 8 + size + -size % 4
    return False


def _object_regions(coff: Coff) -> list[Region]:
    regions = [Region(0, coff.header_size, ByteClass.HEADERS, "[headers]"), *_symbol_regions(coff)]
    for section in coff.sections:
        regions.append(
            Region(section.offset, section.used, section.kind, section.name, section.address)
        )
        kind = ByteClass.DEBUG if section.kind is ByteClass.DEBUG else ByteClass.RELOCATIONS
        place = section.relocations
        regions.append(Region(place.start, len(place), kind, "[relocations]"))
    return in_file_order(regions)


def _directory_regions(image: Image, spans: dict[ByteClass, list[range]]) -> list[Region]:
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


def _symbol_regions(coff: Coff) -> list[Region]:
    """Without symbols, the string table is there only for long section names."""
    size = len(coff.symbols) + len(coff.strings)
    if not size:
        return []
    if not coff.symbols:
        return [Region(coff.strings.start, size, ByteClass.HEADERS, "[headers]")]
    return [Region(coff.symbols.start, size, ByteClass.STATIC_SYMBOLS, "[symbols]")]


def _outer_regions(image: Image, debug: list[DebugRecord]) -> list[Region]:
    """Return the headers, the whole sections, and what follows them."""
    coff = image.coff
    regions = [Region(0, coff.header_size, ByteClass.HEADERS, "[headers]")]
    regions += [Region(s.offset, s.used, s.kind, s.name, s.address) for s in image.stored]
    regions += [
        Region(s.offset + s.used, s.file_size - s.used, ByteClass.PADDING, s.name)
        for s in image.stored
        if s.file_size > s.used
    ]
    regions += _symbol_regions(coff)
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


def _declared_sections(coff: Coff, directories: list[Region]) -> list[Section]:
    """Give each section the class of most of its bytes."""
    by_name = grouped(directories, lambda region: region.section)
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


def read_toolchain(image: Image, debug: list[DebugRecord]) -> Toolchain:
    major, minor = image.linker_version
    compiler = linker = None
    if image.rich_entries:
        build = dict(image.rich_entries).get(_RICH_LINKER)
        linker = f"MSVC link {major}.{minor:02}" + (f".{build}" if build else "")
        # Objects of other builds come from libraries: every Rust DLL has some, from the C runtime.
        if any(tool in _RICH_COMPILERS and built == build for tool, built in image.rich_entries):
            compiler = f"MSVC 19.{minor:02}.{build}"
    else:
        compiler = _gcc_ident(image)
        if major:
            linker = f"{'GNU ld' if major == _GNU_LD_MAJOR else 'linker'} {major}.{minor}"
    return Toolchain(compiler, linker, _build_id(debug), 8 * image.pointer_size, "little")


def _gcc_ident(image: Image) -> str | None:
    for section in image.stored:
        tail = section.content[-_IDENT_WINDOW:]
        if section.name == ".rdata" and (idents := dict.fromkeys(_GCC_IDENT.findall(tail))):
            return "; ".join(map(text, idents))
    return None


def _build_id(debug: list[DebugRecord]) -> str | None:
    """Return the PDB's GUID and age, as symbol servers spell them."""
    for record in debug:
        head = bytes(record.content[:24])
        if record.type == _CODEVIEW and head.startswith(b"RSDS") and len(head) == 24:
            age = int.from_bytes(head[20:], "little")
            return f"{UUID(bytes_le=head[4:20]).hex}{age:x}"
    return None
