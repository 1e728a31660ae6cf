"""What a reader says about one image: ranges and tables, with no owner decided yet.

Addresses are any one space in which loaded bytes do not overlap: virtual addresses, RVAs, or, in an
object file, file offsets.
"""

import struct
from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field

from sizeguard.errors import ContentError, damaged
from sizeguard.snapshot.model import BinaryKind, ByteClass, Format, Section, Toolchain
from sizeguard.system.limits import OverLimitError

if TYPE_CHECKING:
    from sizeguard.formats.tables import Tables

NO_ADDRESS = -1
Result = TypeVar("Result")
BAD_BYTES = (ContentError, struct.error, IndexError, ValueError, OverflowError)
UNWIND_TABLE, RELOCATIONS = "its unwind table", "its table of relocations"


class Loss(Enum):
    """What goes with a table, and might have mattered to a check."""

    CLASSES = auto()  # it tells which class some bytes have
    BOUNDARIES = auto()  # of functions
    NAMES = auto()


class Dropped(Struct):
    """The tables of one image that could not be read.

    A damaged table that only gives owners to bytes is dropped, and the image still measured.
    """

    notes: dict[str, str] = {}  # by table, since one may be read in several steps
    losses: set[Loss] = set()

    def attempt(
        self, what: str, read: Callable[[], Result], otherwise: Result, *losses: Loss
    ) -> Result:
        """A table past a limit may be sound, so it still gets the file refused."""
        try:
            return read()
        except OverLimitError:
            raise
        except BAD_BYTES as error:
            is_worded = isinstance(error, ContentError)
            cause = error if is_worded else "is damaged: it points outside itself"
            self.notes.setdefault(what, f"{what} could not be read, and is left out ({cause})")
            self.losses.update(losses)
            return otherwise


class Region(Struct, frozen=True):
    """A range of the file. Where regions overlap the earlier one wins, so list the finer first."""

    offset: int
    size: int
    kind: ByteClass
    section: str  # the section that holds it; else a label in brackets, as "[headers]"
    address: int = NO_ADDRESS


def in_file_order(regions: Iterable[Region]) -> list[Region]:
    """For a format whose regions may not overlap. Empty ones are left out."""
    ordered = sorted((r for r in regions if r.size), key=lambda region: region.offset)
    for before, after in pairwise(ordered):
        if before.offset + before.size > after.offset:
            raise damaged(f"{after.section} overlaps {before.section}")
    return ordered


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
    debug_sections: dict[str, range] = {}  # the file offsets of each one's content
    compressed_sections: set[str] = set()  # those that start with ELF's compression header
    dwarf_base: int = 0  # DWARF's address for this layout's address 0
    debug_only: bool = False  # a split debug file or dSYM: names, but no code
    tables: "Tables | None" = None
    dropped: Dropped = field(default_factory=Dropped)

    @property
    def has_symbol_table(self) -> bool:
        return (self.kind == "object" or not self.stripped) and any(
            region.size and region.kind is ByteClass.STATIC_SYMBOLS for region in self.regions
        )
