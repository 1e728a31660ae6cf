"""Predict the size after `strip --strip-unneeded` by laying the file out again, as strip does."""

from collections import defaultdict
from collections.abc import Iterable

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import DEBUG_PREFIXES, Image, SectionHeader
from sizeguard.formats.records import column, table_names

_DEBUG = (*DEBUG_PREFIXES, ".rela.debug", ".rel.debug")
_ADJOINING = 16  # ranges this close count as one


def removable_sections(image: Image) -> list[SectionHeader]:
    """An object keeps its symbol table, which the linker needs."""
    tables = (elf.SHT_SYMTAB, elf.SHT_SYMTAB_SHNDX, elf.SHT_REL, elf.SHT_RELA)
    return [
        section
        for section in image.sections
        if not section.loaded
        if section.name.startswith(_DEBUG)
        or (not image.is_object and (section.sh_type in tables or section.name == ".strtab"))
    ]


def stripped_size(image: Image) -> int:
    removable = set(removable_sections(image))
    if image.is_object:
        removed = sum(s.file_size + image.header.e_shentsize + len(s.name) + 1 for s in removable)
        return max(0, len(image.data) - removed - _unneeded_symbol_bytes(image, removable))
    if image.sections_inferred:
        return len(image.data)

    # The relocations of `--emit-relocs` stay, and so do the symbols that they refer to.
    emitted = [
        section
        for section in image.of_type(elf.SHT_REL, elf.SHT_RELA)
        if not section.loaded and not section.name.startswith(_DEBUG)
    ]
    kept = [section for section in image.sections if section not in removable]
    for table in image.of_type(elf.SHT_SYMTAB)[:1] if emitted else ():
        offsets = column(*image.symbol_field(table, "name"))
        needed = [offsets[row] for row in _referred_symbols(image, emitted)]
        names_size = _names_size(table_names(image.linked(table), needed)[0])
        kept += [
            table._replace(sh_size=len(needed) * image.symbol_size),
            image.sections[table.sh_link]._replace(sh_size=names_size),
            *emitted,
        ]
    kept.sort(key=lambda section: bool(emitted) and section.name == ".shstrtab")
    end = _loaded_end(image)
    for section in kept:
        if section.name == ".shstrtab":
            end += _names_size(section.name for section in kept)
        elif section.name == ".gnu.build.attributes" and not section.loaded:
            end = _align(end, section.sh_addralign) + _merged_attributes_size(image, section)
        elif not section.loaded:
            end = _align(end, section.sh_addralign) + section.file_size
    size: int = _align(end, image.word_size) + len(kept) * image.header.e_shentsize
    return size


def _loaded_end(image: Image) -> int:
    """Each segment ends with its last section, and moves down as far as its address allows."""
    filled = [section for section in image.sections if section.loaded and section.file_size]
    end = 0
    for load in sorted(image.segments_of(elf.PT_LOAD), key=lambda segment: segment.p_vaddr):
        inside = range(load.p_offset, load.p_offset + load.p_filesz)
        ends = [s.sh_offset + s.file_size for s in filled if s.sh_offset in inside]
        if ends:
            end += (load.p_vaddr - end) % max(load.p_align, 1) + max(ends) - load.p_offset
    return end


def _names_size(names: Iterable[str]) -> int:
    """strip stores a name that ends another, as `.plt` does `.rela.plt`, only once."""
    backwards = sorted({name[::-1] for name in names})
    pairs = zip(backwards, [*backwards[1:], ""], strict=False)
    return 1 + sum(len(name) + 1 for name, following in pairs if not following.startswith(name))


def _referred_symbols(image: Image, relocation_tables: list[SectionHeader]) -> set[int]:
    rows = {0}
    for section in relocation_tables:
        infos = image.words(image.content(section), 3 if section.sh_type == elf.SHT_RELA else 2, 1)
        rows.update(info >> (32 if image.word_size == 8 else 8) for info in infos)
    return rows


def _unneeded_symbol_bytes(image: Image, removable: set[SectionHeader]) -> int:
    """Local symbols that no relocation and no section group refers to."""
    tables = [s for s in image.of_type(elf.SHT_REL, elf.SHT_RELA) if s not in removable]
    needed = _referred_symbols(image, tables)
    needed.update(group.sh_info for group in image.sections if group.name == ".group")
    total = 0
    for section in image.of_type(elf.SHT_SYMTAB)[:1]:
        local = column(*image.symbol_field(section, "name"))[: section.sh_info]
        offsets = [offset for row, offset in enumerate(local) if row not in needed]
        ends = table_names(image.linked(section), offsets)[1]
        # Names that end at one place share their bytes, so only the longest counts.
        longest = dict(sorted(zip(ends, offsets, strict=True), reverse=True))
        total += sum(end + 1 - start for end, start in longest.items())
        total += len(offsets) * image.symbol_size
    return total


def _align(offset: int, alignment: int) -> int:
    return offset + -offset % max(alignment, 1)


def _merged_attributes_size(image: Image, section: SectionHeader) -> int:
    """The size of `.gnu.build.attributes` once strip has joined the ranges of equal notes.

    Red Hat's compilers write this section, so most manylinux binaries have it.
    """
    ranges = defaultdict(list)
    latest: dict[int, list[int]] = {}
    for name, kind, content in image.notes(section):
        if len(content) == 2 * image.word_size:  # else it has the range of the note before
            latest[kind] = image.words(content)
        start, end = latest.get(kind, (0, 0))
        if start < end:
            ranges[name, kind].append((start, end))

    size = 0
    written: set[tuple[int, ...]] = set()
    for (name, kind), found in ranges.items():
        joined: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if joined and start <= joined[-1][1] + -joined[-1][1] % _ADJOINING:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        size += len(joined) * (elf.NOTE_HEADER_SIZE + len(name) + -len(name) % 4)
        written.update((kind, *span) for span in joined)
    return min(size + len(written) * 2 * image.word_size, section.file_size)
