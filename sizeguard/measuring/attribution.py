"""Charge each owner its bytes and the overhead that it causes, and store the result."""

from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from sizeguard.formats.tables import Column, CompileUnits, Tables, ZeroFilled, as_column
from sizeguard.measuring.claims import Image, claim_all, claim_rows
from sizeguard.measuring.identical import identical_code
from sizeguard.measuring.missing_names import lacks_local_names
from sizeguard.measuring.parts import Span
from sizeguard.measuring.ranges import AddressSpace, RangeMap, sums_by
from sizeguard.measuring.table import Reason, SymbolTable
from sizeguard.snapshot.model import Binary, ByteClass, LargeSymbol, Symbols, UnnamedFunctions
from sizeguard.symbols.demangle import demangle

_SMALLEST_ZERO_FILLED = 256  # most are flags and guards, of which there are thousands
_LARGEST_SECTION = 1 << 44


def attribute(
    binary: Binary, data: memoryview, tables: Tables, spans: list[Span], units: CompileUnits | None
) -> Binary:
    """Add the symbols to a binary that has only its sizes."""
    image = Image(data, tables, binary.parts, AddressSpace(spans))
    table, owned = claim_all(image)
    sizes, parts = owned.sizes(len(table.names)), image.space.locate(table.addresses).parts
    named = table.reasons != Reason.BOUNDARY
    costs, notes = _fitting(_overheads(image, table, owned), binary)
    symbols = Symbols(
        name=table.names[: named.sum()],
        part=parts[named].tolist(),
        size=sizes[named].tolist(),
        exported=table.exported[named].tolist(),
        unit=_units_at(table.addresses[named], units).tolist() if units and units.names else [],
        **{kind.value: column[named].tolist() for kind, column in costs.items()},
    )
    nameless = ~named & (sizes > 0)
    if binary.has_all_names and lacks_local_names(image, spans, table, owned):
        binary = replace(binary, names="exports")
    if binary.kind != "object":  # until they are linked, calls to different functions look alike
        copies = identical_code(data, owned, image.is_code(parts), named)
        binary = replace(binary, identical_code=copies)
    unnamed = (nameless, sizes[nameless], costs[ByteClass.UNWIND][nameless])
    return replace(
        binary,
        symbols=symbols,
        unnamed_functions=UnnamedFunctions(*(int(column.sum()) for column in unnamed)),
        imports=tables.imports,
        units=units.names if units else [],
        zero_filled=_zero_filled(tables.zero_filled, table),
        notes=notes,
    )


def _zero_filled(sections: list[ZeroFilled], table: SymbolTable) -> list[LargeSymbol]:
    """The symbols claim this memory as they do the file, with its sections laid end to end."""
    sizes = [min(section.size, _LARGEST_SECTION) for section in sections]
    places = enumerate(zip(sections, sizes, accumulate(sizes, initial=0), strict=False))
    space = AddressSpace([Span(s.address, s.address + size, n, at) for n, (s, size, at) in places])
    owned = claim_rows(RangeMap(), space, table, 0).sizes(len(table.names))
    rows = np.flatnonzero(owned >= _SMALLEST_ZERO_FILLED)
    found = [
        LargeSymbol(demangle(table.names[row]), int(owned[row]), sections[section].section)
        for row, section in zip(rows, space.locate(table.addresses[rows]).parts, strict=True)
    ]
    return sorted(found, key=lambda symbol: (-symbol.size, symbol.name))


def _overheads(image: Image, table: SymbolTable, owned: RangeMap) -> dict[ByteClass, Column]:
    def charged(addresses: Column, costs: Column | int) -> Column:
        owners = owned.owners_at(image.space.locate(addresses).offsets)
        return sums_by(owners, costs, len(table.names))

    functions, relocations = image.tables.functions, np.zeros(len(table.names), np.int64)
    for entries in image.tables.relocations:
        relocations += charged(entries.addresses, entries.cost)
    return {
        ByteClass.DYNAMIC_SYMBOLS: table.dynamic_costs,
        ByteClass.STATIC_SYMBOLS: table.static_costs,
        ByteClass.UNWIND: charged(functions.addresses, functions.costs),
        ByteClass.RELOCATIONS: relocations,
    }


def _fitting(
    costs: dict[ByteClass, Column], binary: Binary
) -> tuple[dict[ByteClass, Column], list[str]]:
    """Tables that charge more than their class holds overlap, so their bytes get no owners."""
    excessive = {
        kind: f"{kind} has no owners: its entries add up to {total:,.0f} bytes, "
        f"and the file has {binary.classes[kind]:,}"
        for kind, column in costs.items()
        if (total := column.sum(dtype=float)) > binary.classes[kind]
    }
    kept = {kind: column * (kind not in excessive) for kind, column in costs.items()}
    return kept, list(excessive.values())


def _units_at(addresses: Column, units: CompileUnits) -> Column:
    """Compile units that share an inline function all list it. The first by name gets it."""
    ranges = sorted(units.ranges)
    starts, ends, indexes = (as_column([item[field] for item in ranges]) for field in range(3))
    return RangeMap().claim(starts, ends, indexes).owners_at(addresses)
