"""What a reader says about one image: ranges and tables, with no owner decided yet.

Addresses are any one space in which loaded bytes do not overlap: virtual addresses, RVAs, or, in an
object file, file offsets.
"""

from msgspec import Struct, field

from sizeguard.snapshot.model import BinaryKind, ByteClass, Format, Section, Toolchain

NO_ADDRESS = -1


class Region(Struct, frozen=True):
    """A range of the file. Where regions overlap the earlier one wins, so list the finer first."""

    offset: int
    size: int
    kind: ByteClass
    section: str  # the section that holds it; else a label in brackets, as "[headers]"
    address: int = NO_ADDRESS


class SymbolTable(Struct, frozen=True):
    """Defined symbols, in columns of equal length."""

    names: list[str] = []  # mangled, without Mach-O's extra underscore
    addresses: list[int] = []  # NO_ADDRESS for absolute, forwarded and re-exported symbols
    sizes: list[int] = []  # 0 where the format gives none
    costs: list[int] = []  # bytes of its entry and name in this table's class, none counted twice
    # True when sizes are missing but local symbols are present, so each ends where the next starts.
    contiguous: bool = False


class Functions(Struct, frozen=True):
    """Function boundaries, from unwind records or function starts, in columns."""

    addresses: list[int] = []
    sizes: list[int] = []
    costs: list[int] = []  # bytes of its records in the unwind class, none counted twice


class Relocations(Struct, frozen=True):
    """The places that one relocation table patches."""

    addresses: list[int]
    cost: int  # bytes for each, in the relocations class


class CompileUnits(Struct, frozen=True):
    """What DWARF says about where code came from."""

    names: list[str]  # sorted; units of the same name are one
    ranges: list[tuple[int, int, int]]  # start, end and index into `names`; they may overlap


class Tables(Struct, frozen=True, kw_only=True):
    """The part of a layout that is slow to decode, and is read only on request."""

    exports: SymbolTable  # exactly one row for each export; a nameless one is "ordinal#7"
    static: SymbolTable = field(default_factory=SymbolTable)  # may repeat the exports
    functions: Functions = field(default_factory=Functions)
    relocations: list[Relocations] = []
    imports: dict[str, list[str]] = {}  # by dependency; under "" where the format does not tell


class Layout(Struct, frozen=True, kw_only=True):
    """One image. Every region lies within `file_size`; bytes in no region are padding or other."""

    format: Format
    arch: str
    kind: BinaryKind
    file_size: int
    sections: list[Section]
    regions: list[Region]
    stripped: bool
    stripped_size: int | None
    allocated_size: int | None
    text_size: int | None
    export_count: int | None  # None for an object file
    dependencies: list[str] | None  # None for an object file
    toolchain: Toolchain
    soname: str | None = None
    page_size: int | None = None
    debug_only: bool = False  # a split debug file or dSYM: names, but no code
    tables: Tables | None = None
