"""What a reader says about one image: ranges and tables, with no owner decided yet.

Addresses are any one space in which loaded bytes do not overlap: virtual addresses, RVAs, or, in an
object file, file offsets.
"""

from typing import TYPE_CHECKING

from msgspec import Struct, field

from sizeguard.formats.dropped import Dropped
from sizeguard.snapshot.model import BinaryKind, ByteClass, Format, Section, Toolchain

if TYPE_CHECKING:
    from sizeguard.formats.tables import Tables

NO_ADDRESS = -1


class Region(Struct, frozen=True):
    """A range of the file. Where regions overlap the earlier one wins, so list the finer first."""

    offset: int
    size: int
    kind: ByteClass
    section: str  # the section that holds it; else a label in brackets, as "[headers]"
    address: int = NO_ADDRESS


class SectionBytes(Struct, frozen=True):
    """A section as it is stored."""

    name: str
    content: memoryview
    inflated_size: int | None = None  # given if `content` is compressed
    is_zstd: bool = False  # else it is compressed with zlib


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
    dwarf_base: int = 0  # DWARF's address for this layout's address 0
    debug_only: bool = False  # a split debug file or dSYM: names, but no code
    tables: "Tables | None" = None
    dropped: Dropped = field(default_factory=Dropped)
