"""An image after the passes: its rows, and the references between them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column
from sizeguard.measuring.passes.data import all_references
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap
from sizeguard.measuring.program.references import BATCH, References
from sizeguard.measuring.program.table import Reason, SymbolTable
from sizeguard.system.arrays import among, distinct, joined_batches

_LONGEST_TEXT = 1024
_MOST_TEXT_PER_BYTE = 8  # of the file, since many references can point into one text
_IS_TEXT = np.array([0x20 <= byte < 0x7F or byte in b"\t\n\r" for byte in range(256)])


class Edges(NamedTuple):
    """References from rows. A target is NOWHERE for an import, or for bytes with no owner."""

    sources: Column
    targets: Column
    addresses: Column
    imports: NDArray[np.int32]


class Program:
    def __init__(self, image: Image, table: SymbolTable, owned: RangeMap) -> None:
        self.image, self.table, self.owned = image, table, owned
        self.count = len(table.names)
        self.sizes = owned.sizes(self.count)
        self.offsets, self.parts, _ = image.space.locate(table.addresses)
        self.is_function = image.is_code(self.parts) & (self.sizes > 0)
        self.is_symbol = table.reasons == Reason.SYMBOL
        self.is_cut = table.reasons == Reason.USE
        # The functions that have no name, and so are left to evidence.
        self.is_nameless = self.is_function & np.isin(
            table.reasons, (Reason.BOUNDARY, Reason.ENTRY)
        )

    def rows_at(self, addresses: Column) -> Column:
        return self.owned.owners_at(self.image.space.locate(addresses).offsets)

    @cached_property
    def found(self) -> References:
        return all_references(self.image, self.owned)

    @cached_property
    def references(self) -> tuple[Column, Column, NDArray[np.int32]]:
        """The source, target and import of each."""
        sources, aims, targets, imports = self.found
        return sources, targets.take(aims), imports.take(aims)

    @cached_property
    def _aimed_rows(self) -> Column:
        return self.rows_at(self.found.targets)

    @cached_property
    def edges(self) -> Edges:
        """The references to data and imports."""
        found, rows = self.found, self._aimed_rows
        wanted = ~self.has(self.is_function, rows) & (
            (rows != NOWHERE) | (found.imports != NOWHERE)
        )
        batches = [
            Edges(sources, rows.take(aims), found.targets.take(aims), found.imports.take(aims))
            for sources, aims in self._aiming(wanted)
        ]
        return Edges._make(joined_batches(batches))

    @cached_property
    def to_code(self) -> tuple[Column, Column]:
        """Each pair once, of a row and a function that it calls or takes the address of."""
        rows = self._aimed_rows
        batches = self._aiming(self.has(self.is_function, rows))
        pairs = [distinct(sources * self.count + rows.take(aims)) for sources, aims in batches]
        return np.divmod(distinct(*pairs), self.count or 1)

    @cached_property
    def calls(self) -> tuple[Column, Column]:
        """Of those, the pairs of functions."""
        sources, targets = self.to_code
        return sources[kept := self.is_function[sources]], targets[kept]

    def _aiming(self, wanted: NDArray[np.bool_]) -> Iterator[tuple[Column, NDArray[np.int32]]]:
        """In batches, the rows that refer to a wanted target outside themselves, and its aim."""
        for start in range(0, len(self.found.aims) + 1, BATCH):
            batch = slice(start, start + BATCH)
            places, aims = self.found.sources[batch], self.found.aims[batch]
            chosen = np.flatnonzero(wanted.take(aims))
            sources, aims = self.owned.owners_at(places.take(chosen)), aims.take(chosen)
            kept = (sources != NOWHERE) & (sources != self._aimed_rows.take(aims))
            yield sources.compress(kept), aims.compress(kept)

    def forget_references(self) -> None:
        """Free what the edges, the calls and the fingerprints are made from."""
        for name in ("found", "_aimed_rows"):
            vars(self).pop(name, None)
        self.image.forget(all_references)

    def has(self, mask: NDArray[np.bool_], rows: Column) -> NDArray[np.bool_]:
        """False for NOWHERE."""
        return np.append(mask, False).take(rows)

    def functions_using(self, addresses: Column) -> list[list[int]]:
        """For each address, the functions that refer to it."""
        sources, _, targets, _ = self.edges
        kept = self.is_function[sources] & among(targets, addresses)
        found: dict[int, set[int]] = {address: set() for address in addresses.tolist()}
        for source, target in zip(sources[kept].tolist(), targets[kept].tolist(), strict=True):
            found[target].add(source)
        return [sorted(found[address]) for address in addresses.tolist()]

    @cached_property
    def texts(self) -> list[tuple[str, list[int]]]:
        """Each text that a nameless function refers to, and all the functions that do."""
        sources, _, addresses, _ = self.edges
        addresses = distinct(addresses[self.is_nameless[sources]])
        addresses = addresses[starts_with_text(self.image.numbers_at(addresses, 4))]
        room = _MOST_TEXT_PER_BYTE * len(self.image.data) // max(len(addresses), 1)
        strings = self.image.strings_at(addresses, min(_LONGEST_TEXT, room))
        return list(zip(strings, self.functions_using(addresses), strict=True))


def starts_with_text(words: Column) -> NDArray[np.bool_]:
    """Whether the four bytes of each word are all printable ASCII or white space."""
    characters = words.astype(np.uint32).view(np.uint8)
    return np.asarray(_IS_TEXT.take(characters).view(np.uint32) == 0x01010101)
