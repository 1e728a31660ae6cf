"""One ELF file as a layout."""

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, section_class
from sizeguard.formats.elf.sectionless import infer_sections
from sizeguard.formats.elf.strip import removable_sections, stripped_size
from sizeguard.formats.layout import NO_ADDRESS, Layout, Region
from sizeguard.formats.records import c_string, column, text
from sizeguard.snapshot.model import GPU_FILE, BinaryKind, ByteClass, Section, Toolchain

_DT_NEEDED, _DT_SONAME, _DT_FLAGS_1, _DF_1_PIE = 1, 14, 0x6FFFFFFB, 0x8000000
_NT_GNU_BUILD_ID, _NT_GNU_GOLD_VERSION = 3, 4
_LINKERS = ("Linker: ", "mold ")


def read(data: memoryview, *, tables: bool) -> Layout:
    image = Image(data)
    declared = image.sections[1:]
    headers = _header_regions(image)
    if not declared:
        image.sections, image.sections_inferred = infer_sections(image), True
    dependencies, soname, is_pie = _dynamic_facts(image)
    export_count = _count_exports(image)
    decoded = None
    if tables:
        from sizeguard.formats.elf.tables import read_tables

        decoded = read_tables(image)
    loads = image.segments_of(elf.PT_LOAD)
    # The linker needs an object's symbols, so only debug information makes it unstripped.
    has_symbols = not image.is_object and image.of_type(elf.SHT_SYMTAB)
    # No strip tool takes a cubin, and the driver finds its kernels by their symbols.
    is_cubin = image.arch == GPU_FILE
    debug = [section for section in declared if section.name.startswith(elf.DEBUG_PREFIXES)]
    return Layout(
        format="elf",
        arch=image.arch,
        kind=_kind(image, is_pie),
        file_size=len(data),
        sections=[
            Section(s.name, section_class(s), s.file_size, s.sh_size * s.loaded) for s in declared
        ],
        regions=headers + _section_regions(image),
        stripped=is_cubin or not (removable_sections(image) or has_symbols),
        stripped_size=len(data) if is_cubin else stripped_size(image),
        allocated_size=(
            sum(section.sh_size for section in declared if section.loaded)
            if declared
            else sum(load.p_memsz for load in loads)
        ),
        text_size=_text_size(image),
        export_count=None if image.is_object else export_count,
        dependencies=None if image.is_object else dependencies,
        toolchain=_toolchain(image),
        soname=soname,
        page_size=max((load.p_align for load in loads), default=None),
        debug_sections={s.name: range(s.sh_offset, s.sh_offset + s.file_size) for s in debug},
        compressed_sections={s.name for s in debug if s.sh_flags & elf.SHF_COMPRESSED},
        debug_only=image.debug_only,
        tables=decoded,
        dropped=image.dropped,
    )


def _kind(image: Image, is_pie: bool) -> BinaryKind:
    if image.is_object:
        return "object"
    return "library" if image.header.e_type == elf.ET_DYN and not is_pie else "executable"


def _count_exports(image: Image) -> int:
    """Count the dynamic symbols that are defined and not local."""
    for section in image.of_type(elf.SHT_DYNSYM):
        indexes, infos = (column(*image.symbol_field(section, f)) for f in ("shndx", "info"))
        return sum(index != 0 and info > 0xF for index, info in zip(indexes, infos, strict=True))
    return 0


def _text_size(image: Image) -> int | None:
    """An object's `.text.NAME` sections count too: the linker will merge them."""
    if image.sections_inferred:
        return None
    return sum(
        section.sh_size
        for section in image.sections
        if section.name == ".text" or (image.is_object and section.name.startswith(".text."))
    )


def _dynamic_facts(image: Image) -> tuple[list[str], str | None, bool]:
    needed: dict[str, None] = {}
    soname, is_pie = None, False
    for section in image.of_type(elf.SHT_DYNAMIC)[:1]:
        strings = image.linked(section)
        for tag, value in image.dynamic_entries(image.content(section)):
            if tag == _DT_NEEDED:
                needed[c_string(strings, value)] = None
            elif tag == _DT_SONAME:
                soname = c_string(strings, value)
            elif tag == _DT_FLAGS_1:
                is_pie = bool(value & _DF_1_PIE)
    return list(needed), soname, is_pie


def _header_regions(image: Image) -> list[Region]:
    header = image.header
    extents = (
        (0, image.header_size),
        (header.e_phoff, len(image.segments) * header.e_phentsize),
        (header.e_shoff, len(image.sections) * header.e_shentsize),
    )
    return [Region(start, size, ByteClass.HEADERS, "[headers]") for start, size in extents if size]


def _section_regions(image: Image) -> list[Region]:
    def address(section: elf.SectionHeader) -> int:
        if not section.loaded:
            return NO_ADDRESS
        return section.sh_offset if image.is_object else section.sh_addr

    return [
        Region(
            section.sh_offset,
            section.file_size,
            section_class(section),
            section.name,
            address(section),
        )
        for section in image.sections
        if section.file_size
    ]


def _toolchain(image: Image) -> Toolchain:
    comment = image.named(".comment")
    raw = bytes(image.content(comment)[:4096]) if comment else b""
    entries = sorted({text(entry).strip() for entry in raw.split(b"\0")} - {""})
    compilers = [entry for entry in entries if not entry.startswith(_LINKERS)]
    linkers = [entry.removeprefix("Linker: ") for entry in entries if entry.startswith(_LINKERS)]
    gnu = {
        kind: bytes(content[:256])
        for section in image.of_type(elf.SHT_NOTE)
        if section.name.startswith(".note")
        for name, kind, content in image.notes(section)
        if name == b"GNU\0"
    }
    if _NT_GNU_GOLD_VERSION in gnu:
        linkers.append(text(gnu[_NT_GNU_GOLD_VERSION].rstrip(b"\0")))
    if image.named(".go.buildinfo"):
        compilers.insert(0, "Go")
    return Toolchain(
        compiler="; ".join(compilers) or None,
        linker="; ".join(linkers) or None,
        build_id=gnu.get(_NT_GNU_BUILD_ID, b"").hex() or None,
        bits=8 * image.word_size,
        byte_order=image.order,
    )
