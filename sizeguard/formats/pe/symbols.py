"""The COFF symbol table."""

import re
import struct
from bisect import bisect_right
from typing import Any, NamedTuple

from sizeguard.errors import damaged
from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pe.coff import Coff, CoffSection
from sizeguard.formats.records import text
from sizeguard.formats.tables import SymbolEntries, as_column, lost, read_names
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.limits import Limit

# By size. The wider one is that of /bigobj, whose section numbers have 32 bits.
_RECORDS = {18: struct.Struct("<8sIH2xBB"), 20: struct.Struct("<8sII2xBB")}
_EXTERNAL, _STATIC = 2, 3
_OWNED = (ByteClass.CODE, ByteClass.RODATA, ByteClass.DATA)
# Names of places, not of things: assembler labels, and the marks of GNU ld's linker script.
_LABEL = re.compile(r"\$|\.L|_+(\w+_(start|end)\w*__|end__|RUNTIME_PSEUDO_RELOC_LIST\w*)$")
# The body of a weak symbol, which is itself undefined.
_WEAK_BODY = re.compile(r"\.weak\.([^.]+)")

_SECTION = re.compile(r"\.(text|r?data|bss|tls|[px]data|debug|llvm|drectve)")
_ALWAYS_NAMED = re.compile(
    r"\.(?:text(?:\.(?:startup|exit|hot|unlikely))?+|data|bss|rdata(?=\$(?!zzz|r$|T$)))"
    r"(?:[.$](?P<name>[^.].*))?"
)
_RUNTIME_ANCHOR = re.compile(r"_?__(main|cxa_demangle)")
_UNWIND_RECORD = 12


class _Entry(NamedTuple):
    name: str
    value: int
    section_number: int
    storage_class: int
    cost: int
    length: int  # of the input section, if this is the symbol of one


def read_symbols(coff: Coff) -> tuple[SymbolEntries, list[str]]:
    """Return the defined symbols, and the names of the undefined ones.

    Object files and unstripped MinGW images have this table.
    """
    sections = dict(enumerate(coff.sections, 1))
    extra = "_" if coff.arch == "x86" else ""
    undefined, has_locals = [], False
    defined: list[tuple[str, int, CoffSection, int]] = []
    # Symbols have no size. Each ends at the next, or where the next input section was placed.
    boundaries = {section.address + section.size for section in coff.sections}
    entries = _entries(coff)
    nameless, runtime = _nameless_sections(entries), _runtime_rows(coff, entries)
    # With -ffunction-sections, a stripped symbol leaves its name on its section.
    entries += [
        entries[row]._replace(name=extra + name, storage_class=_EXTERNAL, cost=0, length=0)
        for row, name in nameless.items()
        if name
    ]
    for name, value, number, storage_class, cost, _ in entries:
        section = sections.get(number)
        if number == 0 and storage_class == _EXTERNAL and value == 0:
            undefined.append(name.removeprefix(extra))
        if section is None or section.kind not in _OWNED or _LABEL.match(name):
            continue
        # In an object file, a zero-filled section has no offset to serve as its address.
        placed = section.address and value < section.size
        address = section.address + value if placed else NO_ADDRESS
        boundaries.add(address)
        if weak := _WEAK_BODY.match(name):
            name = weak[1]
        if not name.startswith(".") and name != section.name:
            defined.append((name.removeprefix(extra), address, section, cost))
            has_locals |= storage_class != _EXTERNAL

    ends = sorted(boundaries)
    # Code is left to the function table, which knows where alignment begins.
    sizes = [
        0
        if address == NO_ADDRESS or section.kind is ByteClass.CODE
        else ends[bisect_right(ends, address)] - address
        for _, address, section, _ in defined
    ]
    bare = [entries[row].name for row, name in nameless.items() if not name and row not in runtime]
    return SymbolEntries(
        names=[name for name, _, _, _ in defined],
        addresses=as_column([address for _, address, _, _ in defined]),
        sizes=as_column(sizes),
        costs=as_column([cost for _, _, _, cost in defined]),
        contiguous=bool(defined),
        has_locals=has_locals,
        loss=lost(f"the start of a section {bare[0]}") if bare else _lost_function(coff, entries),
        runtime=[
            range(start := sections[e.section_number].address + e.value, start + e.length)
            for e in map(entries.__getitem__, sorted(runtime))
            if e.name.startswith(".text") and e.length and e.section_number in sections
        ],
    ), undefined


def _nameless_sections(entries: list[_Entry]) -> dict[int, str]:
    """By row, the input sections that start without a symbol, and the name that each bears."""
    named = [entry for entry in entries if not _SECTION.match(entry.name)]
    places, names = {(e.section_number, e.value) for e in named}, {e.name for e in named}
    return {
        row: own["name"] or ""
        for row, entry in enumerate(entries)
        if entry.length and (own := _ALWAYS_NAMED.fullmatch(entry.name))
        if (entry.section_number, entry.value) not in places
        # A function's jump table is in a section that is named for the function.
        if not (entry.name.startswith(".rdata") and own["name"] in names)
    }


def _runtime_rows(coff: Coff, entries: list[_Entry]) -> set[int]:
    """Distributions strip MinGW's libraries. They are linked last, but for libstdc++."""
    if not coff.optional_header:
        return set()
    anchors = [e for e in entries if _RUNTIME_ANCHOR.fullmatch(e.name)]
    rows = [
        row
        for row, entry in enumerate(entries)
        if entry.name == ".text"
        if any(
            a.section_number == entry.section_number and 0 <= a.value - entry.value < entry.length
            for a in anchors
        )
    ]
    return set(range(min(rows, default=len(entries)), len(entries)))


def _lost_function(coff: Coff, entries: list[_Entry]) -> str | None:
    """An x86-64 object has an unwind record for each function that calls another."""
    if coff.arch != "x86_64" or coff.optional_header:
        return None
    placed = (entry for entry in entries if 0 < entry.section_number <= len(coff.sections))
    named = [entry for entry in placed if not _SECTION.match(entry.name)]
    if any(entry.storage_class == _STATIC for entry in named):
        return None
    places = {(entry.section_number, entry.value) for entry in named}
    records = sum(s.size for s in coff.sections if s.name.startswith(".pdata")) // _UNWIND_RECORD
    functions = sum(coff.sections[number - 1].kind is ByteClass.CODE for number, _ in places)
    return lost("a function") if records > functions else None


def _entries(coff: Coff) -> list[_Entry]:
    """Return the external and static symbols, each charged for its auxiliary records too."""
    Limit.SYMBOLS.enforce(len(coff.symbols) // coff.symbol_size)
    table = coff.data[coff.symbols.start : coff.symbols.stop]
    records: list[tuple[Any, ...]] = []
    skipped = 0
    for index, record in enumerate(_RECORDS[coff.symbol_size].iter_unpack(table), 1):
        if skipped:
            skipped -= 1
            continue
        skipped = record[4]
        if record[3] in (_EXTERNAL, _STATIC):
            auxiliary = table[index * coff.symbol_size :][:4] if skipped else b""
            records.append((*record, int.from_bytes(auxiliary, "little")))
    if skipped:
        raise damaged("its symbol table ends in the middle of a symbol")

    # A name of over eight bytes is four zeros and its offset in the string table.
    offsets = [int.from_bytes(r[0][4:], "little") for r in records if _is_long(r[0])]
    strings = coff.data[coff.strings.start : coff.strings.stop]
    names, costs = read_names(strings, as_column(offsets))
    long_names = zip(names, costs.tolist(), strict=True)
    entries = []
    for raw, value, number, storage_class, auxiliaries, length in records:
        name, cost = next(long_names) if _is_long(raw) else (text(raw.partition(b"\0")[0]), 0)
        cost += coff.symbol_size * (1 + auxiliaries)
        entries.append(_Entry(name, value, number, storage_class, cost, length))
    return entries


def _is_long(name_field: bytes) -> bool:
    return name_field.startswith(b"\0\0\0\0") and any(name_field)
