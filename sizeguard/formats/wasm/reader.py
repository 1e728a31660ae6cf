"""One WebAssembly module or object as a layout."""

from collections.abc import Iterator
from functools import partial

from sizeguard.formats.layout import Layout, Region
from sizeguard.formats.wasm import PREAMBLE
from sizeguard.formats.wasm.image import BY_NAME, CODE_BASE, Image, SectionHeader
from sizeguard.formats.wasm.symbols import segment_names
from sizeguard.snapshot.model import BinaryKind, ByteClass, Section, Toolchain

_LONGEST_BUILD_ID = 256
_STANDARD_CLASSES = {
    "code": ByteClass.CODE,
    "data": ByteClass.DATA,
    "export": ByteClass.DYNAMIC_SYMBOLS,
    "import": ByteClass.LINKAGE,
    "element": ByteClass.LINKAGE,
}
_CUSTOM_CLASSES = {
    "name": ByteClass.STATIC_SYMBOLS,
    "linking": ByteClass.STATIC_SYMBOLS,
    "dylink": ByteClass.LINKAGE,
    "dylink.0": ByteClass.LINKAGE,
    "producers": ByteClass.HEADERS,
    "target_features": ByteClass.HEADERS,
    "build_id": ByteClass.HEADERS,
    # These only say where the debug information is, as `.gnu_debuglink` does.
    "sourceMappingURL": ByteClass.HEADERS,
    "external_debug_info": ByteClass.HEADERS,
}


def read(data: memoryview, *, tables: bool) -> Layout:
    image = Image(data)
    kind, decoded = _kind(image), None
    if tables:
        from sizeguard.formats.wasm.tables import read_tables

        decoded = read_tables(image)
    # The linker needs an object's symbols and relocations.
    unneeded = [ByteClass.DEBUG]
    unneeded += [ByteClass.STATIC_SYMBOLS, ByteClass.RELOCATIONS] * (kind != "object")
    removable = sum(s.end - s.offset for s in image.sections if section_class(s) in unneeded)
    sections = [_section(header) for header in image.sections]
    if zeros := max(0, (image.memory_size or 0) - sum(s.size for s in image.segments)):
        sections.append(Section(".bss", ByteClass.DATA, 0, zeros))
    # A module that is linked statically does not say how much of its memory is variables.
    knows_memory = kind == "object" or image.memory_size is not None
    hosts = [item.module for item in image.imports if item.module not in BY_NAME]
    code = image.cursor("code")
    debug = [section for section in image.sections if section_class(section) is ByteClass.DEBUG]
    return Layout(
        format="wasm",
        arch=f"wasm{image.bits}",
        kind=kind,
        file_size=len(data),
        sections=sections,
        regions=list(_regions(image)),
        stripped=not removable,
        stripped_size=len(data) - removable,
        allocated_size=sum(section.vm_size for section in sections) if knows_memory else None,
        text_size=code.end - code.position if code else 0,
        export_count=None if kind == "object" else len(image.exports),
        dependencies=None if kind == "object" else list(dict.fromkeys(image.needed + hosts)),
        toolchain=_toolchain(image),
        debug_sections={s.name: range(s.start, s.end) for s in debug},
        dwarf_base=-CODE_BASE,
        tables=decoded,
        dropped=image.dropped,
    )


def _kind(image: Image) -> BinaryKind:
    if image.is_object:
        return "object"
    return "executable" if any(item.name == "_start" for item in image.exports) else "library"


def _section(header: SectionHeader) -> Section:
    size = header.end - header.start
    return Section(header.name, section_class(header), size, 0 if header.is_custom else size)


def _regions(image: Image) -> Iterator[Region]:
    """A section's id, length and name go with it, since stripping removes them together."""
    yield Region(0, len(PREAMBLE), ByteClass.HEADERS, "[headers]")
    if image.bodies:
        first, last = image.bodies[0], image.bodies[-1]
        yield Region(first.offset, last.end - first.offset, ByteClass.CODE, "code", first.address)
    names = segment_names(image)
    for number, (offset, size, address) in enumerate(image.segments):
        # wasm-opt cuts a segment at its runs of zeros, and numbers the pieces: `.rodata.17`.
        name = names.get(number, "data")
        stem, _, suffix = name.rpartition(".")
        yield Region(offset, size, ByteClass.DATA, (suffix.isdigit() and stem) or name, address)
    for section in image.sections:
        kind = section_class(section)
        if kind in (ByteClass.CODE, ByteClass.DATA):  # what is left are counts and addresses
            kind = ByteClass.HEADERS
        yield Region(section.offset, section.end - section.offset, kind, section.name)


def _toolchain(image: Image) -> Toolchain:
    attempt = image.dropped.attempt
    return Toolchain(
        compiler=attempt("its producers section", partial(_compiler, image), None),
        build_id=attempt("its build id", partial(_build_id, image), None),
        bits=image.bits,
        byte_order="little",
    )


def _compiler(image: Image) -> str | None:
    tools: set[str] = set()
    if cursor := image.cursor("producers", custom=True):
        for _ in cursor.vector():
            field = cursor.name()
            values = [f"{cursor.name()} {cursor.name()}".strip() for _ in cursor.vector()]
            tools.update(values if field != "language" else ())
    return "; ".join(sorted(tools))[:4096] or None


def _build_id(image: Image) -> str | None:
    if not (cursor := image.cursor("build_id", custom=True)):
        return None
    start = cursor.skip(cursor.number())
    return image.data[start : cursor.position][:_LONGEST_BUILD_ID].hex() or None


def section_class(section: SectionHeader) -> ByteClass:
    """No memory of a module is read-only, so none is `rodata`."""
    if not section.is_custom:
        return _STANDARD_CLASSES.get(section.name, ByteClass.HEADERS)
    if section.name.startswith((".debug_", "reloc..debug_")):
        return ByteClass.DEBUG
    if section.name.startswith("reloc."):
        return ByteClass.RELOCATIONS
    return _CUSTOM_CLASSES.get(section.name, ByteClass.OTHER)
