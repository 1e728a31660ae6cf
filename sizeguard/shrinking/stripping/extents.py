"""Ranges of file offsets, as the Mach-O and PE rewriters handle them."""

from collections.abc import Iterable

from sizeguard.shrinking.stripping.rewriting import is_blank


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def bytes_at(data: memoryview, place: range) -> memoryview:
    return data[place.start : place.stop]


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def is_blank_between(data: memoryview, known: Iterable[range]) -> bool:
    """Whether every byte outside these ranges is zero."""
    taken = 0
    for place in sorted(filter(None, known), key=lambda place: place.start):
        if not is_blank(data[taken : place.start]):
            return False
        taken = max(taken, place.stop)
    return is_blank(data[taken:])
