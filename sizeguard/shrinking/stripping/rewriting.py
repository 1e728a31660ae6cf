"""What the rewriters of all formats share."""

from collections.abc import Iterable

from sizeguard.system.files import windows

# A new file, in order. Views of the old one keep a large file out of memory.
Pieces = list[bytes | memoryview]


class UnsafeError(Exception):
    """Stripping cannot be proved safe. The message says why, as in "it is signed"."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnsafeError(otherwise)


def same_bytes(one: memoryview, other: memoryview) -> bool:
    pairs = zip(windows(one), windows(other), strict=True)
    return len(one) == len(other) and all(ours == theirs for ours, theirs in pairs)


def is_blank(data: memoryview) -> bool:
    return all(window.count(0) == len(window) for window in windows(data))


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
