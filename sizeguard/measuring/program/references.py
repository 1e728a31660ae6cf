"""Who uses what: calls, code to data and data to anything, through stubs and tables of slots."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.machine_code import BRANCH, OPERAND, SCANNERS, Candidates
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap, lookup
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import distinct, joined_batches, numbered

BATCH = 1 << 16  # references at a time, to bound the memory
_CHUNK, _OVERLAP = 1 << 19, 1 << 12
_LONGEST_STUB = 16


class References(NamedTuple):
    """Most targets have many sources, so what depends on a target is worked out once for it."""

    sources: Column  # file offsets
    aims: NDArray[np.int32]  # for each source, an index into the other two columns
    targets: Column  # addresses; NO_ADDRESS for an import
    imports: NDArray[np.int32]  # index into the pointers' imports; else NOWHERE


class CodeScan(NamedTuple):
    """The candidates in all the code, with each pair of target and kind held once."""

    places: Column  # file offsets
    aims: NDArray[np.int32]
    targets: Column
    kinds: NDArray[np.int8]


@once
def code_scan(image: Image, owned: RangeMap) -> CodeScan:
    """Whatever looks like an instruction with an address in this image.

    The first call's map sifts out the branches within a function, which are most of them.
    """
    found = [(as_column(), np.zeros(0, np.int32), as_column())]
    if image.binary.arch in SCANNERS:
        found += map(partial(_scanned, image, owned, _extent(image)), _chunks(image))
    keys, numbers = numbered(np.concatenate([keys for _, _, keys in found]))
    firsts = accumulate((len(keys) for _, _, keys in found), initial=0)
    batches = [(b[0], numbers[n:].take(b[1])) for b, n in zip(found, firsts, strict=False)]
    found.clear()
    places, aims = joined_batches(batches)
    return CodeScan(places, aims, keys >> 2, (keys & 3).astype(np.int8))


@once
def scanned_targets(image: Image, owned: RangeMap) -> tuple[Column, NDArray[np.int8]]:
    """With their kinds. They outlast the scan, whose other columns are far longer."""
    return code_scan(image, owned)[2:]


def code_candidates(image: Image, owned: RangeMap) -> Candidates:
    places, aims, targets, kinds = code_scan(image, owned)
    return Candidates(places, targets.take(aims), kinds.take(aims))


def _scanned(
    image: Image, owned: RangeMap, extent: tuple[int, int], chunk: tuple[int, int, int, int]
) -> tuple[Column, NDArray[np.int32], Column]:
    """Places, and for each an index into the keys, which hold a target and a kind."""
    offset, address, lead, size = chunk
    code, scan = image.bytes[offset : offset + size], SCANNERS[image.binary.arch].scan
    found = scan(code, address, image.tables.addressing)
    rows = slice(*np.searchsorted(found.places, [lead, lead + _CHUNK]))
    places, targets, kinds = found.places[rows] + offset, found.targets[rows], found.kinds[rows]
    kept = (targets >= extent[0]) & (targets < extent[1])
    branches = np.flatnonzero(kept & (kinds == BRANCH))
    near = owned.within(offset, offset + size)
    kept[branches] = ~near.are_together(places[branches], targets[branches] + (offset - address))
    keys, aims = numbered((targets << 2 | kinds).compress(kept))
    image.release_pages()
    return places.compress(kept), aims, keys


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
    usual = [edge for edge in edges if 0 <= edge < 1 << 60]
    return min(usual, default=0), max(usual, default=0)


class _Resolved(NamedTuple):
    """For each target of a scan."""

    is_sure: NDArray[np.bool_]
    is_doubtful: NDArray[np.bool_]  # it names no owner, but changes with the layout all the same
    offsets: Column  # NOWHERE for an operand
    targets: Column
    imports: NDArray[np.int32]


def code_references(image: Image, owned: RangeMap) -> list[References]:
    """The candidates that leave their function for code, data or an import.

    They come in batches for `joined_references`, of which the last has the targets of all.
    """
    found, (targets, kinds) = code_scan(image, owned), scanned_targets(image, owned)
    if not image.keeps_graph:
        image.forget(code_scan)
    resolved = _resolved(image, owned, targets, kinds == OPERAND)
    starts = range(0, len(found.places) + 1, BATCH)
    batches = [_sifted(owned, found, resolved, start) for start in starts]
    is_used = np.zeros(len(resolved.targets), bool)
    for _, aims in batches:
        is_used[aims] = True
    resolved.targets[~is_used] = NO_ADDRESS
    last = References(*batches.pop(), resolved.targets, resolved.imports)
    return [*(References(*batch, as_column(), _no_imports(0)) for batch in batches), last]


def _resolved(
    image: Image, owned: RangeMap, targets: Column, is_operand: NDArray[np.bool_]
) -> _Resolved:
    (offsets, parts, _), stubs = image.space.locate(targets), _stubs(image)
    is_code, is_start = image.is_code(parts), lookup(owned.starts, offsets) != NOWHERE
    slots, is_slot = targets.copy(), parts == NOWHERE
    first = np.searchsorted(stubs.places[:-1], targets[to_stub := is_slot & ~is_operand])
    is_stub = (stubs.places[first] - targets[to_stub] < _LONGEST_STUB) & (
        stubs.tables[first] <= targets[to_stub]
    )
    slots[to_stub] = np.where(is_stub, stubs.slots[first], NO_ADDRESS)
    is_slot[is_slot] = image.has_pointer(slots[is_slot])
    is_sure = is_slot | np.where(is_code, is_start, is_operand & (parts != NOWHERE))
    is_doubtful = np.where(is_operand, parts == NOWHERE, is_code) & ~is_sure
    targets, imports = np.where(is_sure, targets, NO_ADDRESS), _no_imports(len(targets))
    targets[is_slot] = image.pointers_at(slots[is_slot])
    imports[is_slot] = lookup(image.pointers.import_places, slots[is_slot])
    return _Resolved(is_sure, is_doubtful, np.where(is_operand, NOWHERE, offsets), targets, imports)


def _sifted(
    owned: RangeMap, found: CodeScan, resolved: _Resolved, start: int
) -> tuple[Column, NDArray[np.int32]]:
    """Of candidates that overlap, a sure one stays, and of those the first."""
    places, aims = found.places[start : start + BATCH], found.aims[start : start + BATCH]
    kept = resolved.is_sure.take(aims)
    sure = np.flatnonzero(kept)
    overlaps_earlier = np.diff(places.take(sure), prepend=-4) < 4
    kept[sure.compress(overlaps_earlier)] = False
    doubtful = np.flatnonzero(resolved.is_doubtful.take(aims))
    if len(doubtful):
        at, taken = places[doubtful], np.append(places.compress(kept), 1 << 62)
        leaves = ~owned.within(at[0], at[-1] + 1).are_together(at, resolved.offsets[aims[doubtful]])
        kept[doubtful] = leaves & (taken[np.searchsorted(taken, at - 4)] > at + 4)
    return places.compress(kept), aims.compress(kept)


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
    return _one_by_one(sources[inside], targets[inside], imports[inside])


def uses(image: Image, sources: Column, targets: Column) -> References:
    """References that a table implies without holding a pointer. Both columns are addresses."""
    return _one_by_one(image.space.locate(sources).offsets, targets, _no_imports(len(targets)))


def joined_references(parts: list[References]) -> References:
    """Empties the list."""
    firsts = list(accumulate((len(part.targets) for part in parts), initial=0))
    for index in range(1, len(parts)):
        parts[index].aims[:] += firsts[index]
    return References._make(joined_batches(parts))


def _one_by_one(sources: Column, targets: Column, imports: NDArray[np.int32]) -> References:
    return References(sources, np.arange(len(sources), dtype=np.int32), targets, imports)


def _no_imports(count: int) -> NDArray[np.int32]:
    return np.full(count, NOWHERE, np.int32)
