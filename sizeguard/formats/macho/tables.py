"""Symbols, imports, function boundaries and relocations of a Mach-O file.

Boundaries come from LC_FUNCTION_STARTS, with what each function's unwind records cost.
"""

import re
from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS, RELOCATIONS
from sizeguard.formats.macho.commands import RELOCATION_SIZE, Blob
from sizeguard.formats.macho.image import Image
from sizeguard.formats.macho.pointers import read_pointers
from sizeguard.formats.macho.symbols import Nlist, walk_trie
from sizeguard.formats.macho.unwind import read_functions
from sizeguard.formats.records import column, text, uleb128
from sizeguard.formats.tables import (
    Pointers,
    Relocations,
    SymbolEntries,
    Tables,
    ZeroFilled,
    as_column,
    lost,
)
from sizeguard.snapshot.model import ByteClass, Forward
from sizeguard.system.limits import Limit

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
_RENAMED = re.compile(r"l\d{3,}")  # by Apple's strip, since relocations still need the symbol
_ALWAYS_NAMED = ("__TEXT,__text", "__DATA,__data", "__DATA,__bss", "__DATA,__thread_vars")
_R_SCATTERED = 0x80000000
_MOST_STUB_SECTIONS = 4  # a damaged file could have the same bytes scanned many times


def read_tables(image: Image, symbols: Nlist) -> Tables:
    functions, table_owners = read_functions(image)
    exports, forwards = _exports(image, symbols)
    rebases, runs = image.dropped.attempt(RELOCATIONS, partial(_rebases, image), None) or ([], [])

    def pointers() -> Pointers:
        own = dict(zip(exports.names, exports.addresses.tolist(), strict=True))
        return read_pointers(image, runs, own)

    def contents(*suffixes: str) -> list[tuple[int, memoryview]]:
        found = (section for section in image.sections if section.name.endswith(suffixes))
        return [(section.address, section.content(image.data)) for section in found]

    return Tables(
        exports=exports,
        static=replace(_static(symbols, table_owners), loss=_loss(image, symbols)),
        functions=functions,
        # Chained fixups are left out: they are stored in the pointers and cost nothing more.
        relocations=rebases + _section_relocations(image),
        imports=symbols.imports(),
        forwards=[*map(Forward, image.reexported), *forwards],
        read_pointers=None if image.kind == "object" else pointers,
        stubs=contents("__stubs", "__auth_stubs")[:_MOST_STUB_SECTIONS],
        exception_sections=contents("__TEXT,__gcc_except_tab")[:1],
        entry_points=[image.base + offset for offset in image.entry_offsets],
        header_address=image.base,
        zero_filled=[
            ZeroFilled(s.name, s.address, s.size) for s in image.sections if not s.file_size
        ],
    )


def _exports(image: Image, symbols: Nlist) -> tuple[SymbolEntries, list[Forward]]:
    if image.kind == "object":
        return SymbolEntries(), []
    rows = symbols.exported
    # In a dSYM the whole symbol table counts as static symbols.
    costs = [0] * len(rows) if image.debug_only else symbols.costs(rows)
    if Blob.EXPORT_TRIE not in image.blobs:
        return SymbolEntries.unsized(symbols.names(rows), symbols.addresses(rows), costs), []
    return _trie_exports(image, dict(zip(symbols.names(rows), costs, strict=True)))


def _trie_exports(image: Image, entry_costs: dict[str, int]) -> tuple[SymbolEntries, list[Forward]]:
    """An export is stored twice: in the trie, and in the symbol table at `entry_costs`."""
    trie = bytes(image.blob(Blob.EXPORT_TRIE))
    names, addresses, costs, forwards = [], [], [], []
    libraries, name_bytes = dict(enumerate(image.libraries, 1)), 0
    for name, position, cost in walk_trie(trie, named=True):
        flags, position = uleb128(trie, position)
        no_address = flags & _EXPORT_REEXPORT or flags & _EXPORT_KIND_MASK == _EXPORT_KIND_ABSOLUTE
        names.append(text(name.removeprefix(b"_")))
        addresses.append(NO_ADDRESS if no_address else image.base + uleb128(trie, position)[0])
        costs.append(cost + entry_costs.pop(names[-1], 0))
        if flags & _EXPORT_REEXPORT:
            ordinal, position = uleb128(trie, position)
            target = trie[position : trie.find(0, position)].removeprefix(b"_")
            Limit.NAME_BYTES.enforce(name_bytes := name_bytes + len(target))
            library = libraries.get(ordinal, "")
            forwards.append(Forward(library, names[-1], text(target) or names[-1]))
    if image.has_thumb:
        code = [s for s in image.sections if s.kind is ByteClass.CODE]
        addresses = [
            address & ~1 if any(0 <= address - s.address < s.size for s in code) else address
            for address in addresses
        ]
    return SymbolEntries.unsized(names, addresses, costs), forwards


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


def _loss(image: Image, symbols: Nlist) -> str | None:
    """An object's symbols have no sizes, so each seems to own all that follows it."""
    if image.kind != "object":
        return None
    rows = symbols.rows[ByteClass.STATIC_SYMBOLS]
    real, labels = symbols.placed(rows)
    if any(map(_RENAMED.fullmatch, symbols.names(real))):
        return lost("a local symbol")
    kept = [
        row
        for row, name in zip(labels, symbols.names(labels), strict=True)
        if not name.startswith("ltmp")
    ]
    starts, sections = set(symbols.addresses(real + kept)), [s for s in image.sections if s.size]
    for section in sections:
        if section.name in _ALWAYS_NAMED and section.address not in starts:
            return lost(f"the start of {section.name}")
    # For Arm the assembler labels the start of every section, and only stripping removes that.
    is_stripped = image.arch == "aarch64" and not labels and set(real) <= set(symbols.exported)
    if is_stripped and any(s.name.endswith(("__data", "__bss", "__const")) for s in sections):
        return lost("any local variable")
    code = [range(s.address, s.address + s.size) for s in sections if s.kind is ByteClass.CODE]
    functions = sum(any(start in place for place in code) for start in starts)
    unwind = image.section("__LD,__compact_unwind")
    records = unwind.size // (3 * image.pointer_size + 8) if unwind else 0
    return lost("a function") if records > functions else None


def _rebases(image: Image) -> tuple[list[Relocations], list[tuple[int, int, int]]]:
    """One opcode rebases a run of pointers, so its bytes are charged to the first of them.

    Also return each run's first place, count and step.
    """
    runs = []
    opcodes = bytes(image.blob(Blob.REBASE))
    pointer = image.pointer_size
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
            address = image.segments[immediate].address + offset
        elif opcode == _DONE:
            break
        elif opcode != _SET_TYPE_IMM:
            raise damaged("its rebase table has an unknown opcode")
        if count:
            by_cost[position - charged].append(address & address_mask)
            runs.append((address & address_mask, count, pointer + skip))
            charged = position
            address += count * (pointer + skip)
    return [Relocations(as_column(places), cost) for cost, places in sorted(by_cost.items())], runs


def _section_relocations(image: Image) -> list[Relocations]:
    addresses = []
    for section in image.sections:
        if section.kind is not ByteClass.DEBUG:
            table = image.data[section.relocations.start : section.relocations.stop]
            addresses += [
                section.address + (word & 0xFFFFFF if word & _R_SCATTERED else word)
                for word in column(table, RELOCATION_SIZE, 0, "I", image.order)
            ]
    return [Relocations(as_column(addresses), RELOCATION_SIZE)] if addresses else []
