"""What the pointers of a linked ELF file point at, from its dynamic relocations."""

import numpy as np

from sizeguard.errors import damaged
from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader, section_class
from sizeguard.formats.pointers import LONGEST_IMPORT, Stored, check_room, joined_pointers
from sizeguard.formats.records import table_names
from sizeguard.formats.tables import Column, Pointers, read_column
from sizeguard.snapshot.model import ByteClass

_STT_TLS = 6
_LISTS = (elf.SHT_REL, elf.SHT_RELA)
# By architecture, the type of relocation that adds the load address.
_RELATIVE = {
    **dict.fromkeys(("x86_64", "x86"), 8),
    **dict.fromkeys(("ppc", "ppc64", "ppc64le"), 22),
    **dict.fromkeys(("s390", "s390x"), 12),
    **dict.fromkeys(("riscv32", "riscv64", "loongarch64"), 3),
    "aarch64": 1027,
    "arm": 23,
}
# Where relocations have no addend, the type that takes it from the place. The others ignore that.
_ABSOLUTE = {"x86": 1, "arm": 2}


def read_pointers(image: Image) -> Pointers:
    loaded = [s for s in image.sections if s.loaded and s.file_size]
    if sum(s.file_size for s in loaded) > 2 * len(image.data):
        raise damaged("its sections overlap")
    stored = Stored([(s.sh_addr, image.content(s)) for s in loaded], image.word_size, image.order)
    listed = [_entries(image, s, stored) for s in loaded if s.sh_type in _LISTS]
    found = [_listed(image, *map(np.concatenate, zip(*listed, strict=True)))] if listed else []
    if packed := [image.content(s) for s in loaded if s.sh_type == elf.SHT_RELR]:
        found.append(_packed(image, memoryview(b"".join(packed)), stored))
    if image.header.e_type == elf.ET_EXEC:  # at a fixed address, so no table lists its pointers
        kinds = (ByteClass.RODATA, ByteClass.DATA)
        found += [
            stored.likely_pointers(s.sh_addr, image.content(s))
            for s in loaded
            if section_class(s) in kinds or s.name == ".got"
        ]
    return joined_pointers(found)


def _entries(image: Image, table: SectionHeader, stored: Stored) -> tuple[Column, ...]:
    """The place, symbol, type and addend of each relocation."""
    has_addends, size = table.sh_type == elf.SHT_RELA, image.word_size

    def field(index: int, code: str = image.word) -> Column:
        return read_column(
            image.content(table), (2 + has_addends) * size, index * size, code, image.order
        )

    places, shift = field(0), 32 if size == 8 else 8
    rows, types = field(1) >> shift, field(1) & (1 << shift) - 1
    if has_addends:
        return places, rows, types, field(2, image.word.lower())
    adds = (rows == 0) | (types == _ABSOLUTE.get(image.arch, -1))
    return places, rows, types, stored.words_at(places) * adds


def _listed(image: Image, places: Column, rows: Column, types: Column, addends: Column) -> Pointers:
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
        offsets, inverse = np.unique(names[rows[foreign]], return_inverse=True)
        whole, _ = table_names(image.linked(symbols), offsets.tolist())
        distinct = [name[:LONGEST_IMPORT] for name in whole]
        imports = [distinct[index] for index in inverse.tolist()]
        targets = values[rows[own]] + addends[own]
        found.append(Pointers(places[own], targets, places[foreign], imports))
    return joined_pointers(found)


def _packed(image: Image, table: memoryview, stored: Stored) -> Pointers:
    """An even word is a place. An odd one is a bitmap of the words that follow."""
    size, bits = image.word_size, 8 * image.word_size - 1
    words = read_column(table, size, 0, image.word, image.order)
    marks = np.unpackbits(words[words & 1 == 1].view(np.uint8))
    check_room(int(np.count_nonzero(marks)), len(image.data))
    index = np.arange(len(words))
    latest = np.maximum.accumulate(np.where(words & 1, 0, index))
    firsts = words[latest] + size + (index - latest - 1) * bits * size
    places = [words[words & 1 == 0]]
    places += [firsts[words & words >> bit + 1 & 1 == 1] + bit * size for bit in range(bits)]
    found = np.concatenate(places)
    return Pointers(found, stored.words_at(found))
