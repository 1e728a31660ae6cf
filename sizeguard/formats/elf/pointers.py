"""What the pointers of a linked ELF file point at, from its dynamic relocations."""

import numpy as np

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.classes import section_class
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.pointers import Pointers, Stored, joined_pointers
from sizeguard.formats.records import table_names
from sizeguard.formats.tables import Column, read_column
from sizeguard.snapshot.model import ByteClass

_STT_TLS = 6
# By architecture, the type of relocation that adds the load address.
_RELATIVE = {
    **dict.fromkeys(("x86_64", "x86"), 8),
    **dict.fromkeys(("ppc", "ppc64", "ppc64le"), 22),
    **dict.fromkeys(("s390", "s390x"), 12),
    **dict.fromkeys(("riscv32", "riscv64", "loongarch64"), 3),
    "aarch64": 1027,
    "arm": 23,
}


def read_pointers(image: Image) -> Pointers:
    loaded = [s for s in image.sections if s.loaded and s.file_size]
    stored = Stored([(s.sh_addr, image.content(s)) for s in loaded], image.word_size, image.order)
    found = [
        _packed(image, table, stored)
        if table.sh_type == elf.SHT_RELR
        else _listed(image, table, stored)
        for table in image.of_type(elf.SHT_REL, elf.SHT_RELA, elf.SHT_RELR)
        if table.loaded
    ]
    if image.header.e_type == "ET_EXEC":  # at a fixed address, so no table lists its pointers
        kinds = (ByteClass.RODATA, ByteClass.DATA)
        found += [
            stored.likely_pointers(s.sh_addr, image.content(s))
            for s in loaded
            if section_class(s) in kinds or s.name == ".got"
        ]
    return joined_pointers(found)


def _listed(image: Image, table: SectionHeader, stored: Stored) -> Pointers:
    has_addends, size = table.sh_type == elf.SHT_RELA, image.word_size

    def field(index: int, code: str = image.word) -> Column:
        return read_column(
            image.content(table), (2 + has_addends) * size, index * size, code, image.order
        )

    places, shift = field(0), 32 if size == 8 else 8
    rows, types = field(1) >> shift, field(1) & (1 << shift) - 1
    addends = field(2, image.word.lower()) if has_addends else stored.words_at(places)
    relative = types == _RELATIVE.get(image.arch, -1)
    found = [Pointers(places[relative], addends[relative])]
    for symbols in image.of_type(elf.SHT_DYNSYM)[:1]:
        names, values, sections, infos = (
            read_column(*image.symbol_field(symbols, name))
            for name in ("name", "value", "shndx", "info")
        )
        named = np.flatnonzero((rows > 0) & (rows < len(names)))
        named = named[infos[rows[named]] & 0xF != _STT_TLS]
        is_own = sections[rows[named]] != 0
        own, foreign = named[is_own], named[~is_own]
        # Without addends, a slot for a function holds the address of its stub instead.
        targets = values[rows[own]] + addends[own] * has_addends
        imports = table_names(image.linked(symbols), names[rows[foreign]].tolist())[0]
        found.append(Pointers(places[own], targets, places[foreign], imports))
    return joined_pointers(found)


def _packed(image: Image, table: SectionHeader, stored: Stored) -> Pointers:
    """An even word is a place. An odd one is a bitmap of the words that follow."""
    size, bits = image.word_size, 8 * image.word_size - 1
    words = read_column(image.content(table), size, 0, image.word, image.order)
    index = np.arange(len(words))
    latest = np.maximum.accumulate(np.where(words & 1, 0, index))
    firsts = words[latest] + size + (index - latest - 1) * bits * size
    places = [words[words & 1 == 0]]
    places += [firsts[words & words >> bit + 1 & 1 == 1] + bit * size for bit in range(bits)]
    found = np.concatenate(places)
    return Pointers(found, stored.words_at(found))
