"""Divide a file into parts: each byte goes to the first region that covers it."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from sizeguard.formats.layout import NO_ADDRESS, Layout, Region
from sizeguard.snapshot.model import ByteClass, Part

# Symbols own bytes in these classes and cause overhead in others, so the two never collide.
OWNABLE = (ByteClass.CODE, ByteClass.RODATA, ByteClass.DATA)
_FILLERS = b"\0XZ\x90\xcc\xd4"  # zeros, patchelf's marks, and no-op or trap instructions
_CHUNK = 1 << 20


class Span(NamedTuple):
    """Addresses that symbols can own."""

    start: int
    end: int
    part: int
    offset: int  # of `start` in the file


def divide(layout: Layout, data: memoryview) -> tuple[list[Part], list[Span]]:
    """Return parts that add up to the file size, and their ownable spans in address order."""
    indexes: dict[tuple[str, ByteClass], int] = {}
    sizes: dict[int, int] = {}
    spans = []
    for start, end, region in ranges_of(layout, data):
        part = indexes.setdefault((region.section, region.kind), len(indexes))
        sizes[part] = sizes.get(part, 0) + end - start
        if region.kind in OWNABLE and region.address != NO_ADDRESS:
            address = region.address + start - region.offset
            spans.append(Span(address, address + end - start, part, start))
    return [Part(*key, sizes[part]) for key, part in indexes.items()], sorted(spans)


def ranges_of(layout: Layout, data: memoryview) -> Iterator[tuple[int, int, Region]]:
    """The start, end and region of every range of the file, in order."""
    regions = layout.regions
    edges = {0, layout.file_size}
    edges.update(edge for r in regions for edge in (r.offset, r.offset + r.size))
    waiting = sorted(range(len(regions)), key=lambda rank: -regions[rank].offset)
    open_ranks: list[int] = []
    for start, end in pairwise(sorted(edge for edge in edges if 0 <= edge <= layout.file_size)):
        while waiting and regions[waiting[-1]].offset <= start:
            heappush(open_ranks, waiting.pop())
        while open_ranks and (top := regions[open_ranks[0]]).offset + top.size <= start:
            heappop(open_ranks)
        yield start, end, regions[open_ranks[0]] if open_ranks else _gap(data[start:end], start)


def _gap(gap: memoryview, offset: int) -> Region:
    """Bytes in no region are padding if nearly all are filler: patchelf leaves crumbs behind."""
    content = sum(
        len(bytes(gap[start : start + _CHUNK]).translate(None, _FILLERS))
        for start in range(0, len(gap), _CHUNK)
    )
    if content * 8 <= len(gap) or len(gap) < 16:
        return Region(offset, len(gap), ByteClass.PADDING, "[padding]")
    return Region(offset, len(gap), ByteClass.OTHER, "[unknown]")
