"""One image as the passes read it: its bytes and its pointers, by address."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from sizeguard.errors import damaged
from sizeguard.formats.layout import BAD_BYTES, NO_ADDRESS
from sizeguard.formats.pointers import unaligned
from sizeguard.formats.records import text
from sizeguard.formats.tables import Column, Pointers, Tables, as_column
from sizeguard.measuring.parts import Span
from sizeguard.measuring.program.ranges import NOWHERE, AddressSpace, lookup
from sizeguard.snapshot.model import Binary, ByteClass
from sizeguard.system.arrays import among, distinct, firsts_of
from sizeguard.system.files import release

Result = TypeVar("Result")
Reader = TypeVar("Reader", bound=Callable[..., object])
_BATCH, _REGION, _LARGE_FILE = 4096, 16 << 20, 64 << 20


@dataclass(eq=False)
class Image:
    binary: Binary  # with only its sizes
    data: memoryview
    tables: Tables
    spans: list[Span]
    notes: list[str] = field(default_factory=list)
    keeps_graph: bool = False  # whether to store the references, which needs the candidates again
    compares: bool = True  # whether to make the checksums that only a comparison needs
    audits: bool = True  # whether to look for copies and lost names
    results: dict[object, Any] = field(default_factory=dict)  # for `once` and `is_of`

    def forget(self, read: object) -> None:
        """Free the memory of what a function that is marked `once` returned."""
        self.results.pop(read, None)

    def attempt(self, what: str, read: Callable[[], Result], otherwise: Result) -> Result:
        """Evidence that cannot be read is dropped with a note. The sizes do not depend on it."""
        try:
            return read()
        except BAD_BYTES as error:
            self.notes.append(f"{what} could not be read, and so names nothing ({error})")
            return otherwise

    @cached_property
    def space(self) -> AddressSpace:
        return AddressSpace(self.spans)

    @cached_property
    def bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @property
    def word_size(self) -> int:
        return (self.binary.toolchain.bits or 64) // 8

    @cached_property
    def pointers(self) -> Pointers:
        """In order of their places, each place once."""
        read = self.tables.read_pointers
        found = self.attempt("its table of pointers", read, Pointers()) if read else Pointers()
        first, rows = firsts_of(found.import_places), firsts_of(found.places)
        import_places, places = found.import_places[first], found.places[rows]
        own = ~among(places, import_places)
        imports = [found.imports[row] for row in first.tolist()]
        return Pointers(places[own], found.targets[rows[own]], import_places, imports)

    def pointers_at(self, places: Column) -> Column:
        """NO_ADDRESS where there is no pointer into this image."""
        return self._pointer_targets.take(lookup(self.pointers.places, places))

    @cached_property
    def _pointer_targets(self) -> Column:
        return np.append(self.pointers.targets, NO_ADDRESS)

    def has_pointer(self, places: Column) -> NDArray[np.bool_]:
        is_import = lookup(self.pointers.import_places, places) != NOWHERE
        return np.asarray(is_import | (lookup(self.pointers.places, places) != NOWHERE))

    def numbers_at(self, addresses: Column, size: int) -> Column:
        """Unsigned. 0 for an address outside code and data."""
        offsets, _, room = self.space.locate(addresses)
        view = unaligned(self.data, f"u{size}", self.binary.toolchain.byte_order or "little")
        return self.gathered(view, np.where(room >= size, offsets, 0)) * (room >= size)

    def gathered(self, view: NDArray[Any], offsets: Column) -> Column:
        """`view[offsets]`. A large file is read a region at a time, to keep few pages mapped."""
        if len(view) <= _LARGE_FILE:
            return view[offsets].astype(np.int64)
        values, regions = np.zeros_like(offsets), offsets // _REGION
        for region in distinct(regions).tolist():
            inside = regions == region
            values[inside] = view[offsets[inside]]
            self.release_pages()
        return values

    def rest(self, address: int) -> memoryview:
        """From this address to the end of its span."""
        offsets, _, room = self.space.locate(as_column([address]))
        return self.data[offsets[0] : offsets[0] + room[0]]

    def strings_at(self, addresses: Column, lengths: Column | int) -> list[str]:
        """Each ends at a zero byte, or after its length."""
        offsets, _, room = self.space.locate(addresses)
        ends = offsets + np.minimum(room, lengths)
        return [
            text(self.data[start:end].tobytes().partition(b"\0")[0])
            for start, end in zip(offsets.tolist(), ends.tolist(), strict=True)
        ]

    def names_at(self, addresses: Column, longest: int) -> list[str]:
        """For names that are each stored once, and so cannot add up to much more than the file."""
        names: list[str] = []
        room = 2 * len(self.data)
        for first in range(0, len(addresses), _BATCH):
            names += (batch := self.strings_at(addresses[first : first + _BATCH], longest))
            if (room := room - sum(map(len, batch))) < 0:
                raise damaged("its names overlap")
        return names

    def is_of(self, parts: Column, *kinds: ByteClass) -> NDArray[np.bool_]:
        if kinds not in self.results:
            self.results[kinds] = np.array([*(p.kind in kinds for p in self.binary.parts), False])
        return np.asarray(self.results[kinds].take(parts))

    def is_code(self, parts: Column) -> NDArray[np.bool_]:
        return self.is_of(parts, ByteClass.CODE)

    def is_data(self, parts: Column) -> NDArray[np.bool_]:
        return self.is_of(parts, ByteClass.RODATA, ByteClass.DATA)

    def spans_of(self, *kinds: ByteClass) -> list[Span]:
        return [span for span in self.spans if self.binary.parts[span.part].kind in kinds]

    def release_pages(self) -> None:
        """Give a mapped file's pages back, or all that was read would count as our memory."""
        release(self.data)


def once(read: Reader) -> Reader:
    """For what several passes need: the first call on an image gives the result of every call."""

    @wraps(read)
    def remembered(image: Image, *arguments: object) -> object:
        if remembered not in image.results:
            image.results[remembered] = read(image, *arguments)
        return image.results[remembered]

    return cast(Reader, remembered)
