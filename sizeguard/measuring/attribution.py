"""Charge each owner its bytes and the overhead that it causes, and store the result."""

import mmap
from collections.abc import Iterator

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace
from numpy.typing import NDArray

from sizeguard.formats.tables import Column, CompileUnits, Tables, as_column
from sizeguard.measuring.claims import Image, claim_all
from sizeguard.measuring.parts import Span
from sizeguard.measuring.ranges import AddressSpace, RangeMap, sums_by
from sizeguard.measuring.table import Reason, SymbolTable
from sizeguard.snapshot.model import Binary, ByteClass, IdenticalCode, Symbols, UnnamedFunctions

_SMALLEST = 8  # below this, alignment takes back what folding saves
_BATCH = 10_000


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
    # `strip -x` leaves a symbol table, but only the exports in it.
    if nameless.any() and not sizes[named & ~table.exported].any():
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
        notes=notes or UNSET,
    )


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


def identical_code(
    data: memoryview, owned: RangeMap, is_code: NDArray[np.bool_], named: NDArray[np.bool_]
) -> IdenticalCode:
    """Find functions with the bytes of an earlier one. Each mask has an entry for each owner."""
    sizes = owned.ends - owned.starts
    code, has_name = is_code[owned.owners] & (sizes >= _SMALLEST), named[owned.owners]
    repeats, unnamed = (
        _repeats(data, owned, np.flatnonzero(code & kind)) for kind in (has_name, ~has_name)
    )
    return IdenticalCode(owned.owners[repeats].tolist(), len(unnamed), int(sizes[unnamed].sum()))


def _repeats(data: memoryview, owned: RangeMap, ranges: Column) -> list[int]:
    if not len(ranges):
        return []
    # Most functions differ in their size or in two sampled words, which spares reading the rest.
    words: Column = np.ndarray((len(data) - 7,), np.int64, data, strides=(1,))
    samples = []
    for batch in _batches(ranges, data):
        starts, last = owned.starts[batch], owned.ends[batch] - 8
        samples.append((words[last] * 31 + words[(starts + last) // 2]) * 31 + last - starts)
    _, group, counts = np.unique(np.concatenate(samples), return_inverse=True, return_counts=True)
    seen: set[tuple[int, int]] = set()
    repeats = []
    for batch in _batches(ranges[counts[group] > 1], data):
        columns = (batch.tolist(), owned.starts[batch].tolist(), owned.ends[batch].tolist())
        for index, start, end in zip(*columns, strict=True):
            key = (end - start, hash(data[start:end].tobytes()))  # so that no body need be kept
            if key in seen:
                repeats.append(index)
            seen.add(key)
    return repeats


def _batches(ranges: Column, data: memoryview) -> Iterator[Column]:
    """Between batches a mapped file's pages go back, or all its code would count as our memory."""
    for start in range(0, len(ranges), _BATCH):
        if isinstance(data.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            data.obj.madvise(mmap.MADV_DONTNEED)
        yield ranges[start : start + _BATCH]
