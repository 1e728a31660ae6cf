"""The part of a layout that is slow to decode, in numpy columns.

A check on sizes alone must not import numpy, so readers import this only when asked for tables.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from sizeguard.formats.records import ByteOrder, table_names
from sizeguard.snapshot.model import Forward
from sizeguard.system.arrays import count_up_to, firsts_of
from sizeguard.system.limits import Limit

Column = NDArray[np.int64]  # an address of 2**63 or more wraps to a negative number
LARGEST_SIZE = 1 << 62
_MOST_STRINGS_PER_NAME = 4
_STEP, _STRINGS_AT_ONCE = 1 << 18, 2048  # small copies stay in the cache


def as_column(values: Sequence[int] = ()) -> Column:
    """Numbers that do not fit in 64 bits wrap around."""
    try:
        return np.array(values, np.int64)
    except OverflowError:
        return np.array([value % (1 << 64) for value in values], np.uint64).view(np.int64)


def as_sizes(values: Sequence[int] | Column) -> Column:
    """Read the numbers as unsigned, and clip them to LARGEST_SIZE."""
    column = values if isinstance(values, np.ndarray) else as_column(values)
    return np.where(column < 0, LARGEST_SIZE, np.minimum(column, LARGEST_SIZE))


def read_column(
    table: memoryview, record_size: int, offset: int, code: str, order: ByteOrder
) -> Column:
    """As `records.column`, but return an array."""
    item = np.dtype(code).newbyteorder(order)
    items = np.frombuffer(table[: len(table) - len(table) % record_size], item)
    return items[offset // item.itemsize :: record_size // item.itemsize].astype(np.int64)


def read_names(table: memoryview, offsets: Column) -> tuple[list[str], Column]:
    """Return the names at these offsets of a string table, and the bytes that each one adds.

    Linkers store a name that ends another only once. The longest name then has all the bytes.
    """
    if not (found := _split_names(table, offsets)):
        listed, terminators = table_names(table, offsets.tolist())
        found = listed, as_column(terminators)
    (names, ends), by_start = found, firsts_of(offsets)
    longest = by_start[np.diff(ends[by_start], prepend=-1) != 0]
    costs = np.zeros_like(offsets)
    costs[longest] = ends[longest] + 1 - offsets[longest]
    return names, costs


def _split_names(table: memoryview, offsets: Column) -> tuple[list[str], Column] | None:
    """As `table_names`, and twice as quick. None unless the table is sound, ASCII and well used."""
    data, steps = np.frombuffer(table, np.uint8), range(0, len(table), _STEP)
    count = sum(np.count_nonzero(data[at : at + _STEP] == 0) for at in steps)
    if not 0 < count <= _MOST_STRINGS_PER_NAME * len(offsets) or data.max() > 0x7F:
        return None
    zeros = np.concatenate([np.flatnonzero(data[at : at + _STEP] == 0) + at for at in steps])
    if offsets.max() > zeros[-1]:
        return None
    indexes = count_up_to(zeros, offsets - 1)
    ends = zeros[indexes]
    Limit.SYMBOLS.enforce(len(offsets))
    Limit.NAME_BYTES.enforce(int((ends - offsets).sum()))
    strings: list[str] = []
    for before, last in pairwise([-1, *zeros[:-1:_STRINGS_AT_ONCE].tolist(), int(zeros[-1])]):
        strings += str(table[before + 1 : last], "ascii").split("\0")
    names = list(map(strings.__getitem__, indexes.tolist()))
    skipped = offsets - np.append(0, zeros + 1)[indexes]
    tails = np.flatnonzero(skipped)
    for row, length in zip(tails.tolist(), skipped[tails].tolist(), strict=True):
        names[row] = names[row][length:]
    return names, ends


def lost(what: str) -> str:
    return (
        f"{what} has no name, as after `strip -x` on an object file; "
        "build from objects that were not stripped, or use an 'exports' list on the linked file"
    )


class SymbolEntries(Struct, frozen=True):
    """Defined symbols, in columns of equal length."""

    names: list[str] = []  # mangled, without Mach-O's extra underscore
    # NO_ADDRESS for absolute, forwarded and re-exported symbols.
    addresses: Column = field(default_factory=as_column)
    sizes: Column = field(default_factory=as_column)  # 0 where the format gives none
    # Bytes of its entry and name in this table's class, none counted twice.
    costs: Column = field(default_factory=as_column)
    # True when sizes are missing but local symbols are present, so each ends where the next starts.
    contiguous: bool = False
    # False if no symbol is private to its source file, as after `strip -x` or `-Wl,-x`.
    has_locals: bool = True
    # Whether a map or PDB leaves out some names. None for a table, of which only the image tells.
    is_partial: bool | None = None
    loss: str | None = None  # what its reader saw of names that are gone, with the way out
    loss_unless_literals: dict[range, str] = {}  # the same, by the addresses of some constants
    # For a map that may be cut: the addresses that it lists, and the first that it would lack.
    open_end: tuple[Column, int] | None = None
    runtime: list[range] = []  # addresses of the toolchain's own code, whose locals do not count
    is_dropped: bool = False  # the table is damaged, so these columns are empty

    @classmethod
    def unsized(
        cls, names: list[str], addresses: list[int], costs: list[int], *, contiguous: bool = False
    ) -> "SymbolEntries":
        sizes = np.zeros(len(names), np.int64)
        return cls(names, as_column(addresses), sizes, as_column(costs), contiguous)


class Functions(Struct, frozen=True):
    """Function boundaries, from unwind records or function starts, in columns."""

    addresses: Column = field(default_factory=as_column)
    sizes: Column = field(default_factory=as_column)
    # Bytes of its records in the unwind class, none counted twice.
    costs: Column = field(default_factory=as_column)
    exception_tables: dict[int, int] = {}  # the address of each, and that of its function


class Pointers(Struct, frozen=True):
    """Two pairs of columns: pointers into this image, and pointers to imports."""

    places: Column = field(default_factory=as_column)
    targets: Column = field(default_factory=as_column)
    import_places: Column = field(default_factory=as_column)
    imports: list[str] = []  # mangled


class Handlers(Struct, frozen=True):
    """What Windows exception tables name for each function. All numbers are addresses."""

    functions: Column = field(default_factory=as_column)
    used: Column = field(default_factory=as_column)  # one for each of `functions`
    gcc_tables: list[tuple[int, int, memoryview]] = []  # its function, its address, its content
    damaged: int = 0  # the functions whose table could not be read


class Relocations(Struct, frozen=True):
    """The places that one relocation table patches."""

    addresses: Column
    cost: int  # bytes for each, in the relocations class


class ZeroFilled(Struct, frozen=True):
    """Memory that has no bytes in the file."""

    section: str
    address: int
    size: int


class CompileUnits(Struct, frozen=True):
    """What DWARF, a PDB or a linker map says about where code and data came from."""

    names: list[str]  # sorted; units of the same name are one
    ranges: list[tuple[int, int, int]]  # start, end and index into `names`; they may overlap
    # For each name, the file name of its static library, or "" for the program's own objects.
    libraries: list[str] = []  # empty if the source does not tell
    libraries_inferred: bool = False  # they are folders of source paths, and no archives


class LineRanges(NamedTuple):
    """Ranges of addresses, each with the line that its code came from, in columns."""

    starts: Column
    ends: Column
    files: Column
    lines: Column  # 0 for code that has no single line
    sequences: Column  # the same for the ranges of one stretch of code, and ordered as they are


class LineTable(NamedTuple):
    """What DWARF or a PDB says about the source lines of code."""

    paths: list[str]  # whole, as on the build machine
    ranges: LineRanges  # disjoint and in order; `files` are indexes into `paths`

    @classmethod
    def joined(cls, paths: list[str], batches: Sequence[LineRanges]) -> "LineTable":
        """Functions that the linker has folded share their addresses. The first listed has them."""
        empty = LineRanges._make(as_column() for _ in LineRanges._fields)
        ranges = LineRanges._make(map(np.concatenate, zip(empty, *batches, strict=True)))
        order = np.argsort(ranges.sequences, kind="stable")
        starts, ends = ranges.starts[order], ranges.ends[order]
        starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
        kept = ends > starts
        ranges = LineRanges._make(column[order[kept]] for column in ranges)
        return cls(paths, ranges._replace(starts=starts[kept]))


class Addressing(Enum):
    """How x86-64 code may spell the address of data."""

    RELATIVE = auto()  # only as a distance from the instruction
    FROM_BASE = auto()  # also as a distance from the start of the image
    FIXED = auto()  # also as it is, since the image is always loaded at one address


class Tables(Struct, frozen=True, kw_only=True):
    """All the tables of one image."""

    exports: SymbolEntries  # exactly one row for each export; a nameless one is "ordinal#7"
    static: SymbolEntries = field(default_factory=SymbolEntries)  # may repeat the exports
    functions: Functions = field(default_factory=Functions)
    relocations: list[Relocations] = []
    imports: dict[str, list[str]] = {}  # by dependency; under "" where the format does not tell
    forwards: list[Forward] = []
    zero_filled: list[ZeroFilled] = []
    # The rest is for following references, and is left out for an object file.
    read_pointers: Callable[[], Pointers] | None = None  # a debug file's are never needed
    stubs: list[tuple[int, memoryview]] = []  # the address and code of each table of them
    exception_sections: list[tuple[int, memoryview]] = []  # address and content
    entry_points: list[int] = []
    read_handlers: Callable[[], Handlers] = Handlers
    read_function_table: Callable[[], Column] = as_column  # those whose users cannot be seen
    header_address: int = 0  # what Mach-O's offsets of initializers count from
    addressing: Addressing = Addressing.RELATIVE
    base: int = 0  # what a stored pointer holds for address 0
    # Given by a reader that decodes the code itself, and lists its references among the pointers.
    read_fingerprints: Callable[[], Column] | None = None  # one for each of `functions`
    # From the addresses of symbols to those that DWARF knows them by.
    in_dwarf: Callable[[Column], Column] = lambda addresses: addresses
