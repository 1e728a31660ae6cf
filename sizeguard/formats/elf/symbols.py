"""ELF symbol tables, decoded in bulk: one by one, pyelftools takes twenty times as long."""

from itertools import compress
from struct import unpack_from

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.layout import NO_ADDRESS, SymbolTable
from sizeguard.formats.records import c_string, column, table_names
from sizeguard.system.limits import Limit

_STT_FUNC, _STT_SECTION, _STT_FILE = 2, 3, 4
_FIELDS = {
    8: {
        "name": (0, "I"),
        "info": (4, "B"),
        "shndx": (6, "H"),
        "value": (8, "Q"),
        "size": (16, "Q"),
    },
    4: {
        "name": (0, "I"),
        "value": (4, "I"),
        "size": (8, "I"),
        "info": (12, "B"),
        "shndx": (14, "H"),
    },
}


class SymbolSection:
    def __init__(self, image: Image, section: SectionHeader) -> None:
        self.image = image
        self.section = section
        self.entry_size = 8 + 2 * image.word_size
        Limit.SYMBOLS.enforce(section.file_size // self.entry_size)

    def field(self, name: str) -> list[int]:
        offset, code = _FIELDS[self.image.word_size][name]
        table = self.image.content(self.section)
        return column(table, self.entry_size, offset, code, self.image.order)

    def exported(self) -> list[bool]:
        """Defined, and not local."""
        pairs = zip(self.field("shndx"), self.field("info"), strict=True)
        return [index != 0 and info > 0xF for index, info in pairs]

    def exports(self) -> SymbolTable:
        hash_tables = self.image.of_type(elf.SHT_HASH, elf.SHT_GNU_HASH)
        return self._table(self.exported(), self.entry_size + 4 * len(hash_tables))

    def defined(self) -> SymbolTable:
        pairs = zip(self.field("shndx"), self.field("info"), strict=True)
        unnamed = (_STT_SECTION, _STT_FILE)
        wanted = [index != 0 and info & 0xF not in unnamed for index, info in pairs]
        table = self._table(wanted, self.entry_size)
        if self.image.arch in ("x86_64", "x86"):
            return table
        # `$x` and `$d` mark where code and data start; they name nothing.
        named = [
            not name.startswith("$") or size > 0
            for name, size in zip(table.names, table.sizes, strict=True)
        ]
        columns = (table.names, table.addresses, table.sizes, table.costs)
        return SymbolTable(*(list(compress(values, named)) for values in columns))  # type: ignore[arg-type]

    def imports(self) -> dict[str, list[str]]:
        """Only a versioned symbol says which library it comes from."""
        rows = [row for row, index in enumerate(self.field("shndx")) if row and not index]
        offsets = self.field("name")
        names, _ = table_names(self.image.linked(self.section), [offsets[row] for row in rows])
        versions: list[int] = []
        for section in self.image.of_type(elf.SHT_GNU_VERSYM)[:1]:
            versions = column(self.image.content(section), 2, 0, "H", self.image.order)
        libraries = _libraries_by_version(self.image)
        imports: dict[str, list[str]] = {}
        for row, name in zip(rows, names, strict=True):
            library = libraries.get(versions[row] & 0x7FFF, "") if row < len(versions) else ""
            imports.setdefault(library, []).append(name)
        return imports

    def _table(self, wanted: list[bool], entry_cost: int) -> SymbolTable:
        offsets = list(compress(self.field("name"), wanted))
        names, costs = table_names(self.image.linked(self.section), offsets)
        # The static table spells out symbol versions, and the dynamic one does not.
        names = [name.partition("@")[0] or name if "@" in name else name for name in names]
        return SymbolTable(
            names,
            list(compress(self._addresses(), wanted)),
            list(compress(self.field("size"), wanted)),
            [cost + entry_cost for cost in costs],
        )

    def _addresses(self) -> list[int]:
        image = self.image
        values, indexes = self.field("value"), self.field("shndx")
        if image.arch == "arm":  # the lowest bit of a function's address means Thumb
            pairs = zip(values, self.field("info"), strict=True)
            values = [value & ~1 if info & 0xF == _STT_FUNC else value for value, info in pairs]
        if image.sections_inferred:
            pairs = zip(values, indexes, strict=True)
            return [value if index < elf.SHN_LORESERVE else NO_ADDRESS for value, index in pairs]
        if elf.SHN_XINDEX in indexes:
            indexes = self._extended(indexes)
        bases = {
            index: base
            for index, section in enumerate(image.sections)
            if (base := _base_address(image, section)) is not None
        }
        pairs = zip(values, indexes, strict=True)
        return [value + bases[index] if index in bases else NO_ADDRESS for value, index in pairs]

    def _extended(self, indexes: list[int]) -> list[int]:
        for section in self.image.of_type(elf.SHT_SYMTAB_SHNDX):
            large = column(self.image.content(section), 4, 0, "I", self.image.order)
            if len(large) == len(indexes):
                return [
                    index if index < elf.SHN_LORESERVE else extended
                    for index, extended in zip(indexes, large, strict=True)
                ]
        return indexes


def _base_address(image: Image, section: SectionHeader) -> int | None:
    """What a symbol's value is counted from; None if the section holds no loaded bytes."""
    if not section.loaded:
        return None
    if image.is_object:
        return section.sh_offset if section.file_size else None
    if section.sh_flags & elf.SHF_TLS:
        template = image.segments_of(elf.PT_TLS)
        return template[0].p_vaddr if template and section.name != ".tbss" else None
    return 0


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
