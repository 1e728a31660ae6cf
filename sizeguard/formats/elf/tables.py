"""Symbols, function boundaries and relocations of an ELF file."""

from sizeguard.formats.eh_frame import read_eh_frame
from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.elf.symbols import SymbolSection
from sizeguard.formats.layout import Functions, Relocations, SymbolTable, Tables
from sizeguard.formats.records import column


def read_tables(image: Image) -> Tables:
    dynamic = [SymbolSection(image, s) for s in image.of_type(elf.SHT_DYNSYM)]
    static = [SymbolSection(image, s) for s in image.of_type(elf.SHT_SYMTAB)]
    return Tables(
        exports=dynamic[0].exports() if dynamic else SymbolTable(),
        static=static[0].defined() if static else SymbolTable(),
        # Until an object is linked, its unwind records hold no addresses.
        functions=Functions() if image.is_object else _functions(image),
        relocations=[
            table
            for section in image.of_type(elf.SHT_REL, elf.SHT_RELA)
            if (table := _relocations(image, section))
        ],
        imports=dynamic[0].imports() if dynamic else {},
    )


def _functions(image: Image) -> Functions:
    if (index := image.named(".ARM.exidx")) and index.file_size:
        return _arm_functions(image, index)
    frames = image.named(".eh_frame")
    if not frames or not frames.file_size:
        return Functions()
    table = image.named(".gcc_except_table")
    exceptions = range(table.sh_addr, table.sh_addr + table.file_size) if table else range(0)
    content = image.content(frames)
    found = read_eh_frame(content, frames.sh_addr, image.order, image.word_size, exceptions)
    search_table = image.named(".eh_frame_hdr")
    if search_table and search_table.file_size >= 8 * len(found.costs):
        return Functions(found.addresses, found.sizes, [cost + 8 for cost in found.costs])
    return found


def _arm_functions(image: Image, index: SectionHeader) -> Functions:
    """Each entry covers the code up to the next one."""
    offsets = column(image.content(index), 8, 0, "I", image.order)
    starts = sorted(
        (index.sh_addr + 8 * row + (offset & 0x3FFFFFFF) - (offset & 0x40000000)) & ~1
        for row, offset in enumerate(offsets)
    )
    sizes = [end - start for start, end in zip(starts, starts[1:] + starts[-1:], strict=True)]
    return Functions(starts, sizes, [8] * len(starts))


def _relocations(image: Image, section: SectionHeader) -> Relocations | None:
    words = 3 if section.sh_type == elf.SHT_RELA else 2
    if image.is_object:
        target = image.sections[section.sh_info]
        if not target.loaded:
            return None
        places = [target.sh_offset + place for place in image.words(image.content(section), words)]
    elif section.loaded:
        places = image.words(image.content(section), words)
    else:
        return None
    return Relocations(places, words * image.word_size)
