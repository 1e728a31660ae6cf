"""Exports, imports, function boundaries and relocations of a PE or COFF file."""

import struct
from functools import partial

from sizeguard.errors import damaged
from sizeguard.formats.eh_frame import read_eh_frame
from sizeguard.formats.layout import NO_ADDRESS, RELOCATIONS, UNWIND_TABLE, Loss
from sizeguard.formats.pe.coff import EH_FRAME, RELOCATION_SIZE, Coff
from sizeguard.formats.pe.directories import (
    ORDINAL_SIZE,
    POINTER_SIZE,
    SLOT_SIZE,
    UNW_FLAG_CHAININFO,
    Exports,
    Imports,
    Unwind,
    base_relocations,
)
from sizeguard.formats.pe.handlers import read_handlers
from sizeguard.formats.pe.image import Image
from sizeguard.formats.pe.symbols import read_symbols
from sizeguard.formats.pointers import Stored
from sizeguard.formats.records import column, text
from sizeguard.formats.tables import (
    Addressing,
    Column,
    Functions,
    Pointers,
    Relocations,
    SymbolEntries,
    Tables,
    ZeroFilled,
    as_column,
    read_names,
)
from sizeguard.snapshot.model import ByteClass, Forward
from sizeguard.system.limits import Limit

_ARM_PACKED_FRAGMENT = 2
_BLOCK_HEADER = struct.Struct("<II")
_BASE_RELOCATION_SIZE = 2


def read_tables(image: Image, exports: Exports, imports: Imports, unwind: Unwind) -> Tables:
    attempt = image.dropped.attempt
    patched = attempt(RELOCATIONS, partial(_patched_places, image), as_column())
    read_functions = partial(_functions, image, unwind)
    entries = _exports(image, exports)
    return Tables(
        exports=entries,
        forwards=_forwards(image, exports, entries.names),
        static=read_symbols(image.coff)[0],
        functions=attempt(UNWIND_TABLE, read_functions, Functions(), Loss.BOUNDARIES),
        relocations=[Relocations(patched, _BASE_RELOCATION_SIZE)],
        imports=imports.by_dll,
        read_pointers=partial(_pointers, image, patched, imports),
        entry_points=[image.entry_point] if image.entry_point else [],
        read_handlers=partial(read_handlers, image, unwind),
        addressing=Addressing.FROM_BASE,
        base=image.base,
        zero_filled=[
            ZeroFilled(s.name, s.address + s.used, s.size - s.used) for s in image.coff.sections
        ],
    )


def read_object_tables(coff: Coff) -> Tables:
    static, undefined = read_symbols(coff)
    return Tables(
        exports=SymbolEntries(),
        static=static,
        relocations=[_section_relocations(coff)],
        imports={"": undefined} if undefined else {},
    )


def _pointers(image: Image, places: Column, imports: Imports) -> Pointers:
    runs = [(s.address, s.content) for s in image.stored]
    targets = Stored(runs, image.pointer_size, "little").words_at(places) - as_column([image.base])
    return Pointers(places, targets, as_column(list(imports.slots)), list(imports.slots.values()))


def _exports(image: Image, exports: Exports) -> SymbolEntries:
    """Return a row for each used slot. Of several names for one slot, the first is shown."""
    names, name_costs = _export_names(image, exports)
    slots = column(exports.ordinals, ORDINAL_SIZE, 0, "H", "little")
    if max(slots, default=-1) >= len(exports.slots):
        raise damaged("an export's name points outside the export table")
    slot_names: dict[int, str] = {}
    costs = [SLOT_SIZE] * len(exports.slots)
    for slot, name, cost in zip(slots, names, name_costs, strict=True):
        slot_names.setdefault(slot, name)
        costs[slot] += POINTER_SIZE + ORDINAL_SIZE + cost
    used = [slot for slot, rva in enumerate(exports.slots) if rva]
    return SymbolEntries.unsized(
        names=[slot_names.get(s) or f"ordinal#{exports.first_ordinal + s}" for s in used],
        addresses=[_export_address(image, exports, exports.slots[slot]) for slot in used],
        costs=[costs[slot] for slot in used],
    )


def _forwards(image: Image, exports: Exports, names: list[str]) -> list[Forward]:
    """A forwarder's slot points at "LIBRARY.NAME" or "LIBRARY.#ORDINAL"."""
    found, name_bytes = [], 0
    for name, rva in zip(names, filter(None, exports.slots), strict=True):
        if rva in exports.place:
            spelled = image.string(rva, "a forwarder")
            Limit.NAME_BYTES.enforce(name_bytes := name_bytes + len(spelled))
            library, _, target = text(spelled).rpartition(".")
            library += "" if library.lower().endswith((".dll", ".exe", ".pyd")) else ".dll"
            found.append(Forward(library, name, "ordinal" * target.startswith("#") + target))
    return found


def _export_address(image: Image, exports: Exports, rva: int) -> int:
    if rva in exports.place:  # a forwarder: the name of another DLL's export
        return NO_ADDRESS
    if image.coff.arch == "arm":
        section = image.section_at(rva)
        if section and section.kind is ByteClass.CODE:
            return rva & ~1  # the Thumb bit
    return rva


def _export_names(image: Image, exports: Exports) -> tuple[list[str], list[int]]:
    pointers = column(exports.pointers, POINTER_SIZE, 0, "I", "little")
    if not pointers:
        return [], []
    first, last = min(pointers), max(pointers)
    end = last + len(image.string(last, "an export's name")) + 1
    strings = image.view(first, end - first, "the table of export names")
    names, costs = read_names(strings, as_column(pointers) - first)
    inside = first in exports.place and end <= exports.place.stop
    return names, costs.tolist() if inside else [0] * len(costs)


def _functions(image: Image, unwind: Unwind) -> Functions:
    if not unwind.words:
        return _dwarf_functions(image)
    unclaimed = {at: end - at for at, end in zip(unwind.records, unwind.ends, strict=True)}
    describe = _x64_entries if unwind.entry_size == 12 else _arm_entries
    addresses: list[int] = []
    sizes: list[int] = []
    costs: list[int] = []
    reached = -1
    for (start, size, continues), word in zip(describe(image, unwind), unwind.words, strict=True):
        if size <= 0:
            continue
        cost = unwind.entry_size + unclaimed.pop(word, 0)
        if continues and start == reached:
            sizes[-1] += size
            costs[-1] += cost
        else:
            addresses.append(start)
            sizes.append(size)
            costs.append(cost)
        reached = start + size
    return Functions(as_column(addresses), as_column(sizes), as_column(costs))


def _x64_entries(image: Image, unwind: Unwind) -> list[tuple[int, int, bool]]:
    """Return each entry's start and size, and whether it is a later part of a function."""
    flags = _record_bytes(image, unwind, 1)
    return [
        (start, end - start, word not in flags or bool(flags[word] & UNW_FLAG_CHAININFO))
        for start, end, word in zip(unwind.column(0), unwind.column(4), unwind.words, strict=True)
    ]


def _arm_entries(image: Image, unwind: Unwind) -> list[tuple[int, int, bool]]:
    headers = _record_bytes(image, unwind, 4)
    unit = 2 if image.coff.arch == "arm" else 4
    return [
        (
            start & ~1,
            unit * (headers[word] & 0x3FFFF if word in headers else word >> 2 & 0x7FF),
            word & 3 == _ARM_PACKED_FRAGMENT,
        )
        for start, word in zip(unwind.column(0), unwind.words, strict=True)
    ]


def _record_bytes(image: Image, unwind: Unwind, size: int) -> dict[int, int]:
    """Return the first bytes of each record, as a number."""
    found = {}
    run, run_start = memoryview(b""), 0
    for rva in unwind.records:
        if rva - run_start >= len(run):
            run, run_start = image.rest(rva, "an unwind record"), rva
        found[rva] = int.from_bytes(run[rva - run_start : rva - run_start + size], "little")
    return found


def _dwarf_functions(image: Image) -> Functions:
    """MinGW for x86 has no function table, and unwinds with DWARF."""
    for section in image.stored:
        if section.name.startswith(EH_FRAME):
            return read_eh_frame(section.content, section.address, "little", image.pointer_size)
    return Functions()


def _patched_places(image: Image) -> Column:
    rest = base_relocations(image)
    addresses = []
    while len(rest) >= _BLOCK_HEADER.size:
        page, size = _BLOCK_HEADER.unpack_from(rest)
        if size == 0:
            break
        if not _BLOCK_HEADER.size <= size <= len(rest):
            raise damaged("a block of base relocations has an impossible size")
        entries = column(rest[_BLOCK_HEADER.size : size], _BASE_RELOCATION_SIZE, 0, "H", "little")
        # An entry of type 0 only fills up the block.
        addresses += [page + (entry & 0xFFF) for entry in entries if entry >> 12]
        rest = rest[size:]
    return as_column(addresses)


def _section_relocations(coff: Coff) -> Relocations:
    addresses = []
    for section in coff.sections:
        if section.kind is not ByteClass.DEBUG:
            table = coff.data[section.relocations.start : section.relocations.stop]
            addresses += [section.address + at for (at,) in struct.iter_unpack("<I6x", table)]
    return Relocations(as_column(addresses), RELOCATION_SIZE)
