"""The headers of an ELF file, with every extent checked against its size."""

from collections.abc import Iterator
from functools import cache
from struct import Struct, unpack_from
from typing import Any, NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.layout import Dropped
from sizeguard.formats.records import ByteOrder, column, extent, table_names
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.limits import Limit

SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_HASH, SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS = range(2, 9)
SHT_NULL, SHT_PROGBITS, SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX, SHT_RELR = 0, 1, 9, 11, 18, 19
SHT_GNU_HASH, SHT_GNU_VERNEED, SHT_GNU_VERSYM = 0x6FFFFFF6, 0x6FFFFFFE, 0x6FFFFFFF
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_COMPRESSED = 0x1, 0x2, 0x4, 0x400, 0x800
SHN_LORESERVE, SHN_XINDEX = 0xFF00, 0xFFFF
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS, PT_GNU_EH_FRAME = 1, 2, 3, 4, 7, 0x6474E550
NOTE_HEADER_SIZE = 12

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
_EM_PPC64 = 21

# The names for 32 and 64 bits. pyelftools has those of the other machines, but is slow to import.
_MACHINES = {
    3: ("x86", "x86"),
    8: ("mips", "mips64"),
    22: ("s390", "s390x"),
    62: ("x86_64", "x86_64"),
    183: ("aarch64", "aarch64"),
    243: ("riscv32", "riscv64"),
    258: ("loongarch32", "loongarch64"),
}
# The struct code of each field of a symbol (W is a word), and its offset by word size.
_SYMBOL_FIELDS = {
    "name": ("I", {4: 0, 8: 0}),
    "info": ("B", {4: 12, 8: 4}),
    "shndx": ("H", {4: 14, 8: 6}),
    "value": ("W", {4: 4, 8: 8}),
    "size": ("W", {4: 8, 8: 16}),
}
DEBUG_PREFIXES = (".debug", ".zdebug", ".stab", ".gdb_index", ".line", ".gnu.debuglto_")

_CLASS_BY_PREFIX = (
    ((*DEBUG_PREFIXES, ".gnu_debug", ".ctf", ".BTF"), ByteClass.DEBUG),
    ((".eh_frame", ".gcc_except_table", ".ARM.ex", ".sframe"), ByteClass.UNWIND),
    ((".plt", ".iplt", ".got", ".gnu.version", ".interp", ".glink", ".toc"), ByteClass.LINKAGE),
    ((".dynstr",), ByteClass.DYNAMIC_SYMBOLS),
    ((".strtab", ".llvm_addrsig"), ByteClass.STATIC_SYMBOLS),
    ((".rela.dyn", ".rel.dyn", ".relr.dyn", ".crel"), ByteClass.RELOCATIONS),
    (
        (".shstrtab", ".comment", ".group", ".ARM.attr", ".riscv.attr", ".gnu.attr"),
        ByteClass.HEADERS,
    ),
)
_CLASS_BY_TYPE = {
    SHT_SYMTAB: ByteClass.STATIC_SYMBOLS,
    SHT_SYMTAB_SHNDX: ByteClass.STATIC_SYMBOLS,
    SHT_DYNSYM: ByteClass.DYNAMIC_SYMBOLS,
    SHT_HASH: ByteClass.DYNAMIC_SYMBOLS,
    SHT_GNU_HASH: ByteClass.DYNAMIC_SYMBOLS,
    SHT_REL: ByteClass.RELOCATIONS,
    SHT_RELA: ByteClass.RELOCATIONS,
    SHT_RELR: ByteClass.RELOCATIONS,
    SHT_DYNAMIC: ByteClass.LINKAGE,
    SHT_NOTE: ByteClass.HEADERS,
}


class FileHeader(NamedTuple):
    e_type: int
    e_machine: int
    e_entry: int
    e_phoff: int
    e_shoff: int
    e_phentsize: int
    e_phnum: int
    e_shentsize: int
    e_shnum: int
    e_shstrndx: int


class SectionHeader(NamedTuple):
    name: str
    sh_type: int
    sh_flags: int
    sh_addr: int
    sh_offset: int
    sh_size: int
    sh_link: int = 0
    sh_info: int = 0
    sh_addralign: int = 1
    sh_entsize: int = 0

    @property
    def file_size(self) -> int:
        return 0 if self.sh_type in (SHT_NOBITS, SHT_NULL) else self.sh_size

    @property
    def loaded(self) -> bool:
        return bool(self.sh_flags & SHF_ALLOC)


class Segment(NamedTuple):
    p_type: int
    p_flags: int
    p_offset: int
    p_vaddr: int
    p_filesz: int
    p_memsz: int
    p_align: int


class Image:
    """Raises ContentError if any extent lies outside the file."""

    def __init__(self, data: memoryview) -> None:
        ident = extent(data, 0, 16, "the ELF header")
        if ident[4] not in (1, 2) or ident[5] not in (1, 2):
            raise damaged("its ELF header gives no valid word size and byte order")
        self.data, self.dropped = data, Dropped()
        self.word_size = 4 * ident[4]
        self.word = "Q" if self.word_size == 8 else "I"
        self.order: ByteOrder = "little" if ident[5] == 1 else "big"
        self.prefix = "<" if ident[5] == 1 else ">"
        self.symbol_size = 8 + 2 * self.word_size
        self.header_size = 40 + 3 * self.word_size
        raw = extent(data, 0, self.header_size, "the ELF header")
        self.header = FileHeader(*unpack_from(f"{self.prefix}16x2H4x3{self.word}6x5H", raw))
        self.is_object = self.header.e_type == ET_REL
        self.sections = self._read_sections()
        self.sections_inferred = False
        self.segments = self._read_segments()
        self.debug_only = self._holds_no_code()
        self._check_extents()

    @property
    def arch(self) -> str:
        machine = self.header.e_machine
        if machine in _MACHINES:
            return _MACHINES[machine][self.word_size == 8]
        if machine == _EM_PPC64 and self.order == "little":
            return "ppc64le"
        return _rare_machine(machine)

    def content(self, section: SectionHeader) -> memoryview:
        return extent(self.data, section.sh_offset, section.file_size, f"section {section.name}")

    def of_type(self, *sh_types: int) -> list[SectionHeader]:
        return [section for section in self.sections if section.sh_type in sh_types]

    def named(self, name: str) -> SectionHeader | None:
        return next((section for section in self.sections if section.name == name), None)

    def linked(self, section: SectionHeader) -> memoryview:
        """Return the string table that a section points at."""
        if not 0 < section.sh_link < len(self.sections):
            raise damaged(f"section {section.name} has no string table")
        return self.content(self.sections[section.sh_link])

    def segments_of(self, p_type: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.p_type == p_type]

    def words(self, table: memoryview, words_per_record: int = 1, index: int = 0) -> list[int]:
        size = self.word_size
        return column(table, size * words_per_record, size * index, self.word, self.order)

    def symbol_field(
        self, section: SectionHeader, name: str
    ) -> tuple[memoryview, int, int, str, ByteOrder]:
        """Return the arguments for `column` or `read_column` that select one field."""
        Limit.SYMBOLS.enforce(section.file_size // self.symbol_size)
        code, offsets = _SYMBOL_FIELDS[name]
        code = code.replace("W", self.word)
        return self.content(section), self.symbol_size, offsets[self.word_size], code, self.order

    def notes(self, section: SectionHeader) -> Iterator[tuple[bytes, int, memoryview]]:
        """Yield each note's name, type and content."""
        data, position = self.content(section), 0
        while position + NOTE_HEADER_SIZE <= len(data):
            name_size, size, kind = unpack_from(self.prefix + "III", data, position)
            position += NOTE_HEADER_SIZE
            start = position + name_size + -name_size % 4
            yield bytes(data[position : position + name_size]), kind, data[start : start + size]
            position = start + size + -size % 4

    def dynamic_entries(self, table: memoryview) -> Iterator[tuple[int, int]]:
        for tag, value in zip(self.words(table, 2, 0), self.words(table, 2, 1), strict=True):
            if not tag:
                return
            yield tag, value

    def _table(self, offset: int, count: int, declared: int, record: Struct, what: str) -> Any:
        if declared != record.size:
            raise damaged(f"{what} has entries of {declared} bytes, not {record.size}")
        return record.iter_unpack(extent(self.data, offset, count * record.size, what))

    def _read_sections(self) -> list[SectionHeader]:
        header, what = self.header, "the section header table"
        if not header.e_shoff:
            return []
        record = Struct(self.prefix + "IIWWWWIIWW".replace("W", self.word))
        # Numbers too large for the file header stand in the first section header.
        first = SectionHeader(
            *next(self._table(header.e_shoff, 1, header.e_shentsize, record, what))
        )
        count = header.e_shnum or first.sh_size
        rows = list(self._table(header.e_shoff, count, header.e_shentsize, record, what))
        names_index = first.sh_link if header.e_shstrndx == SHN_XINDEX else header.e_shstrndx
        if names_index >= count > 0:
            raise damaged("the table of section names does not exist")
        names = [""] * count
        if names_index and count:
            strings = self.content(SectionHeader("names", *rows[names_index][1:]))
            names = table_names(strings, [row[0] for row in rows])[0]
        return [SectionHeader(name, *row[1:]) for name, row in zip(names, rows, strict=True)]

    def _read_segments(self) -> list[Segment]:
        header = self.header
        count = header.e_phnum
        if count == 0xFFFF and self.sections:
            count = self.sections[0].sh_info
        if not count:
            return []
        wide = self.word_size == 8
        record = Struct(self.prefix + ("IIQQ8xQQQ" if wide else "III4xIIII"))
        rows = self._table(
            header.e_phoff, count, header.e_phentsize, record, "the program header table"
        )
        Limit.SEGMENTS.enforce(count)
        if wide:
            return [Segment(*row) for row in rows]
        return [Segment._make((row[0], row[5], *row[1:5], row[6])) for row in rows]

    def _holds_no_code(self) -> bool:
        """A split debug file keeps the headers of the loaded sections, and none of their bytes."""
        loaded = [s for s in self.sections if s.loaded and s.sh_type != SHT_NOTE]
        if any(section.file_size for section in loaded):
            return False
        if self.is_object:
            return any(section.name.endswith(".dwo") for section in self.sections)
        return bool(loaded)

    def _check_extents(self) -> None:
        for section in self.sections:
            if section.file_size:
                self.content(section)
        # Else a small file could have one table decoded a million times.
        if sum(section.file_size for section in self.sections) > 2 * len(self.data):
            raise damaged("its sections overlap")
        if not self.debug_only:
            for number, segment in enumerate(self.segments):
                if segment.p_filesz:
                    extent(self.data, segment.p_offset, segment.p_filesz, f"segment {number}")
        if not self.sections and not self.segments_of(PT_LOAD):
            raise damaged("it has neither sections nor loaded segments")


@cache
def _rare_machine(machine: int) -> str:
    from elftools.elf.enums import ENUM_E_MACHINE

    names = {number: name[3:].lower() for name, number in ENUM_E_MACHINE.items()}
    return names.get(machine, f"machine_{machine}")


def section_class(section: SectionHeader) -> ByteClass:
    """By name, else by type, else by flags."""
    if section.name.startswith((".rela.debug", ".rel.debug")):
        return ByteClass.DEBUG
    for prefixes, kind in _CLASS_BY_PREFIX:
        if section.name.startswith(prefixes):
            return kind
    if section.sh_type in _CLASS_BY_TYPE:
        return _CLASS_BY_TYPE[section.sh_type]
    if not section.loaded:
        return ByteClass.OTHER
    if section.sh_flags & SHF_EXECINSTR:
        return ByteClass.CODE
    return ByteClass.DATA if section.sh_flags & SHF_WRITE else ByteClass.RODATA
