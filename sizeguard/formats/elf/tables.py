"""Symbols, imports, function boundaries and relocations of an ELF file."""

import re
from functools import partial
from itertools import compress
from struct import unpack_from
from zlib import crc32

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sizeguard.formats.eh_frame import read_eh_frame
from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.elf.pointers import read_pointers
from sizeguard.formats.layout import NO_ADDRESS, RELOCATIONS, UNWIND_TABLE, Loss
from sizeguard.formats.records import c_string, column, table_names
from sizeguard.formats.tables import (
    LARGEST_SIZE,
    Addressing,
    Column,
    Functions,
    Relocations,
    SymbolEntries,
    Tables,
    ZeroFilled,
    as_column,
    as_sizes,
    read_column,
    read_names,
)

_STT_FUNC, _STT_SECTION, _STT_FILE = 2, 3, 4
_STT_OBJECT = 1
_STUB_SECTIONS = (".plt", ".plt.got", ".plt.sec", ".plt.bnd")
# What is never global: internal linkage in C++, a compiler's clone, and a helper in GCC's start-up.
_FILE_LOCAL = re.compile(r"_ZL|_ZN12_GLOBAL__N|\w+\.(cold|isra|part|constprop)|frame_dummy$")


def read_tables(image: Image) -> Tables:
    dynamic = [_SymbolSection(image, s) for s in image.of_type(elf.SHT_DYNSYM)[:1]]
    static = [_SymbolSection(image, s) for s in image.of_type(elf.SHT_SYMTAB)[:1]]
    attempt = image.dropped.attempt
    return Tables(
        exports=dynamic[0].exports() if dynamic else SymbolEntries(),
        static=static[0].defined() if static else SymbolEntries(),
        functions=attempt(UNWIND_TABLE, partial(_functions, image), Functions(), Loss.BOUNDARIES),
        relocations=[
            table
            for section in image.of_type(elf.SHT_REL, elf.SHT_RELA)
            if (table := attempt(RELOCATIONS, partial(_relocations, image, section), None))
        ],
        imports=dynamic[0].imports() if dynamic else {},
        zero_filled=_zero_filled(image),
        read_pointers=None if image.is_object else partial(read_pointers, image),
        stubs=[(s.sh_addr, image.content(s)) for s in map(image.named, _STUB_SECTIONS) if s],
        exception_sections=[
            (s.sh_addr, image.content(s)) for s in [image.named(".gcc_except_table")] if s
        ],
        entry_points=[image.header.e_entry] if image.header.e_entry else [],
        addressing=Addressing.FIXED if image.header.e_type == elf.ET_EXEC else Addressing.RELATIVE,
    )


class _SymbolSection:
    """Decoded in bulk: one by one, pyelftools takes twenty times as long."""

    def __init__(self, image: Image, section: SectionHeader) -> None:
        self._image, self._section = image, section
        self._name, self._info, self._shndx, self._value, self._size = (
            read_column(*image.symbol_field(section, name))
            for name in ("name", "info", "shndx", "value", "size")
        )

    def exports(self) -> SymbolEntries:
        hash_tables = self._image.of_type(elf.SHT_HASH, elf.SHT_GNU_HASH)
        exported = (self._shndx != 0) & (self._info > 0xF)
        return self._entries(exported, self._image.symbol_size + 4 * len(hash_tables))

    def defined(self) -> SymbolEntries:
        wanted = (self._shndx != 0) & ~np.isin(self._info & 0xF, (_STT_SECTION, _STT_FILE))
        found = self._entries(wanted, self._image.symbol_size)
        found = replace(found, has_locals=self._has_locals(found.names))
        if self._image.arch in ("x86_64", "x86"):
            return found
        # `$x` and `$d` mark where code and data start; they name nothing.
        named = ~np.array([name.startswith("$") for name in found.names], bool) | (found.sizes > 0)
        names = list(compress(found.names, named))
        columns = (found.addresses[named], found.sizes[named], found.costs[named])
        return SymbolEntries(names, *columns, has_locals=found.has_locals)

    def _has_locals(self, names: list[str]) -> bool:
        """A source file's own symbols follow its name. Hidden ones, which outlast `-x`, do not."""
        kinds = self._info & 0xF
        last_file = np.maximum.accumulate(np.where(kinds == _STT_FILE, np.arange(len(kinds)), 0))
        is_local = (self._info <= 0xF) & np.isin(kinds, (_STT_OBJECT, _STT_FUNC))
        if (is_local & (self._name[last_file] != 0)).any():
            return True
        return any(map(_FILE_LOCAL.match, names))  # `strip -g` takes the names of the files

    def imports(self) -> dict[str, list[str]]:
        """Only a versioned symbol says which library it comes from."""
        image = self._image
        rows = np.flatnonzero(self._shndx[1:] == 0) + 1
        names, _ = table_names(image.linked(self._section), self._name[rows].tolist())
        versions: list[int] = []
        for section in image.of_type(elf.SHT_GNU_VERSYM)[:1]:
            versions = column(image.content(section), 2, 0, "H", image.order)
        read = partial(_libraries_by_version, image)
        libraries: dict[int, str] = image.dropped.attempt("its table of versions", read, {})
        imports: dict[str, list[str]] = {}
        for row, name in zip(rows, names, strict=True):
            library = libraries.get(versions[row] & 0x7FFF, "") if row < len(versions) else ""
            imports.setdefault(library, []).append(name)
        return imports

    def _entries(self, wanted: NDArray[np.bool_], entry_cost: int) -> SymbolEntries:
        names, costs = read_names(self._image.linked(self._section), self._name[wanted])
        # The static table spells out symbol versions, and the dynamic one does not.
        names = [name.partition("@")[0] or name if "@" in name else name for name in names]
        addresses, sizes = self._addresses()[wanted], as_sizes(self._size[wanted])
        return SymbolEntries(names, addresses, sizes, costs + entry_cost)

    def _addresses(self) -> Column:
        image, values = self._image, self._value
        if image.arch == "arm":  # the lowest bit of a function's address means Thumb
            values = np.where(self._info & 0xF == _STT_FUNC, values & ~1, values)
        if image.arch == "ppc64" and (descriptors := image.named(".opd")) and not image.is_object:
            values = self._code_addresses(descriptors)
        if image.sections_inferred:
            return np.where(self._shndx < elf.SHN_LORESERVE, values, NO_ADDRESS)
        # The added last item stands for every index beyond the section table.
        bases = [*(_base_address(image, section) for section in image.sections), None]
        indexes = np.minimum(self._section_indexes(), len(bases) - 1)
        placed = np.array([base is not None for base in bases])[indexes]
        return np.where(placed, values + as_column([b or 0 for b in bases])[indexes], NO_ADDRESS)

    def _code_addresses(self, descriptors: SectionHeader) -> Column:
        """In PPC64's first ABI, a function's symbol names a record that starts with its address."""
        words = read_column(self._image.content(descriptors), 8, 0, "Q", self._image.order)
        index = (self._value - as_column([descriptors.sh_addr])) >> 3
        is_described = (self._info & 0xF == _STT_FUNC) & (index >= 0) & (index < len(words))
        values = self._value.copy()
        values[is_described] = words[index[is_described]]
        return values

    def _section_indexes(self) -> Column:
        if elf.SHN_XINDEX in self._shndx:
            for section in self._image.of_type(elf.SHT_SYMTAB_SHNDX):
                large = read_column(self._image.content(section), 4, 0, "I", self._image.order)
                if len(large) == len(self._shndx):
                    return np.where(self._shndx < elf.SHN_LORESERVE, self._shndx, large)
        return self._shndx


def _base_address(image: Image, section: SectionHeader) -> int | None:
    """What a symbol's value is counted from; None if the section is not loaded."""
    if not section.loaded:
        return None
    if image.is_object:
        return section.sh_offset if section.file_size else _apart(section)
    if section.sh_flags & elf.SHF_TLS:
        template = image.segments_of(elf.PT_TLS)
        if not template:
            return None
        return template[0].p_vaddr + (_apart(section) if section.name == ".tbss" else 0)
    return 0


def _apart(section: SectionHeader) -> int:
    """A shift for a zero-filled section whose own addresses would overlap another's."""
    return LARGEST_SIZE + (crc32(section.name.encode()) << 28)


def _zero_filled(image: Image) -> list[ZeroFilled]:
    return [
        ZeroFilled(
            s.name, s.sh_addr + _apart(s) * (image.is_object or s.name == ".tbss"), s.sh_size
        )
        for s in image.of_type(elf.SHT_NOBITS)
        if s.loaded and not image.debug_only
    ]


def _libraries_by_version(image: Image) -> dict[int, str]:
    libraries: dict[int, str] = {}
    for section in image.of_type(elf.SHT_GNU_VERNEED)[:1]:
        table, strings, position = image.content(section), image.linked(section), 0
        records_left = len(table) // 16
        while records_left > 0:
            _, count, file, first, following = unpack_from(image.prefix + "HHIII", table, position)
            entry = position + first
            for _ in range(min(count, records_left)):
                version, step = unpack_from(image.prefix + "6xH4xI", table, entry)
                libraries[version] = c_string(strings, file)
                entry += step
            records_left -= count + 1
            if not following:
                break
            position += following
    return libraries


def _functions(image: Image) -> Functions:
    if image.is_object:  # until it is linked, its unwind records hold no addresses
        return Functions()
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
        return replace(found, costs=found.costs + 8)
    return found


def _arm_functions(image: Image, index: SectionHeader) -> Functions:
    """Each entry covers the code up to the next one."""
    offsets = read_column(image.content(index), 8, 0, "I", image.order)
    entries = as_column([index.sh_addr]) + 8 * np.arange(len(offsets))
    starts = np.sort((entries + (offsets & 0x3FFFFFFF) - (offsets & 0x40000000)) & ~1)
    return Functions(starts, as_sizes(np.diff(starts, append=starts[-1:])), np.full_like(starts, 8))


def _relocations(image: Image, section: SectionHeader) -> Relocations | None:
    target = image.sections[section.sh_info] if image.is_object else section
    if not target.loaded:
        return None
    size = (3 if section.sh_type == elf.SHT_RELA else 2) * image.word_size
    places = read_column(image.content(section), size, 0, image.word, image.order)
    return Relocations(places + as_column([target.sh_offset]) if image.is_object else places, size)
