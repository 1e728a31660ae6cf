"""The symbol table in memory: whatever can own bytes, with its address."""

from collections.abc import Sequence
from enum import IntEnum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import LARGEST_SIZE, Column, Tables
from sizeguard.measuring.program.image import Image, once
from sizeguard.system.arrays import among


class Reason(IntEnum):
    """What says that a row's bytes belong together."""

    SYMBOL = auto()
    BOUNDARY = auto()  # a function with an unwind record or a listed start, and no name
    GO_TABLE = auto()
    ENTRY = auto()  # a function that is known only by a call or a pointer to it
    TYPE_INFO = auto()
    GPU = auto()  # fat binaries, whose bytes go to their architectures
    USE = auto()  # a cut of data, which goes to whatever refers to it


class SymbolTable(NamedTuple):
    """Columns of equal length. The stored `Symbols` and `Pieces` are projections of it."""

    names: list[str]
    addresses: Column
    sizes: Column  # as declared; the range map says how much of that a row owns
    reasons: Column
    exported: NDArray[np.bool_]
    static_costs: Column
    dynamic_costs: Column

    def select(self, rows: Column) -> "SymbolTable":
        names, *columns = self
        return SymbolTable._make([[names[n] for n in rows.tolist()], *(c[rows] for c in columns)])


def new_rows(
    reason: Reason, addresses: Column, sizes: Column, names: list[str] | None = None
) -> SymbolTable:
    """Rows that are not exported, and take no room in the file's symbol tables."""
    count = len(addresses)
    names = names or [""] * count
    costs = np.zeros(count, np.int64), np.zeros(count, np.int64)
    return SymbolTable(
        names, addresses, sizes, np.full(count, reason), np.zeros(count, bool), *costs
    )


def joined(tables: Sequence[SymbolTable]) -> SymbolTable:
    names, *columns = zip(*tables, strict=True)
    return SymbolTable._make([list(chain.from_iterable(names)), *map(np.concatenate, columns)])


@once
def declared_symbols(image: Image) -> SymbolTable:
    """An export that the static table repeats is one symbol, with a cost in each table."""
    static, exports = image.tables.static, image.tables.exports
    shared = np.flatnonzero(among(static.addresses, exports.addresses)).tolist()
    keys = zip([static.names[n] for n in shared], static.addresses[shared].tolist(), strict=True)
    known = dict(zip(keys, shared, strict=True))
    wanted = zip(exports.names, exports.addresses.tolist(), strict=True)
    rows = np.array([known.pop(key, -1) for key in wanted], np.int64)
    only = np.flatnonzero(rows < 0)
    rows[only] = len(static.names) + np.arange(len(only))
    table = new_rows(
        Reason.SYMBOL,
        np.append(static.addresses, exports.addresses[only]),
        np.append(static.sizes, exports.sizes[only]),
        static.names + [exports.names[row] for row in only.tolist()],
    )
    exports.names[:] = [table.names[row] for row in rows.tolist()]  # equal, but not held twice
    table.static_costs[: len(static.names)] = static.costs
    table.exported[rows], table.dynamic_costs[rows] = True, exports.costs
    unsized = (table.sizes == 0) & (table.addresses != NO_ADDRESS)
    table.sizes[unsized] = _likely_sizes(table.addresses[unsized], table.addresses, image.tables)
    return table


def _likely_sizes(wanted: Column, addresses: Column, tables: Tables) -> Column:
    """Use the function that starts there, and the next start if no symbol is missing."""
    functions = tables.functions
    order = np.argsort(functions.addresses, kind="stable")
    starts = np.append(functions.addresses[order], NO_ADDRESS)
    last = np.searchsorted(starts[:-1], wanted, "right") - 1
    sizes = np.where(starts[last] == wanted, np.append(functions.sizes[order], 0)[last], 0)
    if not tables.static.contiguous:
        return sizes
    starts = np.sort(np.append(addresses, functions.addresses))
    following = np.searchsorted(starts, wanted, "right")
    gaps = np.where(following < len(starts), np.append(starts, 0)[following] - wanted, LARGEST_SIZE)
    return np.where(sizes > 0, np.minimum(sizes, gaps), gaps).clip(0, LARGEST_SIZE)
