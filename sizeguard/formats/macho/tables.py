"""Symbols, imports, function boundaries and relocations of a Mach-O file.

Boundaries come from LC_FUNCTION_STARTS, with what each function's unwind records cost.
"""

import struct
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import pairwise

from sizeguard.errors import damaged
from sizeguard.formats.eh_frame import read_eh_frame
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.macho.bounds import RELOCATION_SIZE, Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.macho.symbols import Nlist, walk_trie
from sizeguard.formats.records import column, text, uleb128
from sizeguard.formats.tables import (
    Functions,
    Relocations,
    SymbolEntries,
    Tables,
    ZeroFilled,
    as_column,
)
from sizeguard.snapshot.model import ByteClass

_EXPORT_KIND_MASK, _EXPORT_KIND_ABSOLUTE, _EXPORT_REEXPORT = 0x3, 0x2, 0x8
(
    _DONE,
    _SET_TYPE_IMM,
    _SET_SEGMENT_AND_OFFSET_ULEB,
    _ADD_ADDR_ULEB,
    _ADD_ADDR_IMM_SCALED,
    _DO_REBASE_IMM_TIMES,
    _DO_REBASE_ULEB_TIMES,
    _DO_REBASE_ADD_ADDR_ULEB,
    _DO_REBASE_ULEB_TIMES_SKIPPING_ULEB,
) = range(9)
_R_SCATTERED = 0x80000000


_REGULAR_PAGE = 2
_INDEX_ENTRY_SIZE, _LSDA_ENTRY_SIZE = 12, 8


def read_tables(image: Image, symbols: Nlist) -> Tables:
    functions, table_owners = read_functions(image)
    return Tables(
        exports=_exports(image, symbols),
        static=_static(symbols, table_owners),
        functions=functions,
        # Chained fixups are left out: they are stored in the pointers and cost nothing more.
        relocations=_rebases(image) + _section_relocations(image),
        imports=symbols.imports(),
        zero_filled=[
            ZeroFilled(s.name, s.address, s.size) for s in image.sections if not s.file_size
        ],
    )


def _exports(image: Image, symbols: Nlist) -> SymbolEntries:
    if image.kind == "object":
        return SymbolEntries()
    rows = symbols.exported
    # In a dSYM the whole symbol table counts as static symbols.
    costs = [0] * len(rows) if image.debug_only else symbols.costs(rows)
    if Blob.EXPORT_TRIE not in image.bounds.blobs:
        return SymbolEntries.unsized(symbols.names(rows), symbols.addresses(rows), costs)
    return _trie_exports(image, dict(zip(symbols.names(rows), costs, strict=True)))


def _trie_exports(image: Image, entry_costs: dict[str, int]) -> SymbolEntries:
    """An export is stored twice: in the trie, and in the symbol table at `entry_costs`."""
    trie = bytes(image.bounds.blob(Blob.EXPORT_TRIE))
    names, addresses, costs = [], [], []
    for name, position, cost in walk_trie(trie, named=True):
        flags, position = uleb128(trie, position)
        no_address = flags & _EXPORT_REEXPORT or flags & _EXPORT_KIND_MASK == _EXPORT_KIND_ABSOLUTE
        names.append(text(name.removeprefix(b"_")))
        addresses.append(NO_ADDRESS if no_address else image.base + uleb128(trie, position)[0])
        costs.append(cost + entry_costs.pop(names[-1], 0))
    if image.has_thumb:
        code = [s for s in image.sections if s.kind is ByteClass.CODE]
        addresses = [
            address & ~1 if any(0 <= address - s.address < s.size for s in code) else address
            for address in addresses
        ]
    return SymbolEntries.unsized(names, addresses, costs)


def _static(symbols: Nlist, table_owners: dict[int, int]) -> SymbolEntries:
    """Return all that is defined in a section, since each symbol ends the one before it.

    The label of an exception table is charged to the function that `table_owners` gives.
    """
    charged, labels = symbols.placed(symbols.rows[ByteClass.STATIC_SYMBOLS])
    linked = ByteClass.DYNAMIC_SYMBOLS in symbols.rows
    free = symbols.placed(symbols.exported + symbols.pinned)[0] if linked else []
    rows = charged + free
    addresses = symbols.addresses(rows)
    costs = symbols.costs(charged) + [0] * len(free)
    index_at = dict(zip(addresses, range(len(rows)), strict=True)) if labels else {}
    for address, cost in zip(symbols.addresses(labels), symbols.costs(labels), strict=True):
        if address in table_owners and table_owners[address] in index_at:
            costs[index_at[table_owners[address]]] += cost
    return SymbolEntries.unsized(symbols.names(rows), addresses, costs, contiguous=bool(charged))


def _rebases(image: Image) -> list[Relocations]:
    """One opcode rebases a run of pointers, so its bytes are charged to the first of them."""
    opcodes = bytes(image.bounds.blob(Blob.REBASE))
    pointer = image.bounds.pointer_size
    address_mask = (1 << 8 * pointer) - 1  # a step backwards is written as one that wraps round
    by_cost: defaultdict[int, list[int]] = defaultdict(list)
    address = position = charged = 0
    while position < len(opcodes):
        opcode, immediate = divmod(opcodes[position], 16)
        position += 1
        count = skip = 0
        if opcode == _DO_REBASE_IMM_TIMES:
            count = immediate
        elif opcode == _ADD_ADDR_IMM_SCALED:
            address += immediate * pointer
        elif opcode == _DO_REBASE_ADD_ADDR_ULEB:
            count = 1
            skip, position = uleb128(opcodes, position)
        elif opcode == _DO_REBASE_ULEB_TIMES:
            count, position = uleb128(opcodes, position)
        elif opcode == _DO_REBASE_ULEB_TIMES_SKIPPING_ULEB:
            count, position = uleb128(opcodes, position)
            skip, position = uleb128(opcodes, position)
        elif opcode == _ADD_ADDR_ULEB:
            step, position = uleb128(opcodes, position)
            address += step
        elif opcode == _SET_SEGMENT_AND_OFFSET_ULEB:
            offset, position = uleb128(opcodes, position)
            address = image.segment_addresses[immediate] + offset
        elif opcode == _DONE:
            break
        elif opcode != _SET_TYPE_IMM:
            raise damaged("its rebase table has an unknown opcode")
        if count:
            by_cost[position - charged].append(address & address_mask)
            charged = position
            address += count * (pointer + skip)
    return [Relocations(as_column(addresses), cost) for cost, addresses in sorted(by_cost.items())]


def _section_relocations(image: Image) -> list[Relocations]:
    addresses = []
    for section in image.sections:
        if section.kind is not ByteClass.DEBUG:
            table = image.bounds.data[section.relocations.start : section.relocations.stop]
            addresses += [
                section.address + (word & 0xFFFFFF if word & _R_SCATTERED else word)
                for word in column(table, RELOCATION_SIZE, 0, "I", image.bounds.order)
            ]
    return [Relocations(as_column(addresses), RELOCATION_SIZE)] if addresses else []


def read_functions(image: Image) -> tuple[Functions, dict[int, int]]:
    """Return the functions, and the function that each exception table belongs to, by address."""
    if image.kind == "object" or image.debug_only:
        return Functions(), {}  # their records lack addresses, and symbols give every boundary
    table = image.section("__TEXT,__gcc_except_tab")
    except_table = range(table.address, table.address + table.file_size) if table else range(0)
    costs, lsdas = _compact_unwind(image)
    places = sorted(place for place in lsdas if place in except_table)
    for start, end in pairwise([*places, except_table.stop]):
        costs[lsdas[start]] += end - start

    # Both kinds of record can point at one exception table, which must be charged only once.
    frames = _frames(image, range(0) if places else except_table)
    starts = _function_starts(image)
    if not starts:
        # Compact records merge neighbours that unwind alike, so they give no boundaries.
        return frames, lsdas
    for address, cost in zip(frames.addresses.tolist(), frames.costs.tolist(), strict=True):
        costs[address] += cost

    ordered = list(starts)
    addresses: list[int] = []
    sizes: list[int] = []
    for section in image.sections:
        if section.kind is ByteClass.CODE:
            end = section.address + section.size
            inside = ordered[bisect_left(ordered, section.address) : bisect_left(ordered, end)]
            addresses += inside
            sizes += [after - start for start, after in pairwise([*inside, end])]
    if len(set(addresses)) < len(addresses):
        raise damaged("its code sections overlap")
    totals = [starts[at] + costs.get(at, 0) for at in addresses]
    return Functions.from_lists(addresses, sizes, totals), lsdas


def _function_starts(image: Image) -> dict[int, int]:
    """Return each start, in rising order, with the bytes that encode it."""
    deltas = bytes(image.bounds.blob(Blob.FUNCTION_STARTS))
    mask = ~1 if image.has_thumb else ~0
    starts = {}
    address, position = image.base, 0
    while position < len(deltas) and deltas[position]:
        delta, after = uleb128(deltas, position)
        address += delta
        starts[address & mask] = after - position
        position = after
    return starts


def _frames(image: Image, except_table: range) -> Functions:
    section = image.section("__TEXT,__eh_frame")
    if section is None:
        return Functions()
    bounds = image.bounds
    content = section.content(bounds.data)
    return read_eh_frame(content, section.address, bounds.order, bounds.pointer_size, except_table)


def _compact_unwind(image: Image) -> tuple[Counter[int], dict[int, int]]:
    """Return the bytes of __unwind_info by function, and the function of each exception table."""
    costs: Counter[int] = Counter()
    section = image.section("__TEXT,__unwind_info")
    if section is None or not section.file_size:
        return costs, {}
    info, base = section.content(image.bounds.data), image.base
    unread = len(info)

    def words(offset: int, count: int, size: int, field: int = 0) -> list[int]:
        if offset + count * size > len(info) or count < 0:
            raise damaged("a table of __unwind_info lies outside it")
        return column(info[offset : offset + count * size], size, field, "I", image.bounds.order)

    index_at, index_count = words(20, 2, 4)
    firsts, pages, lsda_lists = (
        words(index_at, index_count, _INDEX_ENTRY_SIZE, field) for field in (0, 4, 8)
    )
    for first, page in zip(firsts, pages, strict=True):
        if page == 0:  # the last entry only marks the end
            continue
        kind, entries_at, count = struct.unpack_from(image.bounds.prefix + "IHH", info, page)
        size = 8 if kind == _REGULAR_PAGE else 4
        unread -= count * size
        if unread < 0:
            raise damaged("the pages of __unwind_info overlap")
        for word in words(page + entries_at, count, size):
            costs[base + (word if kind == _REGULAR_PAGE else first + (word & 0xFFFFFF))] += size

    lsdas = {}
    if lsda_lists:
        count = (lsda_lists[-1] - lsda_lists[0]) // _LSDA_ENTRY_SIZE
        functions, tables = (words(lsda_lists[0], count, _LSDA_ENTRY_SIZE, at) for at in (0, 4))
        for function, table in zip(functions, tables, strict=True):
            costs[base + function] += _LSDA_ENTRY_SIZE
            lsdas[base + table] = base + function
    return costs, lsdas
