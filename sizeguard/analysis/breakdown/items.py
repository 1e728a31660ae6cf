"""A binary's symbols and pieces as one table: whatever has bytes to put in a row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sizeguard.snapshot.model import (
    NO_SYMBOLS,
    NO_UNIT,
    Basis,
    Binary,
    ByteClass,
    Evidence,
    Part,
    Pieces,
    Symbols,
)
from sizeguard.symbols.names import go_package

Column = NDArray[np.int64]
Mask = NDArray[np.bool_]
_NO_PIECES = Pieces([], [], [], [], [], [], [], [], [], [], [])


def symbol_column(symbols: Symbols, name: str) -> Column:
    """Empty if they lack it. It may be shared, and must not be changed."""
    kept: Column | None = symbols.arrays.get(name)
    return np.array(getattr(symbols, name, ()), np.int64) if kept is None else kept


class Items:
    """The symbols come first. A comparison changes `own` and `overheads`, which are copies."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.symbols, self.pieces = binary.symbols or NO_SYMBOLS, binary.pieces or _NO_PIECES
        self.names = self.symbols.name + self.pieces.name
        self.count, self.first_piece = len(self.names), len(self.symbols.name)
        self.parts, self.own = self.column("part"), self.column("size")
        self.overheads = {
            kind: self.column(kind) for kind in self.symbols.overheads() | self.pieces.overheads()
        }
        self.is_symbol = np.arange(self.count) < self.first_piece
        self.bases = np.where(self.is_symbol, Basis.EXACT, self.column("basis"))

    def column(self, name: str) -> Column:
        """Zeros for the symbols or the pieces, if they lack it."""
        column = np.zeros(self.count, np.int64)
        of_symbols = symbol_column(self.symbols, name)
        for values, start in ((of_symbols, 0), (getattr(self.pieces, name, []), self.first_piece)):
            column[start : start + len(values)] = values
        return column

    def sizes(self) -> Column:
        """Of each item, with its overhead."""
        return sum(self.overheads.values(), start=self.own)

    def of_class(self, *kinds: str) -> Mask:
        return np.array([*(part.kind in kinds for part in self.binary.parts), False])[self.parts]

    @cached_property
    def evidence(self) -> list[Evidence | None]:
        """Of each item. Go's symbols have that of their package, to be grouped as if stripped."""
        listed: list[Evidence | None] = [*self.binary.evidence, None]
        packages = {e.scope: e for e in self.binary.evidence if e.traits.is_package}
        of_symbols = (
            [packages.get(go_package(name)) for name in self.symbols.name]
            if packages
            else [None] * self.first_piece
        )
        return [*of_symbols, *map(listed.__getitem__, self.pieces.evidence)]

    @cached_property
    def units(self) -> list[int]:
        """The compile unit of each item, or NO_UNIT."""
        of_symbols = self.symbols.unit or [NO_UNIT] * self.first_piece
        return of_symbols + (self.pieces.unit or [NO_UNIT] * len(self.pieces.name))

    def own_by_part(self, wanted: Mask | Sequence[bool] | bool = True) -> list[int]:
        """The own bytes of these items in each of the binary's parts."""
        sums = np.bincount(self.parts + 1, self.own * wanted, len(self.binary.parts) + 1)
        return list(map(int, sums[1:]))

    def class_totals(self) -> dict[ByteClass, int]:
        totals = {kind: int(column.sum()) for kind, column in self.overheads.items()}
        for part, size in zip(self.binary.parts, self.own_by_part(), strict=True):
            totals[part.kind] = totals.get(part.kind, 0) + size
        return totals

    def take(self, item: int, kind: ByteClass, amount: int) -> None:
        """Remove up to this many bytes of one class from an item."""
        columns = [self.overheads[kind]] if kind in self.overheads else []
        if self.parts[item] >= 0 and self.binary.parts[self.parts[item]].kind == kind:
            columns.insert(0, self.own)
        for column in columns:
            taken = min(amount, int(column[item]))
            column[item] -= taken
            amount -= taken


class Selection(Protocol):
    """What a dimension sees of a breakdown: the items, and those of them that a filter leaves."""

    items: Items
    keys: list[str]  # the row of each item; empty if the dimension gives no labels
    chosen: Mask
    is_filtered: bool

    def chosen_parts(self) -> list[Part]: ...
