"""An image after the passes: its rows, and the references between them."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.data import all_references
from sizeguard.measuring.image import Image
from sizeguard.measuring.ranges import NOWHERE, RangeMap
from sizeguard.measuring.references import BATCH, References, uses
from sizeguard.measuring.table import Reason, SymbolTable
from sizeguard.system.arrays import among, distinct, firsts_of, joined_batches
from sizeguard.system.threads import in_threads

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
        self.is_nameless = self.is_function & (
            (table.reasons == Reason.BOUNDARY) | (table.reasons == Reason.ENTRY)
        )

    def rows_at(self, addresses: Column) -> Column:
        return self.owned.owners_at(self.image.space.locate(addresses).offsets)

    @cached_property
    def found(self) -> References:
        if not self.image.tables.read_pointers:
            return uses(self.image, as_column(), as_column())
        return all_references(self.image, self.owned)

    @cached_property
    def references(self) -> tuple[Column, Column, NDArray[np.int32]]:
        """The source, target and import of each."""
        sources, aims, targets, imports = self.found
        return sources, targets.take(aims), imports.take(aims)

    @cached_property
    def edges(self) -> Edges:
        found = self.found
        edges_from = partial(self._edges_from, self.rows_at(found.targets))
        batches = in_threads(edges_from, range(0, len(found.aims) + 1, BATCH), self.image.threads)
        return Edges._make(joined_batches(batches))

    def _edges_from(self, aimed_rows: Column, start: int) -> Edges:
        found, batch = self.found, slice(start, start + BATCH)
        sources, aims = self.owned.owners_at(found.sources[batch]), found.aims[batch]
        targets, imports = aimed_rows.take(aims), found.imports.take(aims)
        kept = (sources != NOWHERE) & (sources != targets)
        kept &= (targets != NOWHERE) | (imports != NOWHERE)
        # Most references are a function's further calls of another, and say nothing new.
        is_call = kept & self.has(self.is_function, sources) & self.has(self.is_function, targets)
        calls = np.flatnonzero(is_call)
        kept &= ~is_call
        kept[calls[firsts_of(sources[calls] * self.count + targets[calls])]] = True
        rows = np.flatnonzero(kept)
        return Edges(sources[rows], targets[rows], found.targets.take(aims[rows]), imports[rows])

    @cached_property
    def calls(self) -> tuple[Column, Column]:
        """Each pair of functions once, of which the first calls the second or takes its address."""
        sources, targets = self.edges[:2]
        kept = self.is_function[sources] & self.has(self.is_function, targets)
        return np.divmod(distinct(sources[kept] * self.count + targets[kept]), self.count or 1)

    def forget_references(self) -> None:
        """Free what only the graph needs once the edges and fingerprints are made."""
        del self.found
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
        sources, targets, addresses, _ = self.edges
        addresses = distinct(
            addresses[self.is_nameless[sources] & ~self.has(self.is_function, targets)]
        )
        addresses = addresses[starts_with_text(self.image.numbers_at(addresses, 4))]
        room = _MOST_TEXT_PER_BYTE * len(self.image.data) // max(len(addresses), 1)
        strings = self.image.strings_at(addresses, min(_LONGEST_TEXT, room))
        return list(zip(strings, self.functions_using(addresses), strict=True))


def starts_with_text(words: Column) -> NDArray[np.bool_]:
    """Whether the four bytes of each word are all printable ASCII or white space."""
    characters = words.astype(np.uint32).view(np.uint8)
    return np.asarray(_IS_TEXT.take(characters).view(np.uint32) == 0x01010101)
