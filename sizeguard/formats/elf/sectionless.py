"""Stand-in sections for a file without section headers, found as the loader finds them."""

from functools import partial

from sizeguard.errors import damaged
from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.layout import RELOCATIONS, UNWIND_TABLE, Loss
from sizeguard.formats.records import ByteOrder, column, extent

_DT_PLTRELSZ, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ = 2, 4, 5, 6, 10
_DT_REL, _DT_PLTREL, _DT_JMPREL, _DT_GNU_HASH, _DT_VERSYM = 17, 20, 23, 0x6FFFFEF5, 0x6FFFFFF0
_RELOCATION_TAGS = {(7, 8): elf.SHT_RELA, (17, 18): elf.SHT_REL, (36, 35): elf.SHT_RELR}
_PCREL_SDATA4 = 0x1B
_STRINGS = 1  # the index that the string table gets


def infer_sections(image: Image) -> list[SectionHeader]:
    """The tables come first and the whole segments last, as the finer range must win."""
    sections = [SectionHeader("", elf.SHT_NULL, 0, 0, 0, 0)]
    for dynamic in image.segments_of(elf.PT_DYNAMIC)[:1]:
        sections += _dynamic_sections(image, dynamic)
    for header in image.segments_of(elf.PT_GNU_EH_FRAME)[:1]:
        read = partial(_unwind_sections, image, header)
        sections += image.dropped.attempt(UNWIND_TABLE, read, [], Loss.CLASSES, Loss.BOUNDARIES)
    for note in image.segments_of(elf.PT_NOTE):
        sections.append(_at(image, ".note", elf.SHT_NOTE, note.p_vaddr, note.p_filesz))
    for load in image.segments_of(elf.PT_LOAD):
        flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR * (load.p_flags & 1) | (load.p_flags >> 1 & 1)
        name = "[segment r" + "w" * (load.p_flags >> 1 & 1) + "x" * (load.p_flags & 1) + "]"
        sections.append(
            SectionHeader(name, elf.SHT_PROGBITS, flags, load.p_vaddr, load.p_offset, load.p_filesz)
        )
    return sections


def _offset(image: Image, address: int) -> int:
    for load in image.segments_of(elf.PT_LOAD):
        if load.p_vaddr <= address <= load.p_vaddr + load.p_filesz:
            return address - load.p_vaddr + load.p_offset
    raise damaged(f"a table at address {address:#x} lies in no segment")


def _at(image: Image, name: str, sh_type: int, address: int, size: int) -> SectionHeader:
    offset = _offset(image, address) if size else 0
    extent(image.data, offset, size, name)
    return SectionHeader(name, sh_type, elf.SHF_ALLOC, address, offset, size, _STRINGS)


def _dynamic_sections(image: Image, dynamic: elf.Segment) -> list[SectionHeader]:
    table = _at(image, ".dynamic", elf.SHT_DYNAMIC, dynamic.p_vaddr, dynamic.p_filesz)
    tags = dict(image.dynamic_entries(image.content(table)))
    strings = _at(image, ".dynstr", elf.SHT_STRTAB, tags.get(_DT_STRTAB, 0), tags.get(_DT_STRSZ, 0))
    sections = [strings, table]
    count = 0
    if _DT_GNU_HASH in tags:
        count, size = _gnu_hash(image, _offset(image, tags[_DT_GNU_HASH]))
        sections.append(_at(image, ".gnu.hash", elf.SHT_GNU_HASH, tags[_DT_GNU_HASH], size))
    if _DT_HASH in tags:
        wide = image.arch == "s390x"
        width, code = (8, "Q") if wide else (4, "I")
        head = extent(image.data, _offset(image, tags[_DT_HASH]), 2 * width, ".hash")
        buckets, count = column(head, width, 0, code, image.order)
        size = (2 + buckets + count) * width
        sections.append(_at(image, ".hash", elf.SHT_HASH, tags[_DT_HASH], size))
    if _DT_SYMTAB in tags:
        size = count * image.symbol_size
        sections.append(_at(image, ".dynsym", elf.SHT_DYNSYM, tags[_DT_SYMTAB], size))
    if _DT_VERSYM in tags:
        sections.append(_at(image, ".gnu.version", elf.SHT_GNU_VERSYM, tags[_DT_VERSYM], 2 * count))
    plt_type = elf.SHT_REL if tags.get(_DT_PLTREL) == _DT_REL else elf.SHT_RELA
    for (start, length), sh_type in (
        _RELOCATION_TAGS | {(_DT_JMPREL, _DT_PLTRELSZ): plt_type}
    ).items():
        if start in tags:
            read = partial(_at, image, "[relocations]", sh_type, tags[start], tags.get(length, 0))
            if found := image.dropped.attempt(RELOCATIONS, read, None, Loss.CLASSES):
                sections.append(found)
    return sections


def _gnu_hash(image: Image, offset: int) -> tuple[int, int]:
    """Return the number of symbols and the table's size: both end with the last chain."""

    def numbers(start: int, count: int) -> list[int]:
        return column(extent(image.data, start, 4 * count, ".gnu.hash"), 4, 0, "I", image.order)

    bucket_count, first, bloom_words, _ = numbers(offset, 4)
    buckets = offset + 16 + bloom_words * image.word_size
    chains = buckets + 4 * bucket_count
    last = max(numbers(buckets, bucket_count), default=0)
    if last < max(first, 1):
        return first, chains - offset
    while not numbers(chains + 4 * (last - first), 1)[0] & 1:
        last += 1
    return last + 1, chains + 4 * (last + 1 - first) - offset


def _unwind_sections(image: Image, segment: elf.Segment) -> list[SectionHeader]:
    header = _at(image, ".eh_frame_hdr", elf.SHT_PROGBITS, segment.p_vaddr, segment.p_filesz)
    content = image.content(header)
    if len(content) < 8 or content[1] != _PCREL_SDATA4:
        return [header]
    address = header.sh_addr + 4 + int.from_bytes(content[4:8], image.order, signed=True)
    size = _eh_frame_size(image.data[_offset(image, address) :], image.order)
    return [header, _at(image, ".eh_frame", elf.SHT_PROGBITS, address, size)]


def _eh_frame_size(data: memoryview, order: ByteOrder) -> int:
    """Return where the records end, for a file with no section header to tell."""
    position = 0
    while position + 4 <= len(data):
        length = int.from_bytes(data[position : position + 4], order)
        if not length:
            return position + 4
        if position + 4 + length > len(data):
            break
        position += 4 + length
    return position
