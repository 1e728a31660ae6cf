"""The passes that give bytes their owners. Each offers rows, and gets what is still free."""

from collections.abc import Callable, Sequence

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.passes.constants import without_nameless_constants
from sizeguard.measuring.passes.data import used_data
from sizeguard.measuring.passes.functions import called_functions, go_functions, unnamed_functions
from sizeguard.measuring.passes.gpu_owners import gpu_code
from sizeguard.measuring.passes.type_info import type_information
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.ranges import NOWHERE, AddressSpace, RangeMap, firsts_by
from sizeguard.measuring.program.table import SymbolTable, declared_symbols, joined
from sizeguard.symbols.demangle import demangle
from sizeguard.system.arrays import numbered

# The map holds file offsets, and its owners are rows of all the passes' tables in turn.
Pass = Callable[[Image, RangeMap], SymbolTable]


def symbols(image: Image, _owned: RangeMap) -> SymbolTable:
    return declared_symbols(image)


PASSES: tuple[Pass, ...] = (
    symbols,
    gpu_code,
    go_functions,
    unnamed_functions,
    called_functions,
    type_information,
    used_data,
)


def claim_all(image: Image, passes: Sequence[Pass] = PASSES) -> tuple[SymbolTable, RangeMap]:
    owned, offered, row_count = RangeMap(), [], 0
    for offer in passes:
        if offer is used_data:  # references can be followed only once the functions are known
            owned = without_nameless_constants(image, owned)
        offered.append(table := offer(image, owned))
        owned = claim_rows(owned, image.space, table, row_count)
        row_count += len(table.names)
        image.release_pages()
    image.forget(declared_symbols)
    return joined(offered), owned


def claim_rows(owned: RangeMap, space: AddressSpace, table: SymbolTable, first: int) -> RangeMap:
    """The rows of `table` become the owners from `first` on."""
    if not table.names:
        return owned
    starts, _, room = space.locate(table.addresses)
    ends = starts + np.minimum(table.sizes, room)
    rows = _first_aliases(table, starts, ends)
    return owned.claim(starts[rows], ends[rows], rows + first)


def _first_aliases(table: SymbolTable, starts: Column, ends: Column) -> Column:
    """Of rows that start together, pick the one that owns the bytes, the same in every build.

    The longest wins, then an export, which stripping keeps, and then the first name.
    """
    rows = np.flatnonzero((starts != NOWHERE) & (ends > starts))
    places, numbers = numbered(starts[rows])
    if len(places) == len(rows):
        return rows
    group, ranks = numbers.astype(np.int64), -2 * ends - table.exported
    winners: Column = rows[firsts_by(group, ranks[rows])]
    rivals = winners[group]
    tied = (rows != rivals) & (ranks[rows] == ranks[rivals])
    for row, index in zip(rows[tied].tolist(), group[tied].tolist(), strict=True):
        if _precedes(table.names[row], table.names[winners[index]]):
            winners[index] = row
    return winners


def _precedes(name: str, other: str) -> bool:
    if name.startswith("_R") and other.startswith("_R"):  # Rust's hashes come before the path
        return (demangle(name), name) < (demangle(other), other)
    return name < other
