"""Who uses what: calls, code to data and data to anything, through stubs and tables of slots."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.image import Image
from sizeguard.measuring.machine_code import BRANCH, OPERAND, SCANNERS, Candidates
from sizeguard.measuring.ranges import NOWHERE, RangeMap, lookup
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import distinct, joined_batches
from sizeguard.system.threads import in_threads

BATCH = 1 << 16  # references at a time, to bound the memory
_CHUNK, _OVERLAP = 1 << 19, 1 << 12
_LONGEST_STUB = 16


class References(NamedTuple):
    """Columns. A source is a file offset, and a target an address."""

    sources: Column
    targets: Column  # NO_ADDRESS for an import
    imports: NDArray[np.int32]  # index into the pointers' imports; else NOWHERE


def code_candidates(image: Image, owned: RangeMap) -> Candidates:
    """Whatever looks like an instruction with an address in this image. Places are file offsets.

    The first call's map sifts out the branches within a function, which are most of them.
    """

    def read(image: Image) -> Candidates:
        found = [Candidates(as_column(), as_column(), np.zeros(0, np.int8))]
        if image.binary.arch in SCANNERS:
            scan = partial(_scanned, image, owned, _extent(image))
            found += in_threads(scan, _chunks(image), image.threads)
        return Candidates._make(joined_batches(found))

    return image.once(read, key=code_candidates)


def _scanned(
    image: Image, owned: RangeMap, extent: tuple[int, int], chunk: tuple[int, int, int, int]
) -> Candidates:
    offset, address, lead, size = chunk
    code, scan = image.bytes[offset : offset + size], SCANNERS[image.binary.arch].scan
    places, targets, kinds = scan(code, address, image.tables.addressing)
    kept = (places >= lead) & (places < lead + _CHUNK)
    kept &= (targets >= extent[0]) & (targets < extent[1])
    branches = np.flatnonzero(kept & (kinds == BRANCH))
    near = owned.within(offset, offset + size)
    kept[branches] = ~near.are_together(
        places[branches] + offset, targets[branches] - address + offset
    )
    image.release_pages()
    return Candidates(places[kept] + offset, targets[kept], kinds[kept])


def _chunks(image: Image) -> Iterator[tuple[int, int, int, int]]:
    """Yield offset, address, the bytes shared with the chunk before, and size."""
    for span in image.spans_of(ByteClass.CODE):
        for start in range(0, span.end - span.start if span.end < 1 << 62 else 0, _CHUNK):
            lead = min(start, _OVERLAP)
            size = min(span.end - span.start - start, _CHUNK + _OVERLAP) + lead
            yield span.offset + start - lead, span.start + start - lead, lead, size


def _extent(image: Image) -> tuple[int, int]:
    tables, slots = image.tables, (image.pointers.places, image.pointers.import_places)
    edges = [edge for span in image.spans for edge in (span.start, span.end)]
    edges += [edge for at, code in tables.stubs for edge in (at, at + len(code))]
    edges += [section.address + section.size for section in tables.zero_filled]
    edges += [
        int(edge) for places in slots if len(places) for edge in (places[0], int(places[-1]) + 1)
    ]
    usual = [edge for edge in edges if 0 <= edge < 1 << 62]
    return min(usual, default=0), max(usual, default=0)


def code_references(image: Image, owned: RangeMap) -> list[References]:
    """The candidates that leave their function for code, data or an import, in batches."""
    found, stubs = code_candidates(image, owned), _stubs(image)
    starts = range(0, len(found.places) + 1, BATCH)
    batches = (Candidates._make(column[n : n + BATCH] for column in found) for n in starts)
    sifted = in_threads(partial(_sifted, image, owned, stubs), batches, image.threads)
    if not image.keeps_candidates:
        image.forget(code_candidates)
    return sifted


def _sifted(image: Image, owned: RangeMap, stubs: "_Stubs", found: Candidates) -> References:
    places, targets, kinds = found
    offsets, parts, _ = image.space.locate(targets)
    is_code, is_operand = image.is_code(parts), kinds == OPERAND
    is_start = lookup(owned.starts, offsets) != NOWHERE
    slots, is_slot = targets.copy(), parts == NOWHERE
    first = np.searchsorted(stubs.places[:-1], targets[to_stub := is_slot & ~is_operand])
    is_stub = (stubs.places[first] - targets[to_stub] < _LONGEST_STUB) & (
        stubs.tables[first] <= targets[to_stub]
    )
    slots[to_stub] = np.where(is_stub, stubs.slots[first], NO_ADDRESS)
    is_slot[is_slot] = image.has_pointer(slots[is_slot])
    sure = is_slot | np.where(is_code, is_start, is_operand & (parts != NOWHERE))
    # These name no owner, but their addresses change with the layout all the same.
    doubtful = np.flatnonzero(np.where(is_operand, parts == NOWHERE, is_code) & ~sure)
    doubtful = doubtful[
        ~owned.are_together(places[doubtful], offsets[doubtful]) | is_operand[doubtful]
    ]
    kept = np.flatnonzero(sure)
    kept = kept[~_overlaps_earlier(places[kept])]
    near = np.append(places[kept], 1 << 62)[np.searchsorted(places[kept], places[doubtful] - 4)]
    kept = np.sort(np.append(kept, doubtful[near > places[doubtful] + 4]))
    slots, is_slot = slots[kept][is_slot[kept]], is_slot[kept]
    targets, imports = np.where(sure[kept], targets[kept], NO_ADDRESS), _no_imports(len(kept))
    targets[is_slot] = image.pointers_at(slots)
    imports[is_slot] = lookup(image.pointers.import_places, slots)
    return References(places[kept], targets, imports)


def _overlaps_earlier(places: Column) -> NDArray[np.bool_]:
    return np.diff(places, prepend=-4) < 4


class _Stubs(NamedTuple):
    """Each mention of a slot among the stubs, in address order. A stub jumps through its first."""

    places: Column
    slots: Column
    tables: Column  # where its table of stubs starts


def _stubs(image: Image) -> _Stubs:
    found = [_Stubs(*[as_column([1 << 62])] * 3)]
    for address, code in image.tables.stubs if image.binary.arch in SCANNERS else ():
        if 0 <= address < 1 << 61:
            scan = SCANNERS[image.binary.arch].scan
            places, slots, kinds = scan(
                np.frombuffer(code, np.uint8), address, image.tables.addressing
            )
            kept = (kinds == OPERAND) & image.has_pointer(slots)
            found.append(_Stubs(places[kept] + address, slots[kept], np.full(kept.sum(), address)))
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    return _Stubs(*(column[np.argsort(columns[0])] for column in columns))


def stub_slots(image: Image) -> Column:
    """The slots that stubs mention."""
    return distinct(_stubs(image).slots[:-1])


def pointer_references(image: Image) -> References:
    """The pointers in code and data. A slot of the linker's is no user of what it points at."""
    pointers = image.pointers
    sources = image.space.locate(np.append(pointers.places, pointers.import_places)).offsets
    targets = np.append(pointers.targets, np.full(len(pointers.imports), NO_ADDRESS))
    imports = _no_imports(len(sources))
    imports[len(pointers.places) :] = np.arange(len(pointers.imports))
    inside = sources != NOWHERE
    return References(sources[inside], targets[inside], imports[inside])


def uses(image: Image, sources: Column, targets: Column) -> References:
    """References that a table implies without holding a pointer. Both columns are addresses."""
    return References(image.space.locate(sources).offsets, targets, _no_imports(len(targets)))


def _no_imports(count: int) -> NDArray[np.int32]:
    return np.full(count, NOWHERE, np.int32)
