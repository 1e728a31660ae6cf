"""The passes that give bytes their owners. Each offers rows, and gets what is still free."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column, Tables
from sizeguard.measuring.ranges import NOWHERE, AddressSpace, RangeMap
from sizeguard.measuring.table import Reason, SymbolTable, declared_symbols, joined, new_rows
from sizeguard.snapshot.model import ByteClass, Part
from sizeguard.symbols.demangle import demangle


class Image(NamedTuple):
    """What a pass may read."""

    data: memoryview
    tables: Tables
    parts: list[Part]
    space: AddressSpace

    def is_code(self, parts: Column) -> NDArray[np.bool_]:
        return np.isin(parts, [n for n, p in enumerate(self.parts) if p.kind is ByteClass.CODE])


# The map holds file offsets, and its owners are rows of all the passes' tables in turn.
Pass = Callable[[Image, RangeMap], SymbolTable]


def symbols(image: Image, _owned: RangeMap) -> SymbolTable:
    return declared_symbols(image.tables)


def unnamed_functions(image: Image, owned: RangeMap) -> SymbolTable:
    """A function that no symbol covers ends where the next symbol starts, at the latest."""
    functions = image.tables.functions
    places = image.space.locate(functions.addresses)
    sizes = np.minimum(functions.sizes, owned.free_bytes_at(places.offsets))
    free = image.is_code(places.parts) & (sizes > 0)
    return new_rows(Reason.BOUNDARY, functions.addresses[free], sizes[free], [""] * int(free.sum()))


PASSES: tuple[Pass, ...] = (symbols, unnamed_functions)


def claim_all(image: Image, passes: Sequence[Pass] = PASSES) -> tuple[SymbolTable, RangeMap]:
    owned, offered, row_count = RangeMap(), [], 0
    for offer in passes:
        offered.append(table := offer(image, owned))
        owned = claim_rows(owned, image.space, table, row_count)
        row_count += len(table.names)
    return joined(offered), owned


def claim_rows(owned: RangeMap, space: AddressSpace, table: SymbolTable, first: int) -> RangeMap:
    """The rows of `table` become the owners from `first` on."""
    starts, _, room = space.locate(table.addresses)
    ends = starts + np.minimum(table.sizes, room)
    rows = _first_aliases(table, starts, ends)
    return owned.claim(starts[rows], ends[rows], rows + first)


def _first_aliases(table: SymbolTable, starts: Column, ends: Column) -> Column:
    """Of rows that start together, pick the one that owns the bytes, the same in every build.

    The longest wins, then an export, which stripping keeps, and then the first name.
    """
    order = np.lexsort((~table.exported, -ends, starts))
    order = order[(starts[order] != NOWHERE) & (ends[order] > starts[order])]
    is_first = np.diff(starts[order], prepend=NOWHERE) != 0
    winners: Column = order[is_first]
    group = np.cumsum(is_first) - 1
    rivals = winners[group]
    tied = ~is_first & (ends[order] == ends[rivals])
    tied &= table.exported[order] == table.exported[rivals]
    for row, index in zip(order[tied].tolist(), group[tied].tolist(), strict=True):
        if _precedes(table.names[row], table.names[winners[index]]):
            winners[index] = row
    return winners


def _precedes(name: str, other: str) -> bool:
    if name.startswith("_R") and other.startswith("_R"):  # Rust's hashes come before the path
        return (demangle(name), name) < (demangle(other), other)
    return name < other
